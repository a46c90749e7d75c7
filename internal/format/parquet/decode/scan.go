package decode

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lakeload/lakeload/internal/data/rows"
)

const (
	defaultBatchSize = 1 << 20
	maxBatchRows     = 64 << 10
	// A wide file gets larger batches, up to this many times the usual size, so that each column still has about minColumnRows.
	maxBatchGrowth = 8
	minColumnRows  = 1024

	minWindow = 32 << 10
	maxWindow = 4 << 20
)

// scan is one pass over a file. Only one goroutine at a time calls its methods.
type scan struct {
	file    *File
	options Options
	outputs []*output
	leaves  []*leafReader
	// slots counts the nested outputs. constantSize is the bytes per row of the constant outputs.
	slots, constantSize int

	// groups are those not yet begun.
	groups []Group
	shared extent
	pages  pageMemory
	// row is the position in the file of the next batch. Leaves decode up to goal, so that their segments end together.
	row, goal, groupEnd int64
	// needSegment is scratch space.
	needSegment []*leafReader
}

// next fills a buffer, or reports that the file is done.
func (s *scan) next(f *batchBuffer) (more bool, err error) {
	f.release()
	if s.row == s.groupEnd {
		if more, err := s.nextGroup(); !more {
			return false, err
		}
	}
	if s.row == s.goal {
		s.goal = min(s.row+s.batchRows(), s.groupEnd)
	}
	if err := s.decodeSegments(); err != nil {
		return false, err
	}
	return true, s.fill(f)
}

func (s *scan) nextGroup() (more bool, err error) {
	if len(s.groups) == 0 {
		return false, nil
	}
	group := s.groups[0]
	shared, err := s.prefetch()
	if err != nil {
		return false, s.file.locate(err, "")
	}
	s.groups, s.row, s.goal, s.groupEnd = s.groups[1:], group.First, group.First, group.First+group.Rows
	for _, leaf := range s.leaves {
		leaf.pages.memory = &s.pages
		leaf.pages.window = min(max(s.options.ReadAhead/2/int64(len(s.leaves)), minWindow), maxWindow)
		if err := leaf.start(&group.chunks[leaf.node.index], group.Rows, s.file.dataEnd, shared); err != nil {
			return false, s.file.locate(err, leaf.node.path)
		}
	}
	return true, nil
}

// span returns the range of the file that holds a group's wanted chunks, and how many of its bytes are wanted.
func (s *scan) span(group Group) (from, to, wanted int64) {
	from = s.file.dataEnd
	for _, leaf := range s.leaves {
		c := &group.chunks[leaf.node.index]
		start := min(max(c.start, 0), s.file.dataEnd)
		size := min(c.size, s.file.dataEnd-start)
		from, to, wanted = min(from, start), max(to, start+size), wanted+size
	}
	return from, max(from, to), wanted
}

// prefetch reads small row groups whole, and several at once, because an object store charges by the request.
func (s *scan) prefetch() (*extent, error) {
	from, to, wanted := s.span(s.groups[0])
	if s.file.tail.holds(from, to) {
		return &s.file.tail, nil
	}
	worthwhile := func(size, wanted int64) bool {
		return size <= min(s.options.ReadAhead/2, 2*maxWindow) && size <= 2*wanted+tailSize
	}
	if s.shared.holds(from, to) || !worthwhile(to-from, wanted) {
		return &s.shared, nil
	}
	for _, group := range s.groups[1:] {
		nextFrom, nextTo, nextWanted := s.span(group)
		if nextFrom < to || nextTo-from > maxWindow || !worthwhile(nextTo-from, wanted+nextWanted) {
			break
		}
		to, wanted = nextTo, wanted+nextWanted
	}
	return &s.shared, s.shared.load(s.file.source, from, to)
}

func (s *scan) batchRows() int64 {
	rowSize := float64(s.constantSize + 1)
	for _, leaf := range s.leaves {
		rowSize += leaf.rowSize
	}
	size := min(max(s.options.BatchSize, len(s.leaves)*8*minColumnRows), maxBatchGrowth*s.options.BatchSize)
	return int64(min(max(float64(size)/rowSize, 1), maxBatchRows))
}

func (s *scan) decodeSegments() error {
	s.needSegment = s.needSegment[:0]
	for _, leaf := range s.leaves {
		if leaf.current == nil {
			leaf.current = leaf.newSegment()
			s.needSegment = append(s.needSegment, leaf)
		}
	}
	if s.options.Workers > 1 {
		// With the longest tasks first, the workers finish closer together.
		slices.SortStableFunc(s.needSegment, func(a, b *leafReader) int { return cmp.Compare(b.rowSize, a.rowSize) })
	}
	want := int(s.goal - s.row)
	return s.each(len(s.needSegment), func(i int) error {
		leaf := s.needSegment[i]
		budget := int(min(2*leaf.rowSize*float64(want), 2*float64(s.options.BatchSize))) + s.options.BatchSize/len(s.leaves) + 1
		err := leaf.decode(leaf.current, want, budget)
		if err == nil && s.row+int64(leaf.current.rows) == s.groupEnd && !leaf.exhausted() {
			err = damaged("a column has more rows than its row group")
		}
		if err != nil {
			return s.file.locate(err, leaf.node.path)
		}
		return nil
	})
}

// each runs n tasks on the workers, and returns the error of the first that has one.
func (s *scan) each(n int, task func(i int) error) error {
	errs := make([]error, n)
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			errs[i] = task(i)
		}
	}
	var others sync.WaitGroup
	for range min(s.options.Workers, n) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
	return cmp.Or(errs...)
}

func (s *scan) fill(f *batchBuffer) error {
	n := int(s.goal - s.row)
	for _, leaf := range s.leaves {
		n = min(n, leaf.current.rows-leaf.current.rowsTaken)
	}
	f.first, f.batch = s.row, rows.Batch{Len: n, Columns: f.batch.Columns[:0]}
	s.row += int64(n)
	for _, leaf := range s.leaves {
		f.views = append(f.views, leaf.current.take(n, &f.batch))
		if leaf.current.rowsTaken == leaf.current.rows {
			leaf.current = nil
		}
	}
	slices.SortStableFunc(f.batch.Bad, func(a, b rows.BadRow) int { return cmp.Compare(a.Row, b.Row) })
	f.batch.Bad = slices.CompactFunc(f.batch.Bad, func(a, b rows.BadRow) bool { return a.Row == b.Row })
	if f.nested == nil {
		f.nested = make([]rows.Column, s.slots)
	}
	for _, out := range s.outputs {
		column, err := f.assemble(out, n)
		if err != nil {
			return s.file.locate(err, "")
		}
		f.batch.Columns = append(f.batch.Columns, column)
	}
	return nil
}
