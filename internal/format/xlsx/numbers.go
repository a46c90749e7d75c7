package xlsx

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// meaning is what a number stands for. Only its format tells.
type meaning uint8

const (
	plainNumber meaning = iota
	// code is padded with zeros, like a postcode.
	code
	date
	dateAndTime
	timeOfDay
	// dateOrTime is a built-in format that shows a date in some Asian languages and a time in others.
	dateOrTime
	duration
)

type numberFormat struct {
	meaning meaning
	// masks are those of a code.
	masks []mask
}

func builtInFormat(id int) numberFormat {
	among := func(ids ...int) bool { return slices.Contains(ids, id) }
	switch {
	case among(22, 77):
		return numberFormat{meaning: dateAndTime}
	case among(46, 79):
		return numberFormat{meaning: duration}
	case among(18, 19, 20, 21, 32, 33, 45, 47, 75, 76, 78, 80):
		return numberFormat{meaning: timeOfDay}
	case among(34, 35, 52, 53, 55, 56):
		return numberFormat{meaning: dateOrTime}
	case among(14, 15, 16, 17, 27, 28, 29, 30, 31, 36, 50, 51, 54, 57, 58, 71, 72, 73, 74, 81):
		return numberFormat{meaning: date}
	default:
		return numberFormat{}
	}
}

// decoration matches what says nothing of a format's meaning: literals, padding, brackets and fractions of seconds.
var decoration = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|[.,]0+|am/pm|a/p|general|standard`)
})

func customFormat(format string) numberFormat {
	masks, elapsed := masksOf(format), false
	bare := decoration().ReplaceAllStringFunc(strings.ToLower(format), func(part string) string {
		if part[0] == '[' && len(part) > 2 && strings.Trim(part, "[hms]") == "" {
			elapsed = true
		}
		return ""
	})
	bare, _, _ = strings.Cut(bare, ";")
	hasTime := strings.ContainsAny(bare, "hs")
	hasDate := strings.ContainsAny(bare, "yde") || strings.Contains(bare, "mmm") || strings.Contains(bare, "aaa") || !hasTime && strings.Contains(bare, "m")
	switch {
	case masks != nil && !elapsed && !hasTime && !hasDate:
		return numberFormat{meaning: code, masks: masks}
	case elapsed:
		return numberFormat{meaning: duration}
	case strings.ContainsAny(bare, "0#?"):
		return numberFormat{}
	case hasDate && hasTime:
		return numberFormat{meaning: dateAndTime}
	case hasDate:
		return numberFormat{meaning: date}
	case hasTime:
		return numberFormat{meaning: timeOfDay}
	default:
		return numberFormat{}
	}
}

// appendNumber spells a stored number as a field. It fails if that is no number.
func (f numberFormat) appendNumber(to, stored []byte, from1904 bool) ([]byte, bool) {
	// Some programs store whole numbers that no double holds.
	if f.meaning == plainNumber && isWhole(stored) {
		return append(to, stored...), true
	}
	value, err := strconv.ParseFloat(string(stored), 64)
	switch {
	case err != nil:
		return to, false
	case f.meaning == code && value >= 0 && value < 1<<63 && value == math.Trunc(value):
		if !isWhole(stored) {
			stored = appendPlain(nil, value)
		}
		return appendCode(to, stored, shapeFor(f.masks, value)), true
	case f.meaning <= code:
		return appendPlain(to, value), true
	default:
		return f.appendMoment(to, value, from1904), true
	}
}

func isWhole(text []byte) bool {
	digits := bytes.TrimPrefix(text, []byte("-"))
	return len(digits) > 0 && digits[0] != '0' && !slices.ContainsFunc(digits, func(b byte) bool { return b-'0' > 9 })
}

// appendPlain gives the fewest digits that are the same double, so 1.1000000000000001 is 1.1 again.
func appendPlain(to []byte, value float64) []byte {
	switch size := math.Abs(value); {
	case size == 0:
		return append(to, '0')
	case size >= 1e-9 && size < 1<<63:
		return strconv.AppendFloat(to, value, 'f', -1, 64)
	default:
		return strconv.AppendFloat(to, value, 'e', -1, 64)
	}
}

// appendMoment rounds to the millisecond, which is the finest that Excel takes or shows. Below that is noise.
func (f numberFormat) appendMoment(to []byte, days float64, from1904 bool) []byte {
	const (
		day = 24 * 60 * 60 * 1000
		// leapDay is 29 February 1900, which Excel counts although there was none.
		leapDay = 60
		// These count days from 30 December 1899.
		start1904, start1970, start10000 = 1462, 25569, 2958466
	)
	if math.Abs(days) < start10000 {
		millis := int64(math.Round(days * day))
		switch {
		case f.meaning == duration:
			// As text it stays a string, also where all of a column's are shorter than a day.
			return append(appendClock(append(to, '"'), millis), '"')
		case f.meaning == timeOfDay && days < leapDay+1, f.meaning == dateOrTime && days < 1:
			return appendClock(to, millis)
		case from1904:
			millis += start1904 * day
		case millis/day == leapDay, millis < day:
			millis = -1
		case millis/day < leapDay:
			millis += day
		}
		if millis >= 0 && millis < start10000*day {
			to = time.UnixMilli(millis-start1970*day).UTC().AppendFormat(to, time.DateOnly)
			if millis%day != 0 || f.meaning == dateAndTime || f.meaning == timeOfDay {
				to = appendClock(append(to, ' '), millis%day)
			}
			return to
		}
	}
	// Excel shows no day for it either, and programs disagree on which they mean. As a number it would pass unnoticed.
	return append(appendPlain(append(to, "#DATE("...), days), ')')
}

func appendClock(to []byte, millis int64) []byte {
	if millis < 0 {
		to, millis = append(to, '-'), -millis
	}
	hours, minutes, seconds := millis/3_600_000, byte(millis/60_000%60), byte(millis/1000%60)
	if hours < 10 {
		to = append(to, '0')
	}
	to = append(strconv.AppendInt(to, hours, 10), ':', '0'+minutes/10, '0'+minutes%10, ':', '0'+seconds/10, '0'+seconds%10)
	if millis%1000 != 0 {
		to = fmt.Appendf(to, ".%03d", millis%1000)
	}
	return to
}
