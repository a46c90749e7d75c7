// Package encode writes rows as the Parquet files of an Iceberg table.
//
// The caller's goroutine only copies: it splits each column into leaves and fills a page for each. Full pages are measured,
// encoded and compressed in the background, in any order, except that they use their chunk's dictionary in order. A row group
// that has ended is written out in the background too, while the next one fills.
//
// Like package rows, this one takes the machine to be little-endian.
package encode

import (
	"bufio"
	"context"
	"io"
	"sort"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
)

// Writer writes one file. It is not safe for concurrent use, and after an error only Abort may be called.
type Writer struct {
	layout *Layout
	ratio  compressionRatio
	group  *group
	// flushing is the last group that ended, until the result of writing it has been taken from flushed.
	flushing *group
	flushed  chan error
	// flushedSize is the size of the groups before flushing.
	flushedSize int64
	full        bool
	ended       bool

	// These belong to the goroutine that writes a group, while there is one.
	out    *bufio.Writer
	file   datafile.File
	groups thrift
	totals []stats
}

// NewWriter starts a file. It writes to out from other goroutines, one at a time, until Close or Abort returns.
func NewWriter(layout *Layout, out io.Writer) *Writer {
	layout.pool.writers.Add(1)
	w := &Writer{
		layout: layout, flushed: make(chan error, 1), out: bufio.NewWriterSize(out, 32<<10),
		file: datafile.File{Size: int64(len(magic))}, totals: make([]stats, len(layout.leaves)),
	}
	_, _ = w.out.WriteString(magic) // only fills the buffer
	return w
}

// Full reports whether the file has reached the table's target size, or its footer a share of the memory.
func (w *Writer) Full() bool { return w.full }

// Write copies the rows in [from, to), or fewer if the file gets full, and returns the first row that it did not copy. A nil
// column is written as NULLs.
func (w *Writer) Write(ctx context.Context, columns []*rows.Column, from, to int) (int, error) {
	for from < to && !w.full {
		if err := context.Cause(ctx); err != nil {
			return from, err
		}
		if w.group == nil {
			w.group = newGroup(w.layout, &w.ratio)
		}
		end, size := w.nextStride(columns, from, to)
		// The copies of a huge row take the memory of a row group, so the rows before it are written out first.
		if size > w.layout.limits.Buffer()/8 && w.group.held.Load() > w.layout.limits.Buffer()/8 {
			if err := w.writeOut(); err != nil {
				return from, err
			}
			w.group = newGroup(w.layout, &w.ratio)
		}
		if err := w.group.add(columns, from, end, size); err != nil {
			return from, err
		}
		from = end
		if err := w.endGroupIfDue(); err != nil {
			return from, err
		}
	}
	return from, nil
}

// nextStride returns up to which row to copy before looking at sizes and memory again, and how many bytes that is.
func (w *Writer) nextStride(columns []*rows.Column, from, to int) (end int, size int64) {
	cost := func(end int) (size int64) {
		for _, column := range w.layout.leaves {
			size += column.cost(columns[column.steps[0].index], from, end)
		}
		return size
	}
	most := min(w.layout.groupBytes/8, w.layout.limits.Buffer()/32)
	to = from + int(min(int64(to-from), w.layout.groupRows-w.group.rows))
	if size = cost(to); size <= most {
		return to, size
	}
	end = from + 1 + sort.Search(to-from-1, func(n int) bool { return cost(from+n+2) > most })
	return end, cost(end)
}

func (w *Writer) size() int64 {
	size := w.flushedSize
	for _, g := range []*group{w.flushing, w.group} {
		if g != nil {
			size += g.size()
		}
	}
	return size
}

func (w *Writer) endGroupIfDue() error {
	l := w.layout
	if w.size() >= l.fileBytes {
		// Until pages have been encoded their size is a guess, which must not leave the file far short.
		w.group.running.Wait()
	}
	if w.size() >= l.fileBytes {
		if err := w.endGroup(); err != nil {
			return err
		}
		w.flushing.running.Wait()
		w.full = w.full || w.size() >= l.fileBytes-l.fileBytes/8
		return nil
	}
	if w.group.rows >= l.groupRows || w.group.size() >= l.groupBytes {
		return w.endGroup()
	}
	return w.Relieve()
}

// Relieve writes out what the writer holds if memory is short. It keeps a small share, so that row groups
// do not become tiny while others hold the memory.
func (w *Writer) Relieve() error {
	limits := w.layout.limits
	if !limits.Hold(0) {
		return nil
	}
	if err := w.waitForFlush(); err != nil {
		return err
	}
	share := limits.Buffer() / 4 / max(4, w.layout.pool.writers.Load())
	if w.group == nil || w.group.held.Load() < share || !limits.Hold(0) {
		return nil
	}
	return w.writeOut()
}

// writeOut ends the open group, and waits until its memory is free.
func (w *Writer) writeOut() error {
	if err := w.endGroup(); err != nil {
		return err
	}
	return w.waitForFlush()
}

// endGroup begins to write the open group, once the one before is written.
func (w *Writer) endGroup() error {
	g := w.group
	g.end()
	if err := w.waitForFlush(); err != nil {
		return err
	}
	w.group, w.flushing = nil, g
	go func() {
		err := w.writeGroup(g)
		g.release()
		w.flushed <- err
	}()
	return nil
}

// waitForFlush waits for the group being written.
func (w *Writer) waitForFlush() error {
	if w.flushing == nil {
		return nil
	}
	err := <-w.flushed
	w.flushing, w.flushedSize = nil, w.file.Size+int64(len(w.groups.out))
	// The footer stays in memory, and for a wide table with few values it can be larger than the data.
	w.full = w.full || int64(len(w.groups.out)) > max(w.layout.limits.Buffer()/8, 4<<20)
	return err
}

func (w *Writer) writeGroup(g *group) error {
	chunks, err := g.writeTo(w.out)
	if err != nil {
		return err
	}
	w.groups.rowGroup(chunks, g.rows, w.file.Size, w.layout.codec)
	w.file.SplitOffsets = append(w.file.SplitOffsets, w.file.Size)
	w.file.Rows += g.rows
	for i := range chunks {
		w.totals[i].add(chunks[i].leaf, &chunks[i].stats)
		w.file.Size += chunks[i].stats.size
	}
	return nil
}

// Close ends the file and describes it, but for its location and partition.
func (w *Writer) Close() (datafile.File, error) {
	defer w.Abort()
	if w.group != nil {
		if err := w.endGroup(); err != nil {
			return datafile.File{}, err
		}
	}
	if err := w.waitForFlush(); err != nil {
		return datafile.File{}, err
	}
	footer := w.layout.footer(w.file.Rows, len(w.file.SplitOffsets), w.groups.out)
	w.file.Size += int64(len(footer))
	w.file.Columns = make([]datafile.Stats, len(w.totals))
	for i, column := range w.layout.leaves {
		w.file.Columns[i] = column.manifestStats(&w.totals[i])
	}
	w.file.Columns = w.layout.metrics.Restrict(w.file.Columns)
	_, _ = w.out.Write(footer) // Flush repeats the error
	return w.file, w.out.Flush()
}

// Abort waits for the work in the background and gives back the writer's memory. It is harmless after Close.
func (w *Writer) Abort() {
	if w.ended {
		return
	}
	_ = w.waitForFlush()
	if w.group != nil {
		w.group.release()
	}
	w.group, w.ended = nil, true
	w.layout.pool.writers.Add(-1)
}
