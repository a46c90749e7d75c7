package csv

import (
	"bytes"
	"slices"
	"strconv"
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
	// twins are the fields that repeat an excluded name.
	twins []int
	// vouched says that the names are surely no values that must stay private.
	vouched bool
	// header has the trimmed fields of each row of the header, as the file spells them.
	header [][]string
	// terminated says that the rows end with a separator, so that one which ends so a field early lacks a field.
	terminated bool
	// above counts the lines above the first row as --skip-rows does, and titled says that some are above the header.
	above  int
	titled bool
	// place is where in the file the header stands.
	file, place string
}

// key is the same for layouts that are read alike.
func (l *layout) key() string {
	// No name has a zero byte.
	key := strconv.AppendInt([]byte{l.delimiter, l.quote, l.escape}, int64(l.above), 10)
	for _, set := range []bool{l.spaced, l.allQuoted, l.keepsCR, l.typed, l.terminated, l.titled} {
		key = strconv.AppendBool(key, set)
	}
	for _, row := range append([][]string{l.names}, l.header...) {
		key = append(strconv.AppendInt(key, int64(len(row)), 10), 0)
		for _, name := range row {
			key = append(append(key, name...), 0)
		}
	}
	return string(key)
}

// readLayout reads all that comes before a file's first row. It returns nil for a file that has nothing in it.
func (d *detector) readLayout(config *blocks.Config, reader *blocks.Reader) (*layout, error) {
	delimiter, sepLines, err := d.skipSepLine(config, reader)
	if err != nil {
		return nil, err
	}
	s, err := d.previewHead(reader, delimiter, sepLines)
	if err != nil {
		return nil, err
	}
	if s == nil {
		config.Note("empty file", "%s is empty", reader.Name)
		return nil, nil
	}
	noteDialect(config, reader.Name, s, delimiter)
	if s.header > 0 {
		config.Note("titles", "the header of %s is on %s %d, and the title rows above it are skipped; --skip-rows says otherwise",
			reader.Name, s.lineWord(), sepLines+s.linesAbove(s.header)+1)
	}
	header := &s.rows[s.header]
	if s.isComment(s.data, 0) && !s.isComment(s.data, header.start) && !d.options.NoHeader && d.options.HeaderRows == 0 &&
		!d.namesKnown(s, s.header) && !d.valuesFollow(s, s.header) {
		config.Note("below comments", "%s, below the comments of %s, is taken for the header; --no-header says otherwise", s.shown(s.header), reader.Name)
	}
	l := &layout{dialect: s.dialect, file: reader.Name, place: reader.Place()}
	if header.fields > schema.MaxColumns {
		return nil, tooManyColumns().At(l.place)
	}
	if l.vouched = d.options.NoHeader; l.vouched {
		l.allQuoted = !l.typed && s.quotesEverything(header.fields)
		for i := range header.fields {
			l.names = append(l.names, numberedName(i))
		}
		if !slices.ContainsFunc(s.rows, func(r row) bool { return r.reach > d.width }) && d.width > 0 && header.fields > d.width && !d.byNumber(header.fields) {
			clear(l.names[d.width:])
			l.terminated = header.fields == d.width+1
		}
		return l, nil
	}
	l.allQuoted = !l.typed && s.quotesEverything(max(header.reach, 1))
	// The head is not valid once the reader has moved on.
	above, fields := s.linesAbove(s.header), s.usage()
	l.terminated = len(fields) == header.reach+1 && !fields[header.reach] && s.mostHave(len(fields))
	if l.titled = above > 0; len(s.body()) > 0 {
		l.above = s.linesAbove(s.header + s.height)
	}
	var line string
	if s.obvious {
		line = string(s.line(0))
	}
	if line != "" && line == d.usualLine && l.dialect == d.usual.dialect {
		l.names, l.header, l.twins, l.vouched = d.usual.names, d.usual.header, d.usual.twins, d.usual.vouched
		reader.Skip(blocks.NextLine(s.data, header.end))
		return l, nil
	}
	reader.Skip(header.start)
	l.place = reader.Place()
	for len(l.header) < s.height {
		if more, err := l.readHeaderRow(config, reader, above); err != nil {
			return nil, err
		} else if !more {
			break
		}
	}
	if err := d.name(config, l, fields); err != nil {
		return nil, fault.From(err).At(l.place)
	}
	if line != "" {
		d.usual, d.usualLine = l, line
	}
	return l, nil
}

func tooManyColumns() *fault.Error {
	return fault.New(fault.Limit, "there are more columns than the limit of %d", schema.MaxColumns)
}

// skipSepLine passes a "sep=" line. It returns the delimiter, if that is settled.
func (d *detector) skipSepLine(config *blocks.Config, reader *blocks.Reader) (delimiter byte, lines int, err error) {
	head, _, err := reader.Head()
	if err != nil {
		return 0, 0, err
	}
	delimiter, end := d.options.Delimiter, blocks.LineEnd(head[:min(len(head), 16)], 0)
	line := bytes.Trim(head[:end], `"`)
	if len(line) == len("sep=,") && bytes.EqualFold(line[:4], []byte("sep=")) && IsDelimiter(line[4]) {
		if delimiter == 0 {
			delimiter = line[4]
			config.Note("sep", "%s says in its first line that %q separates the fields", reader.Name, delimiter)
		}
		reader.Skip(blocks.NextLine(head, end))
		lines = 1
	}
	return delimiter, lines, nil
}

// IsDelimiter reports whether a character can separate fields.
func IsDelimiter(b byte) bool {
	return b != 0 && b < utf8.RuneSelf && b != '"' && b != '\r' && b != '\n'
}

// previewHead passes the rows to skip, and all that is empty or a comment.
func (d *detector) previewHead(reader *blocks.Reader, delimiter byte, sepLines int) (*preview, error) {
	h, skip := head{several: reader.Several, sepLines: sepLines}, 0
	if d.options.SkipRows != nil {
		skip = *d.options.SkipRows
	}
	var passed []byte
	if skip > 0 && d.known != nil {
		top, _, err := reader.Head()
		if err != nil {
			return nil, err
		}
		end := 0
		for line := 0; line < skip && end < len(top); line++ {
			end = blocks.NextLine(top, blocks.LineEnd(top, end))
		}
		passed = bytes.Clone(top[:end])
	}
	for {
		err := reader.SkipLines(skip)
		if h.skipped += skip; err != nil {
			return nil, err
		}
		if h.data, h.all, err = reader.Head(); err != nil {
			return nil, err
		}
		// Long comments must not crowd the rows out of the head.
		if skip = d.options.dialect(',').commentLines(h); skip > 0 {
			continue
		}
		s, found := d.choose(delimiter, h)
		if s != nil {
			found = d.checkPassed(s, passed)
		}
		if found != nil {
			reader.Skip(found.at)
			return nil, found.err.At(reader.Place())
		}
		if s != nil || h.all {
			return s, nil
		}
		// The whole head is empty rows. One that does not end in it may have values further on.
		if !bytes.ContainsAny(h.data, "\r\n") && !d.options.dialect(',').isComment(h.data, 0) {
			return nil, fault.New(fault.Limit, "the line starts with more than the limit of %d KiB of empty fields or white space", len(h.data)>>10).
				At(reader.Place()).WithHint("remove them")
		}
		skip = max(1, bytes.Count(h.data, []byte("\n")), bytes.Count(h.data, []byte("\r"))-1)
	}
}

// commentLines counts the comments at the top of a head that the file goes on after, but for the last, which may have names.
func (d dialect) commentLines(h head) int {
	lines := 0
	for at := 0; !h.all && at < len(h.data) && d.isComment(h.data, at); lines++ {
		at = blocks.NextLine(h.data, blocks.LineEnd(h.data, at))
	}
	return max(lines-1, 0)
}

func noteDialect(config *blocks.Config, name string, s *preview, given byte) {
	if given == 0 && (s.delimiter == ';' || s.delimiter == '|') && s.rows[s.header].fields > 1 {
		config.Note("delimiter"+string(rune(s.delimiter)), "%s is read with %q between the fields", name, s.delimiter)
	}
	if header := s.rows[s.header]; given == 0 && header.fields == 1 && bytes.ContainsAny(s.data[header.start:header.end], "^~:\x1f") {
		config.Note("one column", "%s is read as one column; --delimiter names a separator other than , ; | and tab", name)
	}
	if s.spaced {
		config.Note("spaced", "%s has spaces after its separators, which are dropped", name)
	}
	if s.isComment(s.data, s.rows[0].start) {
		config.Note("commented header", "the last comment above the rows of %s is taken for their header; --no-header says otherwise", name)
	}
}

// readHeaderRow reads the next row from the file, since it may be longer than the head. It reports whether there was one.
// above is the number of lines above the header.
func (l *layout) readHeaderRow(config *blocks.Config, reader *blocks.Reader, above int) (bool, error) {
	if head, _, err := reader.Head(); err != nil || len(head) == 0 {
		return false, err
	} else if l.header != nil && l.isComment(head, 0) {
		return true, reader.SkipLines(1)
	}
	text, size, err := reader.Peek(l.cutFirst)
	if err != nil {
		return false, err
	}
	header := l.scan(text, 0, nil)
	const ways = "pass --quote none if quotes are a part of the names, or --skip-rows %d if the line is a title"
	switch {
	case header.flaw != wellFormed && l.escapesQuote(text[:blocks.LineEnd(text, 0)]):
		return false, errEscapedQuote().At(reader.Place())
	case header.flaw == unclosedQuote:
		return false, fault.New(fault.BadInput, "a quote opens in the header and never closes").At(reader.Place()).WithHint(ways, above+1)
	case int64(header.end) > config.MaxRecordSize:
		return false, config.TooLong().At(reader.Place())
	case header.fields > schema.MaxColumns:
		return false, tooManyColumns().At(reader.Place())
	case header.flaw != wellFormed:
		return false, fault.New(fault.BadInput, "in the header, text follows the quote that closes a field").At(reader.Place()).WithHint(ways, above+1)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return false, fault.New(fault.BadInput, "the header is not text in the file's encoding").At(reader.Place()).
			WithHint("name the encoding, such as --encoding windows-1252 or --encoding utf-16le")
	}
	cells := make([]cell, header.fields)
	l.scan(text, 0, cells)
	var scratch []byte
	names := make([]string, len(cells))
	for i, c := range cells {
		names[i] = string(bytes.TrimSpace(c.Text(text, &scratch)))
	}
	if l.header == nil || !isEmpty(text, cells) {
		l.header = append(l.header, names)
	}
	reader.Skip(size)
	return true, nil
}
