package read

import (
	"context"
	"slices"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// filter removes deleted rows from the batches of one data file, which it must be given in order.
type filter struct {
	// columns are those to read: the wanted ones, then those that equality deletes compare.
	columns     schema.Schema
	wanted      int
	noPositions bool
	// deleted are the positions not yet passed, in order.
	deleted     []int64
	comparisons []*comparison
	keySize     int64

	kept      []int32
	key       []byte
	positions []int64
	output    *rows.Batch
}

// comparison is the equality delete files that compare the same columns.
type comparison struct {
	// first is where these files' columns start among all compared columns.
	first int
	files []*equalityDeletes
}

func (r *reader) newFilter(ctx context.Context, live datafile.Live) (*filter, error) {
	f := &filter{columns: slices.Clip(r.options.Schema), wanted: len(r.options.Schema), noPositions: r.options.NoPositions}
	for _, file := range live.Deletes {
		loaded, err := r.loadDeletes(ctx, file)
		if err != nil {
			return nil, err
		}
		switch {
		case loaded.tooLarge:
			err = r.resolveLarge(ctx, f, live, file)
		case loaded.equality == nil:
			f.deleted = append(f.deleted, loaded.positions[live.Location]...)
		default:
			if f.addEquality(loaded.equality); f.keySize > r.options.keyBudget() {
				err = r.resolve(ctx, f, live)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(f.deleted)
	return f, nil
}

func (f *filter) addEquality(file *equalityDeletes) {
	f.keySize += file.size
	for _, c := range f.comparisons {
		if c.files[0].comparesAs(file) {
			c.files = append(c.files, file)
			return
		}
	}
	f.comparisons = append(f.comparisons, &comparison{first: len(f.columns) - f.wanted, files: []*equalityDeletes{file}})
	f.columns = append(f.columns, file.columns...)
}

// apply returns the wanted columns of the rows that stay, and their positions.
func (f *filter) apply(batch *rows.Batch, first int64) (*rows.Batch, []int64) {
	passed, _ := slices.BinarySearch(f.deleted, first)
	f.deleted = f.deleted[passed:]
	whole := len(f.comparisons) == 0 && (len(f.deleted) == 0 || f.deleted[0] >= first+int64(batch.Len))
	if !whole {
		f.choose(batch, first)
		whole = len(f.kept) == batch.Len
	}
	if batch.Columns = batch.Columns[:f.wanted]; !whole {
		batch = f.copyKept(batch)
	}
	if f.noPositions {
		return batch, nil
	}
	f.positions = slices.Grow(f.positions[:0], batch.Len)[:batch.Len]
	for i := range f.positions {
		if f.positions[i] = first + int64(i); !whole {
			f.positions[i] = first + int64(f.kept[i])
		}
	}
	return batch, f.positions
}

func (f *filter) choose(batch *rows.Batch, first int64) {
	f.kept = f.kept[:0]
	for row := range batch.Len {
		gone := false
		for len(f.deleted) > 0 && f.deleted[0] == first+int64(row) {
			gone, f.deleted = true, f.deleted[1:]
		}
		if !gone && !f.matches(batch.Columns[f.wanted:], row) {
			f.kept = append(f.kept, int32(row))
		}
	}
}

func (f *filter) matches(compared []*rows.Column, row int) bool {
	for _, c := range f.comparisons {
		f.key = appendKey(f.key[:0], compared[c.first:][:len(c.files[0].columns)], row)
		for _, file := range c.files {
			if _, found := file.keys[string(f.key)]; found {
				return true
			}
		}
	}
	return false
}

func (f *filter) copyKept(batch *rows.Batch) *rows.Batch {
	if f.output == nil {
		f.output = rows.NewBatch(f.columns[:f.wanted])
	}
	f.output.Reset()
	for i, column := range batch.Columns {
		f.output.Columns[i].AppendRows(column, f.kept)
	}
	return &rows.Batch{Len: len(f.kept), Columns: slices.Clone(f.output.Columns)}
}
