package pgcopy

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lakeload/lakeload/internal/data/schema"
)

// MaxColumns is PostgreSQL's limit on a table's columns, dropped ones included.
const MaxColumns = 1600

// LastFieldID is above every id that Column.Field gives.
const LastFieldID = 2 * MaxColumns

// Column is a column of a table.
type Column struct {
	// Number is never used again in its table, even after the column is dropped.
	Number int
	Name   string
	Type   Type
	// Collation is a name in SQL, or empty for a type that has none.
	Collation string
	Comment   string

	NotNull, HasDefault, Generated bool
	// Identity is "a" for GENERATED ALWAYS, "d" for BY DEFAULT, or empty.
	Identity string
}

// Field describes the column, with ids that depend on no other column.
func (c Column) Field() schema.Field {
	field := schema.Field{ID: c.Number, Name: c.Name, Type: c.Type.Schema(), Required: c.NotNull, Doc: c.Comment, HasDefault: c.HasDefault}
	if field.Type.Kind == schema.List {
		field.Type.Fields[0].ID = MaxColumns + c.Number
	}
	if TypeFor(field.Type).Declared != c.Type.Declared {
		field.Native, field.NativeBase = c.Type.Declared, c.Type.Under
	}
	return field
}

// Querier is a connection, a pool or a transaction.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// Columns reads the columns of the table with this OID, in order.
func Columns(ctx context.Context, db Querier, table uint32) ([]Column, error) {
	types, err := readTypes(ctx, db, `SELECT atttypid FROM pg_attribute WHERE attrelid = $1 AND attnum > 0`, table)
	if err != nil {
		return nil, err
	}
	found, _ := db.Query(ctx, `
		SELECT attnum, attname::text, atttypid, atttypmod, format_type(atttypid, atttypmod), attnotnull,
			atthasdef OR attidentity <> '', attgenerated <> '', attidentity::text, coalesce(col_description(attrelid, attnum), ''),
			coalesce((SELECT format('%s.%I', collnamespace::regnamespace, collname) FROM pg_collation WHERE oid = attcollation), '')
		FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, table)
	return pgx.CollectRows(found, func(row pgx.CollectableRow) (c Column, err error) {
		var declared Type
		err = row.Scan(&c.Number, &c.Name, &declared.OID, &declared.Modifier, &declared.Declared, &c.NotNull,
			&c.HasDefault, &c.Generated, &c.Identity, &c.Comment, &c.Collation)
		c.Type = types.resolve(declared.OID, declared.Modifier)
		c.Type.declare(declared.Declared)
		c.NotNull, c.HasDefault = c.NotNull || types[declared.OID].NotNull, c.HasDefault || types[declared.OID].HasDefault
		return c, err
	})
}

// ResultColumns describes the columns of a query's result.
func ResultColumns(ctx context.Context, db Querier, fields []pgconn.FieldDescription) ([]Column, error) {
	oids, modifiers := make([]uint32, len(fields)), make([]int32, len(fields))
	for i, field := range fields {
		oids[i], modifiers[i] = field.DataTypeOID, field.TypeModifier
	}
	types, err := readTypes(ctx, db, `SELECT unnest($1::oid[])`, oids)
	if err != nil {
		return nil, err
	}
	found, _ := db.Query(ctx, `SELECT n, format_type(oid, modifier) FROM unnest($1::oid[], $2::int[]) WITH ORDINALITY AS f (oid, modifier, n) ORDER BY n`, oids, modifiers)
	return pgx.CollectRows(found, func(row pgx.CollectableRow) (c Column, err error) {
		var declared string
		if err := row.Scan(&c.Number, &declared); err != nil {
			return c, err
		}
		field := fields[c.Number-1]
		c.Name, c.Type = field.Name, types.resolve(field.DataTypeOID, field.TypeModifier)
		c.Type.declare(declared)
		return c, nil
	})
}

// typeRow is a row of pg_type. Inner is a domain's base type or an array's element.
type typeRow struct {
	OID                                      uint32
	Name, Under                              string
	Inner                                    uint32
	Modifier                                 int32
	Domain, Array, Enum, NotNull, HasDefault bool
}

type typeRows map[uint32]typeRow

// readTypes reads the types whose OIDs a query gives, and those that they are made of.
func readTypes(ctx context.Context, db Querier, oids string, argument any) (typeRows, error) {
	found, _ := db.Query(ctx, `
		WITH RECURSIVE used (oid) AS (`+oids+`
			UNION SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END FROM used JOIN pg_type USING (oid))
		SELECT oid, format_type(oid, -1), format_type(typbasetype, typtypmod), CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, typtypmod,
			typtype = 'd', typinput = 'array_in'::regproc, typtype = 'e', typnotnull, typdefault IS NOT NULL
		FROM used JOIN pg_type USING (oid)`, argument)
	all, err := pgx.CollectRows(found, pgx.RowToStructByPos[typeRow])
	types := make(typeRows, len(all))
	for _, row := range all {
		types[row.OID] = row
	}
	return types, err
}

// declare takes the type's whole name, which also has the modifier of an array's elements.
func (t *Type) declare(name string) {
	t.Declared = name
	if element, isArray := strings.CutSuffix(name, "[]"); isArray && t.Element != nil {
		t.Element.Declared = element
	}
}

func (types typeRows) resolve(oid uint32, modifier int32) Type {
	row := types[oid]
	declared, under := row.Name, ""
	for ; row.Domain; row = types[row.Inner] {
		modifier, under = max(modifier, row.Modifier), row.Under
	}
	resolved := Type{OID: oid, Base: row.OID, Name: row.Name, Declared: declared, Under: under, Modifier: modifier, Enum: row.Enum}
	if row.Array {
		// An array's modifier is its elements'. An array of arrays, which a domain makes possible, stays text.
		if element := types.resolve(row.Inner, modifier); element.Element == nil {
			if resolved.Element = &element; element.Under != "" {
				resolved.Under = element.Under + "[]"
			}
		}
	}
	return resolved
}
