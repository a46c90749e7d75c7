package postgres

import (
	"slices"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// rename leaves a column alone if the new name leads to it already, or if the old one does not, since the user has then named it.
func (s *Source) rename() error {
	matcher := s.to.Naming.Matcher(s.to.Known)
	var changes, keep []string
	for at, r := range s.records {
		if r == nil {
			continue
		}
		index := successor(r.identity, s.identities)
		if index < 0 || s.columns[index].Name == r.Name {
			continue
		}
		name, column := s.columns[index].Name, &s.table[at]
		before, _ := matcher.Find(r.Name)
		switch now, _ := matcher.Find(name); {
		case now == at:
			column.Origin.InputName = ""
		case before == at:
			changes, keep = append(changes, strconv.Quote(r.Name)+" to "+strconv.Quote(name)), append(keep, "--rename", name+"="+column.Name)
			column.Name, column.Origin.InputName, s.renamed = s.to.Naming.NewName(name), name, append(s.renamed, at)
		}
	}
	if len(changes) > 0 && !s.to.Grow {
		return fault.New(fault.SchemaMismatch, "the source has renamed column %s", strings.Join(changes, ", and ")).At(s.place()).
			WithHint("rename it in the table too with --evolve, or keep the table's name with %s", shell.Join(keep...))
	}
	for _, at := range s.renamed {
		if err := s.makeWay(at); err != nil {
			return err
		}
	}
	return nil
}

// makeWay frees the name that a column is renamed to.
func (s *Source) makeWay(renamed int) error {
	name := s.table[renamed].Name
	for at := range s.table {
		other := &s.table[at]
		if slices.Contains(s.renamed, at) || schema.Essence(other.Name) != schema.Essence(name) {
			continue
		}
		if index := s.columns.Index(other.Origin.InputName); index >= 0 && other.Name != name && s.records[at] != nil && s.identities[index].is(s.records[at].identity) {
			continue
		}
		if s.records[at] == nil {
			old := s.to.Known[renamed].Name
			return fault.New(fault.SchemaMismatch, "the source has renamed column %q to %q, and the table has another column of that name", old, name).At(s.place()).
				WithHint("keep the table's names with --rename %s", shell.Join(s.table[renamed].Origin.InputName+"="+old))
		}
		s.setAside(at)
	}
	return nil
}

// setAside keeps the values of a column that the source has dropped under another name, since a new column has taken its own.
func (s *Source) setAside(at int) {
	column := &s.table[at]
	free := column.Name + "_dropped"
	for number := 2; s.table.Index(free) >= 0; number++ {
		free = column.Name + "_dropped_" + strconv.Itoa(number)
	}
	column.Name, column.Origin.InputName = free, ""
}

// isReplacedByOtherKind reports whether an upsert with --evolve meets a column that was dropped and added again, for values that
// the old ones have nothing in common with. A key must keep its column, or no row would match.
func (s *Source) isReplacedByOtherKind(index, at int) bool {
	old, now := s.records[at], s.identities[index]
	if !s.env.Upsert || !s.to.Grow || old == nil || old.Table != now.Table || successor(old.identity, s.identities) >= 0 || now.Table == "" {
		return false
	}
	sameKind := old.family() == numberFamily && now.family() == numberFamily || !s.isFree(index) && holds(now.read(), old.read()) || old.Type == now.Type
	return !sameKind && !slices.ContainsFunc(s.to.Keys, func(key string) bool {
		found, _ := loosely(s.table).Find(key)
		return found == at
	})
}

// checkHandedOn stops an upsert if a column that an option names has handed its name to a new one, which the option would silently
// come to mean. A column that the table has already may be meant, unless the primary key says otherwise.
func (s *Source) checkHandedOn(flag string, names ...string) error {
	if !s.env.Upsert || s.env.Overwrite {
		return nil
	}
	before, now := loosely(s.to.Known), loosely(s.columns)
	for _, name := range names {
		was, _ := before.Find(name)
		index, _ := now.Find(name)
		former := s.formerly(name)
		switch {
		case index < 0:
			continue
		case slices.Contains(s.renamed, was):
			former = slices.Index(s.positions, was)
		case was < 0 && former >= 0 && former != index && s.positions[former] >= 0:
			was = s.positions[former] // An earlier load has renamed it.
		default:
			continue
		}
		if s.positions[index] < 0 || slices.Contains(s.relation.primary, former) && !slices.Contains(s.relation.primary, index) {
			return fault.New(fault.SchemaMismatch, "the source has renamed column %q to %q, and given its name to another column", name, s.table[was].Name).
				At(s.place()).WithHint("name it by its new name in %s; or, if the other column is meant, %s", flag, startAgainEvolving)
		}
	}
	return nil
}

func loosely(columns schema.Schema) *schema.Matcher {
	return schema.Naming{Keep: true}.Matcher(columns)
}

// formerly returns the position of the source's column that once had a name, or -1.
func (s *Source) formerly(name string) int {
	isName := func(old string) bool { return schema.Essence(old) == schema.Essence(name) }
	index := slices.IndexFunc(s.positions, func(at int) bool {
		return at >= 0 && s.records[at] != nil && (isName(s.records[at].Name) || slices.ContainsFunc(s.records[at].Former, isName))
	})
	if index >= 0 {
		return index
	}
	return slices.IndexFunc(s.columns, func(column schema.Field) bool { return slices.ContainsFunc(s.former[column.Name], isName) })
}

// currentName returns the table's name for a column that an option names as the source once did. Other names stay as they are.
func (s *Source) currentName(name string) string {
	for _, columns := range []schema.Schema{s.table, s.columns} {
		if index, err := loosely(columns).Find(name); index >= 0 || err != nil {
			return name
		}
	}
	if index := s.formerly(name); index >= 0 && s.positions[index] >= 0 {
		return s.table[s.positions[index]].Name
	}
	return s.sourceName(name)
}

// sourceName is currentName for a name in the source.
func (s *Source) sourceName(name string) string {
	if index, err := loosely(s.columns).Find(name); index < 0 && err == nil && s.formerly(name) >= 0 {
		return s.columns[s.formerly(name)].Name
	}
	return name
}
