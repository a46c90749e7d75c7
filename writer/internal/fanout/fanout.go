// Package fanout writes rows of many partitions, in any order, as few files and in bounded memory.
//
// A partition's rows wait in a backlog until they are many. Then, if one of a few places is free, the partition
// streams to its files. When memory runs short, partitions that the input seems to have left behind are written out,
// and the other waiting rows spill to a temporary file. A partition that the input once came back to is not
// taken for left behind again, so a wrong guess costs one more file.
package fanout

import (
	"slices"

	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/writer/internal/sink"
)

// maxStreams bounds the open files, each of which holds pages, a row group and an upload's buffers.
const maxStreams = 8

// part is one partition. It has a series while it streams, and otherwise a queue, which may be empty.
type part struct {
	values [][]byte
	series *sink.Series
	queue  queue
	// size is about how many bytes of rows it got since its last file ended.
	size int64
	// lastSeen is the Writer's clock after the last stride that had rows for it.
	lastSeen int64
	returned bool
	// finished, if not nil, is closed when its earlier rows have their files. Names must rise with the rows.
	finished chan struct{}
}

// Writer splits rows by partition. It is not safe for concurrent use.
type Writer struct {
	sink     *sink.Sink
	splitter *partition.Splitter
	limits   *resource.Limits
	backlog  *backlog
	parts    []*part
	streams  []*part
	// clock counts the bytes of input.
	clock    int64
	gathered *rows.Batch
}

// New returns a writer of rows that have these columns.
func New(files *sink.Sink, spec partition.Spec, columns schema.Schema, limits *resource.Limits) (*Writer, error) {
	splitter, err := partition.NewSplitter(spec, columns)
	if err != nil {
		return nil, err
	}
	return &Writer{sink: files, splitter: splitter, limits: limits, backlog: newBacklog(columns, limits), gathered: rows.NewBatch(columns)}, nil
}

// Write copies a batch. A large one goes in strides, to bound the copies.
func (w *Writer) Write(batch *rows.Batch) error {
	size := int64(batch.Size())
	if size <= w.limits.Buffer()/32 || batch.Len == 1 {
		return w.writeStride(batch, size)
	}
	if err := w.Write(slice(batch, 0, batch.Len/2)); err != nil {
		return err
	}
	return w.Write(slice(batch, batch.Len/2, batch.Len))
}

func (w *Writer) writeStride(batch *rows.Batch, size int64) error {
	before := w.clock
	w.clock += size + 1
	for _, group := range w.splitter.Split(batch) {
		for group.ID >= len(w.parts) {
			w.parts = append(w.parts, &part{lastSeen: before})
		}
		p := w.parts[group.ID]
		p.values, p.returned, p.lastSeen = group.Values, p.returned || p.lastSeen < before, w.clock
		p.size += 1 + size*int64(len(group.Rows))/int64(batch.Len)
		if err := w.route(p, batch, group.Rows, before); err != nil {
			return err
		}
	}
	w.backlog.packIfFull()
	return w.relieve()
}

func (w *Writer) route(p *part, batch *rows.Batch, chosen []int32, before int64) error {
	if p.series == nil && p.size >= w.limits.Buffer()/64 {
		if err := w.startStream(p, before); err != nil {
			return err
		}
	}
	switch {
	case p.series == nil:
		w.backlog.add(&p.queue, batch, chosen)
		return nil
	case isRange(chosen):
		return p.series.WriteRange(batch, int(chosen[0]), int(chosen[0])+len(chosen))
	default:
		w.gathered.Reset()
		appendRows(w.gathered, batch, chosen)
		return p.series.Write(w.gathered)
	}
}

// leftBehind guesses that a partition which had no rows at the given time or since will get no more.
// One that the input came back to must have a file worth ending, and a long silence.
func (w *Writer) leftBehind(p *part, since int64) bool {
	if p.returned {
		return p.size >= w.limits.Buffer()/4 && since-p.lastSeen >= w.limits.Buffer()/4
	}
	return p.size > 0 && p.lastSeen < since
}

func (w *Writer) startStream(p *part, before int64) error {
	if len(w.streams) == maxStreams {
		at := slices.IndexFunc(w.streams, func(other *part) bool { return w.leftBehind(other, before) })
		if at < 0 {
			return nil
		}
		w.finish(w.streams[at])
	}
	if p.finished != nil {
		<-p.finished
	}
	p.series, w.streams = w.sink.Open(p.values), append(w.streams, p)
	return w.backlog.replay(w.backlog.take(&p.queue), p.series.Write)
}

// finish writes out all of a partition in the background.
func (w *Writer) finish(p *part) {
	series, waiting := p.series, w.backlog.take(&p.queue)
	if series == nil {
		series = w.sink.Open(p.values)
	}
	w.streams = slices.DeleteFunc(w.streams, func(other *part) bool { return other == p })
	earlier, finished := p.finished, make(chan struct{})
	p.series, p.size, p.finished = nil, 0, finished
	w.sink.Go(func() error {
		defer close(finished)
		defer series.Abort()
		if earlier != nil {
			<-earlier
		}
		if err := w.backlog.replay(waiting, series.Write); err != nil {
			return err
		}
		return series.Finish()
	})
}

// relieve frees memory if it is short, by the cheapest means that will do.
func (w *Writer) relieve() error {
	if !w.limits.Hold(0) {
		return nil
	}
	for _, p := range slices.Clone(w.streams) {
		if w.leftBehind(p, w.clock) {
			w.finish(p)
		} else if err := p.series.Relieve(); err != nil {
			return err
		}
	}
	if !w.backlog.worthFreeing() {
		return nil
	}
	w.backlog.packAll()
	before := w.backlog.packedBytes
	for _, p := range w.parts {
		if w.leftBehind(p, w.clock) {
			w.finish(p)
		}
	}
	if w.backlog.packedBytes <= before/2 || !w.backlog.worthFreeing() {
		return nil
	}
	return w.backlog.spill()
}

// Finish hands every partition's rows over to the sink.
func (w *Writer) Finish() error {
	for _, p := range w.parts {
		if err := w.sink.Err(); err != nil {
			return err
		}
		if p.size > 0 {
			w.finish(p)
		}
	}
	return nil
}

// Abort discards the open files and the backlog. The sink's background tasks must have ended.
func (w *Writer) Abort() {
	for _, p := range w.streams {
		p.series.Abort()
	}
	w.backlog.close()
}

func isRange(rising []int32) bool { return int(rising[len(rising)-1]-rising[0]) == len(rising)-1 }

func slice(batch *rows.Batch, from, to int) *rows.Batch {
	view := &rows.Batch{Len: to - from, Columns: make([]*rows.Column, len(batch.Columns))}
	for i, column := range batch.Columns {
		if column != nil {
			view.Columns[i] = column.Slice(from, to)
		}
	}
	return view
}

// appendRows copies the chosen rows, which rise, to a batch that has every column.
func appendRows(to, from *rows.Batch, chosen []int32) {
	for i, column := range to.Columns {
		switch source := from.Columns[i]; {
		case source == nil:
			for range chosen {
				column.AppendNull()
			}
		case isRange(chosen):
			column.AppendRange(source, int(chosen[0]), int(chosen[0])+len(chosen))
		default:
			column.AppendRows(source, chosen)
		}
	}
	to.Len += len(chosen)
}
