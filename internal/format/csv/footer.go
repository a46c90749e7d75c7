package csv

import (
	"bytes"
	"cmp"
	"slices"
	"unicode"

	"github.com/lakeload/lakeload/internal/format/text/blocks"
)

// A footer that is looked for has at most so many rows, of at most so many bytes each.
const (
	footerRows    = 32
	footerRowSize = 32 << 10
	// footerData is how many of them may look like data, as a tax does between two totals.
	footerData = 4
)

// closer is one of the last records of a text that are not empty.
type closer struct {
	record
	start int
	// gap says that an empty row comes before.
	gap   bool
	role  role
	texts [][]byte
}

func (c closer) isLabelled() bool {
	return c.role >= possibleTotal && slices.ContainsFunc(c.texts, mentionsTotal)
}

// skipsFooter is the number of rows that --skip-footer names.
func (d dialect) skipsFooter() int {
	if d.given.SkipFooter == nil {
		return 0
	}
	return *d.given.SkipFooter
}

// cutAboveFooter is the dialect's cut, but leaves any records that could be the footer to a later block, and so to the last.
func (b *binding) cutAboveFooter(data []byte) int {
	if skip := b.given.SkipFooter; skip == nil || *skip == 0 {
		if size := b.dialect.cut(data); size == 0 || skip != nil || b.lastLine(data[:size]).role == dataRow {
			return size
		}
	}
	_, size := b.footerOf(data, false, b.skipsFooter())
	if size == 0 && int64(len(data)) > b.config.MaxRecordSize {
		return b.dialect.cut(data)
	}
	return size
}

// lastLine spares most texts the search for a footer, which must know where their last records start. The end of a
// record of several lines passes for data.
func (b *binding) lastLine(data []byte) (c closer) {
	data = bytes.TrimRight(data, "\r\n")
	c.start = bytes.LastIndexAny(data, "\r\n") + 1
	line := data[c.start:]
	c.record = b.scan(data, c.start, nil)
	switch quote := bytes.IndexByte(line, b.quote); {
	case b.isComment(line, 0):
		c.role = sparseRow
	case quote < 0 || bytes.Count(line, []byte{b.quote})%2 == 0:
		b.judge(data, &c)
	case len(b.names) > 1 && len(bytes.Trim(line[quote+1:], string(rune(b.delimiter)))) == 0 && bytes.HasSuffix(line, []byte{b.delimiter}):
		c.role = sparseRow
	case !bytes.HasSuffix(line, []byte{b.quote}) && !bytes.Contains(line, []byte{b.quote, b.delimiter}):
		b.judge(data, &c)
	}
	return c
}

// footerOf returns the last count records of data, or for 0 those that could be a footer, and where they start.
// Unless the file ends there, a record without a line end is not yet one.
func (b *binding) footerOf(data []byte, last bool, count int) (footer []closer, start int) {
	for span := 256; ; span *= 16 {
		from := b.dialect.cut(data[:max(len(data)-span, 0)])
		records, end := b.closers(data, from, last)
		if count == 0 && len(data)-end > footerRowSize {
			return nil, end
		}
		first, rows, complete := len(records), 0, false
		for ; first > 0 && !complete; complete = rows == footerData || len(records)-first == cmp.Or(count, footerRows) {
			if c := &records[first-1]; count == 0 {
				if b.judge(data, c); c.texts == nil {
					complete = true
					break
				} else if c.role == dataRow {
					rows++
				}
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
	for gap := false; at < len(data); {
		r, isComment := b.scan(data, at, nil), b.isComment(data, at)
		if isComment || last && r.flaw == unclosedQuote {
			r.end = blocks.LineEnd(data, at)
		}
		if r.end == len(data) && !last {
			break
		}
		if empty := b.isEmptyLine(data[at:r.end]); !isComment && !empty {
			records, gap = append(records, closer{record: r, start: at, gap: gap}), false
		} else if empty {
			gap = true
		}
		at = blocks.NextLine(data, r.end)
	}
	return records, at
}

func (d dialect) isEmptyLine(line []byte) bool {
	return !bytes.ContainsFunc(line, func(c rune) bool { return c != rune(d.delimiter) && !unicode.IsSpace(c) })
}

// findFooter takes the footer off a file's last block, and has the scanner pause before what could be one.
func (s *scanner) findFooter() {
	if bytes.HasSuffix(s.data, []byte(endOfFile)) {
		s.data = bytes.TrimRight(s.data, endOfFile)
	}
	count := s.skipsFooter()
	if count > 0 {
		footer, start := s.footerOf(s.data, true, count)
		if len(footer) > 0 {
			s.noteSkipped(footer[0])
		}
		s.data, s.lostFooter = s.data[:start], len(footer) < count && !s.block.First
	}
	if s.pause = len(s.data); count == 0 && s.given.SkipFooter != nil {
		return
	}
	if last := s.lastLine(s.data); last.role != dataRow || count == 0 && s.maySum(s.data[:last.start], last.texts) {
		s.footer, s.pause = s.footerOf(s.data, true, 0)
	}
}

func (s *scanner) noteSkipped(c closer) {
	if s.judge(s.data, &c); c.role == dataRow || c.role == statistic || c.role == sparseRow && !c.gap {
		s.config.Note("skipped footer", "--skip-footer leaves out rows that could be data, such as %s at %s",
			s.show(s.data[c.start:c.end]), s.block.Place(c.start))
	}
}
