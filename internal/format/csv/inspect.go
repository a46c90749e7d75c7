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
	"github.com/lakeload/lakeload/internal/format/text/guess"
)

const (
	reasonTextAfterQuote = "text follows the quote that closes a field"
	unclosedHint         = "pass %s if quotes are ordinary characters, or else check that the file is complete"
)

func errUnclosed() *fault.Error {
	return fault.New(fault.BadInput, "a quote opens in this record and never closes").WithHint(unclosedHint, "--quote none")
}

// check finds what ends the load, however many bad rows are allowed, and the headers to skip.
func (s *scanner) check(start int, r record) (skip bool, doubt *fault.Error) {
	text := s.data[start:r.end]
	if int64(len(text)) > s.config.MaxRecordSize {
		return false, s.config.TooLong()
	}
	if i := slices.IndexFunc(s.row, func(c cell) bool { return !c.IsBlank(s.data) }); i >= 0 && s.watch.mayBeName(bytes.TrimSpace(s.row[i].Text(s.data, &s.scratch))) {
		if skip, doubt = s.checkRepeat(start, text); skip || doubt != nil {
			return skip, doubt
		}
	}
	if !s.fits(r) {
		if doubt = s.checkEscapes(start, r); doubt != nil {
			return false, doubt
		}
	}
	if r.flaw == unclosedQuote {
		doubt = errUnclosed().WithHint(unclosedHint, s.withoutQuotes())
		if count := s.notesFrom(start); count > 0 && !s.fits(s.quotedBy(0).scan(text, 0, nil)) {
			doubt.Hint = fmt.Sprintf(notesHint, skipFooter(count)) + doubt.Hint
		}
		return false, doubt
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
		if bad.Reason = fmt.Sprintf("the row has %d fields, %d expected", r.fields, len(s.names)); r.fields == 1 && !s.given.Private {
			bad.Reason = fmt.Sprintf("the row has 1 field, %d expected: %s", len(s.names), scalar.Quote(data[start:r.end]))
		}
		if bad.Hint = cmp.Or(s.hintAtDialect(start, r), s.hintAtFooter(start)); bad.Hint == "" && len(s.names) == 1 {
			bad.Hint = "if each line is one value, pass " + oneColumn(data)
		} else if bad.Hint == "" && s.block.First && start == 0 {
			bad.Hint = fmt.Sprintf("if this row is the header, pass --skip-rows %d", s.above)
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
				Reason: fmt.Sprintf("field %d holds %s, but has no name in the header", i+1, s.quoted(data[c.Start:c.End])),
				Hint:   fmt.Sprintf("if it is a column and no field has been shifted, pass --rename %s=%[1]s", numberedName(i)),
			}
		}
	}
	for i := 0; i < len(cells) && !s.valid; i++ {
		if text := data[cells[i].Start:cells[i].End]; !utf8.Valid(text) && !s.skips(i) {
			return rows.BadRow{
				Column: s.pathOf(i), Reason: s.quoted(text) + " is not valid text in the file's encoding (UTF-8, unless it has another)",
				Hint: "name the encoding with --encoding, such as windows-1252",
			}
		}
	}
	return rows.BadRow{}
}
