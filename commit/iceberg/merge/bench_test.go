package merge

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// counting returns n puts whose first column counts up in steps. The others are random.
func counting(columns schema.Schema, first, step int64, n int) *rows.Batch {
	batch, random := rows.NewBatch(columns), rand.New(rand.NewPCG(uint64(first), 1))
	for batch.Len = 0; batch.Len < n; batch.Len++ {
		for i, column := range batch.Columns {
			switch id := columns[i].ID; {
			case i == 0, id == datafile.RowID:
				rows.Append(column, first+step*int64(batch.Len))
			case id == datafile.OmittedID:
				column.AppendNull()
			case id >= datafile.MarkID:
				column.AppendBytes(make([]byte, rows.Width(column.Type)))
			case column.Type.Kind == schema.String:
				column.AppendBytes(fmt.Appendf(nil, "%s-%x", columns[i].Name, random.Uint64()>>(i%2*56)))
			default:
				rows.Append(column, random.Int64N(1e9))
			}
		}
	}
	return batch
}

// BenchmarkUpsert changes every twentieth of a million rows, and adds as many.
func BenchmarkUpsert(b *testing.B) {
	const tableRows, step = 1_000_000, 20
	l := newLake(b, "id long, customer long, email string, city string, note string, status string, amount decimal(12,2), at timestamp")
	l.apply(Change{Add: l.write("data", l.Schema, partition.Spec{}, counting(l.Schema, 0, 1, tableRows))})
	keyed := datafile.KeyedSchema(l.Schema)
	staged := l.write("staged", keyed, partition.Spec{}, counting(keyed, 1, step, 2*tableRows/step))
	for _, mode := range []commit.MergeMode{commit.CopyOnWrite, commit.MergeOnRead} {
		b.Run(string(mode), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				m := l.merger(l.jobOf(commit.Spec{Keys: firstColumn, MergeMode: mode}, staged))
				l.plan(m)
				m.Close()
			}
		})
	}
}

// BenchmarkSpill upserts a quarter of a million rows and then a million into as many, in memory that holds neither.
func BenchmarkSpill(b *testing.B) {
	for _, n := range []int{250_000, 1_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			l := newLake(b, "id long, n long")
			l.limits.Memory = 8 << 20
			l.apply(Change{Add: l.write("data", l.Schema, partition.Spec{}, counting(l.Schema, 0, 1, n))})
			keyed := datafile.KeyedSchema(l.Schema)
			job := l.jobOf(commit.Spec{Keys: firstColumn}, l.write("staged", keyed, partition.Spec{}, counting(keyed, 1, 2, n)))
			for b.Loop() {
				m := l.merger(job)
				l.plan(m)
				m.Close()
			}
		})
	}
}
