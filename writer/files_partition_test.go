package writer_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/writer"
)

// checkEvents demands each row once, in a file of its own partition, and in order within that partition.
func checkEvents(t *testing.T, bench *filesBench, files []datafile.File, all *rows.Batch) {
	t.Helper()
	last, total := map[int32]int64{}, 0
	for _, file := range files {
		got, place := bench.read(t, file), int32(binary.LittleEndian.Uint32(file.Partition[0]))
		for i, row := range rows.Values[int64](got.Columns[1]) {
			if before, seen := last[place]; seen && row <= before || rows.Values[int32](got.Columns[0])[i] != place ||
				rows.Compare(got.Columns[0], i, all.Columns[0], int(row)) != 0 || rows.Compare(got.Columns[2], i, all.Columns[2], int(row)) != 0 {
				t.Fatalf("%s has row %d changed or out of place", file.Location, row)
			}
			last[place] = row
		}
		total += got.Len
	}
	if total != all.Len {
		t.Fatalf("the files have %d rows of %d", total, all.Len)
	}
}

func TestPartitionsMakeFewFilesInAnyOrder(t *testing.T) {
	const count, memory = 60_000, 6 << 20
	r := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct {
		name      string
		place     func(row int) int
		mostFiles int
		spills    bool
	}{
		{"a thousand at random", func(int) int { return r.IntN(1000) }, 1000, true},
		{"a few large", func(row int) int { return row % 5 }, 5, false},
		{"small clusters", func(row int) int { return row / 200 }, 300, false},
		{"large clusters", func(row int) int { return row / 2000 }, 30, false},
		{"clusters that come round", func(row int) int { return row / 400 % 30 }, 60, true},
		{"one large among many", func(row int) int { return row % 2 * r.IntN(100) }, 100, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			all := events(count, c.place)
			bench := newFilesBench(t, randomrows.MustSchema(eventColumns), "place", memory)
			if !c.spills {
				bench.Limits.TempDir = filepath.Join(t.TempDir(), "missing")
			}
			files := bench.mustLoad(t, all, 500)
			if len(files) > c.mostFiles || bench.storage.mostOpen > 24 {
				t.Errorf("made %d files, with up to %d open at once", len(files), bench.storage.mostOpen)
			}
			checkEvents(t, bench, files, all)
		})
	}
}

func TestPartitionsNameAFailedSpill(t *testing.T) {
	bench := newFilesBench(t, randomrows.MustSchema(eventColumns), "place", 1<<20)
	bench.Limits.TempDir = filepath.Join(t.TempDir(), "missing")
	_, err := bench.load(t, events(10_000, func(row int) int { return row % 50 }), 500)
	if !errors.Is(err, fault.Unavailable) || !strings.Contains(err.Error(), "missing") {
		t.Fatalf("got %v", err)
	}
}

func TestPartitionsKeepEveryTypeThroughASpill(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			columns := randomrows.EveryType()
			all := randomrows.New(seed).Batch(columns, 1000)
			bench := newFilesBench(t, columns, "bucket(20,id)", 1<<20)
			bench.Partition.ID = 3
			all.Columns[1+int(seed)*(len(columns)-2)/3] = nil
			bench.Schema = optionalWhereAbsent(columns, all)
			writing := writer.NewFiles(bench.FilesConfig)
			if err := writing.Write(t.Context(), all); err != nil {
				t.Fatal(err)
			}
			files, err := writing.Finish(t.Context())
			if err != nil || files[0].SpecID != 3 {
				t.Fatalf("got %d files and %v", len(files), err)
			}
			randomrows.EqualUnordered(t, bench.read(t, files...), all)
			bench.checkNothingLeft(t)
		})
	}
}

func optionalWhereAbsent(columns schema.Schema, batch *rows.Batch) schema.Schema {
	for i, column := range batch.Columns {
		columns[i].Required = columns[i].Required && column != nil
	}
	return columns
}

func BenchmarkThousandPartitions(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 1))
	all := events(1_000_000, func(int) int { return r.IntN(1000) })
	b.SetBytes(int64(all.Size()))
	b.ReportAllocs()
	for b.Loop() {
		newFilesBench(b, randomrows.MustSchema(eventColumns), "place", 128<<20).mustLoad(b, all, 8192)
	}
}
