package iceberg

import (
	"strings"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestARowThatMemoryHasNoRoomForIsRefused(t *testing.T) {
	large := strings.Repeat("x", 6<<20)
	load := func(s stream) func(*fixture) error {
		return func(f *fixture) error {
			_, err := f.try(f.stage(s))
			return err
		}
	}
	for name, test := range map[string]struct {
		work func(*fixture) error
		// limit is "" if the large row is not read.
		limit  string
		enough int64
	}{
		"in the input":      {load(upsert(commit.MergeOnRead, "2,"+large)), "2.0 MiB", 129},
		"in a copied file":  {load(upsert(commit.CopyOnWrite, "2,b")), "2.0 MiB", 129},
		"beside a deletion": {load(upsert(commit.MergeOnRead, "2,b")), "", 64},
		"in a compaction":   {func(f *fixture) error { return f.compact(f.ctx, f.table(), &commit.Maintained{}) }, "4.0 MiB", 81},
		"in a scan": {func(f *fixture) error {
			return f.Scan(f.ctx, f.name, rows.Selection{}, func(schema.Schema) error { return nil }, func(*rows.Batch) error { return nil })
		}, "5.3 MiB", 69},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := embedded(t)
			f.run(rowsOf("1,"+large, "2,a"))
			f.run(rowsOf("3,a"))
			if test.limit != "" {
				f.limits = resource.New(resource.MinMemory, 2, t.TempDir())
				err := test.work(f)
				testkit.WantError(t, err, fault.Limit, "limit of "+test.limit+" that a --memory of 64 MiB")
				testkit.Equal(t, "the hint", fault.From(err).Hint, "it takes 6.0 MiB, so pass --memory "+formatID(test.enough)+"MiB or more")
				testkit.Equal(t, "the snapshots", len(f.table().Snapshots), 2)
			}
			f.limits = resource.New(test.enough<<20, 2, t.TempDir())
			testkit.Check(t, test.work(f))
		})
	}
}
