package scalar

import (
	"bytes"
	"math"
	"time"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

const (
	microsPerSecond = 1_000_000
	secondsPerDay   = 86_400
	microsPerDay    = secondsPerDay * microsPerSecond
)

// Moment is a date as it was written, perhaps with a time of day and an offset.
type Moment struct {
	Days   int64 // since 1970
	Micros int64 // since midnight
	Offset int32 // seconds ahead of UTC
	Parts  Parts
}

// Parts says what a moment has besides its date.
type Parts uint8

// The parts.
const (
	HasClock Parts = 1 << iota
	HasOffset
	// HasNanos marks digits past the microseconds that are not zero.
	HasNanos
)

// ScanMoment reads a whole text as an ISO 8601 date, alone or followed by "T" or a space and a time.
// A year outside 0000 to 9999 has a sign.
func ScanMoment(text []byte) (m Moment, ok bool) {
	if len(text) < len(time.DateOnly) {
		return m, false
	}
	days, ok := scanPlainDate(text)
	rest := text[len(time.DateOnly):]
	if !ok {
		days, rest, ok = scanExpandedDate(text)
	}
	if !ok || len(rest) == 0 {
		return Moment{Days: days}, ok
	}
	if rest[0] != ' ' && rest[0]|0x20 != 't' {
		return m, false
	}
	m, ok = ScanClock(rest[1:])
	m.Days = days
	return m, ok
}

func scanExpandedDate(text []byte) (days int64, rest []byte, ok bool) {
	if text[0] != '-' && text[0] != '+' {
		return 0, nil, false
	}
	digits, end := scanDigits(text, 1, 0)
	year, rest := int(digits), text[end:]
	if end < 5 || end > 9 || len(rest) < 6 || rest[0] != '-' || rest[3] != '-' {
		return 0, nil, false
	}
	if text[0] == '-' {
		year = -year
	}
	days, ok = Days(year, twoDigits(rest, 1), twoDigits(rest, 4))
	return days, rest[6:], ok
}

// twoDigits returns -1 unless there are two digits at the position.
func twoDigits(text []byte, at int) int {
	if at+1 >= len(text) || text[at]-'0' > 9 || text[at+1]-'0' > 9 {
		return -1
	}
	return int(text[at]-'0')*10 + int(text[at+1]-'0')
}

// daysSinceMarch counts from the first of March to the first of each month, so that a leap day comes last in the year.
var (
	monthLengths   = [...]uint8{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}
	daysSinceMarch = [...]uint16{306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275}
)

// Days returns the days since 1970 of a date in the Gregorian calendar, if there is such a date.
// The year may have up to eight digits.
func Days(year, month, day int) (int64, bool) {
	if uint(month-1) >= 12 {
		return 0, false
	}
	if uint(day-1) >= uint(monthLengths[month-1]) && (day != 29 || year%4 != 0 || year%100 == 0 && year%400 != 0) {
		return 0, false
	}
	// Shifting by whole 400-year cycles keeps the divisions unsigned. January and February go with the year before.
	const cycles, daysPerCycle, daysTo1970 = 1 << 20, 146_097, 719_468
	years := uint32(year+400*cycles) - uint32(month-3)>>31
	centuries := years / 100
	days := 365*int64(years) + int64(years/4-centuries+centuries/4) + int64(daysSinceMarch[month-1]) + int64(day-1)
	return days - cycles*daysPerCycle - daysTo1970, true
}

// ScanClock reads a whole text as hh:mm, with seconds, their fraction and an offset if it has them.
func ScanClock(text []byte) (m Moment, ok bool) {
	at := len(time.TimeOnly)
	seconds, ok := scanPlainClock(wordAt(text, 0))
	if !ok {
		const noSeconds = 0x30303a << 40
		if seconds, ok = scanPlainClock(wordAt(text, 0)&(1<<40-1) | noSeconds); !ok {
			return m, false
		}
		at = len("15:04")
	} else if at+1 < len(text) && (text[at] == '.' || text[at] == ',') && text[at+1]-'0' <= 9 {
		// The word ends with the sixth digit, or with the text, so that it can be loaded whole.
		last := min(at+7, len(text))
		fraction, count := leadingDigits(wordAt(text, last-8) >> (8 * uint(at+9-last) & 63))
		m.Micros = int64(fraction * powersOfTen[6-count])
		for at += 1 + count; at < len(text) && text[at]-'0' <= 9; at++ {
			if text[at] != '0' {
				m.Parts = HasNanos
			}
		}
	}
	m.Micros, m.Parts = m.Micros+int64(seconds)*microsPerSecond, m.Parts|HasClock
	if at == len(text) {
		return m, true
	}
	m.Parts |= HasOffset
	m.Offset, ok = scanOffset(text[at:])
	return m, ok
}

// scanOffset reads Z, UTC, GMT, ±hh, ±hhmm, ±hh:mm and ±hh:mm:ss.
func scanOffset(text []byte) (seconds int32, ok bool) {
	if text[0] == ' ' {
		text = text[1:]
	}
	if len(text) == 1 {
		return 0, text[0]|0x20 == 'z'
	}
	if bytes.HasPrefix(text, []byte("UTC")) || bytes.HasPrefix(text, []byte("GMT")) {
		if text = text[3:]; len(text) == 0 {
			return 0, true
		}
	}
	hour, minute, second := twoDigits(text, 1), 0, 0
	switch {
	case len(text) == 3:
	case len(text) == 5:
		minute = twoDigits(text, 3)
	case len(text) == 6 && text[3] == ':':
		minute = twoDigits(text, 4)
	case len(text) == 9 && text[3] == ':' && text[6] == ':':
		minute, second = twoDigits(text, 4), twoDigits(text, 7)
	default:
		return 0, false
	}
	if seconds = int32((hour*60+minute)*60 + second); text[0] == '-' {
		seconds = -seconds
	}
	return seconds, (text[0] == '-' || text[0] == '+') && uint(hour) <= 23 && uint(minute) <= 59 && uint(second) <= 59
}

// UnixMicro returns the moment in microseconds since 1970, taking one without an offset as UTC, if that fits.
func (m Moment) UnixMicro() (int64, bool) {
	micros := m.Days*microsPerDay + m.Micros - int64(m.Offset)*microsPerSecond
	// Just past either end of the range the sum wraps round to the other sign.
	const edge = math.MaxInt64 / microsPerDay
	return micros, m.Days > 2-edge && m.Days < edge-2 || m.Days >= -edge-2 && m.Days <= edge+2 && (micros < 0) == (m.Days < 0)
}

// AppendMoment appends to a date, timestamp or timestamptz column, or returns the cause for a Refusal.
func (o Options) AppendMoment(c *rows.Column, m Moment) error {
	if m.Parts&HasNanos != 0 && !o.TruncateNanos {
		return errNanos
	}
	if c.Type.Kind == schema.Date {
		return appendDate(c, m)
	}
	var err error
	switch zoned := c.Type.Kind == schema.Timestamptz; {
	case zoned == (m.Parts&HasOffset != 0):
	case o.Zone == nil && zoned:
		return errNoOffset
	case o.Zone == nil:
		return errHasOffset
	case zoned:
		m.Offset, err = o.Zone.offsetOfClock(m.seconds())
	default:
		m.Offset -= o.Zone.offsetAt(m.seconds() - int64(m.Offset))
	}
	if err != nil {
		return err
	}
	micros, fits := m.UnixMicro()
	if !fits {
		return errRange
	}
	rows.Append(c, micros)
	return nil
}

func (m Moment) seconds() int64 { return m.Days*secondsPerDay + m.Micros/microsPerSecond }

func appendDate(c *rows.Column, m Moment) error {
	switch {
	case m.Micros != 0:
		return errHasClock
	case m.Offset != 0:
		return errHasOffset
	case m.Days != int64(int32(m.Days)):
		return errRange
	}
	rows.Append(c, int32(m.Days))
	return nil
}

func (o Options) appendTime(c *rows.Column, text []byte) error {
	switch m, ok := ScanClock(text); {
	case !ok:
		return errSyntax
	case m.Parts&HasOffset != 0:
		return errHasOffset
	case m.Parts&HasNanos != 0 && !o.TruncateNanos:
		return errNanos
	default:
		rows.Append(c, m.Micros)
		return nil
	}
}
