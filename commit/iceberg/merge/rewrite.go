package merge

import (
	"cmp"
	"context"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/parallel"
	"github.com/lakeload/lakeload/internal/sys/spill"
)

// output is what became of one table file.
type output struct {
	files  []datafile.File
	remove bool
	// hasStrays says that some of its rows went to the round's shared files, without which it is not whole.
	hasStrays bool
}

func (w *applying) rewriteAll(ctx context.Context) error {
	if err := w.addReplaced(); err != nil {
		return err
	}
	if err := w.edits.Sort(); err != nil {
		return err
	}
	pending := slices.DeleteFunc(slices.Clone(w.touched), func(f *tableFile) bool { return f.output != nil || f.removed+f.changed == 0 })
	slices.SortStableFunc(pending, func(a, b *tableFile) int { return cmp.Compare(b.Size, a.Size) })
	var rowCount int64
	for _, file := range pending {
		rowCount += file.Rows
	}
	w.progress(rowCount, "changing %d of the table's files, %s", len(pending), w.mode)
	// Each rewrite holds a row group for reading and one for writing, and already encodes on several cores.
	const bytesPerRewrite = 64 << 20
	atOnce := min(len(pending), w.Limits.Workers, int(w.Limits.Memory/2/bytesPerRewrite))
	return parallel.Each(ctx, atOnce, pending, func(ctx context.Context, file *tableFile) error {
		r := &rewrite{applying: w, file: file, atOnce: atOnce, edited: rows.NewBatch(w.columns), scratch: rows.NewBatch(w.columns)}
		if err := r.run(ctx); err != nil {
			return err
		}
		file.output = &r.output
		return nil
	})
}

func (w *applying) addReplaced() error {
	var page spill.Page
	err := w.eachReplaced(w.touched, func(file *tableFile, tableRow uint64) error {
		if file.output == nil {
			page.Add(tableRow, nil)
		}
		return w.edits.AddIfFull(&page)
	})
	return cmp.Or(err, w.edits.Add(&page))
}

// rewrite applies the edits of one file.
type rewrite struct {
	*applying
	output
	file   *tableFile
	atOnce int
	cursor *spill.Cursor

	// For the batch in hand: the rows with an edit, and what those with values became.
	holes           []hole
	edited, scratch *rows.Batch
}

// hole is a row that does not stay as it is. It is filled with that row of the edited batch, unless that is none.
type hole struct{ row, filler int }

func (r *rewrite) run(ctx context.Context) error {
	emptied, err := r.emptied(ctx)
	if err != nil {
		return err
	}
	r.remove = emptied || r.mode == commit.CopyOnWrite
	if r.mode == commit.CopyOnWrite && (!emptied || r.file.changed > 0) {
		return r.copyWithEdits(ctx)
	}
	if r.file.changed > 0 {
		if err := r.moveChanged(ctx); err != nil {
			return err
		}
	}
	if !emptied {
		r.files, err = r.writeDeletes(ctx, r.file)
	}
	return err
}

// emptied reports whether every live row has an edit.
func (r *rewrite) emptied(ctx context.Context) (bool, error) {
	edited := r.file.removed + r.file.changed
	if edited == r.file.Rows || len(r.file.Deletes) == 0 || edited < r.file.seen.Load() {
		return edited == r.file.Rows, nil
	}
	// The row groups that the search skipped may have been deleted earlier.
	var live int64
	err := read.Live(ctx, r.Storage, *r.file.Live, r.readOptions(nil, r.atOnce, nil), func(batch *rows.Batch, _ []int64) error {
		live += int64(batch.Len)
		return nil
	})
	return edited == live, err
}

// readEdited reads the file, and calls emit once holes and edited describe the batch.
func (r *rewrite) readEdited(ctx context.Context, skip func(read.Group) bool, emit func(*rows.Batch) error) error {
	r.cursor = r.edits.Scan(r.file.first, r.file.end())
	err := read.Live(ctx, r.Storage, *r.file.Live, r.readOptions(r.columns, r.atOnce, skip), func(batch *rows.Batch, positions []int64) error {
		for {
			taken, err := r.takeEdits(batch, positions)
			if err != nil {
				return err
			}
			if taken == batch.Len {
				return emit(batch)
			}
			if err := emit(slice(batch, 0, taken)); err != nil {
				return err
			}
			batch, positions = slice(batch, taken, batch.Len), positions[taken:]
		}
	})
	if err == nil && r.cursor.Valid() {
		return r.lostRow()
	}
	return cmp.Or(err, r.cursor.Err())
}

// takeEdits applies the edits of the batch's first rows, and returns how many rows that covers.
// It stops early if the new rows are large, which the old ones need not have been.
func (r *rewrite) takeEdits(batch *rows.Batch, positions []int64) (int, error) {
	const mostBytes = 1 << 20
	r.holes = r.holes[:0]
	r.edited.Reset()
	for row, size := 0, 0; r.cursor.Valid(); r.cursor.Next() {
		position := int64(r.cursor.Key() - r.file.first)
		for row < batch.Len && positions[row] < position {
			row++
		}
		if row == batch.Len || size > mostBytes {
			return row, nil
		}
		if positions[row] != position {
			return 0, r.lostRow()
		}
		next := hole{row: row, filler: none}
		if edit := r.cursor.Payload(); len(edit) > 0 {
			next.filler, size = r.edited.Len, size+len(edit)
			applyEdit(r.edited, edit, batch, row)
		}
		r.holes = append(r.holes, next)
	}
	return batch.Len, r.cursor.Err()
}

func (r *rewrite) lostRow() error {
	return fault.New(fault.Internal, "a row that matched a key was gone when the file was read again").At(r.file.Location)
}

// moveChanged is merge-on-read's way with rows that keep some of their values.
func (r *rewrite) moveChanged(ctx context.Context) error {
	skip := func(group read.Group) bool {
		from := r.file.first + uint64(group.First)
		edits := r.edits.Scan(from, from+uint64(group.Rows))
		return !edits.Valid() && edits.Err() == nil
	}
	return r.readEdited(ctx, skip, func(*rows.Batch) error { return r.writeStrays(ctx, r.edited) })
}

func (r *rewrite) writeStrays(ctx context.Context, batch *rows.Batch) error {
	if batch.Len == 0 {
		return nil
	}
	r.hasStrays = true
	r.straysMu.Lock()
	defer r.straysMu.Unlock()
	return r.strays.Write(ctx, batch)
}

// copyWithEdits keeps each row in its place, so that a table that is ordered by key stays so.
func (r *rewrite) copyWithEdits(ctx context.Context) error {
	splitter, err := partition.NewSplitter(r.table.Partition, r.columns)
	if err != nil {
		return err
	}
	out := r.newDataWriter()
	defer out.Abort()
	err = r.readEdited(ctx, nil, func(batch *rows.Batch) error {
		if len(r.holes) == 0 {
			return out.Write(ctx, batch)
		}
		if r.file.SpecID == r.table.Partition.ID && r.table.Partition.Partitioned() {
			if err := r.writeStrays(ctx, r.takeStrays(splitter)); err != nil {
				return err
			}
		}
		return out.Write(ctx, r.splice(batch))
	})
	if err != nil {
		return err
	}
	r.files, err = out.Finish(ctx)
	return err
}

// takeStrays returns the edited rows that now belong to another partition, and leaves their holes unfilled.
func (r *rewrite) takeStrays(splitter *partition.Splitter) *rows.Batch {
	var staying, strays []int32
	home := partition.Key(r.file.Partition)
	for _, group := range splitter.Split(r.edited) {
		if partition.Key(group.Values) == home {
			staying = group.Rows
		}
	}
	for i, h := range r.holes {
		switch {
		case h.filler == none:
		case len(staying) > 0 && int(staying[0]) == h.filler:
			staying = staying[1:]
		default:
			strays, r.holes[i].filler = append(strays, int32(h.filler)), none
		}
	}
	return gather(r.scratch, r.edited, strays)
}

func (r *rewrite) splice(batch *rows.Batch) *rows.Batch {
	// A large row comes alone, and is not copied again.
	if len(r.holes) == batch.Len && !slices.ContainsFunc(r.holes, func(h hole) bool { return h.filler == none }) {
		return r.edited
	}
	r.scratch.Reset()
	for i, column := range r.scratch.Columns {
		from := 0
		for _, h := range r.holes {
			if from < h.row {
				column.AppendRange(batch.Columns[i], from, h.row)
			}
			if from = h.row + 1; h.filler != none {
				column.AppendRange(r.edited.Columns[i], h.filler, h.filler+1)
			}
		}
		column.AppendRange(batch.Columns[i], from, batch.Len)
		r.scratch.Len = column.Len
	}
	return r.scratch
}
