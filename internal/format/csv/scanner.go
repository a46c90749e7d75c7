package csv

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/format/text/guess"
)

// runCells is about how many fields are located before they are converted, so that both stay in the nearest cache.
const runCells = 1024

// scanner splits a block into runs of well-formed records, whose fields are then taken column by column.
type scanner struct {
	*binding
	block *blocks.Block
	// data is the block's, without a footer that is skipped.
	data                       []byte
	at                         int
	valid, indexed, hasEscapes bool
	hasUnread                  bool
	watch                      watch
	// least is how many fields a row must have, and indexWidth how many the index expects.
	least, indexWidth int

	// footer has the records that could be one. A run ends at pause, before them.
	footer []closer
	pause  int
	// lostFooter says that some of the rows to skip went with an earlier block.
	lostFooter bool
	// reread adds up the whole file. It is nil during discovery.
	reread func() (tally, error)

	// cells has the run's fields column by column, stride apart, and bounds each record's start and end.
	cells  []cell
	stride int
	bounds []int
	// row is the record being scanned the slow way.
	row []cell
	// lines has the fields of two lines of one record.
	lines   []cell
	index   index
	scratch []byte
}

// irregularRecord ends a run: it is empty, or else bad.
type irregularRecord struct {
	start, end int
	empty      bool
	bad        rows.BadRow
}

func (s *scanner) start(b *binding, block *blocks.Block, at int) {
	if s.binding != b {
		s.watch.prepare(b.layout)
	}
	s.binding, s.block, s.data, s.at, s.valid = b, block, block.Data, at, block.Valid()
	width := len(s.names)
	s.least, s.indexWidth, s.stride = len(withoutSpare(s.names)), width, max(runCells/width, 33)
	s.cells, s.row = slices.Grow(s.cells[:0], s.stride*width)[:s.stride*width], slices.Grow(s.row[:0], width)[:width]
	s.index.reset(s.dialect)
	s.hasEscapes = bytes.IndexByte(s.data, cmp.Or(s.escape, '\\')) >= 0
	s.hasUnread = s.given.Unread != nil && bytes.Contains(s.data, []byte(UnreadCell))
	s.indexed = s.valid && !s.spaced && s.config.MaxRecordSize >= indexWindow &&
		(s.escape == 0 || !s.hasEscapes) && (!s.keepsCR || bytes.IndexByte(s.data, '\r') < 0)
	if s.footer, s.pause, s.lostFooter, s.reread = nil, len(s.data), false, nil; block.Last {
		s.findFooter()
	}
}

func (s *scanner) more() bool { return s.at < len(s.data) || s.lostFooter }

// field returns one field of each record of the run.
func (s *scanner) field(i, count int) []cell { return s.cells[i*s.stride:][:count] }

// run reads up to most records. It stops early after an irregular record, or with the run so far and an error.
func (s *scanner) run(most int) (count int, irregular *irregularRecord, err error) {
	if err := s.checkPlace(); err != nil {
		return 0, nil, err
	}
	count, irregular, err = s.readRecords(min(most, s.stride))
	if before, doubt := s.readMarks(count); doubt != nil {
		return before, nil, doubt
	}
	if before, cause := s.checkCells(count); cause != nil {
		return before, nil, cause
	}
	return count, irregular, err
}

// checkPlace raises the doubts about a file's first row and its last ones, when it is their turn.
func (s *scanner) checkPlace() error {
	if s.lostFooter {
		return s.block.Locate(fault.New(fault.Limit, "the footer is longer than a record may be").WithHint("raise --max-record-size"), 0)
	}
	if s.at == 0 && s.block.First {
		if doubt := s.checkSingleQuotes(); doubt != nil {
			return s.block.Locate(doubt, 0)
		}
	}
	if s.at == 0 {
		if err := s.checkDumped(); err != nil {
			return err
		}
	}
	if s.at < s.pause {
		return nil
	}
	reached := s.at == s.pause
	if s.pause = len(s.data); !reached {
		return nil
	}
	return s.checkFooter()
}

func (s *scanner) readRecords(most int) (count int, irregular *irregularRecord, err error) {
	data := s.data
	for s.bounds = s.bounds[:0]; count < most && s.at < s.pause; {
		start := s.at
		end, ok := 0, false
		if s.indexed {
			end, ok = s.index.record(data, start, s.cells[count:], s.stride, s.indexWidth)
		}
		if ok && (s.watch.passes(data, s.cells[count]) && !s.index.multiline && len(s.spare) == 0 || s.isPlain(count, end)) {
			s.at = blocks.NextLine(data, end)
		} else if end, ok, irregular, err = s.readSlowly(count); irregular != nil || err != nil {
			return count, irregular, err
		} else if !ok {
			continue
		}
		s.bounds = append(s.bounds, start, end)
		count++
	}
	return count, nil, nil
}

// isPlain reports whether a record that the index has found is a row of data for certain.
func (s *scanner) isPlain(row, end int) bool {
	if s.index.multiline {
		if s.index.multiline = false; s.checkSwallowed(s.at, end) != nil {
			return false
		}
	}
	for _, i := range s.spare {
		if c := &s.cells[i*s.stride+row]; i >= s.indexWidth {
			*c = cell{}
		} else if c.Start != c.End {
			return false
		}
	}
	for i := row; i < len(s.cells); i += s.stride {
		if text := bytes.TrimSpace(s.data[s.cells[i].Start:s.cells[i].End]); len(text) > 0 {
			return !s.watch.mayBeName(text) && !s.isComment(s.data, s.at) && s.markAt(s.data, s.at) == 0
		}
	}
	return false
}

// readSlowly reads any record, and reports whether it is a row.
func (s *scanner) readSlowly(row int) (end int, isRow bool, irregular *irregularRecord, err error) {
	start := s.at
	if s.isComment(s.data, start) {
		s.at = blocks.NextLine(s.data, blocks.LineEnd(s.data, start))
		s.index.rewind(s.at)
		return 0, false, nil, nil
	}
	r := s.scan(s.data, start, s.row)
	s.at = blocks.NextLine(s.data, r.end)
	clear(s.row[min(r.fields, len(s.row)):])
	skip, doubt := s.check(start, r)
	if doubt != nil {
		return 0, false, nil, s.block.Locate(doubt, start)
	} else if skip {
		return 0, false, nil, nil
	}
	if irregular = s.inspect(start, r); irregular != nil && irregular.empty {
		return 0, false, irregular, s.checkSecondTable(start)
	} else if irregular != nil {
		return 0, false, irregular, nil
	}
	if s.markAt(s.data, start) > 0 {
		s.config.Note("mark", "%s has a byte-order mark at the start of a row, as joined files do, which is dropped", s.block.Name)
	}
	for i, c := range s.row {
		s.cells[i*s.stride+row] = c
	}
	if !s.terminated {
		// The next rows will leave out as many spare fields.
		s.indexWidth = r.fields
	}
	return r.end, true, nil, nil
}

// isNull reports whether a field is NULL whatever its column's type. Quotes make text of what would be NULL,
// unless every field has them.
func (s *scanner) isNull(c cell, text []byte, rules *guess.Rules) bool {
	if len(text) == 0 {
		return c.Quoting == guess.Bare || rules.IsNull(text)
	}
	return len(rules.Nulls) > 0 && (c.Quoting == guess.Bare || s.allQuoted) && (rules.IsNull(text) || rules.IsNull(bytes.TrimSpace(text)))
}

// isBlankText reports a quoted field with nothing or only spaces in it, which is a string and not a missing value.
func (s *scanner) isBlankText(c cell) bool {
	return c.Quoting != guess.Bare && !s.allQuoted && c.IsBlank(s.block.Data)
}
