package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
)

func (d *database) Checkpoints(ctx context.Context, name string) (checkpoints []commit.Checkpoint, err error) {
	err = d.inspectRecords(ctx, name, func(ctx context.Context, tx pgx.Tx, table *relation) (err error) {
		found, _ := tx.Query(ctx, `SELECT name, source, value::text, version, entries,
				array(SELECT entry FROM lakeload.checkpoint_log l WHERE l.table_uuid = c.table_uuid AND l.name = c.name ORDER BY number)
			FROM lakeload.checkpoints c WHERE table_uuid = $1 ORDER BY name COLLATE "C"`, table.uuid)
		checkpoints, err = pgx.CollectRows(found, scanCheckpoint)
		return err
	})
	return checkpoints, err
}

func scanCheckpoint(row pgx.CollectableRow) (c commit.Checkpoint, err error) {
	var value string
	var entries int
	if err := row.Scan(&c.Name, &c.Source, &value, &c.Version, &entries, &c.Log); err != nil {
		return c, err
	}
	c.Overwritten = strings.HasSuffix(c.Version, overwrittenSuffix)
	c.Stale = c.Overwritten
	if c.Value = []byte(value); len(c.Log) != entries {
		return c, fault.New(fault.NotFound, "checkpoint %q has %d entries, but lakeload.checkpoint_log holds %d", c.Name, entries, len(c.Log)).
			WithHint("restore that table; or delete the checkpoint's rows from it and from lakeload.checkpoints, and load the whole source with --mode overwrite")
	}
	return c, nil
}

// checkCheckpoint refuses a change to a checkpoint that has moved, and keeps it from moving until the transaction ends.
func checkCheckpoint(ctx context.Context, tx pgx.Tx, tableUUID string, change *commit.CheckpointChange) error {
	if err := lockName(ctx, tx, "checkpoint "+tableUUID+" "+change.Name); err != nil {
		return err
	}
	var current commit.Checkpoint
	err := tx.QueryRow(ctx, `SELECT version FROM lakeload.checkpoints WHERE table_uuid = $1 AND name = $2`, tableUUID, change.Name).Scan(&current.Version)
	if ignoreNoRows(err) != nil {
		return err
	}
	return change.CheckFrom(&current)
}

// overwrittenSuffix ends the version of a checkpoint whose table has since had all its rows replaced from elsewhere.
// Version 1 of the ledger has no such thing.
const overwrittenSuffix = "-overwritten"

// markOverwritten makes the table's checkpoints stale, but for the one that the commit changes, which may be nil.
func markOverwritten(ctx context.Context, tx pgx.Tx, tableUUID string, own *commit.CheckpointChange) error {
	var spared string
	if own != nil {
		spared = own.Name
	}
	marked, err := tx.Exec(ctx, `UPDATE lakeload.checkpoints SET version = version || $3 WHERE table_uuid = $1 AND name <> $2 AND version NOT LIKE '%' || $3`,
		tableUUID, spared, overwrittenSuffix)
	if marked.RowsAffected() > 0 {
		// The table has no replica identity, so a publication of all tables would refuse an UPDATE.
		_, err = tx.Exec(ctx, `INSERT INTO lakeload.format SELECT 2 WHERE NOT EXISTS (SELECT FROM lakeload.format WHERE version >= 2)`)
	}
	return err
}

func storeCheckpoint(ctx context.Context, tx pgx.Tx, tableUUID, version string, change *commit.CheckpointChange) error {
	const where = ` WHERE table_uuid = $1 AND name = $2`
	var err error
	run := func(statement string, args ...any) {
		if err == nil {
			_, err = tx.Exec(ctx, statement, append([]any{tableUUID, change.Name}, args...)...)
		}
	}
	if change.Value == nil || change.ClearLog {
		run(`DELETE FROM lakeload.checkpoint_log` + where)
		run(`DELETE FROM lakeload.checkpoints` + where)
	}
	if change.Value == nil {
		return err
	}
	run(`INSERT INTO lakeload.checkpoints VALUES ($1, $2, $3, $4, $5, 0)
		ON CONFLICT (table_uuid, name) DO UPDATE SET source = $3, value = $4, version = $5`, change.Source, string(change.Value), version)
	if len(change.Entry) > 0 {
		run(`WITH counted AS (UPDATE lakeload.checkpoints SET entries = entries + 1`+where+` RETURNING entries)
			INSERT INTO lakeload.checkpoint_log SELECT $1, $2, entries, $3 FROM counted`, change.Entry)
	}
	return err
}
