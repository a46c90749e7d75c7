package csv

import (
	"bytes"
	"slices"
	"unicode"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
)

// kind is a rough class of a field's text, to compare rows by.
type kind uint8

const (
	blank  kind = iota
	figure      // a number, an amount, a date or a time
	words
)

func kindOf(text []byte) kind {
	digits, letters := 0, 0
	for _, r := range string(text[:min(len(text), 64)]) {
		if unicode.IsDigit(r) {
			digits++
		} else if unicode.IsLetter(r) {
			letters++
		}
	}
	switch {
	case digits > 0 && (text[0] == '[' || text[0] == '{'):
		return words
	case digits > 4*letters, digits > 0 && letters == 3 && hasCurrencyCode(text):
		return figure
	case len(bytes.TrimSpace(text)) == 0:
		return blank
	default:
		return words
	}
}

func hasCurrencyCode(text []byte) bool {
	for word := range bytes.FieldsSeq(text) {
		if len(word) == 3 && !bytes.ContainsFunc(word, func(r rune) bool { return r < 'A' || r > 'Z' }) {
			return true
		}
	}
	return false
}

// fits reports whether a record is well-formed and as wide as the header, but for spare fields at the end.
func (l *layout) fits(r record) bool {
	return r.flaw == wellFormed && r.fields <= len(l.names) &&
		!slices.ContainsFunc(l.names[r.fields:], func(name string) bool { return name != "" })
}

func (d dialect) quotedBy(quote byte) dialect {
	d.quote = quote
	return d
}

// assumesQuote reports that quotes enclose fields without the user having said so.
func (d dialect) assumesQuote() bool { return d.given.Quote == nil && d.quote != 0 && !d.typed }

// checkSwallowed stops at a record whose lines would be rows if its quotes were text: the first and the last are as wide
// as the header, and at least half of those after the first are like it.
func (s *scanner) checkSwallowed(start, end int) *fault.Error {
	text, plain := bytes.TrimRight(s.data[start:end], "\r\n"), s.quotedBy(0)
	width := len(s.names)
	if width < 2 || !s.assumesQuote() {
		return nil
	}
	if last := text[bytes.LastIndexByte(text, '\n')+1:]; bytes.Count(last, []byte{s.delimiter}) < s.least-1 {
		return nil
	}
	s.lines = slices.Grow(s.lines[:0], 2*width)[:2*width]
	first, later := s.lines[:width], s.lines[width:]
	r, lines, alike := plain.scan(text, 0, first), 0, 0
	if !s.fits(r) {
		return nil
	}
	for first = first[:r.fields]; r.end < len(text); {
		at := blocks.NextLine(text, r.end)
		if r = plain.scan(text, at, later); r.end == at {
			continue
		}
		if lines++; s.fits(r) && s.areAlike(text, first, later[:r.fields]) {
			alike++
		}
	}
	if alike == 0 || 2*alike < lines || !s.fits(r) {
		return nil
	}
	return fault.New(fault.Ambiguous, "a quoted field takes in %d more %s, which could be rows: %s", lines, plural(lines, "line"), s.quoted(text)).
		WithHint(`pass %s if quotes are ordinary characters, or --quote '"' if it is one field`, s.withoutQuotes())
}

// areAlike tells a line that is a row like the first from a line of text that happens to have as many separators.
func (s *scanner) areAlike(text []byte, first, later []cell) bool {
	differing := 0
	for i := range min(len(first), len(later)) {
		a, b := text[first[i].Start:first[i].End], text[later[i].Start:later[i].End]
		differs := kindOf(bytes.Trim(a, `"`)) != kindOf(bytes.Trim(b, `"`))
		switch {
		case s.delimiter == '\t':
			// Text has tabs only to indent.
			return len(b) > 0 || len(a) == 0
		case differs && i == 0, goesOn(a), goesOn(b):
			return false
		case differs:
			differing++
		}
	}
	return 2*differing < len(first)
}

// goesOn reports what follows a comma in a sentence.
func goesOn(text []byte) bool { return bytes.HasPrefix(text, []byte(" ")) && kindOf(text) == words }

func plural(count int, noun string) string {
	if count == 1 {
		return noun
	}
	return noun + "s"
}

// withoutQuotes returns the flags that read the block with quotes as text.
func (s *scanner) withoutQuotes() string {
	if s.assumesNoEscape() && !s.given.NullMark && bytes.Contains(s.data, []byte{s.delimiter, '\\', 'N'}) {
		return dumpFlags
	}
	return "--quote none"
}

// checkSingleQuotes stops where the header, or else the first row, has all of its text in single quotes.
func (s *scanner) checkSingleQuotes() *fault.Error {
	if !s.assumesQuote() {
		return nil
	}
	line := s.data[:blocks.LineEnd(s.data, 0)]
	var quoted, bare bool
	if bytes.IndexByte(line, '\'') >= 0 && s.fits(s.quotedBy('\'').scan(s.data, 0, s.row)) {
		for _, c := range s.row[:s.least] {
			text, isQuoted := s.data[c.Start:c.End], c.Start > 0 && s.data[c.Start-1] == '\''
			quoted, bare = quoted || isQuoted, bare || !isQuoted && kindOf(text) == words && !bytes.EqualFold(text, []byte("null"))
		}
	}
	inHeader := len(s.header) > 0 && s.header[0][0] != "" && !slices.ContainsFunc(s.header[0], func(name string) bool {
		return name != "" && (len(name) < 2 || name[0] != '\'' || name[len(name)-1] != '\'')
	})
	if !inHeader && (!quoted || bare) {
		return nil
	}
	return fault.New(fault.Ambiguous, "single quotes seem to enclose the fields").
		WithHint(`pass --quote "'" if they do, or --quote '"' if they are text`)
}

// hintAtDialect names the flag under which an irregular record would be a row, if there is one.
func (s *scanner) hintAtDialect(start int, r record) string {
	text, escaped := s.data[start:r.end], s.dialect
	escaped.escape = '\\'
	switch {
	case s.comment == "" && bytes.HasPrefix(text, []byte("#")) && !s.fits(s.quotedBy(0).scan(text, 0, nil)):
		return `pass --comment '#' if such lines are comments`
	case s.typed:
	case s.quote != 0 && s.fits(s.quotedBy(0).scan(text, 0, nil)):
		return "pass " + s.withoutQuotes() + ` if quotes are ordinary characters; a quote inside a quoted field is written twice`
	case s.quote != '"' && s.fits(s.quotedBy('"').scan(text, 0, nil)):
		return `pass --quote '"' if double quotes enclose fields`
	case s.quote != '\'' && s.fits(s.quotedBy('\'').scan(text, 0, nil)):
		return `pass --quote "'" if single quotes enclose fields`
	case s.assumesNoEscape() && s.hasEscapes && (s.fits(escaped.scan(text, 0, nil)) ||
		bytes.HasSuffix(text, []byte(`\`)) || bytes.HasSuffix(s.data[:start], []byte("\\\n"))):
		return "pass " + s.escapeFlags() + " if a backslash escapes a separator or a line end"
	}
	return ""
}
