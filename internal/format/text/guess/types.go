package guess

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/spelling"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// shape is the evidence that is left once the spelling is settled.
type shape struct {
	kinds  kinds
	digits digits
}

func (s shape) join(other shape) shape {
	return shape{kinds: s.kinds | other.kinds, digits: s.digits.join(other.digits)}
}

// typeOf returns a guessed struct or list without its fields. Once it says string, no more evidence changes that.
func (s shape) typeOf(column *Column) schema.Type {
	switch {
	case column.WasGuessed && column.Grows:
		return s.grown(column.Type, column.Compared)
	case !column.guessed():
		return s.digits.widen(column.Type)
	case s.kinds == 0:
		return schema.Type{}
	case s.kinds == sawBoolean:
		return schema.Of(schema.Boolean)
	case s.kinds == sawClock:
		return schema.Of(schema.Time)
	case s.kinds == sawObject:
		return schema.Of(schema.Struct)
	case s.kinds == sawArray:
		return schema.Of(schema.List)
	case s.kinds&^numbers == 0:
		return s.sum().Join(schema.Digits{PastDouble: column.Compared}).Type()
	case s.kinds&^moments != 0:
		return schema.Of(schema.String)
	case s.kinds&sawOffsetTime != 0:
		return schema.Of(schema.Timestamptz)
	case s.kinds&sawLocalTime != 0:
		return schema.Of(schema.Timestamp)
	default:
		return schema.Of(schema.Date)
	}
}

// provisional reports the one string that more evidence can change: whole numbers too long for a decimal, which
// a double holds and which a fraction would turn into doubles.
func (s shape) provisional() bool {
	return s.kinds == sawNumber && !s.digits.fraction && !s.digits.pastDouble && s.digits.whole > schema.MaxPrecision
}

func (s shape) sum() schema.Digits {
	d := s.digits
	return schema.Digits{Whole: d.whole, Scale: d.scale, Fraction: d.fraction, NonFinite: s.kinds&sawNonFinite != 0, PastLong: d.pastLong, PastDouble: d.pastDouble}
}

func (d digits) widen(known schema.Type) schema.Type {
	switch {
	case !d.pastKnown:
		return known
	case known.Kind == schema.Int:
		return schema.Of(schema.Long)
	case known.Kind == schema.Float:
		return schema.Of(schema.Double)
	default:
		return schema.DecimalOf(d.whole+known.Scale, known.Scale)
	}
}

// Conclude gives a column's type from its findings in each group of files, and tells each finding of it.
func Conclude(rules *Rules, column *Column, findings ...*Finding) (schema.Type, error) {
	var all shape
	for _, finding := range findings {
		all = all.join(finding.shape)
	}
	concluded := all.typeOf(column)
	for _, finding := range findings {
		finding.shape, finding.concluded = all, concluded
		finding.Tentative = finding.Tentative || all.provisional()
	}
	if err := checkUnits(column, findings); err != nil {
		return concluded, err
	}
	for _, finding := range findings {
		if finding.doubt != nil && concluded.Kind != schema.String {
			return concluded, finding.doubt()
		}
	}
	if column.guessed() && concluded.Kind == schema.String && all.kinds&^numbers == 0 && all.sum().Type().Kind == schema.Double {
		return concluded, fault.New(fault.Ambiguous, "rows are compared by column %q, whose numbers no decimal holds", column.Path).
			WithHint("choose its type, as with --type %s for an order or --type %s for a key", shell.Join(column.Path+"=double"), shell.Join(column.Path+"=string"))
	}
	if column.guessed() && concluded.Kind == schema.Timestamptz && all.kinds != sawOffsetTime && rules.Scalar.Zone == nil {
		return concluded, fault.New(fault.Ambiguous, "column %q has times with an offset from UTC and times without one", column.Path).
			WithHint("say where the clock was with --timezone, such as UTC or Europe/Berlin")
	}
	return concluded, nil
}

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
		return lookalikeNote(e.text.quoted)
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
func lookalikeNote(quoted string) string {
	text, _ := strconv.Unquote(quoted) // one that was shortened is neither
	if amount, ok := spelling.ScanAmount([]byte(text)); ok && amount.Sign != nil && IsValue(&Rules{}, amount.Digits) {
		return fmt.Sprintf("is a string, since values such as %s have a unit; a numeric --type loads them without it", quoted)
	}
	if _, short := spelling.ScanDate([]byte(text), spelling.DateFormat{ShortYear: true}); short && strings.Contains(text, "/") {
		return fmt.Sprintf("is a string; if %s is a date, say how to read it with --date-format, such as DD/MM/YY", quoted)
	}
	return ""
}
