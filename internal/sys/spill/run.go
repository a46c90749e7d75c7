package spill

import (
	"encoding/binary"
	"slices"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/disk"
)

const blockSize = 64 << 10

// run is a temporary file of sorted records, in blocks that end where a record does.
type run struct {
	file *disk.Temp
	// level counts the merges that the records have been through.
	level  int
	blocks []block
}

type block struct {
	firstKey, lastKey uint64
	offset, size      int64
}

func diskError(err error) error {
	return fault.New(fault.Unavailable, "cannot use a temporary file for what does not fit in memory: %w", err).
		WithHint("make room in the temporary folder, or raise --memory")
}

func newRun(dir string) (*run, error) {
	file, err := disk.CreateTemp(dir, "lakeload-merge-*")
	if err != nil {
		return nil, diskError(err)
	}
	return &run{file: file}, nil
}

func writeRun(dir string, records *Cursor) (*run, error) {
	r, err := newRun(dir)
	if err != nil {
		return nil, err
	}
	if err := r.fill(records); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *run) fill(records *Cursor) error {
	var page Page
	var next block
	for records.Valid() {
		next.firstKey, page.data = records.Key(), page.data[:0]
		for ; records.Valid() && !page.full(); records.Next() {
			next.lastKey = records.Key()
			page.add(records.Key(), records.Payload(), records.heap[0].apart)
		}
		if _, err := r.file.Write(page.data); err != nil {
			return diskError(err)
		}
		next.offset, next.size = next.offset+next.size, int64(len(page.data))
		r.blocks = append(r.blocks, next)
	}
	return records.Err()
}

func (r *run) close() { r.file.Close() }

// A payload of more than a block lies in a file of its own, and its record has only the place, after the bytes that break
// ties. Otherwise each run that a Cursor merges would hold one, and each step of sorting copy it.
const placeSize = 8 + 8

// Put adds a record by way of a page, which must be given to Add in the end. It copies no large payload.
func (s *Sorter) Put(page *Page, key uint64, payload []byte) error {
	if len(payload) <= blockSize {
		page.Add(key, payload)
		return s.AddIfFull(page)
	}
	place, err := s.store(payload)
	if err != nil {
		return err
	}
	page.add(key, place, true)
	return s.AddIfFull(page)
}

func (s *Sorter) store(payload []byte) (place []byte, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.large == nil {
		if s.large, err = newRun(s.limits.TempDir); err != nil {
			return nil, err
		}
	}
	if _, err := s.large.file.WriteAt(payload, s.largeSize); err != nil {
		return nil, diskError(err)
	}
	place = binary.LittleEndian.AppendUint64(append(make([]byte, 0, s.Ties+placeSize), payload[:s.Ties]...), uint64(s.largeSize))
	s.largeSize += int64(len(payload))
	return binary.LittleEndian.AppendUint64(place, uint64(len(payload))), nil
}

// fetch reads the payload of the record that the cursor has come to, if it lies apart.
func (c *Cursor) fetch() {
	if !c.Valid() || !c.heap[0].apart {
		return
	}
	src := c.heap[0]
	offset, size := binary.LittleEndian.Uint64(src.payload[c.ties:]), int(binary.LittleEndian.Uint64(src.payload[c.ties+8:]))
	c.fetched = slices.Grow(c.fetched[:0], size)[:size]
	if _, err := c.large.file.ReadAt(c.fetched, int64(offset)); err != nil {
		c.err = diskError(err)
	}
	src.payload, src.apart = c.fetched, false
}
