package writer_test

import (
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/staging"
	"github.com/lakeload/lakeload/writer"
)

func TestSlotKeepsRandomArrowRows(t *testing.T) {
	for seed := range uint64(40) {
		g := randomrows.New(seed)
		columns := g.Schema()
		want := g.Batch(columns, 400)
		if seed == 0 {
			columns = randomrows.EveryType()
			want = g.Extremes(columns)
		}
		r := newSlotRig(t, "id long", func(c *writer.SlotConfig) { c.Spec.Schema, c.MaxBadRows = columns, 0 })
		record := randomrows.ToArrow(columns, want)
		for from := int64(0); from < record.NumRows(); {
			to := min(from+g.Int64N(350), record.NumRows())
			testkit.Check(r.t, r.WriteBatch(t.Context(), record.NewSlice(from, to), put))
			from = to
		}
		staged, err := r.Finish(t.Context())
		testkit.Check(r.t, err)
		got := rows.NewBatch(columns)
		for _, file := range staged.Files {
			testkit.Check(r.t, read.Live(t.Context(), r.config.Storage, datafile.Live{File: file}, read.Options{Schema: columns}, func(batch *rows.Batch, _ []int64) error {
				randomrows.AppendBatch(got, batch)
				return nil
			}))
		}
		if diff := randomrows.Diff(randomrows.Lines(got), randomrows.Lines(want)); diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
	}
}

func BenchmarkSlotArrow(b *testing.B) {
	columns := randomrows.MustSchema("id long not null, amount decimal(12,2), score double, city string, note string, gift boolean, at timestamptz")
	batch := randomrows.New(1).Batch(columns, 50_000)
	record := randomrows.ToArrow(columns, batch)
	spec := &commit.Spec{Operation: commit.Append, Schema: columns, Folder: b.TempDir()}
	slot := writer.NewSlot(b.Context(), writer.SlotConfig{Storage: staging.New(staging.Options{}), Spec: spec})
	defer slot.Abort()
	b.SetBytes(int64(batch.Size()))
	for b.Loop() {
		if err := slot.WriteBatch(b.Context(), record, put); err != nil {
			b.Fatal(err)
		}
	}
}
