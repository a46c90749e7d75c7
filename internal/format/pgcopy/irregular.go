package pgcopy

import "github.com/lakeload/lakeload/internal/data/schema"

// Irregular returns the SQL condition for a value of this type that a Decoder would make a bad row, or "" if there is none.
// The condition is never true of a NULL.
func (t Type) Irregular(expression string) string {
	if t.Element != nil {
		condition := "array_ndims(" + expression + ") > 1 OR array_lower(" + expression + ", 1) <> 1"
		if inner := t.Element.Irregular("element"); inner != "" {
			condition += " OR EXISTS (SELECT FROM unnest(" + expression + ") AS elements (element) WHERE " + inner + ")"
		}
		return "(" + condition + ")"
	}
	switch t.Schema().Kind {
	case schema.Decimal:
		return expression + " = 'NaN'"
	case schema.Time:
		return expression + " = '24:00'"
	case schema.Date:
		return "NOT isfinite(" + expression + ")"
	case schema.Timestamp, schema.Timestamptz:
		// The greatest count of microseconds since 1970. The server ignores the zone for a timestamp without one.
		return "(" + expression + " = '-infinity' OR " + expression + " > '294247-01-10 04:00:54.775807+00')"
	default:
		return ""
	}
}
