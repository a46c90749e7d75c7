package merge

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/sys/parallel"
	"github.com/lakeload/lakeload/internal/sys/spill"
	"github.com/lakeload/lakeload/writer"
)

// written is what was written for some touched files, besides the outputs of single ones.
type written struct {
	touched tableFiles
	// shared hold the inserted rows, and the changed ones that did not stay in their file.
	shared []datafile.File
}

// applying is the state of one round's route and rewrite steps.
type applying struct {
	*work
	touched   tableFiles
	edits     *spill.Sorter
	laneCount int
	// kept says that the shared files of the round before still hold, so that only some files' edits are left to do.
	kept bool
	// strays takes the changed rows that leave their files, so that each file does not make small ones of its own.
	strays   *writer.Files
	straysMu sync.Mutex
}

func (w *work) write(ctx context.Context, touched tableFiles) (*written, error) {
	if err := w.checkRequired(ctx, touched); err != nil {
		return nil, err
	}
	kept, err := w.sharedHolds(touched)
	if err != nil {
		return nil, err
	}
	for _, file := range touched {
		if !kept && file.hasStrays() {
			file.output = nil
		}
	}
	round := &applying{work: w, touched: touched, edits: w.newSorter(), kept: kept}
	defer round.edits.Close()
	lanes := round.lanes()
	for _, l := range lanes {
		defer l.out.Abort()
	}
	round.strays, round.laneCount = lanes[0].out, len(lanes)
	if err := parallel.Each(ctx, len(lanes), lanes, func(ctx context.Context, l *lane) error { return l.route(ctx) }); err != nil {
		return nil, err
	}
	if err := round.rewriteAll(ctx); err != nil {
		return nil, err
	}
	shared, err := round.strays.Finish(ctx)
	if err != nil {
		return nil, err
	}
	for _, l := range lanes {
		shared = append(shared, l.files...)
	}
	if kept {
		shared = append(shared, w.written.shared...)
	}
	return &written{touched: touched, shared: shared}, nil
}

func (f *tableFile) hasStrays() bool { return f.output != nil && f.output.hasStrays }

// sharedHolds reports whether the shared files have the right rows although other files are touched now, as they do
// when a rival has only moved the matched rows.
func (w *work) sharedHolds(touched tableFiles) (bool, error) {
	if w.written == nil || slices.ContainsFunc(w.written.touched, func(f *tableFile) bool { return f.hasStrays() && touched.holding(f.first) != f }) {
		return false, nil
	}
	then, now := w.facts.Scan(0, w.replacedKey()), w.facts.Scan(0, w.replacedKey())
	for then.Valid() && now.Valid() {
		if w.actionOf(nextDecision(then, w.written.touched))&insert != w.actionOf(nextDecision(now, touched))&insert {
			return false, nil
		}
	}
	return true, cmp.Or(then.Err(), now.Err())
}

// lane routes neighbouring staged files, and has a writer of its own so that new rows keep their order.
type lane struct {
	*applying
	sources []numberedFile
	out     *writer.Files
	files   []datafile.File

	facts    *spill.Cursor
	page     spill.Page
	edit     []byte
	inserted []int32
	winner   *heir
	// completed holds the rows to insert up to the last one that inherits, and inserted lists those after it.
	gathered, completed *rows.Batch
	flags               *rows.Column
}

// lanes returns at least one, and more only where each has enough rows to make files of some size.
// A lane holds a row group for reading and one for writing, and keeps two cores busy.
func (w *applying) lanes() []*lane {
	const leastRows = 200_000
	n := max(min(uint64(w.Limits.Workers/2), w.stagedRows/leastRows), 1)
	lanes := []*lane{{applying: w, out: w.newDataWriter()}}
	for _, file := range w.staged {
		last := lanes[len(lanes)-1]
		if middle := file.first + uint64(file.Rows)/2; len(last.sources) > 0 && middle*n > uint64(len(lanes))*w.stagedRows {
			last = &lane{applying: w, out: w.newDataWriter()}
			lanes = append(lanes, last)
		}
		last.sources = append(last.sources, file)
	}
	return lanes
}

func (l *lane) route(ctx context.Context) (err error) {
	if len(l.sources) == 0 {
		return nil
	}
	l.facts = l.work.facts.Scan(2*l.sources[0].first, 2*l.sources[len(l.sources)-1].end())
	if l.kept && !slices.ContainsFunc(l.touched, func(f *tableFile) bool { return f.output == nil && f.changed > 0 }) {
		return l.routeRemovals()
	}
	l.gathered, l.completed = rows.NewBatch(l.columns), rows.NewBatch(l.columns)
	l.winner = l.newHeir(l.sources[0].first, l.sources[len(l.sources)-1].end())
	optional := l.stagedColumns(l.columns)
	for _, file := range l.sources {
		err = l.readStaged(ctx, whole(file, l.laneCount), optional, func(batch *rows.Batch, first uint64) error { return l.routeBatch(ctx, batch, first) })
		if err != nil {
			return err
		}
	}
	if l.out != l.strays {
		l.files, err = l.out.Finish(ctx)
	}
	return err
}

// routeRemovals serves when no value of a staged row is needed, and reads none.
func (l *lane) routeRemovals() error {
	for l.facts.Valid() {
		if d := nextDecision(l.facts, l.touched); l.actionOf(d)&remove != 0 && d.file.output == nil {
			if err := l.edits.Put(&l.page, d.tableRow, nil); err != nil {
				return err
			}
		}
	}
	return cmp.Or(l.facts.Err(), l.edits.Add(&l.page))
}

func (l *lane) routeBatch(ctx context.Context, batch *rows.Batch, first uint64) error {
	batch = l.withOwnFlags(batch)
	l.inserted = l.inserted[:0]
	for end := 2 * (first + uint64(batch.Len)); l.facts.Valid() && l.facts.Key() < end; {
		d := nextDecision(l.facts, l.touched)
		row, a := int(d.number-first), l.actionOf(d)
		if l.flag != none {
			rows.Values[bool](l.flags)[row] = d.traits&deletes != 0
		}
		if err := l.winner.moveTo(d, batch, row); err != nil {
			return err
		}
		if a&insert != 0 && !l.kept {
			if !l.winner.inherits {
				l.inserted = append(l.inserted, int32(row))
			} else if err := l.complete(ctx, batch, row); err != nil {
				return err
			}
		}
		if a&(remove|change) == 0 || d.file.output != nil {
			continue
		}
		if l.edit = l.edit[:0]; a == change {
			l.edit = l.winner.appendEdit(l.edit, batch, row)
		}
		if err := l.edits.Put(&l.page, d.tableRow, l.edit); err != nil {
			return err
		}
	}
	if err := cmp.Or(l.facts.Err(), l.edits.Add(&l.page)); err != nil {
		return err
	}
	if err := l.writeCompleted(ctx); err != nil || len(l.inserted) == 0 {
		return err
	}
	return l.out.Write(ctx, gather(l.gathered, &rows.Batch{Len: batch.Len, Columns: batch.Columns[:len(l.columns)]}, l.inserted))
}

// complete inserts a row that inherits, in its place among the others. It may be far larger than the staged one.
func (l *lane) complete(ctx context.Context, batch *rows.Batch, row int) error {
	const mostBytes = 1 << 20
	for i, column := range l.completed.Columns {
		column.AppendRows(batch.Columns[i], l.inserted)
	}
	l.completed.Len, l.inserted = l.completed.Len+len(l.inserted), l.inserted[:0]
	l.edit = l.winner.appendEdit(l.edit[:0], batch, row)
	if applyEdit(l.completed, l.edit, batch, row); l.completed.Size() < mostBytes {
		return nil
	}
	return l.writeCompleted(ctx)
}

func (l *lane) writeCompleted(ctx context.Context) error {
	defer l.completed.Reset()
	return l.out.Write(ctx, l.completed)
}

// withOwnFlags swaps the soft-delete column, whose staged values mean nothing, for one that the lane fills in.
func (l *lane) withOwnFlags(batch *rows.Batch) *rows.Batch {
	if l.flag == none {
		return batch
	}
	l.flags = rows.NewColumn(l.columns[l.flag].Type)
	rows.Extend[bool](l.flags, batch.Len)
	swapped := &rows.Batch{Len: batch.Len, Columns: slices.Clone(batch.Columns)}
	swapped.Columns[l.flag] = l.flags
	return swapped
}
