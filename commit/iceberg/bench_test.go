package iceberg

import (
	"context"
	"fmt"
	"iter"
	"os"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

// BenchmarkCommitManyFiles commits 100,000 partitioned files, which are all links to a few.
func BenchmarkCommitManyFiles(b *testing.B) {
	const files, linksPerFile = 100_000, 10_000
	columns := randomrows.EveryScalar()
	for b.Loop() {
		b.StopTimer()
		f := embedded(b)
		job := f.stage(stream{columns: columns.String(), partitionBy: "bucket(1,id)", batch: randomrows.New(1).Batch(columns, 10)})
		var model datafile.File
		for model = range job.Files(f.ctx) {
			break
		}
		name := func(i int) string {
			return fmt.Sprintf("%s/%06d.parquet", strings.TrimPrefix(job.Spec.Folder, "file://"), i)
		}
		content := testkit.Must(os.ReadFile(strings.TrimPrefix(model.Location, "file://")))
		for i := range files {
			if i%linksPerFile == 0 {
				testkit.Check(b, os.WriteFile(name(i), content, 0o666))
			} else {
				testkit.Check(b, os.Link(name(i-i%linksPerFile), name(i)))
			}
		}
		job.Files = func(context.Context) iter.Seq2[datafile.File, error] {
			return func(yield func(datafile.File, error) bool) {
				for i := range files {
					if model.Location = "file://" + name(i); !yield(model, nil) {
						return
					}
				}
			}
		}
		b.StartTimer()
		testkit.Equal(b, "the files", f.commit(job).Result.Files, files)
	}
}

// BenchmarkCommitAfterAThousand opens the catalog, and stages, commits and sweeps a row, as a small load does.
func BenchmarkCommitAfterAThousand(b *testing.B) {
	f := embedded(b)
	load := func(f *fixture) {
		job := f.stage(rowsOf("1,a"))
		job.Recorded = func(_ context.Context, streams []string) ([]string, error) { return streams, nil }
		f.sweep(job, f.commit(job).Result)
	}
	for range 1000 {
		load(f)
	}
	for b.Loop() {
		load(f.another())
	}
}
