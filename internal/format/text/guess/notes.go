package guess

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/text/spelling"
)

// Notes returns what could surprise about the column, once it is concluded.
func (f *Finding) Notes(rules *Rules) []string {
	var notes []string
	for _, note := range []string{f.typeNote(rules), f.spellingNote()} {
		if note != "" {
			notes = append(notes, fmt.Sprintf("column %q %s", f.Column.Path, note))
		}
	}
	return notes
}

func (f *Finding) typeNote(rules *Rules) string {
	switch e, kind := &f.Evidence, f.concluded.Kind; {
	case !f.Column.guessed():
		return ""
	case kind == schema.Timestamp && rules.Scalar.Zone != nil:
		return "has no offsets, so it is a timestamp that keeps its clock times; --timezone applies to it with --type " + f.Column.Path + "=timestamptz"
	case kind == schema.Decimal && f.Column.Compared:
		return fmt.Sprintf("is a %s, since rows are compared by it", f.concluded)
	case kind == schema.Decimal:
		return fmt.Sprintf("is a %s, since a long or a double would lose digits", f.concluded)
	case kind != schema.String || e.kinds == 0:
		return ""
	case f.asText && !f.isText():
		return f.asTextNote()
	case f.shape.kinds&^numbers == 0:
		return "is a string, since no type of number holds all of its values exactly"
	case e.kinds&sawText == 0:
		return "is a string, since its values are of several types"
	case e.kinds != sawText && e.texts <= e.values/2+1 && readsAsNumber(e.text.quoted):
		return fmt.Sprintf("is a string, so that codes such as %s stay as they are written; --type makes it a number", e.text.quoted)
	case e.kinds != sawText && readsAsDate(e.text.quoted):
		return fmt.Sprintf("is a string, since the year of %s is far from ours; --type makes it a date", e.text.quoted)
	case e.kinds != sawText && e.texts <= e.values/2+1:
		return fmt.Sprintf("is a string because of values such as %s; if that stands for a missing value, name it with --null", e.text.quoted)
	default:
		return f.lookalikeNote(rules)
	}
}

// readsAsNumber reports whether a text that was not taken for a number could be read as one.
func readsAsNumber(quoted string) bool {
	text := []byte(strings.Trim(quoted, `"`))
	_, length := scalar.ScanNumber(text)
	return length > 0 && length == len(text)
}

func readsAsDate(quoted string) bool {
	date, ok := spelling.ScanDate([]byte(strings.Trim(quoted, `"`)), spelling.DateFormat{})
	return ok && !date.Plausible()
}

// lookalikeNote speaks of a string that people would take for a number or a date.
func (f *Finding) lookalikeNote(rules *Rules) string {
	quoted := f.Evidence.text.quoted
	text, _ := strconv.Unquote(quoted) // one that was shortened is neither
	if amount, ok := spelling.ScanAmount([]byte(text)); ok && amount.Sign != nil && IsValue(&Rules{}, amount.Digits) {
		return fmt.Sprintf("is a string, since values such as %s have a unit; a numeric --type loads them without it", quoted)
	}
	date, short := spelling.ScanDate([]byte(text), spelling.DateFormat{ShortYear: true})
	if short && (date.Separator == '/' || rules.Dates.ShortYear && date.Padded) {
		return fmt.Sprintf("is a string; if %s is a date, it needs a flag such as %s, and once the table has the string, an overwrite with %s",
			quoted, dateFlag(sureDayFirst, text, true), schema.RetypeFlags(f.Column.Path, "date"))
	}
	return ""
}

func (f *Finding) spellingNote() string {
	var note string
	switch own := f.Evidence.signs; {
	case f.concluded.Kind == schema.String:
	case f.way == sureComma && (own&(sureComma|ambiguousMarks) != 0 || f.forgets()):
		note = "is read with decimal commas: 1.234,5 is 1234.5"
	case f.isGrouped():
		note = "is read with thousands separators: 1,234.5 and 1 234.5 are 1234.5"
	case f.way&sureOrders != 0 && own&(sureOrders|ambiguousOrder) != 0:
		note = "has dates that are read with " + wayWords[f.way]
	case f.way == surePoint && (f.reminded || f.forgets()):
		note = "is read with decimal points: 1.250 is 1.25"
	}
	switch {
	case note == "":
	case f.reminded:
		note += ", as the table remembers from earlier loads, unless a value shows otherwise"
	case f.forgets():
		note += "; " + f.memory() + ", so the table now remembers neither"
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
	case f.hasVersions():
		return "is a string, since versions such as 1.1 and 1.10 would become one value; --type makes it a number"
	case f.way == 0:
		return fmt.Sprintf("is a string, since values such as %s look like lists; --decimal-comma or --decimal-comma=false makes them numbers", quoted)
	default:
		return fmt.Sprintf("is a string, since %s, against the flag", f.says(f.way.opposite()))
	}
}
