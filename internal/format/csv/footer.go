package csv

import (
	"bytes"
	"fmt"
	"slices"
	"unicode"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
)

// A footer that is looked for has at most so many rows, of at most so many bytes each.
const (
	footerRows    = 32
	footerRowSize = 32 << 10
)

// closer is one of the last records of a text that are not empty.
type closer struct {
	record
	start int
	role  role
}

// cut is the dialect's, but leaves any records that could be the footer to a later block, and so to the last.
func (b *binding) cut(data []byte) int {
	if skip := b.given.SkipFooter; skip == nil || *skip == 0 {
		if size := b.dialect.cut(data); size == 0 || skip != nil || b.endsWithRow(data[:size]) {
			return size
		}
	}
	_, size := b.footerOf(data, false)
	if size == 0 && int64(len(data)) > b.config.MaxRecordSize {
		return b.dialect.cut(data)
	}
	return size
}

// endsWithRow spares most texts the search for a footer, which must know where their last records start.
func (b *binding) endsWithRow(data []byte) bool {
	data = bytes.TrimRight(data, "\r\n")
	line := data[bytes.LastIndexByte(data, '\n')+1:]
	line = line[bytes.LastIndexByte(line, '\r')+1:]
	closesField := bytes.HasSuffix(line, []byte{b.quote}) || bytes.Contains(line, []byte{b.quote, b.delimiter})
	if closesField && bytes.Count(line, []byte{b.quote})%2 == 1 {
		return true
	}
	return !b.isComment(line, 0) && b.roleOf(line, &closer{record: b.scan(line, 0, nil)}) == dataRow
}

// footerOf returns the records that are or could be the footer if the file ends with data, and where they start.
// Unless the file does end there, a record without a line end is not yet one.
func (b *binding) footerOf(data []byte, last bool) (footer []closer, start int) {
	most := footerRows
	if b.given.SkipFooter != nil {
		most = *b.given.SkipFooter
	}
	for span := 256; ; span *= 16 {
		from := b.dialect.cut(data[:max(len(data)-span, 0)])
		records, end := b.closers(data, from, last)
		if b.given.SkipFooter == nil && len(data)-end > footerRowSize {
			return nil, end
		}
		first, complete := len(records), false
		for ; first > 0 && !complete; complete = complete || len(records)-first == most {
			if c := &records[first-1]; b.given.SkipFooter == nil {
				if c.role = b.roleOf(data, c); c.role == dataRow {
					complete = true
					break
				}
				complete = c.role == possibleTotal
			}
			first--
		}
		if first < len(records) {
			end = records[first].start
		}
		if complete || from == 0 {
			return records[first:], end
		}
	}
}

// closers lists the records from a position on, and returns where the last line of them ends.
func (b *binding) closers(data []byte, at int, last bool) (records []closer, end int) {
	if !last {
		data = bytes.TrimSuffix(data, []byte("\r"))
	}
	for at < len(data) {
		r, isComment := b.scan(data, at, nil), b.isComment(data, at)
		if isComment || last && r.flaw == unclosedQuote {
			r.end = blocks.LineEnd(data, at)
		}
		if r.end == len(data) && !last {
			break
		}
		if !isComment && bytes.ContainsFunc(data[at:r.end], func(c rune) bool { return c != rune(b.delimiter) && !unicode.IsSpace(c) }) {
			records = append(records, closer{record: r, start: at})
		}
		at = blocks.NextLine(data, r.end)
	}
	return records, at
}

// findFooter takes the footer off a file's last block, or has the scanner pause before what could be one.
func (s *scanner) findFooter() {
	if bytes.HasSuffix(s.data, []byte(endOfFile)) {
		s.data = bytes.TrimRight(s.data, endOfFile)
	}
	if s.pause = len(s.data); s.given.SkipFooter == nil && !s.endsWithRow(s.data) {
		s.footer, s.pause = s.footerOf(s.data, true)
	} else if s.given.SkipFooter != nil && *s.given.SkipFooter > 0 {
		footer, start := s.footerOf(s.data, true)
		s.data, s.pause, s.lostFooter = s.data[:start], start, len(footer) < *s.given.SkipFooter && !s.block.First
	}
}

// checkFooter stops at a closing total. Where that takes the sums of the rows, only Read can tell for a large file.
func (s *scanner) checkFooter() error {
	first := slices.IndexFunc(s.footer, func(c closer) bool { return c.role == closingLine })
	if len(s.footer) > 0 && s.footer[0].role == possibleTotal {
		if !s.block.First && s.reread == nil {
			return nil
		}
		if isTotal, err := s.addsUp(s.footer[0]); err != nil {
			return err
		} else if isTotal {
			first = 0
		}
	}
	if first < 0 {
		return nil
	}
	if ragged := slices.IndexFunc(s.footer[:first], func(c closer) bool { return c.role == raggedRow }); ragged >= 0 && !s.lacksRows() {
		first = ragged
	}
	c, count := s.footer[first], len(s.footer)-first
	doubt := fault.New(fault.Ambiguous, "%s looks like a total or a note below the table", s.show(s.data[c.start:c.end])).
		WithHint("pass --skip-footer %d to leave out the last %s, or --skip-footer 0 if it is data", count, rowsOf(count))
	return s.block.Locate(doubt, c.start)
}

// lacksRows reports that what could be the footer is all that the file has, or may begin earlier.
func (s *scanner) lacksRows() bool {
	return len(s.footer) == footerRows || s.block.First && s.footer[0].start == 0 && s.footer[0].role == raggedRow
}

// notesFrom counts the rows of the footer, if it is notes and a record of another width is among them.
func (s *scanner) notesFrom(start int) int {
	first := slices.IndexFunc(s.footer, func(c closer) bool { return c.role == raggedRow })
	if first < 0 || start < s.footer[first].start || s.lacksRows() {
		return 0
	}
	return len(s.footer) - first
}

const notesHint = "if it is a note below the table, pass --skip-footer %d to leave out the last %s; otherwise "

func (s *scanner) hintAtFooter(start int) string {
	count := s.notesFrom(start)
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(notesHint, count, rowsOf(count)) + "mend the row, or skip bad rows with --max-bad-rows"
}

func rowsOf(count int) string {
	if count == 1 {
		return "row"
	}
	return fmt.Sprintf("%d rows", count)
}
