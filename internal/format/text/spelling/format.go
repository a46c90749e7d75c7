package spelling

import (
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
)

// Order is the order of a date's parts.
type Order uint8

// The orders. The zero Order is none in particular.
const (
	DayFirst Order = iota + 1
	MonthFirst
	YearFirst
)

// DateFormat settles what a date's text leaves open. Separators, month names and times of day are always recognised.
type DateFormat struct {
	Order Order
	// ShortYear allows years of two digits, which mean 1969 to 2068.
	ShortYear bool
	// Compact says that dates without separators have this order too. Otherwise they are YYYYMMDD.
	Compact bool
	// Separator is the pattern's slash, dot or dash, if it has one.
	Separator byte
}

// patternParts maps the parts of strftime's, Java's and Go's patterns to one letter each, with "y" for a short year.
// Longer parts come before their prefixes.
var patternParts = [...][2]string{
	{"%F", "Ymd"}, {"%D", "mdy"}, {"%Y", "Y"}, {"%y", "y"}, {"%m", "m"}, {"%-m", "m"}, {"%b", "m"}, {"%B", "m"},
	{"%d", "d"}, {"%-d", "d"}, {"%e", "d"},
	{"yyyy", "Y"}, {"yy", "y"}, {"y", "Y"}, {"mmmm", "m"}, {"mmm", "m"}, {"mon", "m"}, {"mm", "m"}, {"m", "m"}, {"dd", "d"}, {"d", "d"},
	{"2006", "Y"}, {"06", "y"}, {"january", "m"}, {"jan", "m"}, {"01", "m"}, {"02", "d"}, {"1", "m"}, {"2", "d"},
	{"/", ""}, {".", ""}, {"-", ""}, {",", ""}, {" ", ""},
}

// ParseDateFormat reads a pattern such as DD/MM/YYYY, %m/%d/%y, 02.01.2006 or just DMY. An empty one says nothing.
func ParseDateFormat(pattern string) (DateFormat, error) {
	letters, rest := "", pattern
	for found := true; found && len(letters) < 3; {
		var more string
		more, rest, found = cutPatternPart(rest)
		letters += more
	}
	format := DateFormat{ShortYear: strings.Contains(letters, "y")}
	datePart := strings.ReplaceAll(pattern[:len(pattern)-len(rest)], "%-", "%")
	format.Compact = len(datePart) > len("DMY") && !strings.ContainsAny(datePart, "/.-, ")
	if at := strings.IndexAny(datePart, "/.-"); at >= 0 {
		format.Separator = datePart[at]
	}
	switch strings.ToLower(letters) {
	case "dmy":
		format.Order = DayFirst
	case "mdy":
		format.Order = MonthFirst
	case "ymd":
		format.Order = YearFirst
	}
	clockFollows := strings.Contains(rest, ":") || strings.Contains(rest, "%T")
	if pattern != "" && (format.Order == 0 || rest != "" && !clockFollows) {
		return format, fault.New(fault.Usage, "--date-format %q is not a date pattern", pattern).
			WithHint("write it like DD/MM/YYYY, MM/DD/YY or %%d.%%m.%%Y")
	}
	return format, nil
}

func cutPatternPart(pattern string) (letters, rest string, found bool) {
	for _, part := range patternParts {
		start := pattern[:min(len(pattern), len(part[0]))]
		if start == part[0] || part[0][0] != '%' && strings.EqualFold(start, part[0]) {
			return part[1], pattern[len(start):], true
		}
	}
	return "", pattern, false
}
