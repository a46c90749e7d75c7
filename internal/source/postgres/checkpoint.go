package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// startAgain is the hint that neither doubles nor misses a row, whatever the checkpoint says.
const startAgain = "start again: run this load once with --mode overwrite, which replaces ALL the table's rows with this source's"

// startAgainEvolving is startAgain after a migration.
const startAgainEvolving = "start again: run this load once with --mode overwrite --evolve, which replaces ALL the table's rows with this source's"

// position is a checkpoint's Value.
type position struct {
	Table  string `json:"table,omitempty"`
	Cursor string `json:"cursor,omitempty"`
	// Value is the greatest cursor value that was read, as PostgreSQL writes it in JSON.
	Value json.RawMessage `json:"value,omitempty"`
	// Copied is set, and Value is not, after an overwrite that had no cursor.
	Copied bool `json:"copied,omitempty"`
	// Reads has the OIDs of the tables behind a view or a query that was copied.
	Reads []uint32 `json:"reads,omitempty"`
}

// positionOf returns the zero position if there is no checkpoint, or if its value is not a position.
func positionOf(checkpoint *commit.Checkpoint) (stored position) {
	if checkpoint == nil || json.Unmarshal(checkpoint.Value, &stored) != nil {
		return position{}
	}
	return stored
}

// Locate finds the checkpoint that follows the same table under another name: with or without its schema, or from before a
// rename. It also finds the table's checkpoint from another server, so that the load is refused and does not start again
// unnoticed.
func (s *Source) Locate(ctx context.Context, all []commit.Checkpoint, name string, named bool) (string, string, error) {
	address := s.Describe().Address
	s.checkpoints, s.named = all, named
	all = slices.DeleteFunc(slices.Clone(all), func(c commit.Checkpoint) bool {
		return !strings.HasPrefix(c.Source, "postgres://") || named && c.Name != name
	})
	if s.options.Table == "" || len(all) == 0 || slices.ContainsFunc(all, func(c commit.Checkpoint) bool { return c.Name == name && c.Source == address }) {
		return name, address, nil
	}
	session, err := connect(ctx, s.config, s.maxRow)
	if err != nil {
		return "", "", s.explain(ctx, err)
	}
	defer session.close()
	table, err := findTable(ctx, session.leader, s.options.Table)
	for i := 0; i < len(all) && err == nil; i++ {
		var same bool
		if same, err = s.isCheckpointOf(ctx, session.leader, &all[i], table); !same {
			continue
		}
		if relation, here := strings.CutPrefix(all[i].Source, s.server()+"#"); here && relation != "" {
			return all[i].Name, all[i].Source, nil
		}
		// A name that a user chose tells the same table of two servers apart.
		if strings.HasSuffix(all[i].Source, "#"+all[i].Name) {
			name = all[i].Name
		}
	}
	return name, address, s.explain(ctx, err)
}

func (s *Source) isCheckpointOf(ctx context.Context, conn *pgx.Conn, checkpoint *commit.Checkpoint, table relation) (bool, error) {
	if s.isWindowOf(lastHeader(checkpoint), table) {
		return true, nil
	}
	if stored := positionOf(checkpoint).Table; stored != "" {
		return stored == table.name, nil
	}
	// A value that a user has set need not name the table. The address does, with "public" for a schema that was not given.
	_, spelled, _ := strings.Cut(checkpoint.Source, "#")
	for _, name := range []string{spelled, strings.TrimPrefix(spelled, "public.")} {
		if pgclient.SplitName(name) == nil {
			continue
		}
		if found, err := findTable(ctx, conn, name); !errors.Is(err, fault.NotFound) && !errors.Is(s.explain(ctx, err), fault.Denied) {
			return found.oid == table.oid, err
		}
	}
	return false, nil
}

// isWindowOf compares OIDs, so it recognizes a table that was renamed.
func (s *Source) isWindowOf(w *window, table relation) bool {
	return w != nil && w.Lineage != nil && w.Lineage.Server == s.server() && w.Lineage.Relation == table.oid
}

// resume reads the checkpoint, and sets where the load begins.
func (s *Source) resume(ctx context.Context, c *cursor) (err error) {
	stored, place := positionOf(s.from), "checkpoint "+s.from.Name
	c.last, c.next.Value = boundOf(stored.Value), stored.Value
	if s.stored, err = storedWindow(s.from, c.last); err != nil {
		return err
	}
	switch {
	case stored.Table != "" && stored.Table != c.next.Table && !s.isWindowOf(s.stored, s.relation):
		return fault.New(fault.Usage, "it follows table %s, and not %s", stored.Table, c.next.Table).At(place).
			WithHint("if the table is to hold the rows of both, give this load a --checkpoint of its own; or " + startAgain)
	case stored.Copied && s.env.Upsert:
		return nil
	case stored.Copied:
		return fault.New(fault.CheckpointMoved, "the table was last overwritten without a cursor, so an append cannot tell which rows it has").
			At(place).WithHint(startAgain)
	case stored.Value == nil:
		return fault.New(fault.BadInput, "its value is not that of a cursor").At(place).WithHint(startAgain)
	case stored.Cursor != "" && s.checkpointName(stored.Cursor) != c.name:
		return fault.New(fault.Usage, "it follows column %q, and not %q", s.checkpointName(stored.Cursor), c.name).At(place).WithHint("name that column, or " + startAgain)
	case stored.Cursor != "":
		if afresh, err := s.checkCursorType(c); afresh || err != nil {
			c.last, c.next.Value, s.stored = nil, nil, nil
			return err
		}
	}
	if s.stored != nil {
		c.low = s.stored.Floor
		return nil
	}
	c.low, err = c.lookBack(ctx, s.snapshot.leader, s.relation, []string{c.value(c.last)})
	return err
}

// Position leaves the checkpoint as it is if no row was new, unless it is to learn the columns' new numbers. For that the source
// must have all of the window's rows: one that is yet to be filled would make the window forget them.
func (s *Source) Position(context.Context) (change commit.CheckpointChange, err error) {
	if s.cursor != nil {
		s.dedup.keepLapsed()
	}
	switch {
	case s.cursor != nil && s.dedup.mustFindAll && s.dedup.old.unclaimed > s.dedup.mayLack:
		return change, s.errRowsNotFound()
	case s.cursor == nil:
		copied := position{Table: s.relation.name, Copied: s.anyRow.Load(), Reads: s.copied}
		if !copied.Copied {
			copied.Value = json.RawMessage("null")
		}
		change.Value, err = json.Marshal(copied)
		return change, err
	case s.dedup.passed == 0 && !s.env.Overwrite && !s.learnsNumbers() && !s.passesOver():
		if s.from != nil {
			change.Value = s.from.Value
		}
		return change, nil
	}
	if change.Value, err = json.Marshal(s.cursor.next); err != nil {
		return change, err
	}
	next := s.dedup.next
	if next.keys = s.dedup.keys.finish(); next.Overflowed {
		s.env.Note("too many rows may still get late neighbours to list them, so the next load upserts them again")
	}
	var log [][]byte
	if s.stored != nil {
		log = s.from.Log
	}
	change.Entry, change.ClearLog, err = next.entry(s.stored, log)
	return change, err
}

// passesOver reports whether the checkpoint must move although --where has left no row: past the new rows, or past the old ones
// that were read again.
func (s *Source) passesOver() bool {
	return s.to.Where != nil && (!sameBound(s.cursor.high, s.cursor.last) || s.cursor.whole && s.cursor.high != nil)
}

func (s *Source) learnsNumbers() bool {
	return s.migration.renumbered() && s.dedup.old != nil && s.dedup.old.unclaimed == 0
}

// otherCheckpoints returns the target table's other checkpoints, except those whose rows were overwritten.
func (s *Source) otherCheckpoints() []commit.Checkpoint {
	return slices.DeleteFunc(slices.Clone(s.checkpoints), func(c commit.Checkpoint) bool {
		return c.Overwritten || s.from != nil && c.Name == s.from.Name
	})
}

// checkOverlap refuses the first append under a default checkpoint name if another checkpoint has read one of the same tables.
// That usually means the same rows under another name, such as a view in place of its table.
func (s *Source) checkOverlap(ctx context.Context) error {
	if s.from != nil || s.named || s.env.Upsert || s.env.Overwrite {
		return nil
	}
	for _, other := range s.otherCheckpoints() {
		stored := positionOf(&other)
		if !strings.HasPrefix(other.Source, s.server()+"#") || !stored.Copied && boundOf(stored.Value) == nil {
			continue
		}
		tables := stored.Reads
		if w := lastHeader(&other); w != nil && w.Lineage != nil && w.Lineage.Server == s.server() {
			tables = append(tables, w.Lineage.Tables...)
		}
		// A checkpoint of format 1, or of a table that was copied without a cursor, has the table's name and no OIDs.
		var shared *string
		err := s.snapshot.leader.QueryRow(ctx, `
			SELECT min(name) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, format('%I.%I', nspname, relname) name
			WHERE c.oid = ANY ($1) AND (c.oid = ANY ($2) OR name = $3)`, s.next.Lineage.Tables, tables, stored.Table).Scan(&shared)
		if err != nil {
			return err
		}
		if shared != nil {
			return fault.New(fault.CheckpointMoved, "the table has rows of %s already, under checkpoint %s, and this load would append them again", *shared, other.Name).
				WithHint("if these are other rows, say so with a --checkpoint NAME of their own; or " + startAgain)
		}
	}
	return nil
}

// baseTables returns the tables behind the relation, or nil if this user may not read pg_locks.
func (s *Source) baseTables(ctx context.Context) ([]uint32, error) {
	conn := s.snapshot.leader
	if may, err := readsLocks(ctx, conn); err != nil || !may {
		return nil, err
	}
	if _, err := conn.Exec(ctx, "SELECT"+s.relation.clause("false")); err != nil {
		return nil, err
	}
	return lockedRelations(ctx, conn)
}

// hintAtOtherCheckpoints extends the startAgain hint: it names the other checkpoints whose rows an overwrite would remove, and
// offers a way on that keeps them.
func (s *Source) hintAtOtherCheckpoints(err error) error {
	explained, ok := errors.AsType[*fault.Error](err)
	if !ok || s.from == nil || !strings.HasSuffix(explained.Hint, startAgain) {
		return err
	}
	var names []string
	for _, other := range s.otherCheckpoints() {
		names = append(names, other.Name)
	}
	if len(names) == 0 {
		return err
	}
	return explained.WithHint(`%s, also those of its other checkpoints (%s); to keep all rows, and append those of this source whose cursor is above VALUE: %s`,
		explained.Hint, strings.Join(names, ", "), shell.Join("loader", "checkpoint", "set", s.env.Table, "--checkpoint", s.from.Name, `{"value": VALUE}`))
}
