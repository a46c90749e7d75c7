package csv

import (
	"bytes"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/guess"
)

// sieve tells by a field's first byte and length that it is none of some texts. It has a bit for each length up to 64.
type sieve [256]uint64

func (s *sieve) mayHave(first byte, length int32) bool { return s[first]>>(length&63)&1 != 0 }

// watch is what a layout's records must be checked for by their first filled field.
type watch struct {
	// names has the header's fields in lower case.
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
		w.names[strings.ToLower(name)] = true
		for _, spelled := range []string{name, strings.ToLower(name), strings.ToUpper(name)} {
			w.lengths[spelled[0]] |= 1 << (len(spelled) & 63)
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

// passes reports a first field that the index has found, if its record needs no closer look.
func (w *watch) passes(data []byte, c cell) bool {
	return !w.starts.mayHave(data[c.Start], c.End-c.Start) && data[c.End-1] > ' ' && c.Quoting <= guess.Quoted
}

// mayBeName takes a trimmed field. After a byte-order mark its quotes have not been understood.
func (w *watch) mayBeName(text []byte) bool {
	return len(text) > 0 && w.lengths.mayHave(text[0], int32(len(text))) && w.names[string(bytes.ToLower(text))] ||
		len(w.names) > 0 && bytes.HasPrefix(text, []byte(byteOrderMark))
}

// checkRepeat reports whether a record is a row of the header that is to be skipped, and stops at any other header.
func (s *scanner) checkRepeat(text []byte) (skip bool, err *fault.Error) {
	text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	cells := make([]cell, 2*len(s.names))
	cells = cells[:min(s.scan(text, 0, cells).fields, len(cells))]
	fields, named, filled := make([]string, len(cells)), map[string]bool{}, 0
	for i, c := range cells {
		fields[i] = string(bytes.TrimSpace(c.Text(text, &s.scratch)))
		if name := strings.ToLower(fields[i]); s.watch.names[name] {
			named[name] = true
		}
		if fields[i] != "" {
			filled++
		}
	}
	same := slices.ContainsFunc(s.header, func(header []string) bool {
		return slices.EqualFunc(withoutSpare(header), withoutSpare(fields), strings.EqualFold)
	})
	switch {
	case same && s.given.RepeatedHeader == "skip":
		return true, nil
	case same:
		return false, fault.New(fault.Ambiguous, "%s repeats the header", s.show(text)).
			WithHint("pass --repeated-header skip to leave such rows out, or --repeated-header keep if they are data")
	case len(named) > 1 && (len(named) == len(s.watch.names) || 4*len(named) >= 3*max(filled, s.least)):
		return false, fault.New(fault.Ambiguous, "%s looks like a header with other columns, or in another order", s.show(text)).
			WithHint("split the file before this line and load the parts together, or pass --repeated-header keep if it is data")
	}
	return false, nil
}

func withoutSpare(names []string) []string {
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	return names
}
