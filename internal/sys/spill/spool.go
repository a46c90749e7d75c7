package spill

import (
	"slices"
	"sync"

	"github.com/lakeload/lakeload/internal/sys/disk"
)

// spoolMemory is what a Spool keeps before it takes a file, so that a small one costs no call to the disk.
const spoolMemory = 1 << 20

// Spool keeps blocks of bytes to be read again. Any number of goroutines may Add, and then any number may call Each.
type Spool struct {
	TempDir string

	mu   sync.Mutex
	held [][]byte
	size int
	file *disk.Temp
	// sizes are those of the blocks in the file, which come after the held ones.
	sizes []int
}

// Add copies a block.
func (s *Spool) Add(block []byte) error {
	if len(block) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.size += len(block); s.size <= spoolMemory {
		s.held = append(s.held, slices.Clone(block))
		return nil
	}
	if s.file == nil {
		created, err := newRun(s.TempDir)
		if err != nil {
			return err
		}
		s.file = created.file
	}
	if _, err := s.file.Write(block); err != nil {
		return diskError(err)
	}
	s.sizes = append(s.sizes, len(block))
	return nil
}

// Each visits the blocks in the order in which they came. A block is valid until visit returns.
func (s *Spool) Each(visit func(block []byte) error) error {
	for _, block := range s.held {
		if err := visit(block); err != nil {
			return err
		}
	}
	var block []byte
	var offset int64
	for _, size := range s.sizes {
		block = slices.Grow(block[:0], size)[:size]
		if _, err := s.file.ReadAt(block, offset); err != nil {
			return diskError(err)
		}
		if err := visit(block); err != nil {
			return err
		}
		offset += int64(size)
	}
	return nil
}

// Close frees the spool's memory and its file. It may be repeated.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is needed.
	}
	s.held, s.file, s.sizes = nil, nil, nil
}
