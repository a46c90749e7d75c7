package convert

import (
	"bytes"
	"math"
	"math/big"
	"strconv"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// AppendHashable appends the text that --hash takes of a typed value. It is what a scan prints, but a number has one text whatever
// its type and scale, so that a hashed key outlasts a change of those. Tables hold the hashes, so it must never change.
func AppendHashable(dst []byte, c *rows.Column, i int) []byte {
	switch value := c.Float(i); {
	case c.Type.Kind == schema.Decimal, c.Type.Numeral:
		var text [48]byte
		return appendTrimmed(dst, scalar.AppendText(text[:0], c, i))
	case !isFloat(c.Type) || math.IsNaN(value) || math.IsInf(value, 0):
		return scalar.AppendText(dst, c, i)
	case value == math.Trunc(value) && value >= -(1<<63) && value < 1<<63:
		return strconv.AppendInt(dst, int64(value), 10)
	default:
		return strconv.AppendFloat(dst, value, 'f', -1, 8*rows.Width(c.Type))
	}
}

// appendTrimmed leaves text that is no number as it is, and an exponent whose digits would fill the memory.
func appendTrimmed(dst, number []byte) []byte {
	if at := bytes.IndexAny(number, "eE"); at >= 0 {
		if len(number)-at <= len("e+999") {
			if exact, ok := new(big.Rat).SetString(string(number)); ok {
				digits, _ := exact.FloatPrec()
				number = []byte(exact.FloatString(digits))
			}
		}
	} else if bytes.IndexByte(number, '.') >= 0 {
		number = bytes.TrimSuffix(bytes.TrimRight(number, "0"), []byte("."))
	}
	return append(dst, number...)
}

// HashableCast gives each value of a type its AppendHashable.
func HashableCast(path string, from schema.Type) Cast {
	return func(src *rows.Column) (*rows.Column, []rows.BadRow) {
		var text []byte
		view := *src
		view.Type.Numeral = from.Numeral
		return eachValue(path, schema.Of(schema.String), src.Len, src.Null, func(dst *rows.Column, i int) error {
			text = AppendHashable(text[:0], &view, i)
			return putBytes(dst, text)
		})
	}
}
