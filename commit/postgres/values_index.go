package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// An entry of a B-tree has at most 2,704 bytes, after compression. So only the server can tell if a longer value fits.
const alwaysIndexable = 2000

// index is a B-tree on columns of which some have values of any length. positions are those of all in the stream's schema.
type index struct {
	name      string
	positions []int
}

func (l *layout) limitedIndexes(ctx context.Context, tx pgx.Tx) (indexes []index, err error) {
	found, _ := tx.Query(ctx, `SELECT indexrelid::regclass::text, indkey::int2[] FROM pg_index JOIN pg_class c ON c.oid = indexrelid
		WHERE indrelid = $1 AND indpred IS NULL AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree')`, l.table.oid)
	var name string
	var numbers []int
	_, err = pgx.ForEachRow(found, []any{&name, &numbers}, func() error {
		var positions []int
		for _, number := range numbers {
			if at := slices.IndexFunc(l.bindings, func(b *binding) bool { return !b.added && b.found.Number == number && b.column.Type.Element == nil }); at >= 0 {
				positions = append(positions, at)
			}
		}
		if slices.ContainsFunc(positions, func(at int) bool { return l.bindings[at].isUnbounded() }) {
			indexes = append(indexes, index{name, positions})
		}
		return nil
	})
	return indexes, err
}

func (b *binding) isUnbounded() bool {
	return b.field.Type.Kind == schema.Binary || b.field.Type.Kind == schema.String && b.column.Type.Collatable()
}

func (v *valueCheck) checkIndexes(ctx context.Context, batch *rows.Batch) (bad []rows.BadRow, err error) {
	for _, index := range v.indexes {
		var long []rows.BadRow
		for row := range batch.Len {
			size, longest, culprit := 0, 0, ""
			for _, at := range index.positions {
				if column := batch.Columns[at]; column != nil && v.columns[at].isUnbounded() {
					length := len(column.Bytes(row))
					if size += length; length > longest {
						longest, culprit = length, v.columns[at].field.Name
					}
				}
			}
			// A delete adds no entry, unless it is a soft one.
			if size > alwaysIndexable && (batch.Mark(row) == rows.Put || v.spec.SoftDelete != 0) {
				long = append(long, rows.BadRow{
					Row: row, Column: culprit, Reason: fmt.Sprintf("the value has %d bytes, and is too long for the index %s", longest, index.name),
					Hint: "in SQL, drop that index, or the constraint of that name",
				})
			}
		}
		if len(long) > 0 {
			if long, err = v.tryIndex(ctx, index, batch, long); err != nil {
				return nil, err
			}
		}
		bad = append(bad, long...)
	}
	return bad, nil
}

// tryIndex returns those of some rows that an index of the same shape refuses.
func (v *valueCheck) tryIndex(ctx context.Context, index index, batch *rows.Batch, long []rows.BadRow) (bad []rows.BadRow, err error) {
	const table = "pg_temp.lakeload_indexed"
	var definitions, names []string
	var columns []*rows.Column
	var encoder pgcopy.Encoder
	for i, at := range index.positions {
		if column, c := batch.Columns[at], v.columns[at]; column != nil {
			t := pgcopy.TypeFor(c.field.Type)
			encoder.Add(c.field.Type, t)
			columns, names, definitions = append(columns, column), append(names, fmt.Sprint("c", i)), append(definitions, fmt.Sprint("c", i, " ", t.Declared))
		}
	}
	err = v.transact(ctx, beginWrite, func(tx pgx.Tx) error {
		refusal, err := attempt(ctx, tx, func() error {
			_, err := tx.Exec(ctx, "CREATE TEMP TABLE "+table+" ("+strings.Join(definitions, ", ")+") ON COMMIT DROP; CREATE INDEX ON "+table+" ("+strings.Join(names, ", ")+")")
			return err
		})
		for i := 0; refusal == nil && err == nil && i < len(long); i++ {
			encoded, misfit := encoder.AppendRow([]byte(pgcopy.Header), columns, long[i].Row)
			if misfit != nil {
				continue
			}
			var refused error
			refused, err = attempt(ctx, tx, func() error {
				_, err := pgclient.CopyFrom(ctx, tx.Conn().PgConn(), strings.NewReader(string(encoded)+pgcopy.Trailer), "COPY "+table+" FROM STDIN (FORMAT binary)")
				return err
			})
			if pgclient.State(refused) == "54000" {
				bad = append(bad, long[i])
			}
		}
		return err
	})
	return bad, err
}
