package iceberg

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/parallel"
)

// statsOf returns nil if the manifest says nothing of the field.
func statsOf(file *datafile.File, id int) *datafile.Stats {
	if i := slices.IndexFunc(file.Columns, func(s datafile.Stats) bool { return s.ID == id }); i >= 0 {
		return &file.Columns[i]
	}
	return nil
}

func counted(stats *datafile.Stats) bool {
	return stats != nil && stats.Values >= 0 && stats.Nulls >= 0
}

// noteCounts records which retyped field a file has a value for, if its manifest entry settles that. A field that is
// presumed empty goes before the others. Writers differ on whether the NULL of a struct counts among those of its fields,
// so for a nested field the counts can only show that it is empty.
func (c *conversion) noteCounts(e *evolution, file *liveFile) {
	var filled *retype
	for _, r := range e.retypes {
		switch stats := statsOf(&file.File, r.id); {
		case counted(stats) && stats.Values == stats.Nulls:
		case !counted(stats) || len(file.Deletes) > 0 || r.siblings != nil:
			return
		case filled == nil || r.presumedEmpty:
			filled = r
		}
	}
	c.filled[file.identity()] = filled
}

var errFound = errors.New("found a value")

// probe reads the retyped columns of the files that noteCounts has not settled.
func (c *conversion) probe(ctx context.Context, e *evolution, files []*liveFile) error {
	files = slices.DeleteFunc(slices.Clone(files), func(file *liveFile) bool { _, known := c.filled[file.identity()]; return known })
	var columns schema.Schema
	var paths [][]int
	for _, r := range e.retypes {
		path := pathTo(e.stored, r.id)
		if columns.IndexOfID(e.stored[path[0]].ID) < 0 {
			columns = append(columns, e.stored[path[0]])
		}
		paths = append(paths, pathTo(columns, r.id))
	}
	// A field that is presumed empty is so only once all its rows have been read.
	readsOn := slices.ContainsFunc(e.retypes, func(r *retype) bool { return r.presumedEmpty })
	var mutex sync.Mutex
	options := e.before.readOptions(columns)
	return parallel.Each(ctx, e.before.shareOut(&options, len(files)), files, func(ctx context.Context, file *liveFile) error {
		var filled *retype
		err := read.Live(ctx, e.before.Storage, file.Live, options, func(batch *rows.Batch, _ []int64) error {
			for i, r := range e.retypes {
				if (filled == nil || r.presumedEmpty) && hasValue(batch.Columns[paths[i][0]], paths[i][1:], 0, batch.Len) {
					if filled = r; r.presumedEmpty || !readsOn {
						return errFound
					}
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, errFound) {
			return err
		}
		mutex.Lock()
		defer mutex.Unlock()
		c.filled[file.identity()] = filled
		return nil
	})
}

// pathTo returns a field's position at each depth, or nil.
func pathTo(fields schema.Schema, id int) []int {
	for i, field := range fields {
		if field.ID == id {
			return []int{i}
		}
		if inner := pathTo(field.Type.Fields, id); inner != nil {
			return append([]int{i}, inner...)
		}
	}
	return nil
}

// hasValue reports whether a part of a column has a value in the rows from one up to another.
func hasValue(column *rows.Column, path []int, from, to int) bool {
	for row := from; row < to; row++ {
		switch {
		case column.IsNull(row):
		case len(path) == 0:
			return true
		case column.Type.Kind == schema.Struct:
			if hasValue(column.Children[path[0]], path[1:], row, row+1) {
				return true
			}
		case hasValue(column.Children[path[0]], path[1:], int(column.Offsets[row]), int(column.Offsets[row+1])):
			return true
		}
	}
	return false
}

// checkEmpty refuses files that have a value for a field that is presumed empty. They must have been probed.
func (c *conversion) checkEmpty(e *evolution, files []*liveFile) error {
	for _, file := range files {
		if r := c.filled[file.identity()]; r != nil && r.presumedEmpty {
			return e.errNotEmpty(r)
		}
	}
	return nil
}

// firstFilled returns a retyped field that has a value in a snapshot, or nil. then is the table as of that snapshot.
func (c *conversion) firstFilled(ctx context.Context, e *evolution, then *table, snapshot *metadata.Snapshot) (filled *retype, _ error) {
	c.prepare(e)
	listed, err := then.contents(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	var unsure []*liveFile
	err = listed.walk(ctx, func(file *liveFile) error {
		if c.noteCounts(e, file); c.filled[file.identity()] != nil {
			filled = c.filled[file.identity()]
			return errFound
		}
		file.Columns, unsure = nil, append(unsure, file)
		return nil
	})
	if filled != nil {
		return filled, nil
	}
	if err == nil {
		err = c.probe(ctx, e, unsure)
	}
	for i := 0; i < len(unsure) && filled == nil; i++ {
		filled = c.filled[unsure[i].identity()]
	}
	return filled, err
}
