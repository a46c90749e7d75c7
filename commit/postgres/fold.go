package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/commit/internal/foldsql"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// stagedKeys is what a look at the staged keys has shown.
type stagedKeys struct {
	// nullable are the key columns that hold a NULL.
	nullable []*binding
	// fold is nil unless the stream folds.
	fold *foldsql.Fold
}

// inspectKeys lets the later statements be as plain as the staged rows allow.
func (l *load) inspectKeys(ctx context.Context) error {
	spec := l.job.Spec
	for _, b := range l.keys() {
		hasNull := spec.NullKeys
		if hasNull {
			if err := l.query(ctx, "SELECT EXISTS (SELECT FROM "+l.source+" WHERE "+b.alias()+" IS NULL)", &hasNull); err != nil {
				return err
			}
		}
		if hasNull {
			l.nullable = append(l.nullable, b)
		}
	}
	if !spec.Folds() {
		return nil
	}
	// Each column that may be kept widens the statements, so one that no row omits counts as any other.
	narrowed, omitted := *spec, ""
	if len(spec.Kept) > 0 {
		if err := l.query(ctx, "SELECT coalesce(bit_or(omitted::varbit)::text, '') FROM "+l.source, &omitted); err != nil {
			return err
		}
	}
	narrowed.Kept = slices.DeleteFunc(slices.Clone(spec.Kept), func(id int) bool {
		return omitted == "" || omitted[spec.Schema.IndexOfID(id)] == datafile.Given
	})
	l.fold = &foldsql.Fold{
		Spec: &narrowed, Place: []string{"sequence", "slot", "position"}, OfFirst: []string{"shape", "omitted"}, Loses: l.loses,
		Name:   func(id int) string { return l.byID(id).alias() },
		Ranked: func(value string) string { return value + byteOrder(l.byID(spec.OrderBy)) },
	}
	for _, b := range l.bindings {
		l.fold.Columns = append(l.fold.Columns, b.field.ID)
	}
	return l.query(ctx, "SELECT EXISTS (SELECT FROM "+l.source+" AS s GROUP BY "+l.keyList("s")+" HAVING count(*) > 1)", &l.fold.Repeats)
}

// equal compares two values of a key column. IS NOT DISTINCT FROM would force a nested loop, while arrays can be hashed
// and their NULLs are equal. Only plain equality can use an index.
func (l *load) equal(b *binding, left, right string) string {
	if !slices.Contains(l.nullable, b) {
		return left + " = " + right
	}
	condition := fmt.Sprintf("ARRAY[%s::%s] = ARRAY[%s::%[2]s]", left, b.column.Type.Name, right)
	if b.column.Type.Element != nil { // An array of a NULL array is an empty one.
		condition += fmt.Sprintf(" AND (%s IS NULL) = (%s IS NULL)", left, right)
	}
	return condition
}

// maxShapes bounds the statements, each of which reads all winners.
const maxShapes = 256

// reshape sorts folded winners by the defaults that they need: those of the columns that no row of their key has.
// A row that stays needs none, and has shape 0.
func (l *load) reshape(ctx context.Context) error {
	var ids []int
	var tests []string
	for _, b := range l.bindings {
		id, shapes := b.field.ID, []string{"-1"}
		for shape, absent := range l.shapes {
			if slices.Contains(absent, id) {
				shapes = append(shapes, strconv.Itoa(shape))
			}
		}
		if (b.field.HasDefault || len(shapes) > 1) && id != l.job.Spec.SoftDelete && !slices.Contains(l.job.Spec.Keys, id) {
			ids, tests = append(ids, id), append(tests, fmt.Sprintf("((w.fresh OR NOT w.matched) AND NOT %s AND (w.shape IN (%s) OR %s))::int::text",
				l.fold.Gives("w", id), strings.Join(shapes, ", "), l.fold.Omits("w", id)))
		}
	}
	if len(ids) == 0 {
		return nil
	}
	pattern, none := "("+strings.Join(tests, " || ")+")", strings.Repeat("0", len(ids))
	found, _ := l.tx.Query(ctx, fmt.Sprintf("SELECT DISTINCT %s FROM %s AS w WHERE %[1]s <> '%[3]s' ORDER BY 1 LIMIT %d", pattern, decidedTable, none, maxShapes+1),
		pgx.QueryExecModeExec)
	patterns, err := pgx.CollectRows(found, pgx.RowTo[string])
	if err != nil {
		return err
	}
	if len(patterns) > maxShapes {
		return fault.New(fault.Limit, "the new rows lack more different sets of columns with defaults than the limit of %d", maxShapes).
			WithHint("give those columns in every row, or in none")
	}
	patterns = slices.Insert(patterns, 0, none)
	l.shapes = make([][]int, len(patterns))
	for shape, text := range patterns {
		for i, id := range ids {
			if text[i] == '1' {
				l.shapes[shape] = append(l.shapes[shape], id)
			}
		}
	}
	shape := fmt.Sprintf("array_position(ARRAY[%s], %s) - 1", join(patterns, ", ", pgclient.Literal), pattern)
	_, err = l.exec(ctx, fmt.Sprintf("UPDATE %s AS w SET shape = %s WHERE shape <> %[2]s; ANALYZE %[1]s (shape)", decidedTable, shape))
	return err
}
