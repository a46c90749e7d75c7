package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

// originRecord is what a table remembers of its columns. It is the table's nameless row in lakeload.checkpoint_log:
// a table of its own would need the owner of an existing ledger, to create it and to grant it to every user.
type originRecord struct {
	// OID and WrittenBy are the table's and the row's xmin. A dump and restore changes them, and renumbers the columns.
	OID       uint32         `json:"oid"`
	WrittenBy int64          `json:"written_by"`
	Columns   []columnOrigin `json:"columns"`
	Seen      []string       `json:"seen,omitempty"`
}

type columnOrigin struct {
	Number int    `json:"number"`
	Name   string `json:"name"`
	// The origins are void once the column has another type, except that hashes stay hashes.
	Type    string        `json:"type"`
	Origin  schema.Origin `json:"origin,omitzero"`
	Element schema.Origin `json:"element,omitzero"`
}

func originsIn(field schema.Field) columnOrigin {
	found := columnOrigin{Origin: field.Origin}
	if field.Type.Kind == schema.List {
		found.Element = field.Type.Fields[0].Origin
	}
	return found
}

func (c columnOrigin) equal(other columnOrigin) bool {
	return c.Origin.Equal(other.Origin) && c.Element.Equal(other.Element)
}

// readOrigins returns the origins of a table's columns, by number, and the table's Seen.
func readOrigins(ctx context.Context, tx pgx.Tx, table *relation) (map[int]columnOrigin, []string, error) {
	if exists, err := ledgerExists(ctx, tx); !exists {
		return nil, nil, err
	}
	var encoded []byte
	var writtenBy int64
	err := tx.QueryRow(ctx, `SELECT entry, xmin::text::bigint FROM lakeload.checkpoint_log WHERE table_uuid = $1 AND name = ''`, table.uuid).Scan(&encoded, &writtenBy)
	if err != nil {
		return nil, nil, ignoreNoRows(err)
	}
	var record originRecord
	if err := versioned.Unmarshal(encoded, &record, "the record of the columns of "+table.name.String()); err != nil {
		return nil, nil, err
	}
	restored := record.OID != table.oid || record.WrittenBy != writtenBy
	origins := map[int]columnOrigin{}
	for _, stored := range record.Columns {
		at := slices.IndexFunc(table.columns, func(c pgcopy.Column) bool {
			return restored && c.Name == stored.Name || !restored && c.Number == stored.Number
		})
		if at >= 0 && table.columns[at].Type.Declared == stored.Type {
			origins[table.columns[at].Number] = stored
		} else if at >= 0 {
			origins[table.columns[at].Number] = columnOrigin{Origin: schema.Origin{Hashed: stored.Origin.Hashed}, Element: schema.Origin{Hashed: stored.Element.Hashed}}
		}
	}
	return origins, record.Seen, nil
}

// withOrigins returns the columns that can be written, with what the table remembers of them, and its Seen.
func withOrigins(ctx context.Context, tx pgx.Tx, table *relation) (schema.Schema, []string, error) {
	origins, seen, err := readOrigins(ctx, tx, table)
	fields := fieldsOf(table.columns)
	for i, field := range fields {
		if fields[i].Origin = origins[field.ID].Origin; field.Type.Kind == schema.List {
			field.Type.Fields[0].Origin = origins[field.ID].Element
		}
	}
	return fields, seen, err
}

// storeOrigins applies the stream's changes to the origins. columns are the table's now that it has evolved.
func (l *layout) storeOrigins(ctx context.Context, tx pgx.Tx, columns []pgcopy.Column, created bool) error {
	if !l.evolves() && !l.dropped && len(l.seen) == 0 &&
		!slices.ContainsFunc(l.bindings, func(b *binding) bool { return !originsIn(b.field).equal(b.originsBefore()) }) {
		return nil
	}
	if err := lockName(ctx, tx, "origins "+l.table.uuid); err != nil {
		return err
	}
	current, seen, err := readOrigins(ctx, tx, l.table)
	if err != nil {
		return err
	}
	record := originRecord{OID: l.table.oid, Seen: commit.Union(seen, l.seen)}
	for _, column := range columns {
		origins := current[column.Number]
		if at := slices.IndexFunc(l.bindings, func(b *binding) bool { return b.column.Name == column.Name }); at >= 0 {
			if ours := l.bindings[at].field.Origin; ours.Clashes(origins.Origin) {
				return fault.New(fault.SchemaMismatch, "another load has filled column %q from %q meanwhile, and this one has %q", column.Name, origins.Origin.InputName, ours.InputName).
					WithHint("run the load again")
			}
			origins = l.bindings[at].rebase(origins, created)
		}
		if origins.Number, origins.Name, origins.Type = column.Number, column.Name, column.Type.Declared; !origins.equal(columnOrigin{}) {
			record.Columns = append(record.Columns, origins)
		}
	}
	if len(record.Columns)+len(record.Seen)+len(current) == 0 {
		return nil
	}
	return record.write(ctx, tx, l.table.uuid)
}

// storeDeclared records the origins of a table that was created without a load.
func storeDeclared(ctx context.Context, tx pgx.Tx, name tableName, fields schema.Schema) error {
	table, err := findTable(ctx, tx, name)
	if err != nil {
		return err
	}
	record := originRecord{OID: table.oid}
	for i, column := range table.columns {
		origins := originsIn(fields[i])
		origins.Number, origins.Name, origins.Type = column.Number, column.Name, column.Type.Declared
		record.Columns = append(record.Columns, origins)
	}
	return record.write(ctx, tx, table.uuid)
}

func (record originRecord) write(ctx context.Context, tx pgx.Tx, tableUUID string) error {
	if err := tx.QueryRow(ctx, `SELECT txid_current() % 4294967296`).Scan(&record.WrittenBy); err != nil {
		return err
	}
	encoded, err := versioned.Marshal(record)
	if err == nil && slices.ContainsFunc(record.Columns, func(c columnOrigin) bool { return c.hashed().Hashed != "" }) {
		err = keepOutFirstRelease(ctx, tx)
	}
	if err == nil {
		_, err = tx.Exec(ctx, `INSERT INTO lakeload.checkpoint_log VALUES ($1, '', 0, $2)
			ON CONFLICT (table_uuid, name, number) DO UPDATE SET entry = $2`, tableUUID, encoded)
	}
	return err
}

func (b *binding) originsBefore() columnOrigin {
	if b.began == nil {
		return columnOrigin{}
	}
	return originsIn(*b.began)
}

// rebase returns a column's origins after the commit. Only the stream that gave a column its type can call that a guess.
func (b *binding) rebase(current columnOrigin, created bool) columnOrigin {
	wanted, before := originsIn(b.field), b.originsBefore()
	typed := created || b.added || b.retyped()
	apply := func(wanted, before, current schema.Origin) schema.Origin {
		next := wanted.Rebase(before, current)
		if typed {
			next.Guessed, next.Untyped = wanted.Guessed, wanted.Untyped
		} else {
			next.Guessed, next.Untyped = current.Guessed && wanted.Guessed, current.Untyped && wanted.Untyped
		}
		return next
	}
	next := columnOrigin{Origin: apply(wanted.Origin, before.Origin, current.Origin)}
	if b.column.Type.Element != nil {
		next.Element = apply(wanted.Element, before.Element, current.Element)
	} else if b.field.Type.Kind.Nested() {
		// A jsonb takes any value, so nothing of it is a guess.
		next.Origin.Guessed = false
	}
	return next
}
