package csv

import (
	"bytes"
	"slices"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/guess"
)

// isDump reports the text format of PostgreSQL and MySQL, in which \N is NULL and an empty field the empty string.
func (d dialect) isDump() bool { return d.escape == '\\' && d.quote == 0 }

// escaped returns the quoting of a field with escapes. Writers that quote have no need of \t and \n, so there these come
// from a path or from JSON, and stay.
func (d dialect) escaped(quote byte) guess.Quoting {
	if d.escape != 0 && !d.typed && (quote != 0 || d.quote != 0 && d.given.Quote != nil) {
		return guess.Escaped(quote, d.escape) | guess.PlainLetters
	}
	return guess.Escaped(quote, d.escape)
}

// suit settles what an escape leaves open, by a file's head: whether it is a dump, and how that ends its lines.
func (d dialect) suit(head []byte) dialect {
	if d.escape == '\\' && d.given.Quote == nil && d.looksDumped(head) {
		d.quote = 0
	}
	d.keepsCR = d.isDump() && 2*bytes.Count(head, []byte("\r\n")) < bytes.Count(head, []byte("\n"))
	return d
}

func (d dialect) looksDumped(head []byte) bool {
	var quoted, bare, nulls bool
	for at, cells := 0, make([]cell, 256); at < len(head); {
		r := d.scan(head, at, cells)
		for _, c := range cells[:min(r.fields, len(cells))] {
			if isNullMark(head, c, d.escape) {
				nulls = true
			} else if c.Start > 0 && head[c.Start-1] == '"' {
				quoted = true
			} else {
				bare = bare || kindOf(head[c.Start:c.End]) == words
			}
		}
		if at = r.end + 1; r.flaw != wellFormed && r.end < len(head) {
			quoted, bare = false, true
			break
		}
	}
	// A dump has no reason to escape a quote, and other separators than its tab need a sign of it.
	return !hasEscapedQuote(head) && (d.delimiter == '\t' && (bare || !quoted) || nulls && !quoted)
}

func hasEscapedQuote(text []byte) bool {
	for before := range bytes.SplitAfterSeq(text, []byte(`\"`)) {
		if rest, found := bytes.CutSuffix(before, []byte(`"`)); found && endsInEscape(rest, '\\') {
			return true
		}
	}
	return false
}

// Hints name the quote as well, since without it the reading would depend on what each file happens to hold.
const (
	dumpFlags    = `--escape '\' --quote none`
	escapedFlags = `--escape '\' --quote '"'`
)

// escapeFlags returns the flags that read the block with backslashes as escapes.
func (s *scanner) escapeFlags() string {
	escaped := s.dialect
	switch escaped.escape = '\\'; {
	case s.given.Quote != nil:
		return `--escape '\'`
	case escaped.looksDumped(s.data):
		return dumpFlags
	}
	return escapedFlags
}

// checkDumped looks for a dump that has no \N: text with tabs in which each backslash starts an escape. A dump seldom has
// a header, so with one this is only worth a note.
func (s *scanner) checkDumped() error {
	if !s.hasEscapes || s.delimiter != '\t' || !s.assumesNoEscape() {
		return nil
	}
	for rest := s.data; ; {
		before, after, found := bytes.Cut(rest, []byte(`\`))
		if !found {
			break
		}
		isDrive := len(after) > 0 && after[0] != '\\' && bytes.HasSuffix(before, []byte(":")) &&
			(len(before) == 2 || len(before) > 2 && before[len(before)-3] <= ' ')
		if len(after) == 0 || isDrive || !bytes.ContainsAny(after[:1], `\tnr`) {
			return nil
		}
		rest = after[1:]
	}
	at := bytes.IndexByte(s.data, '\\')
	if at < 0 {
		return nil
	}
	if !s.given.NoHeader || s.given.NullMark {
		s.config.Note("backslashes", "%s has %s, which is loaded as it stands; for a dump of PostgreSQL or MySQL pass %s", s.block.Name, s.data[at:at+2], s.escapeFlags())
		return nil
	}
	return s.block.Locate(fault.New(fault.Ambiguous, "%s could be an escape", s.data[at:at+2]).
		WithHint("pass %s for a dump of PostgreSQL or MySQL, or --escape none if backslashes are text", s.escapeFlags()), at)
}

// assumesNoEscape reports that backslashes are taken as text without the user having said so.
func (d dialect) assumesNoEscape() bool { return d.given.Escape == nil && !d.typed }

// readMarks gives the fields of a run that are \N, or empty in a dump, their meaning.
// It stops before the first row that is in doubt.
func (s *scanner) readMarks(count int) (_ int, err error) {
	asks, dump := s.assumesNoEscape() && !s.given.NullMark, s.isDump()
	if !dump && (!s.hasEscapes || !asks && s.escape == 0) {
		return count, nil
	}
	for field := range s.names {
		if s.skips(field) {
			continue
		}
		cells := s.field(field, count)
		for row, c := range cells {
			var doubt *fault.Error
			switch {
			case dump && c.IsNull():
				cells[row].Quoting = guess.Quoted
			case s.escape != 0 && isNullMark(s.data, c, s.escape):
				cells[row] = cell{}
			case asks && isNullMark(s.data, c, '\\'):
				doubt = fault.New(fault.Ambiguous, `a field is \N, which could mean NULL`).
					WithHint(`pass %s for a dump of PostgreSQL or MySQL, --null '\N' if other backslashes are text, or --escape none if all are`, s.escapeFlags())
			case dump && s.given.Quote == nil && s.data[c.Start] == '"':
				doubt = s.checkDumpedQuote(s.data[c.Start:c.End])
			}
			if doubt != nil {
				count, err = row, s.block.Locate(doubt, s.bounds[2*row])
				break
			}
		}
	}
	return count, err
}

func (s *scanner) checkDumpedQuote(field []byte) *fault.Error {
	if hasEscapedQuote(field) {
		return fault.New(fault.Ambiguous, "%s could be a quoted field, though the file begins like a dump, which has none", s.quoted(field)).
			WithHint(`pass --quote '"' if it is one, or --quote none if the quotes are text`)
	}
	s.config.Note("dump", `%s is read as a database's dump, whose quotes are text; --quote '"' says otherwise`, s.block.Name)
	return nil
}

// checkEscapes stops at an irregular record that only an escape explains.
func (s *scanner) checkEscapes(start int, r record) *fault.Error {
	if !s.hasEscapes || !s.assumesNoEscape() {
		return nil
	}
	text := s.data[start:r.end]
	if string(text) == `\.` {
		return fault.New(fault.Ambiguous, `the line \. could be the end of a dump of PostgreSQL`).WithHint("pass %s if it is, or --escape none if not", s.escapeFlags())
	}
	escaped := s.dialect
	escaped.escape = '\\'
	other := escaped.scan(text, 0, nil)
	if s.quote != '"' || !hasEscapedQuote(text[:other.end]) || !s.fits(other) && (other.flaw != unclosedQuote || r.flaw != textAfterQuote) {
		return nil
	}
	if doublesQuotes(escaped, text) {
		return fault.New(fault.BadInput, `a quoted field has its quotes doubled but for those after a backslash, as PHP's fputcsv writes them`).
			WithHint(`export it again with escape: "" in fputcsv, since no flag keeps those backslashes`)
	}
	return errEscapedQuote()
}

func errEscapedQuote() *fault.Error {
	return fault.New(fault.Ambiguous, `a quote inside a quoted field seems to be written as \"`).
		WithHint("pass %s if it is, or --escape none if backslashes are text", escapedFlags)
}

// escapesQuote reports a line that is well-formed if backslashes escape its quotes.
func (d dialect) escapesQuote(line []byte) bool {
	d.escape = '\\'
	return d.assumesNoEscape() && d.quote == '"' && hasEscapedQuote(line) && d.scan(line, 0, nil).flaw == wellFormed
}

// doublesQuotes reports a record with a quote written twice inside a field.
func doublesQuotes(escaped dialect, text []byte) bool {
	cells := make([]cell, escaped.scan(text, 0, nil).fields)
	r := escaped.scan(text, 0, cells)
	return r.flaw == wellFormed && slices.ContainsFunc(cells, func(c cell) bool {
		before, _, found := bytes.Cut(text[c.Start:c.End], []byte(`""`))
		return found && c.Start > 0 && text[c.Start-1] == '"' && !endsInEscape(before, '\\')
	})
}
