package pgcopy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// A numeric is its count of digits in base 10,000, the weight of the first, a sign, the scale to show, and the digits.
const (
	positive         = 0x0000
	negative         = 0x4000
	notANumber       = 0xc000
	infinity         = 0xd000
	negativeInfinity = 0xf000

	maxScale       = 16383
	maxWholeDigits = 131072
)

var (
	errNumber   = errors.New("it is not a number")
	errOverflow = errors.New("it would overflow")
)

// numericLimit is how many digits a column allows before and after the point. Either may be negative.
type numericLimit struct {
	whole, scale int
	bounded      bool
}

func numericAppender(from schema.Type, to Type) appender {
	limit := numericLimit{whole: maxWholeDigits, scale: maxScale}
	if precision, scale, bounded := to.numeric(); bounded {
		limit = numericLimit{precision - scale, scale, true}
	}
	switch from.Kind {
	case schema.Decimal:
		return func(dst []byte, c *rows.Column, i int) ([]byte, error) {
			var buffer [schema.MaxPrecision + 2]byte
			digits, sign := appendUnscaled(buffer[:0], c.Decimal(i)), positive
			if digits[0] == '-' {
				digits, sign = digits[1:], negative
			}
			return appendNumeric(dst, sign, digits, from.Scale, limit)
		}
	case schema.String:
		return func(dst []byte, c *rows.Column, i int) ([]byte, error) {
			return appendNumeral(dst, bytes.TrimSpace(c.Bytes(i)), limit)
		}
	default:
		return nil
	}
}

func appendUnscaled(dst []byte, value decimal128.Num) []byte {
	if low := int64(value.LowBits()); value.HighBits() == low>>63 {
		return strconv.AppendInt(dst, low, 10)
	}
	return append(dst, value.BigInt().String()...)
}

func appendNumeral(dst, text []byte, limit numericLimit) ([]byte, error) {
	if value, special := scalar.NonFinite(text); special {
		sign := notANumber
		if math.IsInf(value, 1) {
			sign = infinity
		} else if math.IsInf(value, -1) {
			sign = negativeInfinity
		}
		if sign != notANumber && limit.bounded {
			return nil, errOverflow
		}
		return append64(dst, uint64(sign)<<16), nil
	}
	sign, exponent := positive, int64(0)
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		if text[0] == '-' {
			sign = negative
		}
		text = text[1:]
	}
	if at := bytes.IndexAny(text, "eE"); at >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(string(text[at+1:]), 10, 24); err != nil {
			return nil, errNumber
		}
		text = text[:at]
	}
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	digits := append(append(make([]byte, 0, 64), whole...), fraction...)
	if len(digits) == 0 || bytes.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' }) {
		return nil, errNumber
	}
	return appendNumeric(dst, sign, digits, len(fraction)-int(exponent), limit)
}

// appendNumeric appends digits × 10^-scale, unless it has a digit other than zero past the limit.
func appendNumeric(dst []byte, sign int, digits []byte, scale int, limit numericLimit) ([]byte, error) {
	shown := min(max(scale, 0), maxScale)
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits, scale = digits[:len(digits)-1], scale-1
	}
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	power := len(digits) - scale - 1 // of ten, at the first digit
	switch {
	case len(digits) == 0:
		return append64(dst, uint64(shown)), nil
	case scale > limit.scale:
		return nil, errRounding
	case power >= maxWholeDigits:
		return nil, errRange
	case power >= limit.whole:
		return nil, errOverflow
	}
	start, weight := len(dst), power>>2
	dst = append64(dst, uint64(uint16(weight))<<32|uint64(sign)<<16|uint64(shown))
	for at := power&3 - 3; at < len(digits); at += 4 {
		var group uint16
		for i := at; i < at+4; i++ {
			if group *= 10; i >= 0 && i < len(digits) {
				group += uint16(digits[i] - '0')
			}
		}
		dst = binary.BigEndian.AppendUint16(dst, group)
	}
	binary.BigEndian.PutUint16(dst[start+4:], uint16((len(dst)-start-12)/2))
	return setLength(dst, start), nil
}

// readDecimal adds a numeric to a decimal column whose precision and scale are those of its type.
func readDecimal(c *rows.Column, value []byte) error {
	if len(value) < 8 || len(value) != 8+2*int(binary.BigEndian.Uint16(value)) {
		return errMalformed
	}
	weight, sign := int(int16(binary.BigEndian.Uint16(value[2:]))), binary.BigEndian.Uint16(value[4:])
	if sign != positive && sign != negative {
		return errNumber
	}
	var unscaled decimal128.Num
	for at := 8; at < len(value); at, weight = at+2, weight-1 {
		group, power := int64(binary.BigEndian.Uint16(value[at:])), 4*weight+c.Type.Scale
		for ; power < 0; group, power = group/10, power+1 {
			if group%10 != 0 {
				return errRounding
			}
		}
		if power >= c.Type.Precision {
			return errRange
		}
		// The library's own multiplication goes through big.Int.
		scale := decimal128.GetScaleMultiplier(power)
		carry, low := bits.Mul64(scale.LowBits(), uint64(group))
		unscaled = unscaled.Add(decimal128.New(scale.HighBits()*group+int64(carry), low))
	}
	if sign == negative {
		unscaled = unscaled.Negate()
	}
	c.AppendDecimal(unscaled)
	return nil
}
