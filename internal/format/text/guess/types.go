package guess

import (
	"path/filepath"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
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

// apartHint warns that a flag would also hold for files with another separator, whose values it could turn.
func (f *Finding) apartHint(findings []*Finding) string {
	for _, other := range findings {
		if other != f && other.Evidence.signs&(ways|ambiguous) != 0 {
			return "a flag holds for all files, so load those with another separator apart, as with --exclude-files " +
				shell.Join(filepath.Base(other.Place)) + "; then "
		}
	}
	return ""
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
		finding.apart = finding.apartHint(findings)
	}
	if err := checkUnits(column, findings); err != nil {
		return concluded, err
	}
	for _, finding := range findings {
		if finding.doubt != nil && concluded.Kind != schema.String {
			refusal := fault.From(finding.doubt())
			return concluded, refusal.WithHint("%s%s", finding.apart, refusal.Hint)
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
