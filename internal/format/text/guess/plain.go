package guess

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// AppendPlain adds a value that is written in the usual way and cannot change any guess.
// Otherwise it adds nothing, and the text is for Append.
func (r *Reading) AppendPlain(c *rows.Column, text []byte) bool {
	switch r.kind {
	case schema.Int, schema.Long, schema.Float, schema.Double, schema.Decimal:
		n, end := scalar.ScanPlain(text, 0)
		return end == len(text) && r.AppendNumber(c, n, text)
	case schema.Date, schema.Timestamp, schema.Timestamptz:
		m, ok := scalar.ScanMoment(text)
		return ok && r.appendMoment(c, m)
	case schema.Boolean:
		value := string(text) == "true"
		if !value && string(text) != "false" {
			return false
		}
		rows.Append(c, value)
		return true
	default:
		return false
	}
}

// AppendNumber is AppendPlain for a number that scalar.ScanPlain has read.
func (r *Reading) AppendNumber(c *rows.Column, n scalar.Number, text []byte) bool {
	if (n.Form^r.needed)&^r.forms != 0 {
		return false
	}
	switch r.kind {
	case schema.Long:
		value, ok := n.Long()
		if ok {
			rows.Append(c, value)
		}
		return ok
	case schema.Int:
		value, ok := n.Long()
		if ok = ok && value == int64(int32(value)); ok {
			rows.Append(c, int32(value))
		}
		return ok
	case schema.Decimal:
		return appendDecimal(c, n)
	case schema.Double:
		value, faithful := n.Double(text)
		ok := faithful || !r.checksNumbers && !math.IsInf(value, 0)
		if ok {
			rows.Append(c, value)
		}
		return ok
	case schema.Float:
		return r.appendFloat(c, n, text)
	default:
		return false
	}
}

func appendDecimal(c *rows.Column, n scalar.Number) bool {
	value, ok := n.Scaled(min(c.Type.Precision, rows.MaxLongPrecision), c.Type.Scale)
	if ok && c.Type.Precision <= rows.MaxLongPrecision {
		rows.Append(c, value)
	} else if ok {
		rows.Append(c, decimal128.FromI64(value))
	}
	return ok
}

func (r *Reading) appendFloat(c *rows.Column, n scalar.Number, text []byte) bool {
	// Rounding twice goes wrong only where the double lies halfway between two floats.
	const droppedBits, halfway = 1<<29 - 1, 1 << 28
	value, _ := n.Double(text)
	if n.Digits > 0 && !isNormalFloat(value) || math.Float64bits(value)&droppedBits == halfway || r.checksNumbers && n.Digits > floatDigits {
		return false
	}
	rows.Append(c, float32(value))
	return true
}

func (r *Reading) appendMoment(c *rows.Column, m scalar.Moment) bool {
	if r.kind == schema.Date {
		ok := m.Parts == 0 && m.Days == int64(int32(m.Days))
		if ok {
			rows.Append(c, int32(m.Days))
		}
		return ok
	}
	var wanted scalar.Parts
	if r.kind == schema.Timestamptz {
		wanted = scalar.HasOffset
	}
	micros, ok := m.UnixMicro()
	if ok = ok && m.Parts&^scalar.HasClock == wanted; ok {
		rows.Append(c, micros)
	}
	return ok
}
