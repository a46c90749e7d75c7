package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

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
