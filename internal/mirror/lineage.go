package mirror

import (
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/postgres/capture"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// This file lets the options about columns go on meaning a table that the source has renamed, made again, detached or copied.

// lineage finds the mirror's tables that a table of the source descends from.
type lineage struct {
	// byOID has them by that of their source table, and of its partitions.
	byOID  map[uint32][]*stored
	byName map[string][]*stored
}

func (r *run) indexStored() {
	r.lineage = lineage{map[uint32][]*stored{}, map[string][]*stored{}}
	for _, s := range r.stored {
		r.byName[s.sourceName()] = append(r.byName[s.sourceName()], s)
		for _, oid := range append([]uint32{s.state.OID}, s.state.Leaves...) {
			if s.state.Database == r.database.ID {
				r.byOID[oid] = append(r.byOID[oid], s)
			}
		}
	}
}

func (r *run) forebears(t *capture.Table) []*stored {
	return slices.Concat(r.byOID[t.OID], r.byName[t.String()])
}

func (r *run) isSourceOf(s *stored, t *capture.Table) bool {
	return s.state.Database == r.database.ID && s.state.OID == t.OID
}

// namesOf returns the names by which the options mean a table: those of its forebears and of the tables that it inherits from, and
// last its present one.
func (r *run) namesOf(t *capture.Table) (names []name) {
	for _, parent := range t.Parents {
		names = append(names, name{parent[0], parent[1]})
	}
	for _, s := range r.forebears(t) {
		names = append(names, s.state.Names...)
	}
	slices.SortFunc(names, func(a, b name) int { return slices.Compare([]string{a.Schema, a.Table}, []string{b.Schema, b.Table}) })
	return append(slices.DeleteFunc(slices.Compact(names), func(n name) bool { return n == nameOf(t) }), nameOf(t))
}

// remembered returns the present names of the columns that a rule has meant in this table. In one that was made again they go by name.
func (t *table) remembered(r rule) (columns []string) {
	for _, s := range t.forebears(t.source) {
		for _, m := range s.state.Meant {
			at := slices.Index(t.source.Columns, m.Name)
			if t.isSourceOf(s, t.source) {
				at = slices.Index(t.source.Numbers, m.Number)
			}
			if at >= 0 && m.isOf(r) {
				columns = append(columns, t.source.Columns[at])
			}
		}
	}
	return columns
}

// orphans returns the rules that withhold a column of a table which has gone, under each name that the column is known by.
func (r *run) orphans(listed []*capture.Table) (orphans []rule) {
	present := map[*stored]bool{}
	for _, t := range listed {
		for _, s := range r.forebears(t) {
			present[s] = present[s] || r.isSourceOf(s, t) || s.sourceName() == t.String()
		}
	}
	for _, given := range r.rules {
		if !given.withholds() {
			continue
		}
		if !slices.ContainsFunc(listed, func(t *capture.Table) bool { return r.matches(given.tables, r.namesOf(t)...) }) {
			orphans = append(orphans, given)
		}
		for _, s := range r.stored {
			for _, m := range s.state.Meant {
				if m.isOf(given) && !present[s] {
					orphans = append(orphans, rule{option: given.option, text: given.text, column: m.Name})
				}
			}
		}
	}
	return orphans
}

// checkNoCopy refuses a new table that may have a withheld column under a name which no option has.
func (t *table) checkNoCopy(orphans []rule) error {
	prefix := t.short(nameOf(t.source)) + "."
	selects := slices.ContainsFunc(t.choice.rules, func(r rule) bool { return r.option == "select" && t.matches(r.tables, nameOf(t.source)) })
	for _, r := range slices.Concat(orphans, t.heirlooms()) {
		for _, column := range r.among(t.source.Columns) {
			switch {
			case r.option == "select" && !selects:
				return fault.New(fault.SchemaMismatch, "this new table may take the place of the one that --select %s names", shell.Join(r.text)).
					WithHint("name its columns too, as with --select %s, or take them all with --select %s", shell.Join(prefix+column), shell.Join(prefix+"*"))
			case r.option != "select" && !slices.ContainsFunc(t.rules, func(own rule) bool { return len(own.among([]string{column})) > 0 }):
				return fault.New(fault.SchemaMismatch, "column %q of this new table may be one that --%s %s has meant in an earlier table", column, r.option, shell.Join(r.text)).
					WithHint("if so, add --%s %s; if not, let it in with --rename %s", r.option, shell.Join(prefix+column), shell.Join(prefix+column+"="+t.naming.NewName(column)))
			}
		}
	}
	return nil
}

// heirlooms returns, as orphans, the rules that cannot be followed from a forebear into this table: a --select, and for a withheld
// column that is not found, each column that the forebear did not store.
func (t *table) heirlooms() (orphans []rule) {
	for _, s := range t.forebears(t.source) {
		for _, r := range t.choice.rules {
			if r.option == "select" && t.matches(r.tables, s.state.Names...) {
				orphans = append(orphans, rule{option: r.option, text: r.text, column: "*"})
			}
			if !r.withholds() || len(t.remembered(r)) > 0 || !slices.ContainsFunc(s.state.Meant, func(m meaning) bool { return m.isOf(r) }) {
				continue
			}
			for _, column := range t.source.Columns {
				if !slices.ContainsFunc(s.table.Schema, func(f schema.Field) bool { return f.Origin.InputName == column || f.Name == column }) {
					orphans = append(orphans, rule{option: r.option, text: r.text, column: column})
				}
			}
		}
	}
	return orphans
}
