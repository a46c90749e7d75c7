package rows

import (
	"math/big"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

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
