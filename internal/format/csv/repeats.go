package csv

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/format/text/guess"
)

// sieve tells by a field's first byte and length that it is none of some texts. It has a bit for each length up to 64.
type sieve [256]uint64

func (s *sieve) mayHave(first byte, length int32) bool { return s[first]>>(length&63)&1 != 0 }

// watch is what a layout's records must be checked for by their first filled field.
type watch struct {
	// names has the header's fields, folded.
	names map[string]bool
	// starts lets pass any first field but that of an empty row, a comment or a header. lengths is for trimmed names.
	starts, lengths sieve
}

func (w *watch) prepare(l *layout) {
	*w = watch{names: map[string]bool{}}
	for _, name := range slices.Concat(l.header...) {
		if name == "" || l.given.RepeatedHeader == "keep" {
			continue
		}
		folded := fold(name)
		w.names[folded] = true
		for _, spelled := range []string{name, strings.ToLower(name), strings.ToUpper(name)} {
			w.lengths[spelled[0]] |= 1<<(len(spelled)&63) | 1<<(len(folded)&63)
		}
	}
	// Besides ASCII's white space, these start that of Unicode, a byte-order mark, and the end of a dump.
	always := "\xc2\xe1\xe2\xe3\xef\\" + l.comment[:min(len(l.comment), 1)]
	for first, lengths := range w.lengths {
		if w.starts[first] = lengths | 1; first <= ' ' || strings.IndexByte(always, byte(first)) >= 0 {
			w.starts[first] = ^uint64(0)
		}
	}
}

// fold drops what two exports may spell differently in one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == ' ' || r == '_' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

func isSameName(a, b string) bool { return fold(a) == fold(b) }

// passes reports a first field that the index has found, if its record needs no closer look.
func (w *watch) passes(data []byte, c cell) bool {
	return !w.starts.mayHave(data[c.Start], c.End-c.Start) && data[c.End-1] > ' ' && c.Quoting <= guess.Quoted
}

// mayBeName takes a trimmed field.
func (w *watch) mayBeName(text []byte) bool {
	return len(text) > 0 && w.lengths.mayHave(text[0], int32(len(text))) && w.names[fold(string(text))]
}

const splitHint = "split the file before this line and load the parts %s, or pass --repeated-header keep if it is data"

// checkRepeat reports whether a record is a row of the header that is to be skipped, and stops at any other header.
func (s *scanner) checkRepeat(start int, text []byte) (skip bool, err *fault.Error) {
	cells := make([]cell, 2*len(s.names))
	cells = cells[:min(s.scan(text, 0, cells).fields, len(cells))]
	fields, named, filled := make([]string, len(cells)), map[string]bool{}, 0
	for i, c := range cells {
		fields[i] = string(bytes.TrimSpace(c.Text(text, &s.scratch)))
		if name := fold(fields[i]); s.watch.names[name] {
			named[name] = true
		}
		if fields[i] != "" {
			filled++
		}
	}
	row := slices.IndexFunc(s.header, func(header []string) bool {
		return slices.EqualFunc(withoutSpare(header), withoutSpare(fields), isSameName)
	})
	above := s.lineAbove(start)
	// One name is enough where the row above has a number.
	belowFigure := len(above.texts) > 0 && kindOf(above.texts[0]) == figure && kindOf([]byte(fields[0])) == words &&
		isSameName(fields[0], s.header[0][0]) && filled > 1 && !slices.ContainsFunc(fields, isFigure)
	switch {
	case row == 0 && s.endsReport(above):
		return false, fault.New(fault.Ambiguous, "the header comes again below %s, which looks like a total or a title", s.show(s.data[above.start:above.end])).
			WithHint("split the file into its reports and load them together, or pass --repeated-header skip --skip-footer 0 if that row is data")
	case row >= 0 && s.given.RepeatedHeader == "skip":
		return true, nil
	case row >= 0:
		return false, fault.New(fault.Ambiguous, "%s repeats the header", s.show(text)).
			WithHint("pass --repeated-header skip to leave such rows out, or --repeated-header keep if they are data")
	case len(named) > 1 && (len(named) == len(s.watch.names) || 4*len(named) >= 3*max(filled, s.least)), belowFigure, sharesNames(s.header[0], fields):
		return false, fault.New(fault.Ambiguous, "%s looks like a header with other columns, or in another order", s.show(text)).
			WithHint(splitHint, "together")
	}
	return false, nil
}

func isFigure(text string) bool { return kindOf([]byte(text)) == figure }

// sharesNames reports a row without numbers that has at least half of a header's names in their places.
func sharesNames(header, fields []string) bool {
	header, fields = withoutSpare(header), withoutSpare(fields)
	shared := 0
	for i := range min(len(header), len(fields)) {
		if header[i] != "" && isSameName(header[i], fields[i]) {
			shared++
		}
	}
	return shared > 1 && 2*shared >= max(len(header), len(fields)) && !slices.ContainsFunc(fields, isFigure)
}

// lineAbove passes over empty rows.
func (s *scanner) lineAbove(start int) closer {
	filled := bytes.TrimRight(s.data[:start], "\r\n "+string(rune(s.delimiter)))
	if len(filled) == 0 {
		return closer{}
	}
	return s.lastLine(s.data[:blocks.LineEnd(s.data, len(filled))])
}

// endsReport reports whether the line above a repeated header is the total of one report, or the title of the next.
func (s *scanner) endsReport(c closer) bool {
	if c.texts == nil || s.given.SkipFooter != nil && s.skipsFooter() == 0 {
		return false
	}
	_, isTotal := totalWords[labelOf(c.texts[0])]
	return c.role == closingLine || c.role == possibleTotal && (isTotal || c.isLabelled() && s.skipsFooter() > 0) || c.role == sparseRow && s.titled
}

// checkSecondTable stops at a row of words after an empty row, between rows that have a number in the same field.
func (s *scanner) checkSecondTable(empty int) error {
	if s.at == len(s.data) || s.given.RepeatedHeader == "keep" || s.given.SkipRows != nil || s.isComment(s.data, s.at) {
		return nil
	}
	r := s.scan(s.data, s.at, nil)
	next := blocks.NextLine(s.data, r.end)
	if !s.fits(r) || next >= len(s.data) {
		return nil
	}
	names := s.textsOf(s.data, s.at, r)[:s.least]
	if len(names) < 2 || s.watch.mayBeName(names[0]) || slices.ContainsFunc(names, func(name []byte) bool { return kindOf(name) != words || isMissing(name) }) {
		return nil
	}
	above, below := s.lineAbove(empty).texts, s.textsOf(s.data, next, s.scan(s.data, next, nil))
	for i := range min(len(names), len(above), len(below)) {
		if kindOf(above[i]) == figure && kindOf(below[i]) == figure && !hasDigit(names[i]) {
			doubt := fault.New(fault.Ambiguous, "%s looks like the header of a second table", s.show(s.data[s.at:r.end]))
			return s.block.Locate(doubt.WithHint(splitHint, "apart"), s.at)
		}
	}
	return nil
}

func withoutSpare(names []string) []string {
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	return names
}
