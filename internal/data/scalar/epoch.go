package scalar

import (
	"bytes"
	"errors"
	"math"
	"time"

	"github.com/lakeload/lakeload/internal/data/rows"
)

// EpochUnits are the units that a count of time since 1970 may have.
var EpochUnits = map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}

// A count of a smaller unit than was named lands thousands of years ahead, so such years are refused.
var errEpochRange = errors.New("in the unit of --epoch it lies outside the years 1 to 9999")

// LikelyEpochUnit returns the unit in which a text is a time between 1973 and about 5100, or "" if there is none.
func LikelyEpochUnit(text []byte) string {
	n, length := ScanNumber(text)
	if whole := n.Digits + n.Exponent; length == len(text) && whole >= 9 && whole <= 20 {
		return [...]string{"s", "ms", "us", "ns"}[(whole-9)/3]
	}
	return ""
}

// appendEpoch takes a number of the column's unit, and the text that spells it.
func (o Options) appendEpoch(c *rows.Column, n Number, text []byte) error {
	const firstDay, lastDay = -719162, 2932896
	finer := false
	if excess := n.Digits - mantissaDigits; excess > 0 && excess <= -n.Exponent && n.Form&HasExponent == 0 {
		finer = len(bytes.Trim(text[len(text)-excess:], "0")) > 0
		n, _ = ScanNumber(text[:len(text)-excess])
	}
	shift := n.Exponent + int(math.Round(math.Log10(float64(c.Type.Epoch)/float64(time.Microsecond))))
	if n.Digits > mantissaDigits || n.Digits+shift > rows.MaxLongPrecision {
		return errEpochRange
	}
	var micros int64
	switch {
	case shift >= 0:
		micros = int64(n.Mantissa * powersOfTen[shift])
	case -shift < len(powersOfTen):
		micros, finer = int64(n.Mantissa/powersOfTen[-shift]), finer || n.Mantissa%powersOfTen[-shift] != 0
	default:
		finer = n.Digits > 0
	}
	m := Moment{Parts: HasClock | HasOffset}
	if n.Form&Negative != 0 {
		micros = -micros
	}
	// What is cut off rounds toward the past, as it does in a time that is written out.
	if finer {
		if m.Parts |= HasNanos; n.Form&Negative != 0 {
			micros--
		}
	}
	micros -= firstDay * microsPerDay
	if m.Days, m.Micros = micros/microsPerDay+firstDay, micros%microsPerDay; micros < 0 || m.Days > lastDay {
		return errEpochRange
	}
	return o.AppendMoment(c, m)
}
