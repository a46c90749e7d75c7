package postgres

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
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
	followed := source.Followed{Address: s.address, Columns: s.table, Current: s.currentName, Seen: s.seen, LeftOut: schema.Schema(pick(s.table, s.leftOut)).Names()}
	for _, id := range s.identities {
		if id.Hashed {
			followed.Hashed = append(followed.Hashed, id.Name)
		}
	}
	for at, column := range s.table {
		if s.cursor != nil && s.cursor.whole && s.lacks(at) || s.clearsByRow(at) {
			followed.Dropped = append(followed.Dropped, column.Name)
		}
	}
	return followed
}

// lacks reports whether neither the source nor the load has a table's column.
func (s *Source) lacks(at int) bool {
	return !slices.Contains(s.positions, at) && !slices.Contains(s.to.Filled, s.table[at].Name)
}

// clearsByRow reports whether a table's column is one that the source has dropped, in a load that repeats its window. Only the rows
// past the checkpoint then get NULL in it, since the others have not changed as far as anyone knows.
func (s *Source) clearsByRow(at int) bool {
	_, supplied := s.table[at].Origin.Sources[s.address]
	if !supplied || !s.to.NullsDropped || s.cursor == nil || s.cursor.whole || !s.lacks(at) || !s.repeatsWindow() {
		return false
	}
	return !slices.ContainsFunc(append([]string{s.to.OrderBy}, s.to.Keys...), func(name string) bool {
		found, _ := loosely(s.table).Find(name)
		return found == at
	})
}

// follow finds the table's column for each of the source's, after renaming those that the source has renamed.
func (s *Source) follow() error {
	if err := s.rename(); err != nil {
		return err
	}
	matcher := s.to.Naming.InputMatcher("", s.table)
	for index, column := range s.columns {
		// Merge reports a name that is in doubt.
		at, _ := matcher.Find(column.Name)
		if at >= 0 && s.isReplacedByOtherKind(index, at) {
			s.setAside(at)
			at = -1
		}
		s.positions = append(s.positions, at)
	}
	keyMayMove := s.to.Grow && (s.env.Upsert || s.env.Overwrite && len(s.to.Keys) > 0 || s.mirror != nil)
	for at := range s.table {
		// The table's primary key then moves to the load's key.
		if keyMayMove && s.records[at] != nil && s.leftKey(at) && slices.Contains(s.to.CreatedKey, s.table[at].ID) {
			s.table[at].Required = false
		}
	}
	return cmp.Or(s.checkHandedOn("--key", s.to.Keys...), s.checkHandedOn("--order-by", s.to.OrderBy),
		s.checkHandedOn("--update-columns", s.to.Updated...), s.checkHandedOn("--delete-when", s.to.Marker))
}

// leftKey reports whether the source has dropped a table's column, or has a primary key without it that is also the load's key.
func (s *Source) leftKey(at int) bool {
	index, primary := slices.Index(s.positions, at), s.relation.primary
	if index < 0 {
		return true
	}
	isKey := func(index int) bool {
		return slices.ContainsFunc(s.to.Keys, func(name string) bool {
			found, _ := loosely(s.columns).Find(name)
			return found == index
		})
	}
	return len(primary) == len(s.to.Keys) && len(s.relation.unreadKey) == 0 && !slices.Contains(primary, index) && !slices.ContainsFunc(primary, func(i int) bool { return !isKey(i) })
}

// readRecords also adopts the records that this source has left under an earlier address.
func (s *Source) readRecords() {
	own, from := s.address, ""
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
	// A table from before there were records has only its checkpoint to say what the source has supplied.
	if w := lastHeader(s.from); from == "" && w != nil {
		matcher := s.to.Naming.Matcher(s.table)
		for _, name := range w.Columns {
			if at, _ := matcher.Find(name); at >= 0 {
				s.table[at].Origin = s.table[at].Origin.From(own, "")
			}
		}
	}
}

// added returns the names of the source's columns that the table is yet to get.
func (s *Source) added() (names []string) {
	for index, at := range s.positions {
		if name := s.to.Naming.NewName(s.columns[index].Name); at < 0 && len(s.table) > 0 && !slices.Contains(s.to.Transient, name) && !s.isUnstored(index) {
			names = append(names, s.columns[index].Name)
		}
	}
	return names
}

// Record implements source.Follower.
func (s *Source) Record(columns schema.Schema) {
	for at, r := range s.records {
		if r.hasMeant() {
			columns[at].Origin = withRecord(columns[at].Origin, s.address, record{identity: r.identity, Former: r.Former, Unsettled: r.Unsettled})
		}
	}
	first := slices.IndexFunc(s.identities, func(id identity) bool { return !id.Unstored })
	for index, c := range s.choices {
		column, now := &columns[c.position], record{identity: s.identities[index], Unsettled: c.fit == unsettled}
		if s.cursor != nil || !s.env.Upsert || s.mirror != nil {
			// Only an upsert without a checkpoint needs them here, and a VACUUM FULL is no reason for a commit.
			now.Version, now.File, now.Labels = 0, 0, ""
		}
		if index == first {
			now.meant = s.meant
		}
		if old := c.record; old != nil {
			if now.Former = old.Former; old.Name != now.Name && !slices.Contains(old.Former, old.Name) {
				now.Former = append(slices.Clip(old.Former), old.Name)
			}
			if c.fit == behind || c.fit == pinned {
				now.Type, now.As = old.Type, old.As
			}
		}
		if column.Origin = withRecord(column.Origin, s.address, now); c.isNew && c.fit != chosen {
			column.Native, leafOf(column).Origin.Guessed = s.native(index), c.fit == growing
		}
	}
}
