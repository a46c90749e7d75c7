package convert

import (
	"fmt"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

func isNumber(t schema.Type) bool { return t.Kind >= schema.Int && t.Kind <= schema.Decimal }

func isFloat(t schema.Type) bool { return t.Kind == schema.Float || t.Kind == schema.Double }

func numberCast(from schema.Kind) valueFunc {
	switch from {
	case schema.Int:
		return func(dst, src *rows.Column, i int) error { return putInt(dst, int64(rows.Values[int32](src)[i])) }
	case schema.Long:
		return func(dst, src *rows.Column, i int) error { return putInt(dst, rows.Values[int64](src)[i]) }
	case schema.Float:
		return func(dst, src *rows.Column, i int) error {
			return putFloat(dst, float64(rows.Values[float32](src)[i]), 32)
		}
	case schema.Double:
		return func(dst, src *rows.Column, i int) error { return putFloat(dst, rows.Values[float64](src)[i], 64) }
	default:
		return func(dst, src *rows.Column, i int) error { return putDecimal(dst, src.Decimal(i), src.Type.Scale) }
	}
}

func doesNotFit(value any, t schema.Type) error {
	text := fmt.Append(nil, value)
	return &scalar.Error{Reason: fmt.Sprintf("%s does not fit %s", text, t), Wider: scalar.Wider(text, t)}
}

func putInt(dst *rows.Column, value int64) error {
	switch dst.Type.Kind {
	case schema.Long:
		rows.Append(dst, value)
	case schema.Int:
		if value != int64(int32(value)) {
			return doesNotFit(value, dst.Type)
		}
		rows.Append(dst, int32(value))
	case schema.Float:
		rows.Append(dst, float32(value))
	case schema.Double:
		if dst.Type.Exact && (value > 1<<53 || value < -1<<53) {
			return scalar.Parse(dst, strconv.AppendInt(nil, value, 10))
		}
		rows.Append(dst, float64(value))
	default:
		return putDecimal(dst, decimal128.FromI64(value), 0)
	}
	return nil
}

// putFloat takes a float of 32 or 64 bits. To a decimal column it means the shortest number that reads back as it:
// 0.1, and not the binary fraction next to that.
func putFloat(dst *rows.Column, value float64, bits int) error {
	switch kind := dst.Type.Kind; {
	case kind == schema.Double:
		rows.Append(dst, value)
	case kind == schema.Float:
		if math.IsInf(float64(float32(value)), 0) && !math.IsInf(value, 0) {
			return doesNotFit(value, dst.Type)
		}
		rows.Append(dst, float32(value))
	case value == math.Trunc(value) && value >= -(1<<63) && value < 1<<63:
		return putInt(dst, int64(value))
	case kind == schema.Decimal && !math.IsNaN(value) && !math.IsInf(value, 0):
		var text [32]byte
		return scalar.Parse(dst, strconv.AppendFloat(text[:0], value, 'f', -1, bits))
	default:
		return doesNotFit(value, dst.Type)
	}
	return nil
}

func putDecimal(dst *rows.Column, unscaled decimal128.Num, scale int) error {
	t := dst.Type
	if isFloat(t) {
		return putNearest(dst, unscaled, scale)
	}
	value, exact := rescale(unscaled, t.Scale-scale)
	small, isSmall := toInt64(value)
	switch {
	case exact && t.Kind == schema.Decimal && fitsDigits(value, t.Precision):
		dst.AppendDecimal(value)
		return nil
	case exact && t.Kind != schema.Decimal && isSmall:
		return putInt(dst, small)
	default:
		return doesNotFit(rows.FormatDecimal(unscaled.BigInt(), scale), t)
	}
}

// putNearest rounds only once, by dividing two doubles that are exact or else by parsing the digits.
func putNearest(dst *rows.Column, unscaled decimal128.Num, scale int) error {
	limit := int64(1 << 53)
	if dst.Type.Exact {
		limit = 1e15 // a double keeps any 15 digits
	}
	if small, ok := toInt64(unscaled); ok && dst.Type.Kind == schema.Double && small > -limit && small < limit && scale <= 22 {
		rows.Append(dst, float64(small)/math.Pow10(scale))
		return nil
	}
	return scalar.Parse(dst, []byte(rows.FormatDecimal(unscaled.BigInt(), scale)))
}

func toInt64(value decimal128.Num) (int64, bool) {
	low := int64(value.LowBits())
	return low, value.HighBits() == low>>63
}

func fitsDigits(value decimal128.Num, digits int) bool {
	limit := decimal128.GetScaleMultiplier(digits)
	return value.Less(limit) && value.Greater(limit.Negate())
}

// rescale multiplies by a power of ten, and reports whether the result is whole and has at most 38 digits.
func rescale(value decimal128.Num, power int) (decimal128.Num, bool) {
	if power == 0 {
		return value, true
	}
	factor := decimal128.GetScaleMultiplier(max(power, -power))
	small, smallValue := toInt64(value)
	smallFactor, bothSmall := toInt64(factor)
	bothSmall = bothSmall && smallValue
	switch {
	case power < 0 && bothSmall:
		return decimal128.FromI64(small / smallFactor), small%smallFactor == 0
	case power < 0:
		quotient, rest := value.Div(factor)
		return quotient, rest.Sign() == 0
	case bothSmall && small*smallFactor/smallFactor == small:
		return decimal128.FromI64(small * smallFactor), true
	case fitsDigits(value, schema.MaxPrecision-power):
		return value.Mul(factor), true
	default:
		return value, false
	}
}
