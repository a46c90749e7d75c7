package option

import (
	"encoding/csv"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/units"
)

// Type says how an option's value is written and held.
type Type struct {
	// Name is shown for a flag, and Want completes "it must be …".
	Name, Want string
	// Go is the type of the value in a Set.
	Go reflect.Type
	// OrShare says that the value may also be a Share. Go has a float64 field for that, beside the one of type Go.
	OrShare bool
	// Choices, if there are any, are all the values. They are read in any case.
	Choices []string

	parse func(text string) (any, error)
	valid func(value any) bool
}

// errInvalid stands for a parser's own error, which would repeat a value that may be a secret.
var errInvalid = errors.New("invalid")

func typeOf[T any](name, want string, parse func(string) (T, error), valid func(T) bool) Type {
	return Type{
		Name: name, Want: want, Go: reflect.TypeFor[T](),
		parse: func(text string) (any, error) { return parse(text) },
		valid: func(value any) bool { return valid == nil || valid(value.(T)) },
	}
}

// The types.
var (
	Text     = typeOf("string", "text", func(text string) (string, error) { return text, nil }, nil)
	Switch   = typeOf("bool", "true or false", strconv.ParseBool, nil)
	Number   = typeOf("int", "a whole number, and not negative", parseNumber, func(n int64) bool { return n >= 0 })
	Positive = typeOf("int", "a whole number above zero", parseNumber, func(n int64) bool { return n > 0 })
	Size     = typeOf("size", "a size, like 512MiB", units.ParseSize, func(n int64) bool { return n > 0 })
	Duration = typeOf("duration", "a duration, like 10m or 2h", parseDuration, func(d time.Duration) bool { return d >= 0 })
	Share    = typeOf("share", "a percentage from 0% to 100%, like 10%", parseShare, func(share float64) bool { return share >= 0 && share <= 1 })
	Columns  = typeOf("columns", "a list of columns", schema.Parse, nil)
	// List takes one item each time that it is given. Names also splits a text at its commas, as CSV does.
	List  = typeOf("stringArray", "text", func(text string) ([]string, error) { return []string{text}, nil }, nil)
	Names = typeOf("stringSlice", "names with commas between them", parseNames, nil)
)

// NumberOrShare is a count of rows, or a share of them.
var NumberOrShare = Type{
	Name: Number.Name, Want: Number.Want + ", or " + Share.Want, Go: Number.Go, OrShare: true,
	parse: func(text string) (any, error) {
		if strings.Contains(text, "%") {
			return parseShare(text)
		}
		return parseNumber(text)
	},
	valid: func(value any) bool {
		if _, isShare := value.(float64); isShare {
			return Share.valid(value)
		}
		return Number.valid(value)
	},
}

// OneOf is the type of a word out of some.
func OneOf(choices ...string) Type {
	want := strings.ToLower(strings.Join(choices, ", "))
	if last := strings.LastIndex(want, ", "); last >= 0 {
		want = want[:last] + " or" + want[last+1:]
	}
	t := typeOf("string", want, func(text string) (string, error) {
		if at := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) }); at >= 0 {
			return choices[at], nil
		}
		return "", errInvalid
	}, nil)
	t.Choices = choices
	return t
}

// IsList reports whether a value has any number of items.
func (t Type) IsList() bool { return t.Go == List.Go }

// IsSwitch reports whether a value is true or false.
func (t Type) IsSwitch() bool { return t.Go == Switch.Go }

func parseNumber(text string) (int64, error) { return strconv.ParseInt(text, 0, 64) }

func parseNames(text string) ([]string, error) {
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || len(records) != 1 {
		return nil, errInvalid
	}
	return records[0], nil
}

func parseDuration(text string) (time.Duration, error) {
	if span, ok := units.ParseDuration(text); ok {
		return span, nil
	}
	return 0, errInvalid
}

func parseShare(text string) (float64, error) {
	// Without the sign, 10 could as well mean ten rows, and 0.1 a tenth.
	number, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !isPercent && percent != 0 {
		return 0, errInvalid
	}
	// A division would round a second time, and put 0.7% below 7 in 1,000.
	return strconv.ParseFloat(strconv.FormatFloat(percent, 'f', -1, 64)+"e-2", 64)
}
