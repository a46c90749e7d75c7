package guess

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// This file words what Settle has found.

var wayWords = map[signs]string{
	surePoint: "a decimal point", sureComma: "a decimal comma", sureDayFirst: "the day first", sureMonthFirst: "the month first",
}

// says quotes the column's first value that shows a way.
func (f *Finding) says(way signs) string {
	return f.Evidence.tallyOf(way).placed() + " has " + wayWords[way]
}

func (f *Finding) saysThere(way signs) string {
	return fmt.Sprintf("in column %q, %s", f.Column.Path, f.says(way))
}

func (f *Finding) memory() string {
	return "earlier loads had " + wayWords[f.remembered] + " in the column"
}

// commaText matches a quoted text that goes with decimal commas: a date such as 25.03.26, or an amount such as 2,50 €.
var commaText = regexp.MustCompile(`^"((0[1-9]|[12]\d|3[01])\.(0[1-9]|1[0-2])\.\d\d( [\d:]+)?|(\pS ?)?-?[\d.]+,\d\d?( |\\u00a0)?(\pS|%|[A-Z]{3})|\pS ?-?[\d.]+,\d\d?)"$`)

// commaSign says what about the column, other than its numbers, is usual where the comma is the decimal mark.
func (f *Finding) commaSign() string {
	switch e := &f.Evidence; {
	case f.Separator == ';':
		return "semicolons separate the fields"
	case f.Separator == 0 || f.isText():
		return ""
	case e.signs&dots != 0 && e.signs&sureOrders != sureMonthFirst:
		return fmt.Sprintf("column %q has dates with dots", f.Column.Path)
	case f.asText && e.signs&(sureComma|coded) == sureComma:
		return fmt.Sprintf("column %q has %s", f.Column.Path, e.tallyOf(sureComma).placed())
	case commaText.MatchString(e.text.quoted):
		return fmt.Sprintf("column %q has %s", f.Column.Path, e.text.quoted)
	default:
		return ""
	}
}

// flagsFor returns all that it takes to read a column in a way, and the rest of its files along with it.
func (g *group) flagsFor(f *Finding, way signs) string {
	var separator signs
	flags := map[signs]string{surePoint: "--decimal-comma=false", sureComma: "--decimal-comma"}[way]
	if f.isDated() {
		between := "/"
		if quoted := f.Evidence.tallyOf(ambiguous).quoted; strings.ContainsAny(quoted, "/.-") {
			between = quoted[strings.IndexAny(quoted, "/.-"):][:1]
		}
		pattern := map[signs]string{sureDayFirst: "DD/MM/YYYY", sureMonthFirst: "MM/DD/YYYY"}[way]
		flags, separator = "--date-format "+strings.ReplaceAll(pattern, "/", between), separatorSign(between[0])
	}
	bad := 0
	for _, other := range g.findings {
		if other.Evidence.signs&way.opposite() == 0 || other.isText() || other.asText {
			continue
		}
		if its, asText := g.underFlag(other, way, separator); asText && !other.isDated() {
			flags += " --type " + shell.Join(other.Column.Path+"="+other.Evidence.shapeBy(marks[way.opposite()]).typeOf(other.Column).String())
		} else if its == way && !asText {
			bad += other.Evidence.tallyOf(way.opposite()).count
		}
	}
	if bad > 0 {
		flags += " --max-bad-rows " + strconv.Itoa(bad)
	}
	return flags
}

func (f *Finding) asTextHint() string {
	flags := "--type " + shell.Join(f.Column.Path+"=string")
	if f.Column.InTable {
		flags = schema.RetypeFlags(f.Column.Path, "string")
	}
	return "or keep the column as text with " + flags
}

// refuse places an error at the column's first value that has a sign, and begins it with that value.
func (f *Finding) refuse(shown signs, rest string) *fault.Error {
	first := f.Evidence.tallyOf(shown)
	return fault.New(fault.Ambiguous, "in column %q, %s %s", f.Column.Path, first.quoted, rest).At(cmp.Or(first.place, f.Place))
}

// errOpen is for values with two readings that nothing settles.
func (g *group) errOpen(f *Finding, reason string) error {
	rest, way := "could have a decimal mark or a thousands separator", sureComma
	if f.isDated() {
		rest, way = "could have the day or the month first", sureDayFirst
	}
	if reason != "" {
		rest += " (" + reason + ")"
	}
	return f.refuse(ambiguous, rest).WithHint("pass %s for %s, or %s for %s, %s",
		g.flagsFor(f, way), wayWords[way], g.flagsFor(f, way.opposite()), wayWords[way.opposite()], f.asTextHint())
}

// errBothWays blames the rarer way.
func (g *group) errBothWays(f *Finding) error {
	odd := f.question() & (sureComma | sureMonthFirst)
	if f.Evidence.tallyOf(odd).count > f.Evidence.tallyOf(odd.opposite()).count {
		odd = odd.opposite()
	}
	return f.refuse(odd, fmt.Sprintf("has %s, but %s", wayWords[odd], f.says(odd.opposite()))).
		WithHint("mend the value, or leave out such rows with %s, %s", g.flagsFor(f, odd.opposite()), f.asTextHint())
}

// errOdd is for a few values that would turn the rest of their column. rival may be nil.
func (g *group) errOdd(f, rival *Finding) error {
	rest := fmt.Sprintf("has %s, which would change how %s is read", wayWords[f.way], f.Evidence.tallyOf(ambiguous).placed())
	if rival != nil {
		rest += ", but " + rival.saysThere(f.way.opposite())
	} else if f.recalled {
		rest += ", but " + f.memory()
	}
	return f.refuse(f.way, rest).WithHint("if it is a mistake, mend it or leave out its row with %s; if it is right, pass %s, %s",
		g.flagsFor(f, f.way.opposite()), g.flagsFor(f, f.way), f.asTextHint())
}

func (f *Finding) spellingNote() string {
	var note string
	switch own := f.Evidence.signs; {
	case f.concluded.Kind == schema.String:
	case f.way == sureComma && own&(sureComma|ambiguousMarks) != 0:
		note = "is read with decimal commas: 1.234,5 is 1234.5"
	case f.isGrouped():
		note = "is read with thousands separators: 1,234.5 and 1 234.5 are 1234.5"
	case f.way&sureOrders != 0 && own&(sureOrders|ambiguousOrder) != 0:
		note = "has dates that are read with " + wayWords[f.way]
	case f.reminded:
		note = "is read with decimal points: 1.250 is 1.25"
	}
	if f.reminded && note != "" {
		note += ", as the table remembers from earlier loads"
	}
	return note
}

// asTextNote is for a column that is a string although each value could be read as a number or a date.
func (f *Finding) asTextNote() string {
	e := &f.Evidence
	quoted := cmp.Or(e.tallies[1].quoted, e.tallies[0].quoted, e.tallies[2].quoted)
	switch {
	case e.signs&(coded|unlisted) == coded:
		return "is a string, since its values look like phone numbers or codes; --type makes it a number"
	case f.way == 0:
		return fmt.Sprintf("is a string, since values such as %s look like lists; --decimal-comma or --decimal-comma=false makes them numbers", quoted)
	default:
		return fmt.Sprintf("is a string, since %s, against the flag", f.says(f.way.opposite()))
	}
}
