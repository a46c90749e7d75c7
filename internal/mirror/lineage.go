package mirror

import (
	"cmp"
	"maps"
	"slices"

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
	// listed has the source's tables in the snapshot, and gone the mirror's whose source is not among them.
	listed map[name]*capture.Table
	gone   []*stored
}

func (r *run) indexStored() {
	r.lineage = lineage{byOID: map[uint32][]*stored{}, byName: map[string][]*stored{}}
	for _, s := range r.stored {
		r.byName[s.sourceName()] = append(r.byName[s.sourceName()], s)
		for _, oid := range append([]uint32{s.state.OID}, s.state.Leaves...) {
			if s.state.Database == r.database.ID {
				r.byOID[oid] = append(r.byOID[oid], s)
			}
		}
	}
}

func (r *run) indexListed(listed []*capture.Table) {
	r.listed, r.gone = map[name]*capture.Table{}, nil
	present := map[*stored]bool{}
	for _, t := range listed {
		r.listed[nameOf(t)] = t
		for _, s := range r.forebears(t) {
			present[s] = present[s] || r.isSourceOf(s, t) || s.sourceName() == t.String()
		}
	}
	for _, table := range slices.Sorted(maps.Keys(r.stored)) {
		if s := r.stored[table]; !present[s] {
			r.gone = append(r.gone, s)
		}
	}
}

func (r *run) forebears(t *capture.Table) []*stored {
	return slices.Concat(r.byOID[t.OID], r.byName[t.String()])
}

func (r *run) isSourceOf(s *stored, t *capture.Table) bool {
	return s.state.Database == r.database.ID && s.state.OID == t.OID
}

// withParents returns a table and those that it inherits from.
func (r *run) withParents(t *capture.Table) []*capture.Table {
	tables := []*capture.Table{t}
	for _, parent := range t.Parents {
		// An extension's table is not listed.
		tables = append(tables, cmp.Or(r.listed[name{parent[0], parent[1]}], &capture.Table{Schema: parent[0], Name: parent[1]}))
	}
	return tables
}

// namesOf returns the names by which the options mean a table: those that it and its parents have had, and last its present one.
func (r *run) namesOf(t *capture.Table) (names []name) {
	for _, relative := range r.withParents(t) {
		names = append(names, nameOf(relative))
		for _, s := range r.forebears(relative) {
			names = append(names, s.state.Names...)
		}
	}
	slices.SortFunc(names, func(a, b name) int { return slices.Compare([]string{a.Schema, a.Table}, []string{b.Schema, b.Table}) })
	return append(slices.DeleteFunc(slices.Compact(names), func(n name) bool { return n == nameOf(t) }), nameOf(t))
}

// find returns where a table has a column that a rule has meant in its forebear, or -1. In one that was made again it goes by name.
func (r *run) find(m meaning, forebear *stored, t *capture.Table) int {
	if m.Number != 0 && r.isSourceOf(forebear, t) {
		return slices.Index(t.Numbers, m.Number)
	}
	return slices.Index(t.Columns, m.Name)
}

// meantIn returns the present names of the columns that a rule has meant in a table.
func (r *run) meantIn(t *capture.Table, given rule) (columns []string) {
	for _, s := range r.forebears(t) {
		for _, m := range s.meantBy(given) {
			if at := r.find(m, s, t); at >= 0 {
				columns = append(columns, t.Columns[at])
			}
		}
	}
	return columns
}

// remembered adds to those the columns that the table inherits.
func (t *table) remembered(r rule) (columns []string) {
	for _, relative := range t.withParents(t.source) {
		columns = append(columns, t.meantIn(relative, r)...)
	}
	return columns
}

// lost returns the columns that a rule has withheld in a forebear, and that are not found in this table.
func (t *table) lost(r rule, forebear *stored) []meaning {
	return slices.DeleteFunc(forebear.meantBy(r), func(m meaning) bool { return !r.withholds() || t.find(m, forebear, t.source) >= 0 })
}

// orphans returns the rules that withhold a column which a new table could have under a name that they lack: one of a table that has
// gone, or one that was renamed.
func (r *run) orphans(listed []*capture.Table) (orphans []rule) {
	for _, given := range r.rules {
		if !given.withholds() {
			continue
		}
		if !slices.ContainsFunc(listed, func(t *capture.Table) bool { return r.matches(given.tables, r.namesOf(t)...) }) {
			orphans = append(orphans, given.about(given.column, anyTable))
		}
		for _, s := range r.gone {
			for _, m := range s.meantBy(given) {
				orphans = append(orphans, given.about(m.Name, anyTable))
			}
		}
		var names []string
		for _, t := range listed {
			names = append(names, r.meantIn(t, given)...)
			for _, s := range r.forebears(t) {
				for _, m := range s.meantBy(given) {
					names = append(names, m.Name)
				}
			}
		}
		slices.Sort(names)
		for _, column := range slices.Compact(names) {
			orphans = append(orphans, given.about(column, given.tables))
		}
	}
	return orphans
}

// checkNoCopy refuses a new table that may have a withheld column under a name which no option has.
func (t *table) checkNoCopy(orphans []rule) error {
	prefix := t.short(nameOf(t.source)) + "."
	selects := slices.ContainsFunc(t.choice.rules, func(r rule) bool { return r.option == "select" && t.matches(r.tables, nameOf(t.source)) })
	for _, r := range slices.Concat(orphans, t.heirlooms()) {
		if !t.matches(r.tables, t.names...) {
			continue
		}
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

// heirlooms returns, as orphans, the rules that cannot be followed from a forebear into this table: a --select, and those with
// stand-ins. For the latter, a table that has gone counts too if this one resembles it.
func (t *table) heirlooms() (orphans []rule) {
	for _, s := range t.forebears(t.source) {
		for _, r := range t.choice.rules {
			if r.option == "select" && t.matches(r.tables, s.state.Names...) {
				orphans = append(orphans, r.about("*", anyTable))
			}
			orphans = append(orphans, t.standIns(r, s)...)
		}
	}
	for _, s := range t.gone {
		for _, r := range t.choice.rules {
			if standIns := t.standIns(r, s); len(standIns) > 0 && t.resembles(s) {
				orphans = append(orphans, standIns...)
			}
		}
	}
	return orphans
}

// standIns returns the rule for each column that could be one which it has withheld in an earlier table, and which is not found here.
func (t *table) standIns(r rule, earlier *stored) (orphans []rule) {
	if len(t.lost(r, earlier)) == 0 {
		return nil
	}
	for _, column := range earlier.lacks(t.source.Columns) {
		orphans = append(orphans, r.about(column, anyTable))
	}
	return orphans
}

// resembles reports whether the source's table has at least half of a stored one's columns, and no more others than the options have meant in that.
func (t *table) resembles(s *stored) bool {
	others, own := len(s.lacks(t.source.Columns)), slices.DeleteFunc(s.table.Schema.Names(), func(column string) bool { return column == s.state.SoftDelete })
	return 2*(len(t.source.Columns)-others) >= len(own) && others <= len(s.state.Meant)
}
