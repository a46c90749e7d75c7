package merge

import (
	"context"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Shape returns what a join depends on besides the table's files.
func (t Table) Shape() Table {
	t.Files, t.Properties = nil, maps.Clone(t.Properties)
	maps.DeleteFunc(t.Properties, func(name, _ string) bool {
		return !strings.HasPrefix(name, "write.") && !strings.HasPrefix(name, "lakeload.parquet.")
	})
	if len(t.Properties) == 0 {
		t.Properties = nil
	}
	return t
}

// Extends reports whether the table has an earlier one's shape, but for new optional columns. The rows that were
// joined with the earlier one have no values for those.
func (t Table) Extends(earlier Table) bool {
	kept := len(earlier.Schema)
	if len(t.Schema) < kept || slices.ContainsFunc(t.Schema[kept:], func(f schema.Field) bool { return f.Required }) {
		return false
	}
	t.Schema = t.Schema[:kept]
	return reflect.DeepEqual(t.Shape(), earlier.Shape())
}

// Rival is the rows that other commits added or deleted.
type Rival struct {
	// Added are data files. Their live rows count.
	Added []datafile.Live
	// Deleted are data files with some of their delete files. The rows that those remove count.
	Deleted []datafile.Live
}

// Touches reports whether any of a rival's rows has a staged key, or is one that the job's Replace removes. Equality
// deletes that do not compare the whole key are taken to. It ignores the table's files, and keeps nothing of the rival's.
//
// It reads the staged keys only if no earlier call to the Merger has, so a small rival costs little however large the job.
func (m *Merger) Touches(ctx context.Context, table Table, rival Rival) (bool, error) {
	if len(rival.Added)+len(rival.Deleted) == 0 {
		return false, nil
	}
	if m.work == nil || !table.Extends(m.work.table) {
		if err := m.prepare(ctx, table); err != nil {
			return false, err
		}
	}
	w := m.work
	var files tableFiles
	var numbered uint64
	add := func(live datafile.Live, only []int64) {
		files = append(files, &tableFile{numberedFile: numberedFile{Live: &live, first: numbered}, only: only})
		numbered += uint64(live.Rows) + 1
	}
	for _, live := range rival.Added {
		add(live, nil)
	}
	compared := map[string]bool{}
	for _, live := range rival.Deleted {
		for _, deletes := range live.Deletes {
			if deletes.Content != datafile.EqualityDeletes || compared[deletes.Location] {
				continue
			}
			if !w.decidedBy(deletes.EqualityIDs) {
				return true, nil
			}
			compared[deletes.Location] = true
			add(datafile.Live{File: *deletes}, nil)
		}
		positions, err := read.Deleted(ctx, w.Storage, live, w.readOptions(nil, 1, nil))
		if err != nil {
			return false, err
		}
		if live.Deletes = nil; len(positions) > 0 {
			add(live, positions)
		}
	}
	matches := w.newSorter()
	defer matches.Close()
	if err := w.search(ctx, files, matches); err != nil {
		return false, err
	}
	if err := matches.Sort(); err != nil {
		return false, err
	}
	found := matches.Scan(0, math.MaxUint64)
	return found.Valid(), found.Err()
}

// decidedBy reports whether the columns with these ids tell if a row of the table is the job's.
func (r *roles) decidedBy(ids []int) bool {
	return !slices.ContainsFunc(append(slices.Clip(r.keys), r.replace), func(index int) bool {
		return index != none && !slices.Contains(ids, r.columns[index].ID)
	})
}

// spares reports whether a row group has none of the rows to search.
func (f *tableFile) spares(group read.Group) bool {
	next, _ := slices.BinarySearch(f.only, group.First)
	return f.only != nil && (next == len(f.only) || f.only[next] >= group.First+group.Rows)
}

// narrowTo returns the rows to search of a batch that has no gaps, and their positions.
func (f *tableFile) narrowTo(batch *rows.Batch, positions []int64, columns schema.Schema) (*rows.Batch, []int64) {
	from, _ := slices.BinarySearch(f.only, positions[0])
	to, _ := slices.BinarySearch(f.only, positions[0]+int64(batch.Len))
	chosen := make([]int32, to-from)
	for i, position := range f.only[from:to] {
		chosen[i] = int32(position - positions[0])
	}
	return gather(rows.NewBatch(columns), batch, chosen), f.only[from:to]
}
