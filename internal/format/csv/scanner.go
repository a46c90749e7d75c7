package csv

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/format/text/guess"
)

// runCells is about how many fields are located before they are converted, so that both stay in the nearest cache.
const runCells = 1024

const (
	reasonTextAfterQuote = "text follows the quote that closes a field"
	unclosedHint         = "pass %s if quotes are ordinary characters, or else check that the file is complete"
)

func errUnclosed() *fault.Error {
	return fault.New(fault.BadInput, "a quote opens in this record and never closes").WithHint(unclosedHint, "--quote none")
}

// scanner splits a block into runs of well-formed records, whose fields are then taken column by column.
type scanner struct {
	*binding
	block *blocks.Block
	// data is the block's, without a footer that is skipped.
	data                       []byte
	at                         int
	valid, indexed, hasEscapes bool
	watch                      watch
	// least is how many fields a row must have, and indexWidth how many the index expects.
	least, indexWidth int

	// footer has the records that could be one. A run ends at pause, before them.
	footer []closer
	pause  int
	// lostFooter says that some of the rows to skip went with an earlier block.
	lostFooter bool
	// reread adds up the whole file. It is nil during discovery.
	reread func(total [][]byte) (tally, error)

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
			return !s.watch.mayBeName(text) && !s.isComment(s.data, s.at)
		}
	}
	return false
}

// readSlowly reads any record, and reports whether it is a row.
func (s *scanner) readSlowly(row int) (end int, isRow bool, irregular *irregularRecord, err error) {
	start := s.at
	if s.isComment(s.data, start) {
		s.at = blocks.NextLine(s.data, blocks.LineEnd(s.data, start))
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
	if irregular = s.inspect(start, r); irregular != nil {
		return 0, false, irregular, nil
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

// check finds what ends the load, however many bad rows are allowed, and the headers to skip.
func (s *scanner) check(start int, r record) (skip bool, doubt *fault.Error) {
	text := s.data[start:r.end]
	if int64(len(text)) > s.config.MaxRecordSize {
		return false, s.config.TooLong()
	}
	if i := slices.IndexFunc(s.row, func(c cell) bool { return !c.IsBlank(s.data) }); i >= 0 && s.watch.mayBeName(bytes.TrimSpace(s.row[i].Text(s.data, &s.scratch))) {
		if skip, doubt = s.checkRepeat(text); skip || doubt != nil {
			return skip, doubt
		}
	}
	if !s.fits(r) {
		if doubt = s.checkEscapes(start, r); doubt != nil {
			return false, doubt
		}
	}
	if r.flaw == unclosedQuote {
		if hint := s.hintAtFooter(start); hint != "" {
			return false, errUnclosed().WithHint("%s; %s", errUnclosed().Hint, hint)
		}
		return false, errUnclosed().WithHint(unclosedHint, s.withoutQuotes())
	}
	if bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0 {
		doubt = s.checkSwallowed(start, r.end)
	}
	return false, doubt
}

func isEmpty(data []byte, cells []cell) bool {
	return !slices.ContainsFunc(cells, func(c cell) bool { return c.Quoting != guess.Bare || !c.IsBlank(data) })
}

// inspect returns nothing if the record is a row after all.
func (s *scanner) inspect(start int, r record) *irregularRecord {
	data, cells := s.data, s.row[:min(len(s.row), r.fields)]
	var bad rows.BadRow
	switch {
	case (!s.isDump() || !s.fits(r)) && isEmpty(data, cells) && len(bytes.Trim(data[cells[len(cells)-1].End:r.end], " \t"+string(rune(s.delimiter)))) == 0:
		return &irregularRecord{start: start, end: r.end, empty: true}
	case r.flaw != wellFormed:
		bad = rows.BadRow{Column: s.pathOf(int(r.flawed)), Reason: reasonTextAfterQuote}
		bad.Hint = cmp.Or(s.hintAtDialect(start, r), s.hintAtFooter(start), "write a quote inside a quoted field twice")
	case !s.fits(r), s.terminated && r.fields < len(s.names) && data[r.end-1] == s.delimiter:
		if bad.Reason = fmt.Sprintf("the row has %d fields, %d expected", r.fields, len(s.names)); r.fields == 1 {
			bad.Reason = fmt.Sprintf("the row has 1 field, %d expected: %s", len(s.names), scalar.Quote(data[start:r.end]))
		}
		if bad.Hint = cmp.Or(s.hintAtDialect(start, r), s.hintAtFooter(start)); bad.Hint == "" && len(s.names) == 1 {
			bad.Hint = "if each line is one value, pass " + oneColumn(data)
		} else if bad.Hint == "" && s.block.First && start == 0 {
			bad.Hint = "if the line above is not the header, pass --skip-rows"
		}
	default:
		if bad = s.inspectFields(s.row); bad.Reason == "" {
			return nil
		}
	}
	return &irregularRecord{start: start, end: r.end, bad: bad}
}

func (s *scanner) inspectFields(cells []cell) rows.BadRow {
	data := s.block.Data
	for _, i := range s.spare {
		if c := cells[i]; !c.IsBlank(data) {
			return rows.BadRow{
				Reason: fmt.Sprintf("field %d holds %s, but has no name in the header", i+1, scalar.Quote(data[c.Start:c.End])),
				Hint:   fmt.Sprintf("if it is a column and no field has been shifted, pass --rename %s=%[1]s", numberedName(i)),
			}
		}
	}
	for i := 0; i < len(cells) && !s.valid; i++ {
		if text := data[cells[i].Start:cells[i].End]; !utf8.Valid(text) {
			return rows.BadRow{
				Column: s.pathOf(i), Reason: scalar.Quote(text) + " is not valid text in the file's encoding (UTF-8, unless it has another)",
				Hint: "name the encoding with --encoding, such as windows-1252",
			}
		}
	}
	return rows.BadRow{}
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
