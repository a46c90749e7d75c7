package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
)

// findHeader passes over what may stand above a table: comments, titles, and a preamble of keys and values.
func (d *detector) findHeader(s *preview) {
	if d.options.SkipRows != nil || len(s.rows) == 0 {
		return
	}
	s.first = d.countComments(s)
	if s.header, s.table = s.first, s.first; d.options.NoHeader {
		return
	}
	s.header += max(slices.IndexFunc(s.rows[s.first:], func(r row) bool { return r.filled > 1 }), 0)
	s.table = d.findTable(s)
}

// readsOn reports whether the rows so far could all be a preamble: they are narrow, and the rest of the head is unlike them.
func (s *preview) readsOn() bool {
	last := &s.rows[len(s.rows)-1]
	startsWithDigit := func(at int) bool { return hasDigit(s.data[at:min(at+2, len(s.data))]) }
	if last.reach > 3 || s.ended {
		return false
	}
	cells, numbered := make([]cell, last.fields), startsWithDigit(last.start)
	for at := blocks.NextLine(s.data, last.end); at < len(s.data); {
		r := s.scan(s.data, at, cells)
		if r.end == len(s.data) && !s.all {
			break
		}
		if r.fields != last.fields || !numbered && startsWithDigit(at) || last.reach < last.fields && !cells[last.reach].IsBlank(s.data) {
			return true
		}
		at = blocks.NextLine(s.data, r.end)
	}
	return false
}

// findTable returns the row that looks most like the header below a preamble, or else the header.
func (d *detector) findTable(s *preview) int {
	best, reach := s.header, 0
	unknown := d.known != nil && d.options.HeaderRows == 0 && !d.namesKnown(s, s.header)
	for row := s.header + 1; row < len(s.rows); row++ {
		if unknown && s.rows[row].filled > 1 && d.countExpected(s, row) == s.rows[row].filled && !d.hasValues(s, row) {
			return row
		}
		reach = max(reach, s.rows[row-1].reach)
		if best != s.header && (s.rows[row].filled <= s.rows[best].filled || row == best+1 && s.rows[row].fields == s.rows[best].fields && !s.rows[row].gap) {
			continue
		}
		apart := s.rows[row].gap || s.rows[row].reach > reach
		if d.startsTable(s, row, reach) && !s.isRule(row) && (apart || !s.isTypes(row)) && !bytes.Equal(s.line(row), s.line(s.header)) {
			// The header of a joined export is the scanner's to refuse.
			if best == s.header && row > best+1 && sharesNames(s.texts(best), s.texts(row)) {
				break
			}
			best = row
		}
	}
	return best
}

// startsTable judges a row below others that fill no more than reach fields.
func (d *detector) startsTable(s *preview, row, reach int) bool {
	top, r, last := &s.rows[s.header], &s.rows[row], row+1 == len(s.rows)
	switch padded := top.reach < top.fields && top.filled == top.reach; {
	case !last && !s.agrees(row+1, row):
		return false
	case !r.fits(top):
		headerless := r.gap && !last && !s.rows[row+1].gap && top.reach == 2 && r.reach > reach
		return (r.gap || r.fields != s.rows[row-1].fields) && (headerless || d.allNames(s, row)) && d.startsOtherWidth(s, row)
	case padded && r.reach > reach:
		fuller := 0
		for _, later := range s.rows[row+1 : s.below(row)] {
			if later.reach > top.reach {
				fuller++
			}
		}
		// One more field in the very next row is rather a column without a name, and an empty first one is under a heading.
		apart := r.gap || row > s.header+1
		return d.allNames(s, row) && (d.labels(s, row) || 2*fuller >= s.below(row)-row-1 && (apart || r.reach > reach+1 || isKey(s.field(s.header, 0)))) && (apart || len(s.field(row, 0)) > 0)
	case last || d.options.HeaderRows > 0:
		return false
	case r.gap && !s.rows[row+1].gap:
		keyed := top.fields == 2 && (isKey(s.field(s.header, 0)) || d.hasValues(s, row-1) && !d.valuesFollow(s, row))
		return d.allNames(s, row) && (keyed || d.labels(s, row) || d.partsValues(s, row))
	default:
		return d.endsPairs(s, row)
	}
}

func (d *detector) startsOtherWidth(s *preview, row int) bool {
	top, r := &s.rows[s.header], &s.rows[row]
	agreeing, following := s.agreement(row)
	if d.namesKnown(s, row) || r.reach > top.reach && r.fields > 1 && 2*agreeing >= following && d.valuesFollow(s, row) {
		return true
	}
	// Notes and sums below a table are no table, and neither are its own ragged rows.
	if above, _ := s.agreement(s.header); r.reach < top.reach {
		return (above == 0 || r.gap && agreeing > above) && d.valuesFollow(s, row) && (d.labels(s, row) || d.heightAt(s, row) > 1)
	}
	spaced := bytes.Contains(s.line(row), []byte{s.delimiter, ' '})
	return !spaced && 2*agreeing >= following && (r.gap || agreeing > 0) && (top.reach == 2 || agreeing >= row-s.header)
}

// partsValues reports a row of words that has a word between two values.
func (d *detector) partsValues(s *preview, row int) (parts bool) {
	for i := range s.rows[s.header].reach {
		if d.lookOf(s, row, i) != word {
			return false
		}
		parts = parts || !hasDigit(s.field(row, i)) && d.lookOf(s, row-1, i) >= number && d.lookOf(s, row+1, i) >= number
	}
	return parts && row > s.header+1
}

func isKey(text []byte) bool { return bytes.HasSuffix(text, []byte(":")) }

// endsPairs reports a row of names between keys with their values and a table that is as wide.
func (d *detector) endsPairs(s *preview, row int) bool {
	pairs := s.rows[s.header].fields == 2
	if s.rows[row].filled < 2 || d.lookOf(s, row, 0) != word || !pairs && d.lookOf(s, row+1, 0) < number || d.hasValues(s, row) || !d.hasValues(s, row+1) || !d.labels(s, row) {
		return false
	}
	if row == s.header+1 {
		return pairs && d.hasValues(s, s.header) || isKey(s.field(s.header, 0))
	}
	alike, kind := 0, d.lookOf(s, row+1, 1)
	for above := s.header + 1; above < row; above++ {
		if d.lookOf(s, above, 0) != word {
			return false
		}
		if found := d.lookOf(s, above, 1); found == kind || found < word {
			alike++
		}
	}
	if !pairs {
		return d.hasValues(s, row-1)
	}
	return d.lookOf(s, row+1, 0) >= number && kind >= number || 2*alike < row-s.header-1 && row < s.header+headRows/2
}

// from returns the flags, besides those that lead to it, with which a table that starts at a row loads.
func (d *detector) from(s *preview, row int) (flags string) {
	switch height := d.heightAt(s, row); {
	case d.options.NoHeader || d.options.HeaderRows > 0:
	case height > 1:
		flags = fmt.Sprintf(" --header-rows %d", height)
	case d.looksLikeData(s, row):
		flags = " --no-header"
	}
	return flags + d.footerFlag(s, row)
}

// footerFlag spares a second message where the head shows that a closing note follows, which cannot be a row.
func (d *detector) footerFlag(s *preview, header int) string {
	first, closes := len(s.rows), false
	for ; first > header+2 && s.rows[first-1].fields < s.rows[header].reach; first-- {
		closes = closes || closingWords().Match(s.field(first-1, 0))
	}
	if !closes || !s.ended || d.options.SkipFooter != nil {
		return ""
	}
	return fmt.Sprintf(" --skip-footer %d", len(s.rows)-first)
}

// asHeader returns the flags that take a row for the header, and all below it for data.
func (d *detector) asHeader(s *preview, row int) string {
	flags := fmt.Sprintf("--skip-rows %d", s.linesAbove(row))
	if d.options.HeaderRows == 0 && !d.options.NoHeader && d.heightAt(s, row) > 1 {
		flags += " --header-rows 1"
	}
	return flags
}

// checkPreamble stops where a later row looks more like the header, unless the table's names settle it.
func (d *detector) checkPreamble(s *preview) *doubt {
	if s.table == s.header {
		return nil
	}
	narrower := !slices.ContainsFunc(s.rows[:s.table], func(r row) bool { return r.filled >= s.rows[s.table].filled })
	if narrower && d.namesKnown(s, s.table) && !d.namesKnown(s, s.header) {
		s.header = s.table
		return nil
	}
	ways := fmt.Sprintf("pass --skip-rows %d%s to start there, ", s.linesAbove(s.table), d.from(s, s.table))
	if height := d.heightAt(s, s.header); s.header+height > s.table && d.options.HeaderRows == 0 && !s.rows[s.table].gap {
		ways += fmt.Sprintf("--header-rows %d if they belong to the header, ", height)
	} else if s.header+d.options.HeaderRows > s.table {
		return nil
	}
	upper := d.asHeader(s, s.header)
	lower, second := fmt.Sprintf("--skip-footer %d", len(s.rows)-s.table), ""
	switch {
	case !s.ended || d.options.SkipFooter != nil || s.table == s.header+1:
	case !s.rows[s.table].fits(&s.rows[s.header]):
		upper += " " + lower
	case s.rows[s.table].gap:
		second = fmt.Sprintf("; for the upper of two tables pass %s %s", upper, lower)
	}
	return s.doubt(s.table, "could be the header, below lines that are no part of the table", "%sor %s if the header is %s%s",
		ways, upper, s.shown(s.header), second)
}

// checkTitles keeps the rows above the header as titles only if nothing else is likely.
func (d *detector) checkTitles(s *preview) *doubt {
	if s.header == s.first {
		return nil
	}
	title, header := &s.rows[s.first], &s.rows[s.header]
	padded := title.fields == header.fields
	switch names := d.allNames(s, s.header); {
	case d.namesKnown(s, s.header), names && (d.valuesFollow(s, s.header) || header.gap || d.options.HeaderRows > 1):
		return nil
	case padded && (d.namesKnown(s, s.first) || !names && s.header == s.first+1 && !header.gap && (title.fields == 2 || title.reach > 1)):
		s.header = s.first
		return nil
	case padded && names && title.fields > 2:
		return nil
	}
	ways := fmt.Sprintf("for a title pass --skip-rows %d%s", s.linesAbove(s.header), d.from(s, s.header))
	if d.looksLikeData(s, s.header) {
		ways += fmt.Sprintf(", or %s if %s is the header", d.asHeader(s, s.header), s.shown(s.header))
	}
	if title.fields == 1 {
		both := []string{ways, "for one column pass " + oneColumn(s.data)}
		if header.fields == 2 && !header.gap && s.delimiter == ',' && (s.spaced || d.hasValues(s, s.header)) {
			slices.Reverse(both)
		}
		return s.doubt(s.first, "could be a title above a table or the header of one column", "%s", strings.Join(both, "; "))
	}
	return s.doubt(s.first, "could be a title above a table or the header", "%s; for the header pass %s", ways, d.asHeader(s, s.first))
}

// doubt is a fault at a position in the head.
type doubt struct {
	err *fault.Error
	at  int
}

func (s *preview) doubt(row int, what, hint string, args ...any) *doubt {
	return &doubt{fault.New(fault.Ambiguous, "%s %s", s.shown(row), what).WithHint(hint, args...), s.rows[row].start}
}
