package guess

import (
	"bytes"
	"strconv"

	"github.com/lakeload/lakeload/internal/format/text/spelling"
)

// signs says what the values have shown of their decimal mark and date order. Each of the first four is also a way to
// read a column.
type signs uint32

const (
	surePoint      signs = 1 << iota // 1.5 or 1,234,567
	sureComma                        // 1,5 or 1.234.567
	sureDayFirst                     // 13/04/2026
	sureMonthFirst                   // 04/13/2026
	ambiguousPoint                   // 1.234
	ambiguousComma                   // 1,234
	ambiguousOrder                   // 03/04/2026

	grouped      // thousands separators, under whichever mark fits
	markGrouped  // a sure number whose thousands separator is the other mark
	threePlaces  // a sure number with three decimals: 0,125
	endsInZero   // 1.250, which no program writes that writes 2 without decimals
	bareUnits    // a whole number from 1 to 99
	bareHundreds // one from 100 to 999
	listed       // 1,2 or 101,102
	coded        // 612 345 678
	unlisted     // any other number with a mark or a separator
	unversioned  // 1.05, 0.125 or -1.1

	slashes // the separators of dates that have the year last
	dots
	dashes
	sureSlashes // and of those among them that show their order
	sureDots
	sureDashes
	padded   // 03/04/2026
	unpadded // 3/4/2026

	sureMarks      = surePoint | sureComma
	sureOrders     = sureDayFirst | sureMonthFirst
	ways           = sureMarks | sureOrders
	ambiguousMarks = ambiguousPoint | ambiguousComma
	ambiguous      = ambiguousMarks | ambiguousOrder
	bare           = bareUnits | bareHundreds
	separators     = slashes | dots | dashes
	// toSure shifts a separator to its sure twin.
	toSure = 3
)

// opposite returns the other way to read the same values.
func (way signs) opposite() signs {
	if way&sureMarks != 0 {
		return way ^ sureMarks
	}
	return way ^ sureOrders
}

// tally counts the values that show one thing, and keeps the first for messages.
type tally struct {
	count int
	example
}

// tallyOf serves numbers and dates alike, since a column that has both is text.
func (e *Evidence) tallyOf(shown signs) *tally {
	switch {
	case shown&(surePoint|sureDayFirst) != 0:
		return &e.tallies[0]
	case shown&ways != 0:
		return &e.tallies[1]
	default:
		return &e.tallies[2]
	}
}

// show takes in the signs of one value.
func (e *Evidence) show(shown signs, text []byte) {
	if e.signs |= shown; shown&(ways|ambiguous) != 0 {
		t := e.tallyOf(shown)
		if t.count++; t.count == 1 && !e.quiet {
			t.keep(text)
			t.at = e.At
		}
	}
}

// bareSign is for a whole number of so many digits.
func bareSign(digits int) signs {
	return [...]signs{1: bareUnits, 2: bareUnits, 3: bareHundreds, 4: 0}[min(digits, 4)]
}

// lookalikeSign tells the numbers that could well be something else: a list of ids, which rise in small steps, or a
// phone number. A half, such as 2,5, says neither.
func lookalikeSign(text []byte) signs {
	if len(text) == len("612 345 678") && text[3] == text[7] && (text[3] == ' ' || text[3] == '.') {
		return coded
	}
	last, count := 0, 0
	for item := range bytes.SplitSeq(text, []byte(",")) {
		if len(item) == 0 || item[0]-'1' > 8 || len(item) > 9 {
			return unlisted
		}
		id, err := strconv.Atoi(string(item))
		if err != nil || count > 0 && (id <= last || id > 2*last+8) {
			return unlisted
		}
		last, count = id, count+1
	}
	if last == 5 {
		return 0
	}
	return listed
}

func separatorSign(separator byte) signs {
	switch separator {
	case '/':
		return slashes
	case '.':
		return dots
	case '-':
		return dashes
	default:
		return 0
	}
}

func (s signs) separatorText() (text string) {
	for _, separator := range []byte("/.-") {
		if s&separatorSign(separator) != 0 {
			text += string(rune(separator))
		}
	}
	return text
}

// observeMinor takes in a number with a decimal point, which might be a version.
func (e *Evidence) observeMinor(text []byte) {
	if e.signs&unversioned != 0 {
		return
	}
	major, minor, _ := bytes.Cut(text, []byte("."))
	number, err := strconv.ParseUint(string(major), 10, 16)
	switch {
	case err != nil, len(minor) == 0, len(minor) > 2, len(minor) == 2 && minor[0] == '0':
		e.signs |= unversioned
	case (minor[0] == '1' || minor[0] == '2') && (len(minor) == 1 || minor[1] == '0'):
		e.minors[len(minor)-1] |= 1 << (2*number + uint64(minor[0]-'1'))
	}
}

// dateSigns is for a date with the year last.
func dateSigns(date spelling.Date) signs {
	shown := separatorSign(date.Separator)
	if date.Padded {
		shown |= padded
	}
	if date.Unpadded {
		shown |= unpadded
	}
	dayFirst, dayFits := date.Moment(spelling.DayFirst)
	monthFirst, monthFits := date.Moment(spelling.MonthFirst)
	switch {
	case !dayFits && !monthFits:
		return 0
	case !monthFits:
		return shown | sureDayFirst | shown&separators<<toSure
	case !dayFits:
		return shown | sureMonthFirst | shown&separators<<toSure
	case dayFirst != monthFirst:
		return shown | ambiguousOrder
	default:
		return shown
	}
}

// speaksFor reports whether sure values with these signs are spelled like those of another column, so that they settle it.
func (s signs) speaksFor(other signs) bool {
	if other&(sureOrders|ambiguousOrder) != 0 {
		padding := (s | other) & (padded | unpadded)
		return other&separators&^(s>>toSure) == 0 && (padding != padded|unpadded || s&other&padding != 0)
	}
	// A mark says that the other character stands between thousands only where it is seen to.
	return s&markGrouped != 0 || s&sureComma != 0 && other&ambiguousPoint == 0 || s&surePoint != 0 && other&ambiguousComma == 0
}
