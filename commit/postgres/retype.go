package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// With these settings the text of a value is the same in every session. Triggers and defaults get the session's own back.
const (
	fixedText = `SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex`
	usualText = `SET LOCAL DateStyle TO DEFAULT; SET LOCAL IntervalStyle TO DEFAULT; SET LOCAL extra_float_digits TO DEFAULT; SET LOCAL bytea_output TO DEFAULT`
)

// retyping gives columns their new types, in one rewrite of the table.
//
// convert.Retype alone says what each value becomes, and the server's casts often differ: they round, and spell floats
// and times in their own way. So a cast is used only once it has given the same for every stored value. Otherwise the
// values are converted here, and the rewrite looks each one up in a temporary table.
type retyping struct {
	*layout
	tx      pgx.Tx
	tempDir string
	// preview leaves the table as it is, and has its bindings read each column as it would become.
	preview bool
	// emptied says that no stored row stays.
	emptied bool
	// proveUntyped says that a load chose the types, in the belief that untyped columns are empty.
	proveUntyped bool
	// cleanUp drops the temporary functions, which would outlive the transaction.
	cleanUp string
}

func (r *retyping) run(ctx context.Context) error {
	var clauses, names []string
	for _, b := range r.bindings {
		stored := b.name()
		if r.preview && !b.added {
			stored = "t." + quote(b.found.Name)
			b.unevolved = stored
		}
		if !b.retyped() {
			continue
		}
		if _, err := r.tx.Exec(ctx, fixedText); err != nil {
			return err
		}
		using, err := r.conversion(ctx, b, stored)
		if err != nil {
			return r.explain(err, []string{b.column.Name})
		}
		clause := "ALTER " + b.name() + " TYPE " + b.column.Type.Declared
		if b.column.Collation != "" {
			clause += " COLLATE " + b.column.Collation
		}
		if clauses, names = append(clauses, clause+" USING "+using), append(names, b.column.Name); r.preview {
			b.unevolved = "(" + using + ")"
		}
	}
	if len(clauses) == 0 || r.preview {
		return nil
	}
	_, err := r.tx.Exec(ctx, "ALTER TABLE "+r.table.name.sql()+" "+strings.Join(clauses, ", ")+";"+r.cleanUp+usualText)
	return r.explain(err, names)
}

// explain says what to do about a default, a view or a constraint that holds a column to its type.
func (r *retyping) explain(err error, columns []string) error {
	state := pgclient.State(err)
	if _, explained := errors.AsType[*fault.Error](err); explained || state == "" || pgclient.Transient(err) {
		return err
	}
	failure := pgclient.Explain(err, setting, fault.SchemaMismatch).At(r.table.place(strings.Join(columns, ", ")))
	failure.Message = "the type cannot be changed: " + failure.Message
	switch {
	case failure.Hint != "":
		return failure
	case strings.HasPrefix(state, "22"):
		return failure.WithHint(hintKeepType)
	case state == "42P16": // the column is in the partition key
		return failure.WithHint("in SQL, create a table with the new type, copy the rows into it, and give it this one's name")
	default:
		return failure.WithHint("in SQL, drop the view, default, constraint or index that depends on the type; try again; then create it anew")
	}
}

const hintKeepType = "mend the table's own value in SQL, choose a type that holds it, or replace all the rows with --mode overwrite"

// conversion returns the SQL that gives a stored value in the column's new type, once it knows that none would change.
func (r *retyping) conversion(ctx context.Context, b *binding, stored string) (string, error) {
	from, to := b.found.Type, b.column.Type
	if r.emptied {
		return "NULL::" + to.Declared, nil
	}
	if err := r.proveEmpty(ctx, b, stored); err != nil {
		return "", err
	}
	cast := stored + "::text::" + to.Declared
	switch isText := from.Schema().String() == to.Schema().String() && to.Scalar().Schema().Kind == schema.String; {
	case widens(from.Schema(), to.Schema()) && b.field.Native == "", from.GrowsTo(to):
		return stored + "::" + to.Declared, nil
	case isText && (!to.Binary() || b.field.HoldsJSON()):
		// Only the server can read these, and it may spell the same value otherwise.
		return cast, r.refuseAny(ctx, b, stored, roundedBy(to, stored+"::text"), "the value %s does not fit the type "+to.Declared, hintKeepType)
	case isText && to.Scalar().Base == pgtype.NumericOID:
		const isCode = `::text ~ '(^|[{,])([+\s]|-?0[0-9])'`
		if err := r.refuseAny(ctx, b, stored, stored+isCode, "the text %s says more than a number can", hintKeepType); err != nil {
			return "", err
		}
	}
	same := true
	refusal, err := attempt(ctx, r.tx, func() error {
		return r.convert(ctx, b, stored, to.Readable("("+cast+")"), to.Schema(), func(converted, casts *rows.Column) error {
			var ours, theirs []byte
			for row := 0; same && row < converted.Len; row++ {
				ours, theirs = scalar.AppendJSON(ours[:0], converted, row), scalar.AppendJSON(theirs[:0], casts, row)
				same = bytes.Equal(ours, theirs)
			}
			return nil
		})
	})
	if err != nil || same && refusal == nil {
		return cast, err
	}
	return r.lookUp(ctx, b, stored)
}

// proveEmpty checks that a column, or its elements, got their type for want of any value, and still have none.
func (r *retyping) proveEmpty(ctx context.Context, b *binding, stored string) error {
	filled := ""
	if r.proveUntyped && b.began.Origin.Untyped {
		filled = "true"
	} else if parts := b.began.Type.Fields; r.proveUntyped && len(parts) == 1 && parts[0].Origin.Untyped {
		filled = "cardinality(array_remove(" + stored + ", NULL)) > 0"
	}
	return r.refuseAny(ctx, b, stored, filled, "it was to become "+b.column.Type.Declared+" since it had never held a value, but it holds %s", hintLoadAgain)
}

// refuseAny fails if a stored value meets a condition, which may be empty. The message has %s for the value.
func (r *retyping) refuseAny(ctx context.Context, b *binding, stored, condition, message, hint string) error {
	if condition == "" {
		return nil
	}
	var value []byte
	query := fmt.Sprintf("SELECT left(%s::text, 200) FROM %s AS t WHERE %[1]s IS NOT NULL AND %[3]s LIMIT 1", stored, r.table.name.sql(), condition)
	if err := r.tx.QueryRow(ctx, query, pgx.QueryExecModeExec).Scan(&value); err != nil {
		return ignoreNoRows(err)
	}
	return fault.New(fault.SchemaMismatch, "%s", strings.Replace(message, "%s", scalar.Quote(value), 1)).At(r.table.place(b.found.Name)).WithHint("%s", hint)
}

// convert hands over the stored values that are not NULL, converted, each beside the value of another expression.
func (r *retyping) convert(ctx context.Context, b *binding, stored, other string, otherType schema.Type, visit func(converted, other *rows.Column) error) error {
	from := b.found.Type
	retype := convert.NewRetype(b.found.Name, from.Schema(), b.field.Type)
	var stopped error
	decoder := pgcopy.NewDecoder(schema.Schema{{Name: "stored", Type: from.Schema()}, {Type: otherType}}, func(batch *rows.Batch) error {
		for _, bad := range batch.Bad {
			if bad.Column != "" {
				stopped = fault.New(fault.SchemaMismatch, "the type cannot be changed, since %s", bad.Reason).
					At(r.table.place(b.found.Name)).WithHint("change it in SQL, with ALTER TABLE")
				return stopped
			}
		}
		converted, err := retype(batch.Columns[0])
		if err != nil {
			stopped = fault.From(err).At("table " + r.table.name.String()).WithHint(hintKeepType)
		} else {
			stopped = visit(converted, batch.Columns[1])
		}
		return stopped
	})
	_, err := r.tx.Conn().PgConn().CopyTo(ctx, decoder, fmt.Sprintf("COPY (SELECT %s, %s FROM %s AS t WHERE num_nonnulls(%s) = 1) TO STDOUT (FORMAT binary)",
		from.Readable(stored), other, r.table.name.sql(), stored))
	if err == nil {
		return decoder.Close()
	}
	return cmp.Or(stopped, err)
}
