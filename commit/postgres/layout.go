package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/sys/scheme"
)

// binding ties a staged column to the table's, as that will be once the table has evolved.
type binding struct {
	// infinite says that the spec is Mirrored.
	infinite bool
	field    schema.Field
	column   pgcopy.Column
	// added says that the table does not have the column yet. Otherwise found is the column as it is now.
	added bool
	found pgcopy.Column
	// began is the field as the stream found it, or nil if the table did not have it then.
	began *schema.Field
	// unevolved is the SQL for the column's values in a preview, which leaves the table as it is.
	unevolved string
}

func (b *binding) renamed() bool { return !b.added && b.column.Name != b.found.Name }

func (b *binding) retyped() bool { return !b.added && b.column.Type.Declared != b.found.Type.Declared }

func (b *binding) name() string { return quote(b.column.Name) }

// alias is the column's name in temporary tables, where it cannot clash with those of our own columns.
func (b *binding) alias() string { return fmt.Sprintf("c%d", b.field.ID) }

// wire is the type in which the column's values are sent.
func (b *binding) wire() pgcopy.Type {
	if b.column.Type.Binary() {
		return b.stores()
	}
	return b.column.Type.Text()
}

// stores is the column's type, as the stream's values are meant for it.
func (b *binding) stores() pgcopy.Type {
	if b.infinite {
		return b.column.Type.WithInfinities()
	}
	return b.column.Type
}

// layout is a stream's spec, checked against a table.
type layout struct {
	table *relation
	// missing says that the table has yet to be created.
	missing  bool
	bindings []*binding
	// dropped says that an alteration has dropped columns, or their NOT NULL.
	dropped bool
	// removal is the condition on the rows t that an OVERWRITE or a Replace removes, or empty.
	removal string
	// seen is what the table's Seen lacked when the stream began.
	seen []string
	// own says that the table is the one that the stream creates.
	own bool
	// newlyHashed are the table's columns that the stream starts to hash.
	newlyHashed []*binding
}

func (l *layout) byID(id int) *binding {
	if at := slices.IndexFunc(l.bindings, func(b *binding) bool { return b.field.ID == id }); at >= 0 {
		return l.bindings[at]
	}
	return nil
}

// stored is the SQL for a column of the table's row t. In a preview, a column that would be added is NULL.
func (l *layout) stored(b *binding) string {
	if b.added {
		return "NULL::" + b.column.Type.Name
	}
	return cmp.Or(b.unevolved, "t."+b.name())
}

func resolveLayout(ctx context.Context, tx pgx.Tx, spec *commit.Spec) (*layout, error) {
	name, err := parseName(spec.Table.Name)
	if err != nil {
		return nil, err
	}
	l := &layout{}
	switch l.table, err = findTable(ctx, tx, name); {
	case err != nil:
		return nil, err
	case l.table == nil && spec.Create:
		l.table, l.missing = &relation{name: name, uuid: spec.Table.UUID}, true
	case l.table == nil, l.table.uuid != spec.Table.UUID && !spec.Create:
		return nil, fault.New(fault.Refused, "table %s was dropped or replaced since the stream began", name).WithHint("load the input again")
	}
	l.seen = slices.DeleteFunc(slices.Clone(spec.Seen), func(seen string) bool { return slices.Contains(spec.Table.Seen, seen) })
	if spec.Dynamic && !l.table.partitioned {
		return nil, fault.New(fault.Usage, "--dynamic replaces partitions, but table %s has none", name).WithHint("leave it out to replace the whole table")
	}
	for _, field := range spec.Schema {
		if err := l.bind(ctx, tx, spec, field); err != nil {
			return nil, err
		}
	}
	for _, b := range l.bindings {
		b.infinite = spec.Mirrored
	}
	l.own = spec.Create && l.table.uuid == spec.Table.UUID
	if err := l.checkHashed(ctx, tx); err != nil {
		return nil, err
	}
	if l.removal, err = l.removalCondition(spec); err == nil && l.removal != "" && !l.missing {
		err = checkCascade(ctx, tx, l.table, l.removal == everyRow && !spec.Dynamic)
	}
	return l, err
}

func (d *database) Check(ctx context.Context, spec *commit.Spec, _ commit.Options) error {
	if d.staging == "" && spec.Table.DataLocation == "" {
		return fault.New(fault.Usage, "a load into PostgreSQL needs a place to stage its rows").WithHint("give a folder or %s with --staging", scheme.Remote())
	}
	_, err := d.check(ctx, spec)
	return err
}

func (d *database) check(ctx context.Context, spec *commit.Spec) (found *layout, err error) {
	if err := checkColumnNames(spec.Schema); err != nil {
		return nil, err
	}
	err = d.inspect(ctx, func(ctx context.Context, tx pgx.Tx) error {
		var readOnly bool
		if err := tx.QueryRow(ctx, pgclient.IsReadOnly).Scan(&readOnly); err != nil || readOnly {
			return cmp.Or(err, pgclient.ErrReadOnly(setting))
		}
		found, err = resolveLayout(ctx, tx, spec)
		return err
	})
	return found, err
}

// withFamily starts a query about the table $1 and its partitions or children, at any depth.
const withFamily = `WITH RECURSIVE family (oid) AS (SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid)`

// checkCascade refuses to delete in bulk from a table whose foreign keys would pass the deletes on.
// A key from the table to itself does no harm when every row goes anyway.
func checkCascade(ctx context.Context, tx pgx.Tx, table *relation, whole bool) error {
	var constraint, other string
	err := tx.QueryRow(ctx, withFamily+`
		SELECT conname::text, conrelid::regclass::text FROM pg_constraint
		WHERE contype = 'f' AND confdeltype IN ('c', 'n', 'd') AND confrelid IN (TABLE family) AND NOT ($2 AND conrelid IN (TABLE family))
		ORDER BY oid LIMIT 1`, table.oid, whole).Scan(&constraint, &other)
	if err != nil {
		return ignoreNoRows(err)
	}
	return fault.New(fault.Refused, "deleting rows of %s would cascade to %s, through the foreign key %q", table.name, other, constraint).
		WithHint("load with --mode upsert, which updates rows in place, or change the key's ON DELETE action")
}
