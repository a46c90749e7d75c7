package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// changeFound runs a transaction that has a table to itself, unless another has taken the table's name.
func (d *database) changeFound(ctx context.Context, found *commit.Table, work func(pgx.Tx, *relation) error) error {
	name, err := parseName(found.Name)
	if err != nil {
		return err
	}
	sent := false
	err = d.transact(ctx, beginWrite, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "LOCK TABLE "+name.sql()+" IN ACCESS EXCLUSIVE MODE"); err != nil {
			return err
		}
		table, err := d.mustFind(ctx, tx, found.Name)
		if err != nil {
			return err
		}
		if table.uuid != found.UUID {
			return fault.New(fault.NotFound, "table %s was dropped and created again meanwhile", name)
		}
		err = work(tx, table)
		sent = err == nil
		return err
	})
	if sent && err != nil {
		return fault.New(fault.OutcomeUnknown, "the change may or may not have applied: %s", fault.From(err).Message).WithHint("see what loader table list shows")
	}
	return err
}

func (d *database) Rename(ctx context.Context, found *commit.Table, newName string) error {
	to, err := parseName(newName)
	if err != nil {
		return err
	}
	return d.changeFound(ctx, found, func(tx pgx.Tx, table *relation) error {
		if err := lockName(ctx, tx, "table "+to.sql()); err != nil {
			return err
		}
		var taken bool
		if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2)`,
			to.namespace, to.name).Scan(&taken); err != nil {
			return err
		}
		if taken {
			return fault.New(fault.AlreadyExists, "%s exists already", to).WithHint("choose another name, or first rename or drop what has this one")
		}
		script, err := createSchema(ctx, tx, to.namespace)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, script+renameScript(table, to)); err != nil {
			return err
		}
		// With the old name still on record, a later table of that name could be taken for a restore of this one.
		if exists, err := ledgerExists(ctx, tx); !exists {
			return err
		}
		return register(ctx, tx, to, table.uuid)
	})
}

// renameScript changes the schema under a passing name, since either schema may have a table of the other name.
func renameScript(table *relation, to tableName) (script string) {
	at := table.name
	if at.namespace != to.namespace {
		passing := tableName{at.namespace, "lakeload_" + table.uuid}
		script = "ALTER TABLE " + at.sql() + " RENAME TO " + quote(passing.name) + "; ALTER TABLE " + passing.sql() + " SET SCHEMA " + quote(to.namespace) + ";"
		at = tableName{to.namespace, passing.name}
	}
	return script + "ALTER TABLE " + at.sql() + " RENAME TO " + quote(to.name)
}

// Drop has no files to purge. The ledger keeps the table's commits, by which their streams' outcomes are told.
func (d *database) Drop(ctx context.Context, found *commit.Table, _ bool) (commit.Swept, error) {
	return commit.Swept{}, d.changeFound(ctx, found, func(tx pgx.Tx, table *relation) error {
		_, err := tx.Exec(ctx, "DROP TABLE "+table.name.sql()+" RESTRICT")
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && pgclient.State(err) == "2BP01" {
			return fault.New(fault.Refused, "table %s stays, since other objects depend on it: %s", table.name, refusal.Detail).
				WithHint("drop or change those in SQL first")
		}
		if err != nil {
			return err
		}
		if exists, err := ledgerExists(ctx, tx); !exists {
			return err
		}
		_, err = tx.Exec(ctx, `WITH entries AS (DELETE FROM lakeload.checkpoint_log WHERE table_uuid = $1),
			checkpoints AS (DELETE FROM lakeload.checkpoints WHERE table_uuid = $1)
			DELETE FROM lakeload.tables WHERE table_uuid = $1`, table.uuid)
		return err
	})
}
