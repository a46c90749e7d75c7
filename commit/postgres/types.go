package postgres

import (
	"cmp"
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// isPortable says whether $1 names a type that a column can have here, and whose text means the same in any database.
// That of regclass and its like names objects of the source's.
const isPortable = `SELECT EXISTS (SELECT FROM pg_type t
	JOIN pg_type e ON e.oid = CASE WHEN t.typinput = 'array_in'::regproc THEN t.typelem ELSE t.oid END
	WHERE t.oid = to_regtype($1) AND has_type_privilege(t.oid, 'USAGE') AND e.typtype NOT IN ('p', 'd')
		AND NOT (e.typnamespace = 'pg_catalog'::regnamespace AND e.typname ~ '^(reg|aclitem|pg_(?!lsn))')
		AND NOT EXISTS (SELECT FROM pg_class WHERE oid = e.typrelid AND relkind <> 'c'))`

// typeOf returns the type that a new or retyped column gets: the one that the field's Native names, if this database
// has it and it holds the field's values, and otherwise the usual one.
//
// Native may come from another server, so it is never run. This server parses it, and spells the type itself.
func typeOf(ctx context.Context, tx pgx.Tx, field schema.Field) (pgcopy.Type, error) {
	chosen := pgcopy.TypeFor(field.Type)
	if field.Native == "" {
		return chosen, nil
	}
	_, err := attempt(ctx, tx, func() error {
		var portable bool
		if err := tx.QueryRow(ctx, isPortable, field.Native).Scan(&portable); err != nil || !portable {
			return err
		}
		described, err := tx.Conn().PgConn().Prepare(ctx, "", "SELECT NULL::"+field.Native, nil)
		if err != nil {
			return err
		}
		columns, err := pgcopy.ResultColumns(ctx, tx, described.Fields)
		if err == nil && columns[0].Type.Schema().String() == plainType(field.Type) {
			chosen = columns[0].Type
		}
		return err
	})
	return chosen, err
}

// plainType spells a type without what PostgreSQL does not keep of it.
func plainType(t schema.Type) string { return pgcopy.TypeFor(t).Schema().String() }

// sameType reports whether two fields ask for the same column type.
func sameType(a, b schema.Field) bool {
	return a.Type.String() == b.Type.String() && a.Native == b.Native
}

// typeName is how messages name a field's type.
func typeName(field schema.Field) string { return cmp.Or(field.Native, field.Type.String()) }

// readsAlike reports whether strings that were staged for a field mean the same in a column. The text 007 is another
// value in a numeric, and "a" with its quotes another in a text than in a jsonb.
func readsAlike(staged schema.Field, column pgcopy.Column) bool {
	family := func(field schema.Field) string {
		name, _, _ := strings.Cut(strings.TrimSuffix(cmp.Or(field.NativeBase, field.Native), "[]"), "(")
		switch {
		case field.HoldsJSON():
			return "json"
		case name == "character varying", name == "character", name == "bpchar", column.Type.Scalar().Enum:
			return ""
		default:
			return name
		}
	}
	scalar := staged.Type
	if scalar.Kind == schema.List {
		scalar = scalar.Fields[0].Type
	}
	stored := column.Field()
	return scalar.Kind != schema.String || staged.Native == stored.Native || family(staged) == family(stored)
}

// attempt runs work that the server may refuse without ending the transaction, and returns that refusal.
// It always releases its savepoint, since the ledger's rows must bear the id of the transaction itself.
func attempt(ctx context.Context, tx pgx.Tx, work func() error) (refusal, err error) {
	if _, err := tx.Exec(ctx, "SAVEPOINT attempt"); err != nil {
		return nil, err
	}
	end := "RELEASE attempt"
	if refusal = work(); refusal != nil {
		if ctx.Err() != nil || pgclient.State(refusal) == "" || pgclient.Transient(refusal) {
			return nil, refusal
		}
		end = "ROLLBACK TO attempt; " + end
	}
	_, err = tx.Exec(ctx, end)
	return refusal, err
}
