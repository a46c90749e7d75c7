package scalar

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"
	"unsafe"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// safeDigits is how many digits survive the trip through any normal double.
const safeDigits = 15

var exactPowers = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

var powersOfFive = [...]uint64{
	1, 5, 25, 125, 625, 3125, 15625, 78125, 390625, 1953125, 9765625, 48828125, 244140625, 1220703125, 6103515625,
	30517578125, 152587890625, 762939453125, 3814697265625, 19073486328125, 95367431640625, 476837158203125,
	2384185791015625, 11920928955078125, 59604644775390625, 298023223876953125, 1490116119384765625, 7450580596923828125,
}

// Double returns the double nearest to the number, or an infinity if it is too large. text is what the number was scanned from.
// faithful says that the double, printed with as many digits, gives the same number again.
func (n Number) Double(text []byte) (value float64, faithful bool) {
	switch places := -n.Exponent; {
	case n.Digits <= safeDigits && uint(places) < uint(len(exactPowers)):
		value, faithful = float64(int64(n.Mantissa))/exactPowers[places], true
	case n.Digits > 0 && n.Digits <= mantissaDigits && uint(places) < uint(len(powersOfFive)):
		value, faithful = divide(n.Mantissa, places)
	default:
		value, _ = strconv.ParseFloat(view(text), 64) // the syntax is known, and overflow gives an infinity
		value = math.Abs(value)
		faithful = n.Digits == 0 || n.Digits <= safeDigits && value >= 0x1p-1022 && value <= math.MaxFloat64
	}
	faithful = faithful || n.printedBy(value, text)
	if faithful && value > 1<<53 && n.Form&^Negative == 0 {
		// Readers show a double by its shortest digits, and so does a later change to a decimal.
		var shortest [48]byte
		faithful = bytes.HasSuffix(text, strconv.AppendFloat(shortest[:0], value, 'f', -1, 64))
	}
	if n.Form&Negative != 0 {
		value = -value
	}
	return value, faithful
}

// divide returns the double nearest to mantissa / 10^places, by one exact division. It also reports whether the double
// is surely within half a unit of the last digit, which spares printing it to find out.
func divide(mantissa uint64, places int) (value float64, within bool) {
	five := powersOfFive[places]
	up, down := bits.LeadingZeros64(mantissa), bits.LeadingZeros64(five)
	numerator := mantissa << up
	quotient, remainder := bits.Div64(numerator>>1, numerator<<63, five<<down)
	spare := 11 - bits.LeadingZeros64(quotient)
	kept, dropped, half := quotient>>spare, quotient&(1<<spare-1), uint64(1)<<(spare-1)
	distance := dropped + 1
	// A remainder, or else an odd last bit, breaks a tie upwards.
	if dropped+(min(remainder, 1)|kept&1) > half {
		kept, distance = kept+1, 2*half-dropped
	}
	exponent := spare + down - up - 63 - places
	// The relative error is below distance / quotient, and half a unit is 1 / (2 * mantissa).
	high, low := bits.Mul64(2*distance, mantissa)
	return math.Float64frombits(uint64(exponent+1074)<<52 + kept), high == 0 && low < quotient
}

// printedBy reports whether value prints as the number: rounded to as many digits, or in its shortest form,
// which next to a power of two may end in another digit.
func (n Number) printedBy(value float64, text []byte) bool {
	const longestDouble = 767
	if value == 0 || math.IsInf(value, 0) || n.Digits > longestDouble {
		return false
	}
	var given, printed, compared [48]byte
	digits := n.appendDigits(given[:0], text)
	for _, precision := range [...]int{n.Digits - 1, -1} {
		other := strconv.AppendFloat(printed[:0], value, 'e', precision, 64)
		if m, _ := ScanNumber(other); m.Exponent == n.Exponent && bytes.Equal(digits, m.appendDigits(compared[:0], other)) {
			return true
		}
	}
	return false
}

func (n Number) appendDigits(dst, text []byte) []byte {
	for i := 0; len(dst) < n.Digits; i++ {
		if b := text[i]; b-'0' <= 9 && (b != '0' || len(dst) > 0) {
			dst = append(dst, b)
		}
	}
	return dst
}

// NonFinite reads NaN, Inf and Infinity, in any case and with any sign.
func NonFinite(text []byte) (value float64, ok bool) {
	sign := 1
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		if text[0] == '-' {
			sign = -1
		}
		text = text[1:]
	}
	if len(text) == 3 && bytes.EqualFold(text, []byte("nan")) {
		return math.NaN(), true
	}
	return math.Inf(sign), len(text) == 3 && bytes.EqualFold(text, []byte("inf")) || len(text) == 8 && bytes.EqualFold(text, []byte("infinity"))
}

func appendFloat(c *rows.Column, text []byte) error {
	value, special := NonFinite(text)
	if !special {
		n, length := ScanNumber(text)
		if length == 0 || length < len(text) {
			return errSyntax
		}
		var err error
		if value, err = strconv.ParseFloat(view(text), 8*rows.Width(c.Type)); err != nil {
			return errRange
		}
		if c.Type.Exact && !n.keptBy(value, text) {
			return errRounded
		}
	}
	if c.Type.Kind == schema.Float {
		rows.Append(c, float32(value))
	} else {
		rows.Append(c, value)
	}
	return nil
}

// keptBy reports whether the float or double nearest to the number stands for it. A whole number must be met exactly.
func (n Number) keptBy(value float64, text []byte) bool {
	double, faithful := n.Double(text)
	if !faithful || double == value || n.Form&^Negative == 0 {
		return faithful && double == value
	}
	shortest, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', -1, 32), 64)
	return shortest == double || n.printedBy(math.Abs(value), text)
}

func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
