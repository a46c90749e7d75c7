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
	case f.remembered == sureComma && e.signs&surePoint == 0:
		return fmt.Sprintf("earlier loads had a decimal comma in column %q", f.Column.Path)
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

func separatorOf(date string) byte {
	if at := strings.IndexAny(date, "/.-"); at >= 0 {
		return date[at]
	}
	return '/'
}

// dateFlag returns the flag that reads dates like the given one in a way.
func dateFlag(way signs, like string, shortYear bool) string {
	pattern := map[signs]string{sureDayFirst: "DD/MM/YY", sureMonthFirst: "MM/DD/YY"}[way]
	if !shortYear {
		pattern += "YY"
	}
	return "--date-format " + strings.ReplaceAll(pattern, "/", string(rune(separatorOf(like))))
}

// flagsFor returns all that it takes to read a column in a way, and the rest of its files along with it.
func (g *group) flagsFor(f *Finding, way signs) string {
	var separator signs
	flags := map[signs]string{surePoint: "--decimal-comma=false", sureComma: "--decimal-comma"}[way]
	if f.isDated() {
		like := f.Evidence.tallyOf(ambiguous).quoted
		flags, separator = dateFlag(way, like, g.rules.Dates.ShortYear), separatorSign(separatorOf(like))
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

func (f *Finding) refuseOpen(reason string) *fault.Error {
	rest := "could have a decimal mark or a thousands separator"
	if f.isDated() {
		rest = "could have the day or the month first"
	}
	if reason != "" {
		rest += " (" + reason + ")"
	}
	return f.refuse(ambiguous, rest)
}

// errOpen is for values with two readings that nothing settles.
func (g *group) errOpen(f *Finding, reason string) error {
	way := f.question() & (sureComma | sureDayFirst)
	return f.refuseOpen(reason).WithHint("pass %s for %s, or %s for %s, %s",
		g.flagsFor(f, way), wayWords[way], g.flagsFor(f, way.opposite()), wayWords[way.opposite()], f.asTextHint())
}

func (f *Finding) forgetHint() string {
	return "make the table forget its spelling with `loader table alter TABLE --retype " + shell.Join(f.Column.Path+"="+f.Column.Type.String()) + "`"
}

// flagHint is for a value that only a flag could read.
func (f *Finding) flagHint(hint string) string {
	if f.exempt {
		return "the flag does not hold here, since " + f.memory() + "; if the source has changed, " + f.forgetHint()
	}
	return f.apart + hint
}

// errChanged is for values with two readings where a column, perhaps the same, has left the way that the table remembers.
func (g *group) errChanged(f, changed *Finding) error {
	old := changed.remembered
	refusal := f.refuseOpen(changed.saysThere(old.opposite())+", but "+changed.memory()).
		WithHint("if the source has changed, pass %s", g.flagsFor(f, old.opposite()))
	if changed == f {
		return refusal
	}
	return refusal.WithHint("%s; if only column %q has, %s, and pass %s", refusal.Hint, changed.Column.Path, changed.forgetHint(), g.flagsFor(f, old))
}

// errAgainstFlag is for a column that the flag used not to be for, and that now looks as if it were.
func (g *group) errAgainstFlag(f *Finding) error {
	still := "pass " + g.flagsFor(f, f.way)
	if f.recalled {
		still = "leave out the flag"
	}
	return f.refuseOpen(f.memory()+", though not in all columns, and the flag says otherwise").
		WithHint("if it still has %s, %s; if the source has changed, %s", wayWords[f.way], still, f.forgetHint())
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
