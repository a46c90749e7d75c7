package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// migration is how the source's columns have changed since the load that stored the checkpoint. A migration changes rows without
// moving their cursor. The comparison rests on the checkpoint, since that goes back with the rows if the table is rolled back.
type migration struct {
	// before is empty if the checkpoint does not describe the columns.
	before, now []identity
	// positions has, for each earlier column, the position of what it has become, or else of the new one that has its name, or -1.
	positions []int
}

func newMigration(w *window, now []identity) migration {
	m := migration{now: now}
	if w != nil {
		m.before = w.Source
	}
	for _, old := range m.before {
		m.positions = append(m.positions, successor(old, now))
	}
	for i, old := range m.before {
		if at := slices.IndexFunc(now, func(id identity) bool { return id.Name == old.Name }); m.positions[i] < 0 && !slices.Contains(m.positions, at) {
			m.positions[i] = at
		}
	}
	return m
}

// find returns the position of the column that the checkpoint has a name for, or -1.
func (m migration) find(name string) int {
	if at := slices.IndexFunc(m.before, func(id identity) bool { return id.Name == name }); at >= 0 {
		return m.positions[at]
	}
	return slices.IndexFunc(m.now, func(id identity) bool { return id.Name == name })
}

// earlier returns what a column was before. It is the column as it is now if that is not known.
func (m migration) earlier(index int) identity {
	if at := slices.Index(m.positions, index); at >= 0 {
		return m.before[at]
	}
	return m.now[index]
}

// gained reports whether a column is new, be it under the name of one that was dropped, or was only tested so far.
func (m migration) gained(index int) bool {
	old, now := m.earlier(index), m.now[index]
	return len(m.before) > 0 && !slices.Contains(m.positions, index) || old.Table == now.Table && old.Number != now.Number || old.Unstored && !now.Unstored
}

// rewritten reports whether a column may have other values than the table has got.
func (m migration) rewritten(index int) bool {
	return m.transformed(index) || m.now[index].recomputedSince(m.earlier(index))
}

// remade reports whether a column is in a table that was made again, so that a migration may have left no trace.
func (m migration) remade(index int) bool { return m.now[index].remadeSince(m.earlier(index)) }

// renumbered reports whether the checkpoint no longer knows some column by its table and number.
func (m migration) renumbered() bool {
	for index, id := range m.now {
		if id.Table != m.earlier(index).Table {
			return true
		}
	}
	return false
}

// transformed reports whether a column is new, has taken a dropped one's place, has other labels, or its type did more than widen.
func (m migration) transformed(index int) bool {
	old, now := m.earlier(index), m.now[index]
	from, to := old.read(), now.read()
	switch {
	case m.gained(index), old.Name != now.Name && m.find(now.Name) < 0, now.relabelledSince(old):
		return true
	case old.Type != now.Type && old.As == now.As && now.family() != numberFamily && now.recomputedSince(old):
		return true // Such as a time with fewer digits.
	case old.Type == now.Type, old.family() == textFamily && now.family() == textFamily:
		return false
	case now.Type == "numeric":
		return old.family() != numberFamily
	default:
		return leafType(to).Kind == schema.String || !holds(to, from)
	}
}

func (id identity) read() schema.Type {
	t, _ := schema.ParseType(id.As) // An unknown type holds nothing.
	return t
}

// The families of types whose values are ordered alike.
const numberFamily, timeFamily, textFamily = "number", "time", "text"

func (id identity) family() string {
	switch name, _, _ := strings.Cut(id.Type, "("); {
	case slices.Contains([]string{"smallint", "integer", "bigint", "numeric"}, name):
		return numberFamily
	case name == "date" || strings.HasPrefix(name, "timestamp"):
		return timeFamily
	case name == "text" || name == "character varying":
		return textFamily
	default:
		return id.Type
	}
}

// checkpointName returns the present name of a column that the checkpoint names.
func (s *Source) checkpointName(name string) string {
	if index := s.migration.find(name); index >= 0 {
		return s.columns[index].Name
	}
	return s.sourceName(name)
}

// checkCursorType refuses a cursor whose old values say nothing of the new ones, unless an upsert can start afresh.
func (s *Source) checkCursorType(c *cursor) (afresh bool, err error) {
	old, now := s.migration.earlier(c.index), s.identities[c.index]
	switch {
	case !s.migration.rewritten(c.index):
		return false, nil
	case old.family() == numberFamily && now.family() == textFamily:
		return false, fault.New(fault.BadInput, "the cursor %s was %s and is now %s, in which 10 comes before 9, so new rows could be missed", c.name, old.Type, now.Type).
			At(s.place()).WithHint("choose a --cursor that grows, and " + startAgain)
	case s.env.Upsert:
		return true, nil
	case old.family() != now.family() || old.family() == numberFamily && c.cast == "bigint" && strings.HasPrefix(old.Type, "numeric"):
		return false, fault.New(fault.BadInput, "the cursor %s was %s and is now %s, so an append cannot tell which rows it has", c.name, old.Type, now.Type).
			At(s.place()).WithHint(startAgain)
	default:
		return false, nil
	}
}

// planBackfill has an upsert read the whole source if a migration has changed rows that it has loaded. An append can only say so.
func (s *Source) planBackfill(c *cursor) {
	if s.env.Overwrite || s.from == nil {
		return
	}
	var changed []string
	added, remade := s.added(), false
	for index, column := range s.columns {
		if s.isUnstored(index) && !slices.Contains(s.migration.positions, index) {
			continue // It changes the rows only if --where has changed.
		}
		isAdded := slices.Contains(added, column.Name)
		if isAdded || s.migration.rewritten(index) {
			changed = append(changed, column.Name)
		}
		remade = remade || s.migration.remade(index)
		switch {
		case s.env.Upsert || isAdded && !s.to.Grow:
		case isAdded:
			s.env.Note(fmt.Sprintf("column %s is new, and is NULL in the rows that were appended before; an overwrite would fill it", column.Name))
		case s.migration.gained(index):
			s.env.Note(fmt.Sprintf("column %s is new in the source, and the rows that were appended before keep what they had; an overwrite would fill it", column.Name))
		case s.migration.rewritten(index):
			s.env.Note(fmt.Sprintf("a migration may have changed the values of column %s, and the rows that were appended before keep what they had; an overwrite would change them", column.Name))
		}
	}
	again := s.env.Upsert && (len(changed) > 0 || remade)
	switch c.whole = c.whole || again; {
	case !again || len(added) > 0 && !s.to.Grow:
	case remade:
		s.env.Note("reading the whole source once more, since its table was restored or made again")
	default:
		s.env.Note("reading the whole source once more, since old rows may have new values in " + strings.Join(changed, ", "))
	}
}

// errRowsNotFound is for an append that has not found the rows of its window again after a migration.
func (s *Source) errRowsNotFound() error {
	return fault.New(fault.BadInput, "the source has changed or replaced the columns that identify rows (%s), and rows that were loaded are not found by their old values, so an append could double them",
		strings.Join(s.dedup.oldColumns, ", ")).At(s.place()).WithHint("%s; or, if the values are the same and those rows were only deleted, run: %s", startAgain, s.confirmCheckpoint())
}

// confirmCheckpoint returns the command that sets the checkpoint to the value that this load starts from, after which it is trusted.
func (s *Source) confirmCheckpoint() string {
	value := "null"
	if s.cursor.last != nil {
		value = string(positionOf(s.from).Value)
	}
	return shell.Join("loader", "checkpoint", "set", s.env.Table, "--checkpoint", s.from.Name, `{"value": `+value+`}`)
}
