package scalar

import (
	"bytes"
	"errors"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Measure adds a column's numbers, or its strings that spell numbers, to the digits.
func Measure(d *schema.Digits, c *rows.Column) {
	var buffer [64]byte
	isFloat := c.Type.Kind == schema.Float || c.Type.Kind == schema.Double
	for row := range c.Len {
		if c.IsNull(row) {
			continue
		}
		// A whole double prints with a digit after the point, which it does not need.
		text := bytes.TrimSuffix(AppendText(buffer[:0], c, row), []byte(".0"))
		n, length := ScanNumber(text)
		if length < len(text) {
			d.NonFinite = true
			continue
		}
		d.Whole, d.Scale = max(d.Whole, n.Digits+n.Exponent), max(d.Scale, -n.Exponent)
		if !isFloat {
			_, isLong := n.Long()
			_, held := n.Double(text)
			d.PastLong, d.PastDouble = d.PastLong || !isLong, d.PastDouble || !held
		}
	}
}

// Wider names a type that holds both a number that is too wide for a type, and that type's values.
func Wider(number []byte, t schema.Type) string {
	n, length := ScanNumber(number)
	_, isLong := n.Long()
	digits := schema.Digits{Whole: n.Digits + n.Exponent, Scale: max(-n.Exponent, t.Scale), PastLong: true, PastDouble: true}
	switch value, _ := n.Double(number); {
	case length < len(number) && t.Kind == schema.Decimal:
		return "string" // a double would hold NaN, but not the decimal's values
	case length < len(number), t.Kind == schema.Float && value-value == 0:
		return "double"
	case t.Kind == schema.Int && isLong:
		return "long"
	default:
		return digits.Type().String()
	}
}

// widerFor returns Error.Wider for the cause of a refusal.
func widerFor(text []byte, t schema.Type, cause error) string {
	isNumber := t.Kind >= schema.Int && t.Kind <= schema.Decimal
	switch {
	case errors.Is(cause, errHasClock):
		return "timestamp"
	case isNumber && (errors.Is(cause, errRange) || errors.Is(cause, errFraction) || errors.Is(cause, errScale) || errors.Is(cause, errRounded)):
		return Wider(bytes.TrimSpace(text), t)
	default:
		return ""
	}
}
