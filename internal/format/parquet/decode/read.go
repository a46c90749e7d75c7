package decode

import (
	"cmp"
	"context"
	"strings"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// buffersInFlight counts the batch being emitted, the one being decoded, and two that even out the pace.
const buffersInFlight = 4

// Options say what to read, and with how much of the machine.
type Options struct {
	// Columns are the columns of each batch. None of a batch's columns is nil.
	Columns []Pick
	// TruncateNanos cuts times to microseconds. Without it a value with more digits is a bad row.
	TruncateNanos bool
	// Skip, if set, is asked about each row group before any is read.
	Skip func(Group) bool
	// Workers decode columns side by side, ahead of the consumer. With 0, all work is on the calling goroutine.
	Workers int
	// ReadAhead is about how many bytes to hold of the file, besides a page of each column. 0 means the default.
	ReadAhead int64
	// BatchSize is about how many bytes a batch should have. 0 means 1 MiB.
	BatchSize int
	// Limits, if set, account for the pages that are held. A file whose pages do not fit the limits is refused.
	Limits *resource.Limits
}

// Read hands over the rows in order, on the calling goroutine, each batch with the position in the file of its first row.
// A batch has no Origin, and its bad rows are in order.
func (f *File) Read(ctx context.Context, options Options, emit func(batch *rows.Batch, first int64) error) error {
	s, err := f.newScan(options)
	if err != nil {
		return f.locate(err, "")
	}
	defer s.pages.release()
	if options.Workers > 0 && f.dataEnd > tailSize {
		return s.runAhead(ctx, emit)
	}
	s.options.Workers = 1
	only := batchBuffer{views: make([]segmentView, 0, len(s.leaves))}
	for ctx.Err() == nil {
		if more, err := s.next(&only); err != nil {
			return err
		} else if !more {
			s.recycle()
			return nil
		}
		if err := only.emitTo(emit); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (s *scan) recycle() {
	if s.file.dataEnd <= tailSize {
		for _, leaf := range s.leaves {
			leaf.recycle()
		}
	}
}

// emitTo passes a copy of the Batch struct, so that emit may change its fields.
func (f *batchBuffer) emitTo(emit func(*rows.Batch, int64) error) error {
	batch := f.batch
	return emit(&batch, f.first)
}

func (f *File) newScan(options Options) (*scan, error) {
	options.BatchSize = cmp.Or(options.BatchSize, defaultBatchSize)
	options.ReadAhead = cmp.Or(options.ReadAhead, resource.New(0, 1, "").ReadAhead())
	s := &scan{file: f, options: options, pages: pageMemory{limits: options.Limits}}
	for _, pick := range options.Columns {
		out, err := s.plan(pick, f.footer.columns)
		if err != nil {
			return nil, err
		}
		s.outputs = append(s.outputs, out)
	}
	first := int64(0)
	for _, stored := range f.footer.groups {
		group := Group{First: first, Rows: stored.rows, chunks: stored.chunks, scan: s}
		if group.Rows > 0 && (options.Skip == nil || !options.Skip(group)) {
			s.groups = append(s.groups, group)
		}
		first += stored.rows
	}
	return s, nil
}

func (s *scan) runAhead(ctx context.Context, emit func(*rows.Batch, int64) error) error {
	free, filled, stop := make(chan *batchBuffer, buffersInFlight), make(chan *batchBuffer, buffersInFlight), make(chan struct{})
	for range buffersInFlight {
		free <- new(batchBuffer)
	}
	var decodeErr error
	go func() {
		defer close(filled)
		decodeErr = s.produce(free, filled, stop)
	}()
	defer func() {
		close(stop)
		for open := true; open; {
			_, open = <-filled
		}
	}()
	for f := range filled {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if err := f.emitTo(emit); err != nil {
			return err
		}
		free <- f
	}
	return decodeErr
}

// produce decodes batches into free buffers. After a very large batch it waits until all buffers are free, so that the next batch
// reuses that memory.
func (s *scan) produce(free <-chan *batchBuffer, filled chan<- *batchBuffer, stop <-chan struct{}) error {
	var idle []*batchBuffer
	for wanted := 1; ; {
		for len(idle) < wanted {
			select {
			case <-stop:
				return nil
			case f := <-free:
				f.release()
				idle = append(idle, f)
			}
		}
		f := idle[len(idle)-1]
		if more, err := s.next(f); !more || err != nil {
			return err
		}
		if idle, wanted = idle[:len(idle)-1], 1; f.size() > max(s.options.ReadAhead/buffersInFlight, 2*int64(s.options.BatchSize)) {
			wanted = buffersInFlight
		}
		filled <- f
	}
}

func (f *batchBuffer) release() {
	for _, held := range f.views {
		held.segment.release()
	}
	f.views = f.views[:0]
}

// size counts the whole of each segment that the batch keeps in use.
func (f *batchBuffer) size() (size int64) {
	for _, held := range f.views {
		size += int64(held.segment.size())
	}
	return size
}

// Group is a row group.
type Group struct {
	// First is the position in the file of its first row.
	First int64
	Rows  int64

	chunks []chunk
	scan   *scan
}

// Bounds returns a lower and an upper bound of a column's values in this group, NULLs aside. column is a position in
// Options.Columns. The bounds have that column's type, in Iceberg's single-value binary form. Both are nil if the file has none
// that can be trusted.
func (g Group) Bounds(column int) (lower, upper []byte) {
	out := g.scan.outputs[column]
	if out.node == nil && !out.pick.Type.Kind.Nested() {
		return out.constant.Single(0), out.constant.Single(0)
	}
	if out.node == nil || out.node.leaf == nil {
		return nil, nil
	}
	leaf := out.node.leaf
	lower, upper = g.scan.file.footer.storedBounds(out.node, &g.chunks[out.node.index])
	stored := rows.NewColumn(leaf.stored)
	for _, bound := range [][]byte{lower, upper} {
		if bound == nil || leaf.physical != physicalBytes && len(bound) != leaf.stored.Length {
			return nil, nil
		}
		stored.AppendBytes(bound)
	}
	var bounds rows.Column
	c := converter{leafType: leaf, want: out.pick.Type, truncateNanos: true}
	if c.convert(stored, &bounds); len(c.bad) > 0 || rows.Compare(&bounds, 0, &bounds, 1) > 0 {
		return nil, nil
	}
	return bounds.Single(0), bounds.Single(1)
}

// storedBounds returns the chunk's statistics only if the writer ordered the values as we do.
func (f *footer) storedBounds(n *node, c *chunk) (lower, upper []byte) {
	leaf := n.leaf
	integer := leaf.physical == physicalInt32 || leaf.physical == physicalInt64
	switch {
	case leaf.exact.Kind == schema.Float, leaf.exact.Kind == schema.Double:
		// Statistics say nothing of NaN.
		return nil, nil
	case leaf.physical == physicalInt96, leaf.annotation.kind == logicalInterval:
		return nil, nil
	case leaf.annotation.kind == logicalDecimal && !integer &&
		(leaf.exact.Kind != schema.Decimal || strings.HasPrefix(f.createdBy, "parquet-cpp version")):
		// The C++ writer compared such decimals wrongly while it went by that name.
		return nil, nil
	case c.lower != nil && n.index < len(f.typeOrdered) && f.typeOrdered[n.index]:
		return c.lower, c.upper
	case integer && !leaf.annotation.unsigned:
		return c.signedLower, c.signedUpper
	default:
		return nil, nil
	}
}
