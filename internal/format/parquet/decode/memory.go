package decode

import (
	"sync/atomic"

	"github.com/lakeload/lakeload/internal/sys/resource"
)

// pageMemory counts the decompressed pages that a scan holds: a data page and a dictionary for each column.
type pageMemory struct {
	limits *resource.Limits
	held   atomic.Int64
}

func (m *pageMemory) release() {
	if m.limits != nil {
		m.limits.Hold(-m.held.Swap(0))
	}
}

// reserve is called before a page is read. Writers flush when memory is short, so pages may take most of it.
func (s *pageStream) reserve(h *pageHeader) error {
	before := s.pageSize + s.dictionarySize
	if s.pageSize = max(s.pageSize, h.size); s.codec != codecNone && int64(h.compressedSize) > s.window {
		s.pageSize = max(s.pageSize, h.size+h.compressedSize)
	}
	if h.kind == pageDictionary {
		s.dictionarySize = max(s.dictionarySize, h.size)
	}
	grown, limits := int64(s.pageSize+s.dictionarySize-before), s.memory.limits
	if grown == 0 || limits == nil {
		return nil
	}
	limits.Hold(grown)
	if ceiling := limits.Ceiling(1.25); s.memory.held.Add(grown) > ceiling.Bytes() {
		err := ceiling.Refuse("holding one Parquet page of each column", 0)
		return err.WithHint("write the file again with smaller pages or row groups, or %s", err.Hint)
	}
	return nil
}
