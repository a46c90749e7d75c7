package guess

import (
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
)

// This file is about what a table remembers of how its columns were spelled.

// wayNames are stored in tables.
var wayNames = map[signs]string{surePoint: "point", sureComma: "comma", sureDayFirst: "dmy", sureMonthFirst: "mdy"}

func (f *Finding) layouts() []string {
	if f.Layouts == nil {
		return []string{"json"}
	}
	return f.Layouts
}

func (f *Finding) recall() {
	for way, name := range wayNames {
		if name == f.Column.Spelling.Way && way&f.question() != 0 && !f.Column.guessed() {
			f.remembered = way
			f.recalled = f.remembersSeparators(f.Evidence.signs) &&
				!slices.ContainsFunc(f.layouts(), func(layout string) bool { return !f.Column.Spelling.Has(layout) })
		}
	}
}

// remembersSeparators reports whether the table's way holds for dates with the separators among some signs. Numbers have
// none, and so has a way that was given as DMY before there were any dates.
func (f *Finding) remembersSeparators(shown signs) bool {
	known := f.Column.Spelling.Separators
	return known == "" || strings.Trim(shown.separatorText(), known) == ""
}

func (f *Finding) recalledWay() signs {
	if f.recalled {
		return f.remembered
	}
	return 0
}

// forgets reports that the column will have been spelled both ways.
func (f *Finding) forgets() bool { return f.remembered != 0 && f.way == f.remembered.opposite() }

// Admits reports whether the finding also holds for a file of a layout that it has not met.
func (f *Finding) Admits(layout string) bool {
	known := f.Column.Spelling.Has(layout)
	return f.recalled == known || known && f.remembered != f.way.opposite()
}

// remember adds the column's spelling to its input. A reading that was only the default is no knowledge, and is left out.
func (f *Finding) remember(input *schema.Input) {
	shown := schema.Spelling{Way: wayNames[f.way], Grouped: f.isGrouped(), Sign: f.Evidence.units[0].sign}
	if shown.Way != "" {
		shown.Layouts, shown.Separators = strings.Join(f.layouts(), " "), (f.Evidence.signs | f.named).separatorText()
	}
	if shown == (schema.Spelling{}) || !isNumeric(f.concluded.Kind) && !isDated(f.concluded.Kind) {
		return
	}
	if input.Spellings == nil {
		input.Spellings = map[string]schema.Spelling{}
	}
	input.Spellings[f.Column.Path] = input.Spellings[f.Column.Path].Join(shown)
}

func (f *Finding) isGrouped() bool {
	own := f.Evidence.signs
	return own&grouped != 0 || own&ambiguousComma != 0 && f.way == surePoint || own&ambiguousPoint != 0 && f.way == sureComma
}
