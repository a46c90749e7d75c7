package csv

import (
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/guess"
)

// checkTitles keeps the rows above the header as titles only if nothing else is likely.
func (d *detector) checkTitles(s *preview) error {
	if s.header == 0 {
		return nil
	}
	first, header := s.rows[0], s.rows[s.header]
	padded := first.fields == header.fields
	switch looksLikeNames := d.allNames(s, s.header); {
	case d.namesKnown(s, s.header), looksLikeNames && (d.valuesFollow(s, s.header) || header.gap):
		return nil
	case padded && (!looksLikeNames || d.namesKnown(s, 0)):
		s.header = 0
		return nil
	case padded && first.fields > 2:
		return nil
	}
	return fault.New(fault.Ambiguous, "%s could be a title above a table or the header", scalar.Quote(s.data[first.start:first.end])).
		WithHint("pass --skip-rows %d for a title; for a header pass --skip-rows 0, and for one column a --delimiter that the file lacks", s.linesAbove(s.header))
}

// namesKnown reports whether most of a row's filled fields name columns of the table.
func (d *detector) namesKnown(s *preview, row int) bool {
	if d.known == nil || d.options.NoHeader {
		return false
	}
	found := 0
	for i := range s.rows[row].cells {
		if position, _ := d.known.Find(string(s.field(row, i))); position >= 0 {
			found++
		}
	}
	return 2*found > s.rows[row].filled
}

// allNames reports whether a row could only be names: no values, and nothing twice.
func (d *detector) allNames(s *preview, row int) bool {
	seen := map[string]bool{}
	for i := range s.rows[row].cells {
		name := s.field(row, i)
		if guess.IsValue(d.rules, name) || seen[string(name)] && len(name) > 0 {
			return false
		}
		seen[string(name)] = true
	}
	return true
}

// valuesFollow reports whether some column has mostly numbers, dates or booleans below a row.
func (d *detector) valuesFollow(s *preview, row int) bool {
	for i := range s.rows[row].cells {
		if values, texts := d.below(s, row, i); values > texts {
			return true
		}
	}
	return false
}

func (d *detector) below(s *preview, row, i int) (values, texts int) {
	for later := row + 1; later < len(s.rows); later++ {
		if s.rows[later].fields != s.rows[row].fields || s.rows[later].flaw != wellFormed {
			continue
		}
		if field := s.field(later, i); guess.IsValue(d.rules, field) {
			values++
		} else if len(field) > 0 {
			texts++
		}
	}
	return values, texts
}

// checkHeader stops where the header could as well be data, or a heading above the real header.
func (d *detector) checkHeader(s *preview) error {
	header := s.rows[s.header]
	if d.options.SkipRows != nil || d.options.NoHeader {
		return nil
	}
	shown := func() string { return scalar.Quote(s.data[header.start:header.end]) }
	if d.looksLikeData(s) && !d.namesKnown(s, s.header) {
		return fault.New(fault.Ambiguous, "%s could be the header or a row of data", shown()).
			WithHint("pass --no-header if it is data, or --skip-rows %d if it is the header", s.linesAbove(s.header))
	}
	for later := s.header + 1; header.filled < header.fields && later < min(len(s.rows), s.header+10); later++ {
		r := s.rows[later]
		if r.fields == header.fields && r.filled > header.filled && d.allNames(s, later) && d.valuesFollow(s, later) && !d.namesKnown(s, s.header) {
			return fault.New(fault.Ambiguous, "%s could be the header or a heading above it", shown()).
				WithHint("pass --skip-rows %d if it is a heading, or --skip-rows %d if it is the header", s.linesAbove(later), s.linesAbove(s.header))
		}
		if r.filled > header.filled {
			break
		}
	}
	return nil
}

// looksLikeData reports a header that has values, unless they are plainly names: a run of years, or above text.
func (d *detector) looksLikeData(s *preview) bool {
	var values []string
	for i := range s.rows[s.header].cells {
		if name := s.field(s.header, i); guess.IsValue(d.rules, name) {
			if below, texts := d.below(s, s.header, i); below == 0 && texts > 1 {
				return false
			}
			values = append(values, string(name))
		}
	}
	// Years in rising order, beside other names, head the columns of a pivot table, unless the next row has years too.
	years := len(values) > 1 && len(values) < s.rows[s.header].fields && slices.IsSorted(values) &&
		!slices.ContainsFunc(values, func(name string) bool { return !isYear(name) })
	if next := s.header + 1; years && next < len(s.rows) {
		years = !isYear(string(s.field(next, len(s.rows[next].cells)-1)))
	}
	return len(values) > 0 && !years
}

func isYear(text string) bool {
	return len(text) == 4 && text >= "1900" && text <= "2100" && strings.Trim(text, "0123456789") == ""
}
