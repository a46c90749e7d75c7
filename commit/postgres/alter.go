package postgres

import (
	"context"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// alteration is the operation of a row in the ledger that no stream wrote.
const alteration commit.Operation = "ALTER"

// Alter evolves a table as a stream without rows would, and also drops columns.
func (d *database) Alter(ctx context.Context, change commit.Alteration) (changes []schema.Change, err error) {
	spec := &commit.Spec{Operation: alteration, Table: change.Table, Schema: change.Schema.AssignIDs(change.Table.LastFieldID)}
	job := &commit.Job{StreamID: uuid.NewString(), Spec: spec}
	spec.Folder = job.StreamID
	if _, err := d.check(ctx, spec); err != nil {
		return nil, err
	}
	if err := d.ensureLedger(ctx); err != nil {
		return nil, err
	}
	err = d.transact(ctx, beginWrite, func(tx pgx.Tx) error {
		columns, err := d.takeUnchanged(ctx, tx, spec)
		if err == nil {
			err = columns.drop(ctx, tx, spec)
		}
		if err == nil {
			err = columns.allowNulls(ctx, tx, spec)
		}
		if err == nil {
			err = columns.renameAndAdd(ctx, tx)
		}
		if err == nil {
			err = (&retyping{layout: columns, tx: tx, tempDir: d.limits.TempDir}).run(ctx)
		}
		if err == nil {
			changes, err = columns.record(ctx, tx, false)
		}
		if err == nil {
			err = register(ctx, tx, columns.table.name, columns.table.uuid)
		}
		if err == nil {
			_, err = takeEntry(ctx, tx, job.StreamID, "committed", 1)
		}
		if err != nil {
			return err
		}
		return completeEntry(ctx, tx, job, columns.table, &commit.Result{TableUUID: columns.table.uuid, SchemaChanges: changes})
	})
	return changes, err
}

// takeUnchanged locks a table that is still as the caller found it.
func (d *database) takeUnchanged(ctx context.Context, tx pgx.Tx, spec *commit.Spec) (*layout, error) {
	name, err := parseName(spec.Table.Name)
	if err != nil {
		return nil, err
	}
	if _, err := tx.Exec(ctx, "LOCK TABLE "+name.sql()); err != nil {
		return nil, err
	}
	table, err := d.mustFind(ctx, tx, spec.Table.Name)
	if err != nil {
		return nil, err
	}
	if table.uuid != spec.Table.UUID || len(diff(spec.Table.Schema, fieldsOf(table.columns))) > 0 {
		return nil, fault.New(fault.Refused, "table %s has changed meanwhile", name).WithHint("look at it, and try again")
	}
	return resolveLayout(ctx, tx, spec)
}

// drop removes the columns that the spec leaves out, unless something depends on one.
func (l *layout) drop(ctx context.Context, tx pgx.Tx, spec *commit.Spec) error {
	gone := slices.DeleteFunc(slices.Clone(spec.Table.Schema), func(field schema.Field) bool { return spec.Schema.IndexOfID(field.ID) >= 0 })
	if l.dropped = len(gone) > 0; !l.dropped {
		return nil
	}
	_, err := tx.Exec(ctx, "ALTER TABLE "+l.table.name.sql()+join(gone, ",", func(field schema.Field) string { return " DROP " + quote(field.Name) }))
	if pgclient.State(err) == "2BP01" {
		return pgclient.Explain(err, setting, fault.Refused).WithHint("drop what depends on it in SQL, and try again")
	}
	return err
}

// allowNulls drops NOT NULL from the columns that the spec makes optional. They still have their old names.
func (l *layout) allowNulls(ctx context.Context, tx pgx.Tx, spec *commit.Spec) error {
	for _, old := range spec.Table.Schema {
		if at := spec.Schema.IndexOfID(old.ID); at < 0 || !old.Required || spec.Schema[at].Required {
			continue
		}
		l.dropped = true
		_, err := tx.Exec(ctx, "ALTER TABLE "+l.table.name.sql()+" ALTER "+quote(old.Name)+" DROP NOT NULL")
		if state := pgclient.State(err); state == "42P16" || state == "42601" {
			return pgclient.Explain(err, setting, fault.Refused).WithHint("in SQL, drop the key or the identity that needs its values, and try again")
		} else if err != nil {
			return err
		}
	}
	return nil
}
