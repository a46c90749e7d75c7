package csv

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/format/text/guess"
)

// look is what a field seems to be, taken alone. It tells names from data, and has no say in types.
type look uint8

const (
	unseen look = iota
	vacant
	// missing is a word that people write where they have no value.
	missing
	word
	// number and moment are values. A boolean, an amount and a code of digits count as numbers.
	number
	moment
)

var (
	missingWords = map[string]bool{
		"": true, "na": true, "n/a": true, "n.a": true, "n. a": true, "nd": true, "n.d": true, "n/d": true, "nc": true, "nr": true, "k.a": true,
		"k. a": true, `\n`: true, "nan": true, "nat": true, "inf": true, "infinity": true, "null": true, "nil": true, "none": true,
		"missing": true, "unknown": true, "undefined": true, "empty": true, "blank": true, "absent": true, "pending": true, "tba": true,
		"tbc": true, "tbd": true, "err": true, "error": true, "invalid": true, "unavailable": true,
		"yes": true, "no": true, "on": true, "off": true,
	}
	typeNames = pattern(`(?i)^(?:nullable\()?<?(?:u?(?:tiny|small|big)?int(?:eger)?|long|float|double|dbl|real|decimal|numeric|number|` +
		`str(?:ing)?|text|n?(?:var)?char(?:acter)?|chr|object|bool(?:ean)?|date(?:time)?|time(?:stamp(?:tz)?)?|uuid)\d*(?:[(\[].*[)\]])?[>)]?$`)
	// units are the labels that need no company to be told from a stray word or a code.
	units     = pattern(`^(?:[(\[].+[)\]]|[a-zµ/]*m[23]|.*/s2|1/[a-z]+|°.?|%|[$€£]|[km]?g|[kcm]m|ms|sec(?:onds)?|years|EUR|USD)$`)
	documents = pattern(`^(?:\{|\[["\[{])`)
	contacts  = pattern(`^(?:[\w.+-]+@[\w-]+\.[\w.]+|https?://\S+|[0-9a-fA-F]{8}-[0-9a-fA-F-]{27})$`)
)

// pattern compiles an expression when it is first needed, which for most loads is never.
func pattern(expression string) func([]byte) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
	return func(text []byte) bool { return compiled().Match(text) }
}

func isMissing(text []byte) bool {
	var lower [24]byte
	if len(text) > len(lower) {
		return false
	}
	for i, b := range text {
		if lower[i] = b; 'A' <= b && b <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	own := lower[:len(text)]
	if text[0] == '#' && (text[len(text)-1] == '!' || text[len(text)-1] == '?') || string(text) == "–" || string(text) == "—" || string(text) == "…" {
		return true
	}
	return missingWords[string(bytes.Trim(own, "-+.?*_/:#()<>[]"))] || bytes.HasPrefix(own, []byte("not ")) || bytes.HasPrefix(own, []byte("no "))
}

func (d *detector) lookOf(s *preview, row, i int) look {
	r := &s.rows[row]
	if i >= r.reach {
		return vacant
	}
	if r.looks == nil {
		r.looks = make([]look, r.reach)
	}
	if r.looks[i] == unseen {
		r.looks[i] = d.judge(s.field(row, i), s.isTextCell(r.cells[i], s.field(row, i)))
	}
	return r.looks[i]
}

func (d *detector) judge(text []byte, isText bool) look {
	if _, end := scalar.ScanPlain(text, 0); end == len(text) && end > 0 && !isText && !d.rules.IsNull(text) {
		return number
	}
	switch digits := bytes.ContainsFunc(text, unicode.IsDigit); {
	case len(text) == 0:
		return vacant
	case d.rules.IsNull(text) || (!digits || text[0] == '#') && isMissing(text):
		return missing
	case isText, (!digits || bytes.ContainsFunc(text, unicode.IsLetter)) && !guess.IsValue(d.rules, text):
		return word
	case digits && isMoment(text):
		return moment
	default:
		return number
	}
}

// isMoment tells a date or a time from other values.
func isMoment(text []byte) bool {
	return bytes.ContainsAny(text[1:], "/:") || bytes.Count(text, []byte(".")) == 2 && len(text) >= 8 && len(text) != 9 && len(text) < 11 ||
		bytes.IndexByte(text[1:], '-') >= 0 && text[len(text)-1] != '-' && !bytes.ContainsAny(text, "eE") ||
		bytes.ContainsFunc(text, func(r rune) bool { return unicode.IsLetter(r) && r != 'e' && r != 'E' })
}

func hasDigit(text []byte) bool {
	return slices.ContainsFunc(text, func(b byte) bool { return b-'0' <= 9 })
}

func isYear(text []byte) bool {
	return len(text) == 4 && string(text) >= "1900" && string(text) <= "2100" && len(bytes.Trim(text, "0123456789")) == 0
}

// census counts a column's fields by their look.
type census [moment + 1]int

func (c census) values() int { return c[number] + c[moment] }

// censusBelow leaves out a file's last row if that could be a total.
func (d *detector) censusBelow(s *preview, row, i int) (c census) {
	for later := row + 1; later < s.below(row); later++ {
		if r := &s.rows[later]; r.fits(&s.rows[row]) || r.fits(&s.rows[s.header]) && row <= s.header+maxHeight {
			if found := d.lookOf(s, later, i); found != word || later < len(s.rows)-1 || c.values() == 0 || !s.ended {
				c[found]++
			}
		}
	}
	return c
}

// valuesFollow reports whether some column has mostly values below a row.
func (d *detector) valuesFollow(s *preview, row int) bool {
	for i := range s.rows[row].cells {
		if c := d.censusBelow(s, row, i); c.values() > c[word] {
			return true
		}
	}
	return false
}

func (d *detector) hasValues(s *preview, row int) bool {
	for i := range s.rows[row].reach {
		if d.lookOf(s, row, i) >= number {
			return true
		}
	}
	return false
}

// allNames reports whether a row could only be names: it has no values but the periods of a pivot table.
func (d *detector) allNames(s *preview, row int) bool {
	return s.rows[row].flaw == wellFormed && (!d.hasValues(s, row) || d.isPivot(s, row))
}

// isPivot reports a row whose values are a run of years beside other names, or dates, above numbers of another kind.
func (d *detector) isPivot(s *preview, row int) bool {
	var years []int
	dates, overYears, overOthers := 0, false, false
	for i := range s.rows[row].cells {
		found := d.lookOf(s, row, i)
		if found < number {
			continue
		}
		if text := s.field(row, i); isYear(text) {
			year, _ := strconv.Atoi(string(text))
			years = append(years, year)
			for later := row + 1; later < s.below(row); later++ {
				below := isYear(s.field(later, i))
				overYears = overYears || below && later == row+1 && i == s.rows[row].reach-1
				overOthers = overOthers || !below && d.lookOf(s, later, i) == number
			}
		} else if c := d.censusBelow(s, row, i); found == moment && c[moment] == 0 && c[number] > 0 {
			dates++
		} else {
			return false
		}
	}
	// Above what could be years too, as of births and deaths, it takes a run without gaps and some other number.
	if overYears && (!overOthers || slices.Max(years)-slices.Min(years) != len(years)-1) {
		return false
	}
	rising := slices.IsSorted(years)
	slices.Reverse(years)
	return dates > 0 || len(years) > 1 && len(years) < s.rows[row].fields && (rising || slices.IsSorted(years))
}

// isNumbered reports the header that pandas writes for a matrix: one for its index, and then 0, 1, 2 and so on.
func (s *preview) isNumbered(row int) bool {
	for i := 1; i < s.rows[row].reach; i++ {
		if string(s.field(row, i)) != strconv.Itoa(i-1) {
			return false
		}
	}
	return s.rows[row].reach > 4 && !hasDigit(s.field(row, 0))
}

// looksLikeData reports a row that has values, unless they are plainly names, or codes like those below it.
func (d *detector) looksLikeData(s *preview, row int) bool {
	values := 0
	for i := range s.rows[row].cells {
		if d.lookOf(s, row, i) < number {
			if s.isCode(row, i) {
				values++
			}
		} else if c := d.censusBelow(s, row, i); c.values() == 0 && c[word] > 1 {
			return false
		} else if text := s.field(row, i); guess.IsValue(d.rules, text) || row+1 < len(s.rows) && signs(text) == signs(s.field(row+1, i)) {
			values++
		}
	}
	if values == 0 || d.isPivot(s, row) || s.isNumbered(row) || d.namesKnown(s, row) {
		return false
	}
	names := 0
	for i := range s.rows[row].cells {
		if d.headsValues(s, row, i) {
			names++
		}
	}
	return names < max(2, values)
}

// headsValues reports a word without digits above nothing but values.
func (d *detector) headsValues(s *preview, row, i int) bool {
	if d.lookOf(s, row, i) != word || hasDigit(s.field(row, i)) {
		return false
	}
	c := d.censusBelow(s, row, i)
	return c.values() > 0 && c[word] == 0
}

// isCode reports a field such as an address or "AB-1234" that has its like in the next row.
func (s *preview) isCode(row, i int) bool {
	if row+1 == len(s.rows) || s.typed {
		return false
	}
	text, next := s.field(row, i), s.field(row+1, i)
	return hasDigit(text) && strings.Count(shape(text), "9") > 2 && shape(text) == shape(next) ||
		bytes.ContainsAny(text, "@:-") && contacts(text) && contacts(next)
}

func signs(text []byte) string { return strings.ReplaceAll(shape(text), "9", "") }

func shape(text []byte) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return '9'
		} else if unicode.IsLetter(r) {
			return 'a'
		}
		return r
	}, string(text))
}

// recurs reports whether a field comes again in its column.
func (s *preview) recurs(row, i int) bool {
	text := s.field(row, i)
	for later := row + 1; later < s.below(row); later++ {
		if bytes.Equal(text, s.field(later, i)) && !bytes.Equal(s.line(row), s.line(later)) {
			return true
		}
	}
	return false
}

// isRule reports a line that is drawn under names.
func (s *preview) isRule(row int) bool {
	line := s.line(row)
	return len(bytes.Trim(line, "-=+:| \"'"+string(rune(s.delimiter)))) == 0 && (bytes.Contains(line, []byte("---")) || bytes.Contains(line, []byte("===")))
}

// isTypes reports a row of nothing but the names of types.
func (s *preview) isTypes(row int) bool {
	for i := range s.rows[row].reach {
		if text := s.field(row, i); len(text) > 0 && (len(text) < 3 || !typeNames(text)) {
			return false
		}
	}
	return s.rows[row].filled > 1
}

// namesKnown reports whether most of a row's filled fields name columns of the table.
func (d *detector) namesKnown(s *preview, row int) bool {
	return !d.options.NoHeader && d.mostKnown(s, row, s.rows[row].filled)
}

func (d *detector) countKnown(s *preview, row int) (count int) {
	for i := 0; d.known != nil && i < s.rows[row].reach; i++ {
		if d.knows(string(s.field(row, i))) {
			count++
		}
	}
	return count
}

func (d *detector) knows(name string) bool { return d.position(name) >= 0 }

// position returns the table's column for a name, or -1.
func (d *detector) position(name string) int {
	if d.known == nil {
		return -1
	}
	position, _ := d.known.Find(name)
	return position
}
