package postgres

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// alias is how a table remembers a withheld column, for which it may have no column of its own. Its JSON is a stored format, after
// aliasPrefix in the table's Seen.
type alias struct {
	Table  string `json:"table"`
	Number int    `json:"number"`
	// Names ends with the latest.
	Names []string `json:"names"`
}

const aliasPrefix = "column "

func (a alias) latest() string {
	if len(a.Names) == 0 {
		return ""
	}
	return a.Names[len(a.Names)-1]
}

func (a alias) identity() identity {
	return identity{Table: a.Table, Number: a.Number, Name: a.latest()}
}

// latestAliases leaves out those that a later rename has extended.
func latestAliases(seen []string) []alias {
	var all []alias
	for _, entry := range seen {
		var a alias
		if text, found := strings.CutPrefix(entry, aliasPrefix); found && json.Unmarshal([]byte(text), &a) == nil && len(a.Names) > 0 {
			all = append(all, a)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(a alias) bool {
		return slices.ContainsFunc(all, func(b alias) bool {
			return a.Table == b.Table && a.Number == b.Number && len(b.Names) > len(a.Names) && slices.Equal(a.Names, b.Names[:len(a.Names)])
		})
	})
}

// indexOf returns where the source has a column now, or -1. One that is not found by its number, as after a restore, is found by its name.
func (s *Source) indexOf(column identity) int {
	if index := successor(column, s.identities); index >= 0 {
		return index
	}
	return s.columns.Index(column.Name)
}

// histories returns the names that each column has had while it was withheld, and last its present one.
func (s *Source) histories(aliases []alias) [][]string {
	histories := make([][]string, len(s.identities))
	for _, a := range aliases {
		index := s.indexOf(a.identity())
		if index < 0 {
			continue
		}
		// The longer history comes first, so that the entry which is stored extends it.
		first, second := histories[index], a.Names
		if len(second) > len(first) {
			first, second = second, first
		}
		histories[index] = slices.Concat(first, slices.DeleteFunc(slices.Clone(second), func(name string) bool { return slices.Contains(first, name) }))
	}
	for index, column := range s.columns {
		histories[index] = slices.Compact(append(histories[index], column.Name))
	}
	return histories
}

// chooseColumns leaves only the columns that the load reads, so that no statement can name another.
func (s *Source) chooseColumns(choice *schema.Choice) error {
	if choice == nil {
		return nil
	}
	last := s.lastMeant()
	choice.Formerly(nil)
	if err := s.checkStillLeftOut(choice, last.LeftOut); err != nil {
		return err
	}
	histories := s.histories(append(latestAliases(choice.Earlier()), last.LeftOut...))
	needless := s.tellFormerNames(choice, histories)
	s.noteMeant(choice)
	if err := s.checkStillTested(last.Tested); err != nil {
		return err
	}
	chosen := choice.Choose(s.columns)
	if len(choice.Lost()) > 0 && !choice.Frozen() {
		choice.Freeze()
		chosen = choice.Choose(s.columns)
	}
	var kept []int
	for _, column := range chosen {
		if choice.Stores(column.Name) || !slices.Contains(needless, column.Name) {
			kept = append(kept, column.From[0])
		}
	}
	s.seen = nil
	for index := range s.identities {
		id := &s.identities[index]
		id.Unstored = !choice.Stores(id.Name)
		id.Hashed = !id.Unstored && choice.Withholds(id.Name)
		if id.Primary {
			id.KeySize = len(s.relation.primary)
		}
		if id.Table != "" && id.withheld() && choice.Names(id.Name, schema.Excluded, schema.Hashed, schema.Tested) {
			text, _ := json.Marshal(alias{id.Table, id.Number, histories[index]}) // It has only strings and numbers.
			s.seen = append(s.seen, aliasPrefix+string(text))
		}
	}
	for at, r := range s.records {
		if r == nil {
			continue
		}
		if index := s.indexOf(r.identity); index >= 0 && s.identities[index].Unstored {
			s.leftOut = append(s.leftOut, at)
		}
	}
	s.relation.keep(kept)
	s.columns, s.identities = pick(s.columns, kept), pick(s.identities, kept)
	return nil
}

// tellFormerNames lets the options go on naming columns as they were called. It returns the columns that a condition would seem to
// need only by a name which another has taken.
func (s *Source) tellFormerNames(choice *schema.Choice, histories [][]string) (needless []string) {
	names := slices.Clone(histories)
	for _, r := range s.records {
		if r == nil {
			continue
		}
		if index := successor(r.identity, s.identities); index >= 0 {
			// A name from before the column was stored is no reason to leave it out now.
			former := slices.DeleteFunc(slices.Clone(r.Former), func(name string) bool { return choice.Names(name, schema.Excluded) })
			names[index] = slices.Concat(names[index], former, []string{r.Name})
		}
	}
	s.former = map[string][]string{}
	for index, column := range s.columns {
		for _, name := range names[index] {
			holder, _ := loosely(s.columns).Find(name)
			tested := choice.Names(name, schema.Tested)
			if name == column.Name || !choice.Names(name, schema.Selected, schema.Excluded, schema.Hashed) && (!tested || holder >= 0 && holder != index) {
				continue
			}
			s.former[column.Name] = append(s.former[column.Name], name)
			if holder >= 0 && holder != index && choice.Names(name, schema.Tested, schema.Marker) && !choice.Names(column.Name, schema.Tested, schema.Marker) {
				needless = append(needless, column.Name)
			}
			if choice.Names(name, schema.Excluded) && !choice.Names(column.Name, schema.Excluded) {
				s.env.Note("column " + column.Name + " was called " + name + ", so it stays excluded")
			}
		}
	}
	choice.Formerly(s.former)
	return needless
}

// renamedTable returns the table's columns under the names that rename will give them, so that a choice which takes no new column
// still takes those.
func (s *Source) renamedTable() schema.Schema {
	table, matcher := s.table.Clone(), s.to.Naming.Matcher(s.table)
	for at, r := range s.records {
		if r == nil {
			continue
		}
		if index := successor(r.identity, s.identities); index >= 0 {
			name := s.columns[index].Name
			before, _ := matcher.Find(r.Name)
			if now, _ := matcher.Find(name); before == at && now != at {
				table[at].Name, table[at].Origin.InputName = s.to.Naming.NewName(name), name
			}
		}
	}
	return table
}

func pick[T any](all []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, position := range positions {
		picked[i] = all[position]
	}
	return picked
}

// checkCursorShown refuses a cursor whose values may not be kept. all has the columns that are not read, too.
func (s *Source) checkCursorShown(name string) error {
	at, _ := loosely(s.all).Find(name)
	for index, column := range s.all {
		if at < 0 && slices.ContainsFunc(s.former[column.Name], func(old string) bool { return schema.Essence(old) == schema.Essence(name) }) {
			at = index
		}
	}
	if at < 0 {
		return nil
	}
	name = s.all[at].Name
	refusal := func(state, hint string) error {
		return fault.New(fault.Usage, "column %q is %s, so it cannot be the cursor, whose values the checkpoint keeps", name, state).
			WithHint("%s, or use another --cursor, or copy the whole source each time with --mode overwrite and no --cursor", hint)
	}
	switch index := s.columns.Index(name); {
	case index < 0 || s.identities[index].Unstored:
		return refusal("left out", "name it in --select, and not in --exclude")
	case s.identities[index].Hashed:
		return refusal("hashed", "take it out of --hash")
	}
	return nil
}

// primaryKey is nil if a part of it may not be kept, not even hashed.
func (s *Source) primaryKey() []int {
	if len(s.relation.unreadKey) > 0 || slices.ContainsFunc(s.relation.primary, s.isUnstored) {
		return nil
	}
	return s.relation.primary
}

func (s *Source) isUnstored(index int) bool { return s.identities[index].Unstored }

// errKeyMissing is for a cursor without --key, where primaryKey is nil.
func (s *Source) errKeyMissing() error {
	if len(s.relation.primary)+len(s.relation.unreadKey) == 0 {
		return errNoKey(s.place())
	}
	return fault.New(fault.Usage, "a column of the primary key is left out, so --cursor could not tell a row that was loaded from a new one with the same value").
		At(s.place()).WithHint("name other columns that identify a row with --key, or keep the primary key, if need be with --hash")
}
