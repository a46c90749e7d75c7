// Package units reads sizes and durations as users write them.
package units

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
)

var sizeUnits = [...][]string{{"", "b"}, {"k", "kb", "ki", "kib"}, {"m", "mb", "mi", "mib"}, {"g", "gb", "gi", "gib"}, {"t", "tb", "ti", "tib"}}

// ParseSize reads a size such as 512MiB, 2GB or 65536. K, M and G count in 1,024s however they are spelled.
func ParseSize(size string) (int64, error) {
	text := strings.TrimSpace(size)
	unit := strings.TrimLeft(text, "0123456789.")
	value, err := strconv.ParseFloat(text[:len(text)-len(unit)], 64)
	unit = strings.ToLower(strings.TrimSpace(unit))
	power := slices.IndexFunc(sizeUnits[:], func(spellings []string) bool { return slices.Contains(spellings, unit) })
	if err == nil && power >= 0 {
		if bytes := value * float64(int64(1)<<(10*power)); bytes >= 1 && bytes < 1<<53 {
			return int64(bytes), nil
		}
	}
	return 0, fault.New(fault.Usage, "%q is not a size", size).WithHint("write it like 512MiB or 2GiB")
}

// ParseDuration reads one of Go's durations, such as 90s or 1h30m, or whole days, such as 30d. It is never negative.
func ParseDuration(text string) (span time.Duration, ok bool) {
	number, inDays := strings.CutSuffix(text, "d")
	if days, err := strconv.ParseUint(number, 10, 16); inDays && err == nil {
		return time.Duration(days) * 24 * time.Hour, true
	}
	span, err := time.ParseDuration(text)
	return span, err == nil && span >= 0
}
