package convert

import (
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// span is some rows of an array. from and to are positions in its buffers: the array's offset is added already.
type span struct {
	data     arrow.ArrayData
	arrow    arrow.DataType
	from, to int

	path string
	t    schema.Type
	null []bool
}

func (s span) column() *rows.Column { return &rows.Column{Type: s.t, Len: s.to - s.from, Null: s.null} }

// buffer views a whole buffer, with no spare capacity for an append to write into.
func buffer[T any](data arrow.ArrayData, index int) []T {
	if data.Buffers()[index] == nil {
		return nil
	}
	return rows.View[T](data.Buffers()[index].Bytes())
}

func values[T any](s span) []T { return buffer[T](s.data, 1)[s.from:s.to:s.to] }

func (s span) nulls() []bool {
	valid := buffer[byte](s.data, 0)
	if len(valid) == 0 || s.data.NullN() == 0 {
		return nil
	}
	null := make([]bool, s.to-s.from)
	for i := range null {
		at := s.from + i
		null[i] = valid[at>>3]>>(at&7)&1 == 0
	}
	return null
}

func isLarge(t arrow.DataType) bool {
	id := t.ID()
	return id == arrow.LARGE_STRING || id == arrow.LARGE_BINARY || id == arrow.LARGE_LIST || id == arrow.LARGE_LIST_VIEW
}

func (s span) offsetAt(index, at int) int {
	if isLarge(s.arrow) {
		return int(buffer[int64](s.data, index)[at])
	}
	return int(buffer[int32](s.data, index)[at])
}

// extent returns the range of bytes or child rows that a span of strings or lists covers.
func (s span) extent() (from, to int) {
	if fixed, ok := s.arrow.(*arrow.FixedSizeListType); ok {
		return s.from * int(fixed.Len()), s.to * int(fixed.Len())
	}
	return s.offsetAt(1, s.from), s.offsetAt(1, s.to)
}

func (s span) viewExtent(at int) (from, to int) {
	from = s.offsetAt(1, at)
	return from, from + s.offsetAt(2, at)
}

// offsets returns each row's place within the extent.
func (s span) offsets() []int32 {
	fixed, isFixed := s.arrow.(*arrow.FixedSizeListType)
	switch {
	case isFixed:
		offsets := make([]int32, s.to-s.from+1)
		for i := range offsets {
			offsets[i] = int32(i) * fixed.Len()
		}
		return offsets
	case isLarge(s.arrow):
		return checkedOffsets[int64](s)
	default:
		return checkedOffsets[int32](s)
	}
}

func checkedOffsets[T int32 | int64](s span) []int32 {
	s.to++
	offsets := values[T](s)
	if !slices.IsSorted(offsets) {
		panic("offsets run backwards")
	}
	return fromZero(offsets)
}

// indices returns the dictionary index of each row.
func (s span) indices() []int32 {
	t, _ := s.arrow.(*arrow.DictionaryType)
	switch t.IndexType.ID() {
	case arrow.INT8:
		return widen[int32](values[int8](s))
	case arrow.UINT8:
		return widen[int32](values[uint8](s))
	case arrow.INT16:
		return widen[int32](values[int16](s))
	case arrow.UINT16:
		return widen[int32](values[uint16](s))
	case arrow.INT32, arrow.UINT32:
		return values[int32](s)
	default:
		indices := make([]int32, s.to-s.from)
		for i, index := range values[uint64](s) {
			indices[i] = int32(min(index, 1<<31-1))
		}
		return indices
	}
}

func widen[To int32 | int64, From int8 | uint8 | int16 | uint16 | uint32](narrow []From) []To {
	wide := make([]To, len(narrow))
	for i, value := range narrow {
		wide[i] = To(value)
	}
	return wide
}

// eachRun visits the runs of a run-end encoded span, with how many of its rows each covers.
func (s span) eachRun(visit func(run, length int)) {
	ends := s.data.Children()[0]
	end := func(run int) int {
		switch at := ends.Offset() + run; ends.DataType().ID() {
		case arrow.INT16:
			return int(buffer[int16](ends, 1)[at])
		case arrow.INT32:
			return int(buffer[int32](ends, 1)[at])
		default:
			return int(buffer[int64](ends, 1)[at])
		}
	}
	run := sort.Search(ends.Len(), func(run int) bool { return end(run) > s.from })
	for at := s.from; at < s.to; run++ {
		if run >= ends.Len() || end(run) <= at {
			panic("runs do not cover their array")
		}
		next := min(end(run), s.to)
		visit(run, next-at)
		at = next
	}
}

// size returns about how many bytes the rows in [from, to) take once dictionaries, runs and views are expanded.
func (r *arrayReader) size(data arrow.ArrayData, from, to int) int {
	if from >= to {
		return 0
	}
	s := span{data: data, arrow: storageType(data), from: data.Offset() + from, to: data.Offset() + to}
	size := to - from
	switch s.arrow.ID() {
	case arrow.STRING, arrow.BINARY, arrow.LARGE_STRING, arrow.LARGE_BINARY:
		first, last := s.extent()
		size = 4*size + last - first
	case arrow.LIST, arrow.MAP, arrow.LARGE_LIST, arrow.FIXED_SIZE_LIST:
		first, last := s.extent()
		size = 4*size + r.size(data.Children()[0], first, last)
	case arrow.STRUCT:
		for _, child := range data.Children() {
			size += r.size(child, s.from, s.to)
		}
	case arrow.RUN_END_ENCODED:
		s.eachRun(func(run, length int) { size += length * r.size(data.Children()[1], run, run+1) })
	case arrow.DICTIONARY, arrow.STRING_VIEW, arrow.BINARY_VIEW, arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		null, sizeOf := s.nulls(), r.referredSize(s)
		for i := range to - from {
			if null == nil || !null[i] {
				size += sizeOf(i)
			}
		}
	default:
		if fixed, ok := s.arrow.(arrow.FixedWidthDataType); ok {
			size *= max(1, fixed.BitWidth()/8)
		}
	}
	return size
}

// referredSize returns a function for the size of one row of a dictionary or view array.
func (r *arrayReader) referredSize(s span) func(i int) int {
	switch s.arrow.ID() {
	case arrow.DICTIONARY:
		sizes, indices := r.entrySizes(s.data.Dictionary()), s.indices()
		return func(i int) int { return sizes[indices[i]] }
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		headers := values[arrow.ViewHeader](s)
		return func(i int) int { return 4 + headers[i].Len() }
	default:
		return func(i int) int {
			from, to := s.viewExtent(s.from + i)
			return 4 + r.size(s.data.Children()[0], from, to)
		}
	}
}

func (r *arrayReader) entrySizes(data arrow.ArrayData) []int {
	if sizes, found := r.entrySizeCache[data]; found {
		return sizes
	}
	sizes := make([]int, data.Len())
	for i := range sizes {
		sizes[i] = r.size(data, i, i+1)
	}
	r.entrySizeCache[data] = sizes
	return sizes
}
