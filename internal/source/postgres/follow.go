package postgres

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// following relates the source's columns to those of the table that it is loaded into.
type following struct {
	// table is the table's columns under their new names, and records has this source's record of each, or nil.
	table   schema.Schema
	records []*record
	// positions has, for each of the source's columns, its position in table, or -1.
	positions []int
	// renamed has the positions in table of the columns that this load renames.
	renamed []int
}

// Expect implements source.Follower.
func (s *Source) Expect(to source.Destination) { s.to = to }

// Followed implements source.Follower.
func (s *Source) Followed() source.Followed {
	followed := source.Followed{Address: s.supplier(), Columns: s.table, Current: s.currentName}
	for at, column := range s.table {
		if s.cursor != nil && s.cursor.whole && !slices.Contains(s.positions, at) {
			followed.Dropped = append(followed.Dropped, column.Name)
		}
	}
	return followed
}

// follow finds the table's column for each of the source's, after renaming those that the source has renamed.
func (s *Source) follow() error {
	s.following = following{table: s.to.Known.Clone()}
	s.readRecords()
	if err := s.rename(); err != nil {
		return err
	}
	matcher := s.to.Naming.InputMatcher("", s.table)
	for _, column := range s.columns {
		// Merge reports a name that is in doubt.
		at, _ := matcher.Find(column.Name)
		s.positions = append(s.positions, at)
	}
	return s.checkKeyNames()
}

// readRecords also adopts the records that this source has left under an earlier address.
func (s *Source) readRecords() {
	own, from := s.supplier(), ""
	for _, column := range s.table {
		for _, address := range slices.Sorted(maps.Keys(column.Origin.Sources)) {
			if r := parseRecord(column.Origin.Sources[address]); address == own || from == "" && r != nil && s.isEarlierAddress(address, r) {
				from = address
			}
		}
	}
	s.records = make([]*record, len(s.table))
	for at := range s.table {
		if text, found := s.table[at].Origin.Sources[from]; found {
			s.records[at], s.table[at].Origin = parseRecord(text), s.table[at].Origin.From(own, text)
		}
	}
}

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

// makeWay frees the name that a column is renamed to. A column that the source has dropped keeps its values under another name.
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
		free := other.Name + "_dropped"
		for number := 2; s.table.Index(free) >= 0; number++ {
			free = other.Name + "_dropped_" + strconv.Itoa(number)
		}
		other.Name, other.Origin.InputName = free, ""
	}
	return nil
}

// checkKeyNames stops an upsert whose key has handed its name to another column. The table's rows would not match by that one,
// unless the table has it and the user has good reason to mean it.
func (s *Source) checkKeyNames() error {
	if !s.env.Upsert {
		return nil
	}
	before, now := loosely(s.to.Known), loosely(s.columns)
	for _, name := range s.to.Keys {
		was, _ := before.Find(name)
		index, _ := now.Find(name)
		if !slices.Contains(s.renamed, was) || index < 0 {
			continue
		}
		former := slices.Index(s.positions, was)
		if s.positions[index] < 0 || slices.Contains(s.relation.primary, former) && !slices.Contains(s.relation.primary, index) {
			return fault.New(fault.SchemaMismatch, "the source has renamed the key %q to %q, and given its name to another column", name, s.table[was].Name).
				At(s.place()).WithHint("name the key by its new name in --key; or " + startAgain)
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
	return slices.IndexFunc(s.positions, func(at int) bool {
		return at >= 0 && s.records[at] != nil && (isName(s.records[at].Name) || slices.ContainsFunc(s.records[at].Former, isName))
	})
}

// currentName returns the table's name for a column that an option names as the source once did. Other names stay as they are.
func (s *Source) currentName(name string) string {
	for _, columns := range []schema.Schema{s.table, s.columns} {
		if index, err := loosely(columns).Find(name); index >= 0 || err != nil {
			return name
		}
	}
	if index := s.formerly(name); index >= 0 {
		return s.table[s.positions[index]].Name
	}
	return name
}

// sourceName is currentName for a name in the source.
func (s *Source) sourceName(name string) string {
	if index, err := loosely(s.columns).Find(name); index < 0 && err == nil && s.formerly(name) >= 0 {
		return s.columns[s.formerly(name)].Name
	}
	return name
}

// added returns the names of the source's columns that the table is yet to get.
func (s *Source) added() (names []string) {
	for index, at := range s.positions {
		if name := s.to.Naming.NewName(s.columns[index].Name); at < 0 && len(s.table) > 0 && !slices.Contains(s.to.Transient, name) {
			names = append(names, s.columns[index].Name)
		}
	}
	return names
}

// Record implements source.Follower.
func (s *Source) Record(columns schema.Schema) {
	for index, c := range s.choices {
		column, now := &columns[c.position], record{identity: s.identities[index], Unsettled: c.fit == unsettled}
		if old := c.record; old != nil {
			if now.Former = old.Former; old.Name != now.Name && !slices.Contains(old.Former, old.Name) {
				now.Former = append(slices.Clip(old.Former), old.Name)
			}
			if c.fit == behind || c.fit == pinned {
				now.Type, now.As = old.Type, old.As
			}
		}
		if column.Origin = column.Origin.From(s.supplier(), now.String()); c.isNew && c.fit != chosen {
			column.Native, leafOf(column).Origin.Guessed = s.native(index), c.fit == growing
		}
	}
}
