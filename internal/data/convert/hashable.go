package convert

import (
	"bytes"
	"math"
	"strconv"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// AppendHashable appends the text that --hash takes of a typed value. It is what a scan prints, but a number has one text whatever
// its type and scale, so that a hashed key outlasts a change of those. Tables hold the hashes, so it must never change.
func AppendHashable(dst []byte, c *rows.Column, i int) []byte {
	var value float64
	switch c.Type.Kind {
	case schema.Decimal:
		var text [48]byte
		return AppendTrimmed(dst, scalar.AppendText(text[:0], c, i))
	case schema.Float:
		value = float64(rows.Values[float32](c)[i])
	case schema.Double:
		value = rows.Values[float64](c)[i]
	default:
		return scalar.AppendText(dst, c, i)
	}
	switch {
	case math.IsNaN(value) || math.IsInf(value, 0):
		return scalar.AppendText(dst, c, i)
	case value == math.Trunc(value) && value >= -(1<<63) && value < 1<<63:
		return strconv.AppendInt(dst, int64(value), 10)
	default:
		return strconv.AppendFloat(dst, value, 'f', -1, 8*rows.Width(c.Type))
	}
}

// AppendTrimmed is AppendHashable for a decimal that is text already, as one of over 38 digits is.
func AppendTrimmed(dst, number []byte) []byte {
	if bytes.IndexByte(number, '.') >= 0 && !bytes.ContainsAny(number, "eE") {
		number = bytes.TrimSuffix(bytes.TrimRight(number, "0"), []byte("."))
	}
	return append(dst, number...)
}

// HashableCast gives each value of a column the text that spell appends.
func HashableCast(path string, spell func(dst []byte, c *rows.Column, i int) []byte) Cast {
	return func(src *rows.Column) (*rows.Column, []rows.BadRow) {
		var text []byte
		return eachValue(path, schema.Of(schema.String), src.Len, src.Null, func(dst *rows.Column, i int) error {
			text = spell(text[:0], src, i)
			return putBytes(dst, text)
		})
	}
}
