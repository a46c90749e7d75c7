package spelling

import (
	"bytes"
	"time"

	"github.com/lakeload/lakeload/internal/data/scalar"
)

// Date is a date, perhaps with a time of day, whose day and month may still be either way round.
type Date struct {
	year, first, second int
	// fixed is the order where the text shows it, by a month's name or a year in front.
	fixed Order
	clock scalar.Moment
	// Separator is 0 if the month has a name.
	Separator byte
	// Padded and Unpadded say that the day or the month has a leading zero, or only one digit.
	Padded, Unpadded bool
	// offPattern says that the year has two digits, and that the pattern which allows those has another separator.
	offPattern bool
}

// Plausible reports whether people would take the text for a date. In figures alone, one far from our time is a code,
// such as 20-11-1234, unless it is a usual stand-in for "always" or "never". So is 1.2.10 under DD/MM/YY.
func (d Date) Plausible() bool {
	newYearsEve := min(d.first, d.second) == 12 && max(d.first, d.second) == 31
	return d.Separator == 0 || !d.offPattern && (d.year >= 1700 && d.year < 2200 || d.year == 1 || d.year == 9999 || newYearsEve)
}

// Figures returns the day and the month in the order of the text.
func (d Date) Figures() (first, second int) { return d.first, d.second }

// NeedsOrder reports whether the date is all numbers with the year last.
func (d Date) NeedsOrder() bool { return d.fixed == 0 }

// Moment reads the date in an order, unless its text shows another. It fails if the calendar has no such day.
func (d Date) Moment(order Order) (m scalar.Moment, ok bool) {
	if d.fixed != 0 {
		order = d.fixed
	} else if order == YearFirst {
		return m, false
	}
	month, day := d.first, d.second
	if order == DayFirst {
		month, day = day, month
	}
	m = d.clock
	m.Days, ok = scalar.Days(d.year, month, day)
	return m, ok
}

// part is a number, or a month's name, and the separator after it.
type part struct {
	value, digits int
	separator     []byte
}

func (p part) named() bool { return p.digits == 0 }

// ScanDate reads spellings such as 31/1/2026, 2026/01/31, 31-Jan-2026 and Sat, January 31, 2026 9:05 PM.
func ScanDate(text []byte, format DateFormat) (d Date, ok bool) {
	var parts [3]part
	rest := skipWeekday(text)
	for i := range parts {
		if parts[i], rest, ok = scanPart(rest); !ok {
			return d, false
		}
	}
	if d, ok = arrange(parts, format); !ok {
		return d, false
	}
	switch string(parts[2].separator) {
	case "":
		if len(rest) == 0 || rest[0] != 'T' {
			return d, len(rest) == 0
		}
		rest = rest[1:]
	case " ", ", ", "  ":
	default:
		return d, false
	}
	d.clock, ok = scanClock(rest)
	return d, ok
}

// ScanCompactDate reads a date without separators, such as 20260131. Figures in another order often make a far
// year, so that is a date only under the pattern YYYYMMDD.
func ScanCompactDate(text []byte, format DateFormat) (d Date, ok bool) {
	if !format.Compact {
		format = DateFormat{}
	}
	yearDigits := len(text) - 4
	if countDigits(text) < len(text) || yearDigits != 4 && (yearDigits != 2 || !format.ShortYear) {
		return d, false
	}
	sizes := [3]int{yearDigits, 2, 2}
	if format.Order == DayFirst || format.Order == MonthFirst {
		sizes = [3]int{2, 2, yearDigits}
	}
	var parts [3]part
	for i, size := range sizes {
		parts[i], _, _ = scanPart(text[:size])
		parts[i].separator, text = []byte("/"), text[size:]
	}
	format.Separator = '/'
	d, ok = arrange(parts, format)
	return d, ok && (d.Plausible() || format.Order == YearFirst)
}

func arrange(parts [3]part, format DateFormat) (d Date, ok bool) {
	year, first, second := parts[2], parts[0], parts[1]
	switch {
	case parts[0].digits == 4, parts[0].digits == 2 && parts[2].digits != 4 && format.ShortYear && format.Order == YearFirst:
		year, first, second, d.fixed = parts[0], parts[1], parts[2], YearFirst
	case first.named():
		d.fixed = MonthFirst
	case second.named():
		d.fixed = DayFirst
	}
	d.year, d.first, d.second = year.value, first.value, second.value
	if year.digits == 2 && format.ShortYear {
		d.year = 1969 + (year.value+31)%100
	} else if year.digits != 4 {
		return d, false
	}
	if first.digits > 2 || second.digits > 2 || second.named() && d.fixed != DayFirst {
		return d, false
	}
	if first.named() || second.named() {
		return d, true
	}
	separator := string(parts[0].separator)
	if separator != "" {
		d.Separator, d.Unpadded = separator[0], first.digits == 1 || second.digits == 1
		d.offPattern = year.digits == 2 && d.Separator != format.Separator
		d.Padded = first.digits == 2 && first.value < 10 || second.digits == 2 && second.value < 10
	}
	isVersion := separator == "." && d.fixed == YearFirst && first.digits+second.digits < 4
	return d, separator == string(parts[1].separator) && !isVersion &&
		(separator == "/" || separator == "-" || separator == "." || separator == ". ")
}

func scanPart(text []byte) (p part, rest []byte, ok bool) {
	p.digits = countDigits(text)
	end := p.digits
	for _, digit := range text[:min(end, 4)] {
		p.value = p.value*10 + int(digit-'0')
	}
	if p.named() {
		end = countLetters(text)
		p.value = monthNamed(text[:end])
	}
	start := end
	for end < len(text) && end < start+2 && (text[end] == ' ' || text[end] >= ',' && text[end] <= '/') {
		end++
	}
	p.separator = text[start:end]
	return p, text[end:], p.digits <= 4 && (p.value > 0 || !p.named())
}

func countLetters(text []byte) int {
	for i, b := range text {
		if b|0x20-'a' >= 26 {
			return i
		}
	}
	return len(text)
}

// abbreviates reports whether word is an English name or its first three letters.
func abbreviates(word []byte, name string) bool {
	return (len(word) == 3 || len(word) == len(name)) && word[0]&^0x20 == name[0] && bytes.EqualFold(word, []byte(name[:len(word)]))
}

func monthNamed(word []byte) int {
	for month := time.January; month <= time.December; month++ {
		if abbreviates(word, month.String()) {
			return int(month)
		}
	}
	if bytes.EqualFold(word, []byte("sept")) {
		return int(time.September)
	}
	return 0
}

func skipWeekday(text []byte) []byte {
	word := text[:countLetters(text)]
	for day := time.Sunday; day <= time.Saturday && len(word) > 0; day++ {
		if abbreviates(word, day.String()) {
			return bytes.TrimLeft(text[len(word):], ", ")
		}
	}
	return text
}

// PlainClock appends a time of day such as 9:05 PM in the 24-hour form of ISO 8601.
func PlainClock(dst, text []byte) (plain []byte, ok bool) {
	hour, _, _ := scanPart(text)
	if hour.digits == 0 || hour.digits > 2 {
		return dst, false
	}
	clock, zone := text[hour.digits:], []byte(nil)
	if m := bytes.IndexAny(clock, "Mm"); m > 0 && (clock[m-1]|0x20 == 'a' || clock[m-1]|0x20 == 'p') {
		if hour.value < 1 || hour.value > 12 {
			return dst, false
		}
		if hour.value %= 12; clock[m-1]|0x20 == 'p' {
			hour.value += 12
		}
		clock, zone = bytes.TrimSpace(clock[:m-1]), clock[m+1:]
	}
	dst = append(dst, byte('0'+hour.value/10), byte('0'+hour.value%10))
	return append(append(dst, clock...), zone...), true
}

func scanClock(text []byte) (scalar.Moment, bool) {
	if m, ok := scalar.ScanClock(text); ok {
		return m, true
	}
	var buffer [48]byte
	plain, ok := PlainClock(buffer[:0], text)
	if !ok {
		return scalar.Moment{}, false
	}
	return scalar.ScanClock(plain)
}
