package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
)

// The temporary tables, which end with the transaction.
const (
	stagedTable  = "pg_temp.lakeload_staged"
	castTable    = "pg_temp.lakeload_cast"
	decidedTable = "pg_temp.lakeload_decided"
	routingTable = "pg_temp.lakeload_routing"
)

// keyingColumns name the columns that end a keyed staged file.
const keyingColumns = "mark, sequence, slot, position, omitted"

// stage copies the rows to a temporary table, and leaves in l.source one that has them in their final types.
// It has no domains or constraints, since a delete has no value for most columns.
func (l *load) stage(ctx context.Context) error {
	l.source = stagedTable
	columns := join(l.bindings, ", ", func(b *binding) string {
		if b.column.Collation != "" && b.column.Type.Binary() {
			return b.alias() + " " + b.wire().Name + " COLLATE " + b.column.Collation
		}
		return b.alias() + " " + b.wire().Name
	})
	_, err := l.exec(ctx, "CREATE TEMP TABLE "+stagedTable+" ("+columns+
		", mark integer DEFAULT 0, sequence bigint, slot integer, position bigint, omitted text, shape integer) ON COMMIT DROP")
	for _, run := range l.runs {
		if err == nil {
			err = l.copyToStage(ctx, run)
		}
	}
	if err == nil {
		err = l.cast(ctx)
	}
	if err == nil && l.keyed() {
		err = l.decide(ctx)
	}
	return err
}

func (l *load) copyToStage(ctx context.Context, run run) error {
	if _, err := l.exec(ctx, fmt.Sprintf("ALTER TABLE %s ALTER shape SET DEFAULT %d", stagedTable, run.shape)); err != nil {
		return err
	}
	transfer, columns := l.newTransfer(run, l.bindings), join(l.bindings, ", ", (*binding).alias)
	if l.keyed() {
		for _, field := range datafile.KeyedSchema(nil) {
			transfer.add(field, pgcopy.TypeFor(field.Type))
		}
		columns += ", " + keyingColumns
	}
	return transfer.send(ctx, stagedTable+" ("+columns+")")
}

// cast has the server read the values that were sent as text.
func (l *load) cast(ctx context.Context) error {
	needed := false
	for _, b := range l.bindings {
		if !b.column.Type.Binary() {
			needed = true
			if err := l.checkCast(ctx, b); err != nil {
				return err
			}
		}
	}
	if !needed {
		return nil
	}
	columns := join(l.bindings, ", ", func(b *binding) string { return b.alias() + "::" + b.column.Type.Name })
	l.source = castTable
	_, err := l.exec(ctx, "CREATE TEMP TABLE "+castTable+" ON COMMIT DROP AS SELECT "+columns+", "+keyingColumns+", shape FROM "+stagedTable+
		"; DROP TABLE "+stagedTable)
	return err
}

// roundedBy returns the condition on a text that a type's precision would round, as interval(0) and money do. It is empty
// for a type that never rounds.
func roundedBy(t pgcopy.Type, value string) string {
	const moneyOID = 790
	switch {
	case t.Base == moneyOID:
		return fmt.Sprintf(`%s::money::numeric <> coalesce(substring(%[1]s FROM '^\s*([-+]?[0-9]*[.][0-9]+)\s*$')::numeric, %[1]s::money::numeric)`, value)
	case t.Scalar().Modifier >= 0 && t.Scalar().Base != pgtype.BitOID:
		return fmt.Sprintf("%s::%s::text <> %[1]s::%[2]s::%s::text", value, t.Name, t.Declared)
	default:
		return ""
	}
}

func (l *load) checkCast(ctx context.Context, b *binding) error {
	t, value := b.column.Type, b.alias()
	changed := roundedBy(t, value)
	if changed == "" {
		return nil
	}
	var text string
	err := l.query(ctx, "SELECT "+value+"::text FROM "+stagedTable+" WHERE "+value+" IS NOT NULL AND "+changed+" LIMIT 1", &text)
	if err != nil {
		return ignoreNoRows(err)
	}
	return fault.New(fault.Refused, "%.200q does not fit the type %s: it would be rounded or cut", text, t.Declared).At(l.table.place(b.column.Name))
}

// touchedPartitions returns the condition on the rows of the leaf partitions that staged rows fall into.
// It tests each leaf's own constraint against an indexed copy of the staged rows' partitioning columns.
func (l *load) touchedPartitions(ctx context.Context) (string, error) {
	touched := []string{"false"}
	if l.staged == 0 {
		return touched[0], nil
	}
	if err := l.copyRouting(ctx); err != nil {
		return "", err
	}
	found, _ := l.tx.Query(ctx, `SELECT coalesce(pg_get_partition_constraintdef(relid), 'true') FROM pg_partition_tree($1::oid) WHERE isleaf`, l.table.oid)
	constraints, err := pgx.CollectRows(found, pgx.RowTo[string])
	if err != nil {
		return "", err
	}
	for _, constraint := range constraints {
		var hit bool
		if err := l.query(ctx, "SELECT EXISTS (SELECT FROM "+routingTable+" WHERE "+constraint+")", &hit); err != nil {
			return "", err
		}
		if hit {
			touched = append(touched, constraint)
		}
	}
	return strings.Join(touched, " OR "), nil
}

// partitionKey is a column that decides which partition a row falls into.
type partitionKey struct {
	Name    string
	Ordered bool
}

func (l *load) partitionKeys(ctx context.Context) ([]partitionKey, error) {
	// A partitioning column, also one inside an expression, has an internal dependency on its own table.
	found, _ := l.tx.Query(ctx, `
		SELECT attname::text, bool_or(partstrat <> 'h' AND attnum = ANY (partattrs)) FROM pg_partitioned_table
		JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = partrelid AND refobjid = partrelid AND deptype = 'i'
		JOIN pg_attribute ON attrelid = partrelid AND attnum = objsubid
		WHERE partrelid IN (SELECT relid FROM pg_partition_tree($1::oid) UNION SELECT relid FROM pg_partition_ancestors($1::oid)) GROUP BY 1`, l.table.oid)
	return pgx.CollectRows(found, pgx.RowToStructByPos[partitionKey])
}

// inEveryRow returns nil for a column that the table's default fills in some row.
func (l *load) inEveryRow(column string) *binding {
	at := slices.IndexFunc(l.bindings, func(b *binding) bool { return b.column.Name == column })
	if at < 0 || slices.Contains(slices.Concat(l.shapes...), l.bindings[at].field.ID) {
		return nil
	}
	return l.bindings[at]
}

func (l *load) copyRouting(ctx context.Context) error {
	keys, err := l.partitionKeys(ctx)
	if err != nil {
		return err
	}
	var columns []*binding
	indexes := ""
	for _, key := range keys {
		column := l.inEveryRow(key.Name)
		if column == nil {
			return fault.New(fault.Refused, "--dynamic needs the partitioning column %q in every row", key.Name).WithHint("add it to the input")
		}
		if columns = append(columns, column); key.Ordered {
			indexes += "CREATE INDEX ON " + routingTable + " (" + quote(key.Name) + ");"
		}
	}
	_, err = l.exec(ctx, "CREATE TEMP TABLE "+routingTable+" ON COMMIT DROP AS SELECT "+
		join(columns, ", ", func(b *binding) string { return b.alias() + " AS " + b.name() })+" FROM "+l.source+";"+indexes+"ANALYZE "+routingTable)
	return err
}
