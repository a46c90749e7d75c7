package scalar

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// mantissaDigits is how many digits always fit a uint64.
const mantissaDigits = 19

var powersOfTen = [...]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// Number is a decimal numeral: its digits, without the point, times ten to the Exponent.
type Number struct {
	// Mantissa is the digits' value. It means nothing if there are more than 19.
	Mantissa uint64
	// Digits counts from the first digit that is not zero to the last one written.
	Digits   int
	Exponent int
	Form     Form
}

// Form is how a number was written.
type Form uint8

// The parts of a form.
const (
	Negative Form = 1 << iota
	HasPoint
	HasExponent
)

// ScanNumber reads the numeral that text starts with, and returns its length, which is 0 if there is none.
func ScanNumber(text []byte) (n Number, length int) {
	start := 0
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		if start = 1; text[0] == '-' {
			n.Form = Negative
		}
	}
	mantissa, at := scanDigits(text, start, 0)
	n.Digits = at - start
	if at < len(text) && text[at] == '.' {
		point := at + 1
		mantissa, at = scanDigits(text, point, mantissa)
		n.Digits, n.Exponent, n.Form = n.Digits+at-point, point-at, n.Form|HasPoint
	}
	if n.Digits == 0 {
		return Number{}, 0
	}
	for i := start; i < at && text[i] <= '0'; i++ {
		if text[i] == '0' {
			n.Digits--
		}
	}
	n.Mantissa = mantissa
	if at < len(text) && text[at]|0x20 == 'e' {
		if exponent, end := scanExponent(text, at+1); end > 0 {
			n.Exponent, n.Form, at = n.Exponent+exponent, n.Form|HasExponent, end
		}
	}
	return n, at
}

func scanExponent(text []byte, at int) (exponent, end int) {
	const beyondAnyType = 1 << 30
	sign := 1
	if at < len(text) && (text[at] == '-' || text[at] == '+') {
		if text[at] == '-' {
			sign = -1
		}
		at++
	}
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		exponent, end = min(exponent, beyondAnyType/10)*10+int(text[at]-'0'), at+1
	}
	return sign * exponent, end
}

// Scaled is the fast path of Parse for integers and decimals. It returns the number times ten to the scale, if that is a whole
// number of at most the given digits, which must not exceed 18. Where it fails, Parse may still succeed.
func (n Number) Scaled(digits, scale int) (int64, bool) {
	shift := n.Exponent + scale
	if uint(shift) > rows.MaxLongPrecision || n.Digits+shift > digits {
		return 0, false
	}
	value := int64(n.Mantissa * powersOfTen[shift])
	if n.Form&Negative != 0 {
		value = -value
	}
	return value, true
}

// Long returns a number that was written without a point or an exponent, if it fits.
func (n Number) Long() (int64, bool) {
	if n.Form == Negative {
		return -int64(n.Mantissa), n.Digits <= mantissaDigits && n.Mantissa <= 1<<63
	}
	return int64(n.Mantissa), n.Form == 0 && n.Digits <= mantissaDigits && n.Mantissa <= math.MaxInt64
}

// unscaled returns the number that text spells times ten to the scale, as a whole number of at most so many digits.
func unscaled(text []byte, digits, scale int) (decimal128.Num, error) {
	n, length := ScanNumber(text)
	if length == 0 || length < len(text) {
		return decimal128.Num{}, errSyntax
	}
	if small, ok := n.Scaled(min(digits, rows.MaxLongPrecision), scale); ok || n.Digits == 0 {
		return decimal128.FromI64(small), nil
	}
	wanted := n.Digits + n.Exponent + scale
	if wanted > digits {
		return decimal128.Num{}, errRange
	}
	if n.Digits <= mantissaDigits && wanted >= n.Digits {
		value := decimal128.FromU64(n.Mantissa).Mul(decimal128.GetScaleMultiplier(wanted - n.Digits))
		if n.Form&Negative != 0 {
			value = value.Negate()
		}
		return value, nil
	}
	var value decimal128.Num
	ten, seen := decimal128.FromU64(10), 0
	for i := 0; seen < n.Digits; i++ {
		digit := text[i] - '0'
		if digit > 9 || digit == 0 && seen == 0 {
			continue
		}
		if seen++; seen <= wanted {
			value = value.Mul(ten).Add(decimal128.FromU64(uint64(digit)))
		} else if digit != 0 && scale == 0 {
			return value, errFraction
		} else if digit != 0 {
			return value, errScale
		}
	}
	for ; seen < wanted; seen++ {
		value = value.Mul(ten)
	}
	if n.Form&Negative != 0 {
		value = value.Negate()
	}
	return value, nil
}

func appendDecimal(c *rows.Column, text []byte) error {
	value, err := unscaled(text, c.Type.Precision, c.Type.Scale)
	if err == nil {
		c.AppendDecimal(value)
	}
	return err
}

func appendInteger(c *rows.Column, text []byte) error {
	wide, err := unscaled(text, mantissaDigits, 0)
	switch value := int64(wide.LowBits()); {
	case err != nil:
		return err
	case wide.HighBits() != value>>63, c.Type.Kind == schema.Int && value != int64(int32(value)):
		return errRange
	case c.Type.Kind == schema.Int:
		rows.Append(c, int32(value))
	default:
		rows.Append(c, value)
	}
	return nil
}
