package diff_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lakeload/lakeload/internal/data/diff"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

// side gives a batch in pieces, from several goroutines.
func side(batch *rows.Batch) diff.Rows {
	return func(_ context.Context, emit func([]*rows.Column) error) error {
		var group errgroup.Group
		for from := 0; from < batch.Len; from += 97 {
			group.Go(func() error {
				var piece []*rows.Column
				for _, column := range batch.Columns {
					piece = append(piece, column.Slice(from, min(from+97, batch.Len)))
				}
				return emit(piece)
			})
		}
		return group.Wait()
	}
}

func job(t *testing.T, columns schema.Schema, table, source *rows.Batch, memory int64) diff.Job {
	return diff.Job{Columns: columns, Key: []int{0}, Table: side(table), Source: side(source), Limits: resource.New(0, 0, t.TempDir()), Memory: memory}
}

func TestTheDifferenceMakesTheTableEqualTheSource(t *testing.T) {
	columns := append(randomrows.MustSchema("key long"), randomrows.EveryType()...)
	values, dice := randomrows.New(1).Batch(columns, 1200), rand.New(rand.NewPCG(1, 1))
	table, source := rows.NewBatch(columns), rows.NewBatch(columns)
	add := func(to *rows.Batch, key, row int) {
		rows.Append(to.Columns[0], int64(key))
		for i := 1; i < len(columns); i++ {
			to.Columns[i].AppendRange(values.Columns[i], row, row+1)
		}
		to.Len++
	}
	var deleted []string
	changed := rows.NewBatch(columns)
	for key := range 1000 {
		switch dice.IntN(20) {
		case 0:
			add(table, key, key)
			deleted = append(deleted, fmt.Sprint(key))
		case 1:
			add(table, key, key+100)
			fallthrough
		case 2:
			add(source, key, key)
			add(changed, key, key)
		default:
			add(table, key, key)
			add(source, key, key)
		}
	}
	// The table's index fits the first, the puts' the second, and neither the last.
	for _, memory := range []int64{1 << 20, 4000, 10} {
		found := testkit.Must(job(t, columns, table, source, memory).Compare(t.Context()))
		var deletes, puts []string
		testkit.Check(t, found.Each(func(batch *rows.Batch) error {
			if batch.Mark(0) == rows.Put {
				puts = append(puts, randomrows.Lines(batch)...)
			} else if len(puts) > 0 {
				t.Error("a delete comes after a put")
			} else {
				deletes = append(deletes, randomrows.Lines(&rows.Batch{Len: batch.Len, Columns: batch.Columns[:1]})...)
			}
			return nil
		}))
		found.Close()
		want := changed
		if memory == 10 {
			want, deletes = source, slices.DeleteFunc(deletes, func(key string) bool { return !slices.Contains(deleted, key) })
		}
		randomrows.EqualLines(t, randomrows.Sorted(puts), randomrows.Sorted(randomrows.Lines(want)))
		randomrows.EqualLines(t, randomrows.Sorted(deletes), randomrows.Sorted(deleted))

		same := testkit.Must(job(t, columns, source, source, memory).Compare(t.Context()))
		testkit.Equal(t, "whether a table equals itself", same.IsEmpty(), true)
		same.Close()
	}
}

func TestRowsThatOnlyLookAlikeDiffer(t *testing.T) {
	columns := randomrows.MustSchema("a string, b string, x double")
	batch := func(all ...[3]any) *rows.Batch {
		made := rows.NewBatch(columns)
		for _, row := range all {
			for i, value := range row {
				switch value := value.(type) {
				case string:
					made.Columns[i].AppendBytes([]byte(value))
				case float64:
					rows.Append(made.Columns[i], value)
				default:
					made.Columns[i].AppendNull()
				}
			}
			made.Len++
		}
		return made
	}
	one, other := [3]any{"a", "", math.NaN()}, [3]any{"b", nil, 0.0}
	for what, c := range map[string]struct {
		source *rows.Batch
		equal  bool
	}{
		"another order":       {batch(other, one, one), true},
		"other repeats":       {batch(one, other, other), false},
		"fewer repeats":       {batch(one, other), false},
		"text in other parts": {batch([3]any{"", "a", math.NaN()}, one, other), false},
		"NULL for empty text": {batch([3]any{"a", nil, math.NaN()}, one, other), false},
		"a negative zero":     {batch(one, one, [3]any{"b", nil, math.Copysign(0, -1)}), false},
	} {
		testkit.Equal(t, what, testkit.Must(job(t, columns, batch(one, one, other), c.source, 0).Equal(t.Context())), c.equal)
	}
}
