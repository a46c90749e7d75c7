package spill

import (
	"encoding/binary"
	"slices"
)

// A payload of more than a block lies in a file of its own, and its record has only the place. Otherwise each run that a
// Cursor merges would hold one, and each step of sorting copy it.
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
	place = binary.LittleEndian.AppendUint64(make([]byte, 0, placeSize), uint64(s.largeSize))
	s.largeSize += int64(len(payload))
	return binary.LittleEndian.AppendUint64(place, uint64(len(payload))), nil
}

// fetch reads the payload of the record that the cursor has come to, if it lies apart.
func (c *Cursor) fetch() {
	if !c.Valid() || !c.heap[0].apart {
		return
	}
	src := c.heap[0]
	offset, size := binary.LittleEndian.Uint64(src.payload), int(binary.LittleEndian.Uint64(src.payload[8:]))
	c.fetched = slices.Grow(c.fetched[:0], size)[:size]
	if _, err := c.large.file.ReadAt(c.fetched, int64(offset)); err != nil {
		c.err = diskError(err)
	}
	src.payload, src.apart = c.fetched, false
}
