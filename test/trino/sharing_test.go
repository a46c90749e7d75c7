package trino

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

// patterned has a column for each way in which the encoder picks an encoding, or changes it within a row group.
func patterned(t *testing.T) (schema.Schema, *rows.Batch) {
	g := randomrows.New(1)
	patterns := []struct {
		kind  string
		value func(row int) any
	}{
		{"long", func(row int) any { return row }},
		{"long", func(int) any { return g.Int64N(1e9) }},
		{"long", func(row int) any { return g.Int64N(5 + int64(row/2000)*1e9) }},
		{"int", func(row int) any { return 3 * row }},
		{"int", func(int) any { return g.IntN(20) }},
		{"decimal(9,2)", func(row int) any { return row }},
		{"decimal(12,2)", func(int) any { return g.IntN(1e6) }},
		{"double", func(int) any { return g.Float64() }},
		{"double", func(int) any { return float64(g.IntN(50)) / 4 }},
		{"boolean", func(int) any { return g.IntN(10) == 0 }},
		{"date", func(row int) any { return time.Unix(int64(row)*86400, 0).UTC().Format(time.DateOnly) }},
		{"time", func(row int) any { return time.Unix(int64(row), 0).UTC().Format(time.TimeOnly) }},
		{"timestamp", func(row int) any { return time.Unix(int64(row), 0).UTC().Format(time.DateTime) }},
		{"timestamptz", func(int) any { return time.UnixMicro(17e14 + g.Int64N(1e14)).UTC().Format(time.RFC3339Nano) }},
		{"string", func(int) any { return fmt.Sprint("city-", g.IntN(200)) }},
		{"string", func(int) any { return fmt.Sprintf("%016x%016x", g.Uint64(), g.Uint64()) }},
		{"string", func(row int) any { return strings.Repeat(fmt.Sprint(row, g.IntN(100), " words "), 1+g.IntN(9)) }},
	}
	var columns []string
	for i, p := range patterns {
		columns = append(columns, fmt.Sprintf("c%d %s", i, p.kind))
	}
	s := randomrows.MustSchema(strings.Join(columns, ", "))
	batch := rows.NewBatch(s)
	for ; batch.Len < 6000; batch.Len++ {
		for i, p := range patterns {
			if batch.Len >= 4000 && g.IntN(4) == 0 {
				batch.Columns[i].AppendNull()
			} else {
				testkit.Check(t, scalar.Parse(batch.Columns[i], fmt.Append(nil, p.value(batch.Len))))
			}
		}
	}
	return s, batch
}

// Trino has a Parquet reader and decompressors of its own. It must read our files as it reads PyIceberg's.
func TestTrinoReadsEveryTypeEncodingAndCodec(t *testing.T) {
	t.Parallel()
	s, g := newSite(t), randomrows.New(1)
	types := randomrows.EveryType()
	everyType := g.Batch(types, 500)
	randomrows.AppendBatch(everyType, g.Extremes(types))
	shapes, shapeRows := patterned(t)
	for i, c := range []struct {
		columns schema.Schema
		batch   *rows.Batch
		codecs  []string
	}{{shapes, shapeRows, []string{"zstd"}}, {types, everyType, []string{"zstd", "snappy", "gzip", "uncompressed"}}} {
		theirs := s.beside(fmt.Sprint("theirs", i))
		s.python().Append(t, theirs.table, c.columns, c.batch)
		want := theirs.query("select * from TABLE_NAME")
		testkit.Equal(t, "the rows that Trino reads", len(want), c.batch.Len)
		for _, codec := range c.codecs {
			ours := s.beside(fmt.Sprint(codec, i))
			testkit.Must(s.CreateTable(t.Context(), ours.table, c.columns, "", map[string]string{
				"write.parquet.compression-codec": codec, "write.parquet.page-size-bytes": "20000", "write.parquet.dict-size-bytes": "20000",
			}))
			ours.commit(ours.stage(appending, c.batch))
			randomrows.EqualLines(t, ours.query("select * from TABLE_NAME"), want)
		}
	}
}

func TestTrinoReadsOurPartitionValues(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.create(randomrows.MustSchema("b boolean, p decimal(20,2), d date, t time, ts timestamp, tz timestamptz, u uuid, id long"),
		"b,p,d,t,hour(ts),tz,u,bucket(4,id)")
	const values = "true,-3.20,1969-12-31,10:30:00,1969-12-31T23:40:00,2026-01-01T00:00:00Z,f81d4fae-7dec-11d0-a765-00a0c91e6bf6,"
	const filter = `select id from TABLE_NAME where b and p = -3.20 and d = date '1969-12-31' and t = time '10:30:00'
		and ts < timestamp '1970-01-01' and tz = timestamp '2026-01-01 00:00:00 UTC' and u = uuid 'f81d4fae-7dec-11d0-a765-00a0c91e6bf6' and id in (7, 8)`
	nulls := strings.Repeat("NULL,", 7)
	s.load(appending, values+"7", nulls+"8")
	randomrows.EqualLines(t, s.query(filter), []string{"7"})
	randomrows.EqualLines(t, s.query("select id from TABLE_NAME where p is null and u is null"), []string{"8"})

	// Now the partition values are Trino's, and pass through our manifests.
	s.load(upsert(commit.MergeOnRead), nulls+"7", values+"8")
	randomrows.EqualLines(t, s.query(filter), []string{"8"})
	testkit.Equal(t, "the rows that we read", len(s.scan()), 2)

	// Trino may not join a table that a float partitions, but it reads one.
	floats := s.beside("floats")
	floats.create(randomrows.MustSchema("id long, f float"), "f")
	floats.load(appending, "1,-1.5", "2,NULL")
	randomrows.EqualLines(t, floats.query("select id from TABLE_NAME where f = real '-1.5'"), []string{"1"})
}

func TestTrinoSharesATable(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	builtIn := s.beside("orders")
	s.create(randomrows.MustSchema("id long, name string"), "truncate(1,name)")
	s.wantRows()
	first := s.stageLines(engine.StreamOptions{Checkpoint: "feed", CheckpointSource: "test"}, "1,a", "2,a", "3,a", "4,b")
	testkit.Check(t, first.SetCheckpoint(ctx, commit.CheckpointChange{Value: json.RawMessage("1"), Entry: []byte("file")}))
	s.commit(first)
	builtIn.load(upsert(commit.MergeOnRead), "1,c")
	s.query("insert into TABLE_NAME values (5, 'd'), (6, 'd'), (7, 'd'), (8, 'h'), (9, 'h'), (10, 'h')")
	s.query("delete from TABLE_NAME where id in (2, 5, 8)")
	testkit.Equal(t, "our counts", builtIn.load(upsert(commit.CopyOnWrite), "2,e", "6,f").Counts, commit.Counts{Inserted: 1, Updated: 1})
	testkit.Equal(t, "Trino's counts", s.load(upsert(commit.CopyOnWrite), "8,e", "9,f").Counts, commit.Counts{Inserted: 1, Updated: 1})
	want := []string{"1,c", "2,e", "3,a", "4,b", "6,f", "7,d", "8,e", "9,f", "10,h"}
	s.wantRows(want...)

	// Java's expiry must not take the files that the undone OVERWRITE removed.
	testkit.Must(s.Rollback(ctx, s.table, commit.Rollback{Before: s.load(engine.StreamOptions{Operation: commit.Overwrite}, "7,g").StreamID}))
	s.query("alter table TABLE_NAME execute expire_snapshots(retention_threshold => '0s')")
	s.query("alter table TABLE_NAME execute remove_orphan_files(retention_threshold => '0s')")
	testkit.Equal(t, "the snapshots", len(testkit.Must(s.History(ctx, s.table))), 1)
	s.wantRows(want...)
	checkpoint := testkit.Must(s.Checkpoints(ctx, s.table))[0]
	testkit.Equal(t, "the checkpoint", fmt.Sprintf("%s %s", checkpoint.Value, checkpoint.Log), "1 [file]")

	s.query("analyze TABLE_NAME")
	testkit.Must(s.Maintain(ctx, s.table, commit.Maintenance{KeepFor: new(time.Duration(0))}))
	s.wantRows(want...)
}
