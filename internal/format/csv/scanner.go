package csv

import (
	"bytes"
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

const reasonTextAfterQuote = "text follows the quote that closes a field"

func errUnclosed() *fault.Error {
	return fault.New(fault.BadInput, "a quote opens in this record and never closes").
		WithHint(`check that the file is complete, and that a quote inside a quoted field is written as ""`)
}

// scanner splits a block into runs of well-formed records, whose fields are then taken column by column.
type scanner struct {
	*binding
	block *blocks.Block
	at    int
	valid bool

	// cells has the run's fields column by column, stride apart, and bounds each record's start and end.
	cells  []cell
	stride int
	bounds []int
	// row is the record being scanned the slow way.
	row     []cell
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
	s.binding, s.block, s.at, s.valid = b, block, at, block.Valid()
	width := len(s.names)
	s.stride = max(runCells/width, 33)
	s.cells, s.row = slices.Grow(s.cells[:0], s.stride*width)[:s.stride*width], slices.Grow(s.row[:0], width)[:width]
	s.index.reset(s.dialect)
}

func (s *scanner) more() bool { return s.at < len(s.block.Data) }

// field returns one field of each record of the run.
func (s *scanner) field(i, count int) []cell { return s.cells[i*s.stride:][:count] }

// run reads up to most records. It stops early after an irregular record, or with the run so far and an error.
func (s *scanner) run(most int) (count int, irregular *irregularRecord, err error) {
	data, width := s.block.Data, len(s.names)
	most, s.bounds = min(most, s.stride), s.bounds[:0]
	indexed := s.valid && len(s.spare) == 0 && !s.spaced && s.escape == 0 && s.config.MaxRecordSize >= indexWindow
	for ; count < most && s.at < len(data); count++ {
		for s.comment != "" && s.at < len(data) && s.isComment(data, s.at) {
			s.at = blocks.NextLine(data, blocks.LineEnd(data, s.at))
		}
		if s.at == len(data) {
			break
		}
		start := s.at
		end, ok := 0, false
		if indexed {
			end, ok = s.index.record(data, start, s.cells[count:], s.stride, width)
		}
		if ok && (!mayBeBlank(data, s.cells[count]) || !s.isEmptyAt(count)) {
			s.at = blocks.NextLine(data, end)
		} else {
			r := s.scan(data, start, s.row)
			end, s.at = r.end, blocks.NextLine(data, r.end)
			if irregular, err = s.inspect(start, r, s.row[:min(width, r.fields)]); irregular != nil || err != nil {
				return count, irregular, err
			}
			for i, c := range s.row {
				s.cells[i*s.stride+count] = c
			}
		}
		s.bounds = append(s.bounds, start, end)
	}
	return count, nil, nil
}

func mayBeBlank(data []byte, c cell) bool { return c.Start == c.End || int8(data[c.Start]) <= ' ' }

func (s *scanner) isEmptyAt(row int) bool {
	for i := row; i < len(s.cells); i += s.stride {
		if !isEmpty(s.block.Data, s.cells[i:i+1]) {
			return false
		}
	}
	return true
}

func isEmpty(data []byte, cells []cell) bool {
	return !slices.ContainsFunc(cells, func(c cell) bool { return c.Quoting != guess.Bare || !c.IsBlank(data) })
}

// inspect returns nothing if the record is well-formed after all.
func (s *scanner) inspect(start int, r record, cells []cell) (*irregularRecord, error) {
	data := s.block.Data
	var bad rows.BadRow
	switch {
	case int64(r.end-start) > s.config.MaxRecordSize:
		return nil, s.block.Locate(s.config.TooLong(), start)
	case r.flaw == unclosedQuote:
		return nil, s.block.Locate(errUnclosed(), start)
	case mayBeBlank(data, cells[0]) && isEmpty(data, cells) && len(bytes.Trim(data[cells[len(cells)-1].End:r.end], " \t"+string(rune(s.delimiter)))) == 0:
		return &irregularRecord{start: start, end: r.end, empty: true}, nil
	case r.flaw != wellFormed:
		bad = rows.BadRow{Column: s.pathOf(int(r.flawed)), Reason: reasonTextAfterQuote, Hint: `write a quote inside a quoted field as ""`}
	case r.fields != len(s.names):
		if bad.Reason = fmt.Sprintf("the row has %d fields, %d expected", r.fields, len(s.names)); r.fields == 1 {
			bad.Reason = fmt.Sprintf("the row has 1 field, %d expected: %s", len(s.names), scalar.Quote(data[start:r.end]))
		}
		if s.block.First && start == 0 {
			bad.Hint = "if the line above is not the header, pass --skip-rows"
		}
	default:
		if bad = s.inspectFields(cells); bad.Reason == "" {
			return nil, nil
		}
	}
	return &irregularRecord{start: start, end: r.end, bad: bad}, nil
}

func (s *scanner) inspectFields(cells []cell) rows.BadRow {
	data := s.block.Data
	for _, i := range s.spare {
		if c := cells[i]; !c.IsBlank(data) {
			return rows.BadRow{Reason: fmt.Sprintf("field %d holds %s, but has no name in the header", i+1, scalar.Quote(data[c.Start:c.End]))}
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
