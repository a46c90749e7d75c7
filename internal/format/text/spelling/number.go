// Package spelling reads numbers and dates as people in different places write them.
package spelling

import "bytes"

// Mark is the character between a number's whole part and its fraction.
type Mark byte

// The marks. The zero Mark is none in particular.
const (
	Point Mark = '.'
	Comma Mark = ','
)

// groupSeparators may stand between thousands under either mark: spaces of several widths, and apostrophes.
var groupSeparators = [...]string{" ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"}

const minusSign = "\u2212"

// PlainNumber appends text without its thousands separators and with a point for its mark. It fails where the
// separators do not stand between thousands. Whether the result is a number is for the caller to find out.
func PlainNumber(dst, text []byte, mark Mark) (plain []byte, ok bool) {
	if rest, negative := bytes.CutPrefix(text, []byte(minusSign)); negative {
		dst, text = append(dst, '-'), rest
	} else if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		dst, text = append(dst, text[0]), text[1:]
	}
	lead := countDigits(text)
	dst = append(dst, text[:lead]...)
	rest := text[lead:]
	if separator := separatorAt(rest, mark); separator != "" {
		if lead == 0 || lead > 3 || text[0] == '0' {
			return dst, false
		}
		if dst, rest, ok = appendGroups(dst, rest, separator, lead); !ok {
			return dst, false
		}
	}
	if len(rest) > 0 && rest[0] == byte(mark) {
		dst, rest = append(dst, '.'), rest[1:]
	}
	for _, b := range rest {
		if b-'0' > 9 && b|0x20 != 'e' && b != '-' && b != '+' {
			return dst, false
		}
	}
	return append(dst, rest...), true
}

func separatorAt(text []byte, mark Mark) string {
	switch {
	case len(text) < 4 || text[0] == byte(mark):
		return ""
	case text[0] == ',':
		return ","
	case text[0] == '.':
		return "."
	}
	for _, separator := range groupSeparators {
		if bytes.HasPrefix(text, []byte(separator)) {
			return separator
		}
	}
	return ""
}

// appendGroups takes groups of three digits, which as in India may follow groups of two.
func appendGroups(dst, text []byte, separator string, lead int) (plain, rest []byte, ok bool) {
	pairs, triples := 0, 0
	for bytes.HasPrefix(text, []byte(separator)) {
		text = text[len(separator):]
		switch size := countDigits(text); {
		case size == 3:
			triples++
			dst, text = append(dst, text[:3]...), text[3:]
		case size == 2 && triples == 0 && lead <= 2 && separator == ",":
			pairs++
			dst, text = append(dst, text[:2]...), text[2:]
		default:
			return dst, text, false
		}
	}
	return dst, text, pairs == 0 || triples == 1
}

func countDigits(text []byte) int {
	for i, b := range text {
		if b-'0' > 9 {
			return i
		}
	}
	return len(text)
}
