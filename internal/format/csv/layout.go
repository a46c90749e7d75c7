package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
)

// layout is a file's dialect and columns.
type layout struct {
	dialect
	// names has the name of each field, or "" for a spare one: unnamed and empty, as spreadsheets leave them.
	names []string
	// header has the trimmed fields of each row of the header, as the file spells them.
	header [][]string
	// place is where in the file the header stands.
	file, place string
}

// key is the same for layouts that are read alike.
func (l *layout) key() string {
	// No name has a zero byte.
	return string(rune(l.delimiter)) + strconv.FormatBool(l.spaced) + strconv.FormatBool(l.allQuoted) + strings.Join(l.names, "\x00")
}

// readLayout reads all that comes before a file's first row. It returns nil for a file that has nothing in it.
func (d *detector) readLayout(config *blocks.Config, reader *blocks.Reader) (*layout, error) {
	delimiter, err := d.skipPreamble(config, reader)
	if err != nil {
		return nil, err
	}
	s, err := d.previewHead(reader, delimiter)
	if err != nil {
		return nil, err
	}
	if s == nil {
		config.Note("empty file", "%s is empty", reader.Name)
		return nil, nil
	}
	noteDialect(config, reader.Name, s, delimiter)
	l := &layout{dialect: s.dialect, file: reader.Name}
	l.allQuoted = !l.typed && s.quotesEverything()
	unused := s.unusedFields()
	if !d.options.NoHeader {
		reader.Skip(s.rows[s.header].start)
	}
	l.place = reader.Place()
	if d.options.NoHeader {
		l.names = make([]string, s.rows[0].fields)
	} else if err := l.readHeader(config, reader); err != nil {
		return nil, err
	}
	if len(l.names) > schema.MaxColumns {
		return nil, tooManyColumns().At(l.place)
	}
	for i, name := range l.names {
		if name == "" && (d.options.NoHeader || i >= len(unused) || !unused[i]) {
			l.names[i] = numberedName(i)
		} else if name == "" {
			config.Note("spare column", "%s has a column with no name and no values, which is left out", reader.Name)
		}
	}
	return l, nil
}

func numberedName(field int) string { return fmt.Sprintf("column_%d", field+1) }

func tooManyColumns() *fault.Error {
	return fault.New(fault.Limit, "there are more columns than the limit of %d", schema.MaxColumns)
}

// skipPreamble passes a "sep=" line and the rows to skip. It returns the delimiter, if that is settled.
func (d *detector) skipPreamble(config *blocks.Config, reader *blocks.Reader) (byte, error) {
	head, _, err := reader.Head()
	if err != nil {
		return 0, err
	}
	delimiter, end := d.options.Delimiter, blocks.LineEnd(head[:min(len(head), 16)], 0)
	line := bytes.Trim(head[:end], `"`)
	if len(line) == len("sep=,") && bytes.EqualFold(line[:4], []byte("sep=")) && IsDelimiter(line[4]) {
		if delimiter == 0 {
			delimiter = line[4]
			config.Note("sep", "%s says in its first line that %q separates the fields", reader.Name, delimiter)
		}
		reader.Skip(blocks.NextLine(head, end))
	}
	if d.options.SkipRows != nil {
		err = reader.SkipLines(*d.options.SkipRows)
	}
	return delimiter, err
}

// IsDelimiter reports whether a character can separate fields.
func IsDelimiter(b byte) bool {
	return b != 0 && b < utf8.RuneSelf && b != '"' && b != '\r' && b != '\n'
}

func (d *detector) previewHead(reader *blocks.Reader, delimiter byte) (*preview, error) {
	for {
		head, all, err := reader.Head()
		if err != nil {
			return nil, err
		}
		s, err := d.choose(delimiter, head, all)
		if err != nil {
			return nil, fault.From(err).At(reader.Place())
		}
		if s != nil || all {
			return s, nil
		}
		// The whole head is empty rows. One that does not end in it may have values further on.
		if !bytes.ContainsAny(head, "\r\n") {
			return nil, fault.New(fault.Limit, "the line starts with more than the limit of %d KiB of empty fields or white space", len(head)>>10).
				At(reader.Place()).WithHint("remove them")
		}
		if err := reader.SkipLines(max(1, bytes.Count(head, []byte("\n")), bytes.Count(head, []byte("\r"))-1)); err != nil {
			return nil, err
		}
	}
}

func noteDialect(config *blocks.Config, name string, s *preview, given byte) {
	if given == 0 && (s.delimiter == ';' || s.delimiter == '|') && s.rows[s.header].fields > 1 {
		config.Note("delimiter"+string(rune(s.delimiter)), "%s is read with %q between the fields", name, s.delimiter)
	}
	if header := s.rows[s.header]; given == 0 && header.fields == 1 && bytes.ContainsAny(s.data[header.start:header.end], "^~:\x01\x1f") {
		config.Note("one column", "%s is read as one column; --delimiter names a separator other than , ; | and tab", name)
	}
	if s.spaced {
		config.Note("spaced", "%s has spaces after its separators, which are dropped", name)
	}
	if s.header > 0 {
		config.Note("titles", "the header of %s is on line %d, and the title rows above it are skipped; --skip-rows says otherwise", name, s.linesAbove(s.header)+1)
	}
}

// readHeader reads the header from the file, since it may be longer than the head.
func (l *layout) readHeader(config *blocks.Config, reader *blocks.Reader) error {
	text, size, err := reader.Peek(l.cutFirst)
	if err != nil {
		return err
	}
	header := l.scan(text, 0, nil)
	switch {
	case header.flaw == unclosedQuote:
		return errUnclosed().At(l.place)
	case int64(header.end) > config.MaxRecordSize:
		return config.TooLong().At(l.place)
	case header.fields > schema.MaxColumns:
		return tooManyColumns().At(l.place)
	case header.flaw != wellFormed:
		return fault.New(fault.BadInput, "in the header, %s", reasonTextAfterQuote).At(l.place).WithHint("if the line is a title, pass --skip-rows")
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return fault.New(fault.BadInput, "the header is not text in the file's encoding").At(l.place).WithHint("name the encoding with --encoding")
	}
	cells := make([]cell, header.fields)
	l.scan(text, 0, cells)
	var scratch []byte
	l.names = make([]string, len(cells))
	for i, c := range cells {
		l.names[i] = string(bytes.TrimSpace(c.Text(text, &scratch)))
	}
	l.header = [][]string{slices.Clone(l.names)}
	reader.Skip(size)
	return nil
}
