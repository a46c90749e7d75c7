package mirror

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// This file lets --exclude and --hash reach a column by its name in the mirror, and the values that are stored already.

func (r rule) conceals() bool { return r.option == "exclude" || r.option == "hash" }

// setAside ends the name of a dropped column whose own name another has taken.
var setAside = regexp.MustCompile(`_dropped(_\d+)?$`)

// fieldsIn returns the columns of a mirror's table that the rule names.
func (r rule) fieldsIn(s *stored) schema.Schema {
	if s == nil || s.table == nil {
		return nil
	}
	isNamed := r.matcher()
	return slices.DeleteFunc(slices.Clone(s.table.Schema), func(field schema.Field) bool {
		return !slices.ContainsFunc([]string{field.Name, setAside.ReplaceAllString(field.Name, ""), field.Origin.InputName}, isNamed)
	})
}

// exposedIn leaves out of those the ones that are hashed as the rule asks.
func (r rule) exposedIn(s *stored) schema.Schema {
	return slices.DeleteFunc(r.fieldsIn(s), func(field schema.Field) bool { return r.option == "hash" && field.Origin.Hashed != "" })
}

// watches reports whether a load is to have a rule that has lost its column, and so takes no new one that could be its copy. For a
// hashed column that fails the table, so it ends when the user drops the column from the mirror too.
func (r rule) watches(s *stored) bool { return r.option != "hash" || len(r.fieldsIn(s)) > 0 }

// knownInMirrorAs returns the source's columns that are stored under a name which the rule has, or that --rename gives one.
func (t *table) knownInMirrorAs(r rule) (columns []string) {
	earlier := []*stored{t.stored}
	if t.stored == nil {
		earlier = t.forebears(t.source)
	}
	for _, s := range earlier {
		for _, field := range r.exposedIn(s) {
			columns = append(columns, field.Origin.InputName, t.database.ColumnFor(field, t.source))
		}
	}
	for _, rename := range t.rules {
		if rename.option == "rename" && len(r.among([]string{rename.value[1:]})) > 0 {
			columns = append(columns, rename.column)
		}
	}
	return slices.DeleteFunc(columns, func(column string) bool { return !slices.Contains(t.source.Columns, column) })
}

// clear marks the stored columns that are to become NULL. A hashed one does if the source no longer has its values.
func (t *table) clear(r rule) {
	for _, field := range r.exposedIn(t.stored) {
		if r.option == "exclude" || t.database.ColumnFor(field, t.source) == "" {
			t.cleared = append(t.cleared, field.Name)
		}
	}
}

// noteExposed tells of a withheld column in a table that the run leaves alone.
func (r *run) noteExposed(s *stored) {
	for _, given := range r.rules {
		if !given.conceals() || !r.matches(given.tables, s.names()...) || len(s.meantBy(given)) > 0 {
			continue
		}
		for _, field := range given.exposedIn(s) {
			r.note(fmt.Sprintf("%s is kept as it was, so --%s %s does not reach its column %s; remove that with `%s`", s.table.Name, given.option,
				shell.Join(given.text), field.Name, shell.Join("loader", "table", "alter", s.table.Name, "--drop-column", field.Name)))
		}
	}
}
