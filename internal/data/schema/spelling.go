package schema

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// bothWays is the Way of a field that has been spelled in two.
	bothWays = "both"
	// mostLayouts bounds what a table keeps of files whose headers keep changing.
	mostLayouts = 8
)

// Spelling is how text has written the numbers or the dates of a field.
type Spelling struct {
	// Way names the decimal mark, or the order of day and month.
	Way string `json:"way,omitempty"`
	// Layouts has a word for each separator and header that came with it, oldest first.
	Layouts string `json:"layouts,omitempty"`
	// Separators has the characters that stood between the parts of those dates, in rising order.
	Separators string `json:"separators,omitempty"`
	// Grouped says that some number had thousands separators.
	Grouped bool `json:"grouped,omitempty"`
	// Sign is the currency or percent sign that its amounts had.
	Sign string `json:"sign,omitempty"`
}

// Has reports whether a file of the layout has been spelled so.
func (s Spelling) Has(layout string) bool { return slices.Contains(strings.Fields(s.Layouts), layout) }

// Join adds a later spelling. Adding one again changes nothing.
func (s Spelling) Join(later Spelling) Spelling {
	joined := Spelling{Way: cmp.Or(s.Way, later.Way), Grouped: s.Grouped || later.Grouped, Sign: cmp.Or(later.Sign, s.Sign)}
	if joined.Way == bothWays || later.Way != "" && later.Way != joined.Way {
		joined.Way = bothWays
		return joined
	}
	layouts := slices.Concat(strings.Fields(s.Layouts), slices.DeleteFunc(strings.Fields(later.Layouts), s.Has))
	joined.Layouts = strings.Join(layouts[max(0, len(layouts)-mostLayouts):], " ")
	separators := []byte(s.Separators + later.Separators)
	slices.Sort(separators)
	joined.Separators = string(slices.Compact(separators))
	return joined
}

// withoutWay keeps only what the table's values depend on.
func (s Spelling) withoutWay() Spelling { return Spelling{Grouped: s.Grouped, Sign: s.Sign} }

// Remember adds how the inputs are spelled to the origins of the columns that they were merged into.
func (s Schema) Remember(inputs []Input) {
	s.Walk(func(path string, field *Field) {
		for _, input := range inputs {
			if kindsOf([]Type{field.Type}).within(numbers | moments) {
				field.Origin.Spelling = field.Origin.Spelling.Join(input.Spellings[path])
			}
		}
	})
}
