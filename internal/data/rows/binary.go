package rows

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/segmentio/asm/utf8"

	"github.com/lakeload/lakeload/internal/data/schema"
)

// Single returns row i in Iceberg's single-value binary form, as bounds and partition values are kept. NULL is nil.
func (c *Column) Single(i int) []byte {
	switch {
	case c.IsNull(i):
		return nil
	case c.Type.Kind != schema.Decimal:
		return append([]byte{}, c.Bytes(i)...)
	}
	value := c.Decimal(i)
	full := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(value.HighBits())), value.LowBits())
	for len(full) > 1 && int8(full[0]) == int8(full[1])>>7 {
		full = full[1:]
	}
	return full
}

// AppendSingle adds a value in the form that Single returns, also one that was written before its column was widened.
func (c *Column) AppendSingle(value []byte) error {
	width := Width(c.Type)
	switch kind := c.Type.Kind; {
	case value == nil:
		c.AppendNull()
	case kind == schema.Decimal && len(value) >= 1 && len(value) <= 16:
		c.AppendDecimal(DecimalFromBigEndian(value))
	case kind == schema.Long && len(value) == 4:
		Append(c, int64(int32(binary.LittleEndian.Uint32(value))))
	case kind == schema.Double && len(value) == 4:
		Append(c, float64(math.Float32frombits(binary.LittleEndian.Uint32(value))))
	case kind == schema.String, kind == schema.Binary, len(value) == width && width > 0:
		c.AppendBytes(value)
	default:
		return fmt.Errorf("%d bytes are no value of type %s", len(value), c.Type)
	}
	return nil
}

// DecimalFromBigEndian reads 1 to 16 bytes of two's complement.
func DecimalFromBigEndian(value []byte) decimal128.Num {
	var full [16]byte
	for i := range 16 - len(value) {
		full[i] = byte(int8(value[0]) >> 7)
	}
	copy(full[16-len(value):], value)
	return decimal128.New(int64(binary.BigEndian.Uint64(full[:8])), binary.BigEndian.Uint64(full[8:]))
}

// Compare orders two values of one type that are neither NULL nor nested. UUIDs compare as bytes; NaN comes first.
func Compare(a *Column, i int, b *Column, j int) int {
	switch a.Type.Kind {
	case schema.Int, schema.Date:
		return cmp.Compare(Values[int32](a)[i], Values[int32](b)[j])
	case schema.Long, schema.Time, schema.Timestamp, schema.Timestamptz:
		return cmp.Compare(Values[int64](a)[i], Values[int64](b)[j])
	case schema.Float:
		return cmp.Compare(Values[float32](a)[i], Values[float32](b)[j])
	case schema.Double:
		return cmp.Compare(Values[float64](a)[i], Values[float64](b)[j])
	case schema.Decimal:
		return a.Decimal(i).Cmp(b.Decimal(j))
	default:
		return bytes.Compare(a.Bytes(i), b.Bytes(j))
	}
}

// HalfToFloat widens a half-precision float. It is exact for subnormal numbers too, which Arrow's own conversion is not.
func HalfToFloat(half uint16) float32 {
	sign, exponent, fraction := uint32(half>>15)<<31, uint32(half>>10&31), uint32(half&1023)
	switch exponent {
	case 0:
		return math.Float32frombits(sign | math.Float32bits(float32(fraction)/(1<<24)))
	case 31:
		return math.Float32frombits(sign | 255<<23 | fraction<<13)
	default:
		return math.Float32frombits(sign | (exponent+127-15)<<23 | fraction<<13)
	}
}

// ValidUTF8 checks all strings of a column at once: each is valid if the whole data is, and none starts inside a character.
func (c *Column) ValidUTF8() bool {
	for _, offset := range c.Offsets {
		if int(offset) < len(c.Data) && c.Data[offset]&0xC0 == 0x80 {
			return false
		}
	}
	return utf8.Valid(c.Data)
}

// FitDecimal reads big-endian two's complement of any length, and reports whether it is a number of at most so many digits.
func FitDecimal(bigEndian []byte, precision int) (value decimal128.Num, fits bool) {
	for len(bigEndian) > 16 && int8(bigEndian[0]) == int8(bigEndian[1])>>7 {
		bigEndian = bigEndian[1:]
	}
	if len(bigEndian) == 0 || len(bigEndian) > 16 {
		return value, false
	}
	value, limit := DecimalFromBigEndian(bigEndian), decimal128.GetScaleMultiplier(precision)
	if !value.Less(limit) || !limit.Negate().Less(value) {
		return decimal128.Num{}, false
	}
	return value, true
}

// DecimalText writes out big-endian two's complement of any length with scale digits after the point, or as
// many zeros at its end if the scale is negative. It is for decimals that have more digits than a column can.
func DecimalText(bigEndian []byte, scale int) []byte {
	value := new(big.Int).SetBytes(bigEndian)
	if len(bigEndian) > 0 && bigEndian[0] >= 0x80 {
		value.Sub(value, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bigEndian))))
	}
	return []byte(FormatDecimal(value, scale))
}

// FormatDecimal is DecimalText for an unscaled value.
func FormatDecimal(unscaled *big.Int, scale int) string {
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(scale, -scale))), nil)
	if scale <= 0 {
		return unit.Mul(unit, unscaled).String()
	}
	return new(big.Rat).SetFrac(unscaled, unit).FloatString(scale)
}
