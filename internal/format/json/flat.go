package json

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// This file is about which columns an object was flattened into. They are NULL in a record that has the object's key and no
// value for them, just as its fields would be. A table remembers such a column's path as its Origin.InputName.

// groupOf is the same for all spellings of a path.
func groupOf(path string) string {
	steps := strings.Split(path, ".")
	for i, step := range steps {
		steps[i] = schema.Essence(step)
	}
	return strings.Join(steps, "\x00")
}

// cuts yields both sides of each separator in a name.
func cuts(name string, separator byte) func(func(before, after string) bool) {
	return func(yield func(before, after string) bool) {
		for at := range len(name) {
			if name[at] == separator && at > 0 && !yield(name[:at], name[at+1:]) {
				return
			}
		}
	}
}

// coverKnown gives the input those of the table's columns that belong to keys which it has, be they only ever null.
func (g *Guesser) coverKnown() {
	type part struct {
		position int
		rest     string
	}
	byPath, byName, inputNames := map[string][]part{}, map[string][]part{}, g.expected.InputNames()
	for i, field := range g.request.Known {
		for group, rest := range cuts(field.Origin.InputName, '.') {
			byPath[groupOf(group)] = append(byPath[groupOf(group)], part{i, rest})
		}
		// A column that was declared has only its name to go by.
		for group, rest := range cuts(field.Name, '_') {
			if field.Origin.InputName == "" && !slices.Contains(g.request.Filled, field.Name) {
				byName[schema.Essence(group)] = append(byName[schema.Essence(group)], part{i, rest})
			}
		}
	}
	var cover func(string, *ruling)
	cover = func(_ string, r *ruling) {
		if r.flat == nil {
			return
		}
		for _, p := range slices.Concat(byPath[groupOf(r.path)], byName[schema.Essence(r.path)]) {
			if own := g.root.byKey[r.name]; own != nil {
				own.substance = max(own.substance, hollow)
			}
			field := g.expected[p.position]
			if g.root.byName[field.Name] == nil && (field.Origin.Hashed != "" || stores(r.flat.choice, p.rest)) {
				added, _ := g.root.add(field.Name, new(g.root.Column.Field(field, inputNames[p.position])))
				added.path = r.path + "." + p.rest
			}
		}
		r.flat.each(cover)
	}
	g.sieve.each(cover)
}

// stores asks about a path without telling the choice that the input has it.
func stores(choice *schema.Choice, path string) bool {
	first, rest, nested := strings.Cut(path, ".")
	if flat := choice.Flat(first); nested && flat != nil {
		return stores(flat, rest)
	}
	return !choice.Withholds(path)
}

// groups returns the names of the node's fields by each object that they were flattened out of.
func (n *node) groups() map[string][]string {
	groups := map[string][]string{}
	for _, field := range n.fields {
		for group := range cuts(field.path, '.') {
			groups[groupOf(group)] = append(groups[groupOf(group)], field.name)
		}
	}
	return groups
}

// errFlatClash takes two keys for one column, of which one at least is inside a flattened object.
func errFlatClash(other, nested *key) error {
	if nested.path == "" {
		other, nested = nested, other
	}
	column, renamed := nested.plan.node.name, nested.path
	if other.name == nested.path {
		renamed = nested.name
	}
	return fault.New(fault.SchemaMismatch, "with --flatten, %q and %q would both be column %q", cmp.Or(other.path, other.name), nested.path, column).
		WithHint("give one another name, as with --rename %s, and --evolve if the table exists", shell.Join(renamed+"="+column+"_2"))
}
