package read

import (
	"context"
	"slices"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/staging"
)

// The ids that Iceberg reserves for the columns of a position delete file.
const (
	deletePathID     = 2147483546
	deletePositionID = 2147483545
)

// entryOverhead is about what a map takes for an entry, besides its content.
const entryOverhead = 48

// Deleted returns the positions that a file's position deletes name, in order and each once.
func Deleted(ctx context.Context, storage staging.Storage, live datafile.Live, options Options) ([]int64, error) {
	r := newReader(storage, live, options)
	var positions []int64
	for _, file := range live.Deletes {
		if file.Content != datafile.PositionDeletes {
			continue
		}
		loaded, err := r.loadDeletes(ctx, file)
		if err != nil {
			return nil, err
		}
		positions = append(positions, loaded.positions[live.Location]...)
	}
	slices.Sort(positions)
	return slices.Compact(positions), nil
}

func (r *reader) loadDeletes(ctx context.Context, file *datafile.File) (*deletes, error) {
	return r.options.Deletes.get(file.Location, r.options.Limits, func() (*deletes, error) {
		loaded := &deletes{size: entryOverhead}
		return loaded, r.open(ctx, file, func(opened *parquetFile) error {
			if file.Content == datafile.EqualityDeletes {
				return loaded.keepEquality(ctx, opened, file.EqualityIDs)
			}
			return loaded.readPositions(ctx, opened, r.options.Deletes.only)
		})
	})
}

func (d *deletes) readPositions(ctx context.Context, file *parquetFile, only string) error {
	columns := schema.Schema{
		{ID: deletePathID, Name: "file_path", Type: schema.Of(schema.String)},
		{ID: deletePositionID, Name: "pos", Type: schema.Of(schema.Long)},
	}
	elsewhere := func(group Group) bool {
		lower, upper := group.Bounds(0)
		return only != "" && lower != nil && (only < string(lower) || only > string(upper))
	}
	d.positions = map[string][]int64{}
	return file.read(ctx, columns, nil, elsewhere, func(batch *rows.Batch, _ int64) error {
		paths, positions := batch.Columns[0], rows.Values[int64](batch.Columns[1])
		if paths.HasNulls() || batch.Columns[1].HasNulls() {
			return malformedDeletes(file, "it lacks a path or a position")
		}
		for from, to := 0, 0; from < batch.Len; from = to {
			path := string(paths.Bytes(from))
			for to < batch.Len && string(paths.Bytes(to)) == path {
				to++
			}
			if only == "" || path == only {
				d.positions[path] = append(d.positions[path], positions[from:to]...)
				d.size += int64(8*(to-from) + len(path) + entryOverhead)
			}
		}
		return nil
	})
}

func malformedDeletes(file *parquetFile, why string) error {
	return fault.New(fault.BadInput, "the delete file is malformed: %s", why).At(file.location).
		WithHint("compact the table with the engine that wrote it")
}
