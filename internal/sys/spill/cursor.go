package spill

import (
	"math/bits"
	"os"
	"slices"
	"sort"
)

// Cursor stands on one record after another, in order. After an error it is no longer Valid.
type Cursor struct {
	// heap holds the sources that have a record left, the one with the least key first.
	heap []*source
	to   uint64
	ties int
	err  error
	// large is nil if the cursor leaves places as they are, and fetched is the last payload that it read from there.
	large   *run
	fetched []byte
}

// source reads the records in memory, or one run.
type source struct {
	key     uint64
	payload []byte
	// apart says that payload is only a place.
	apart bool

	pages [][]byte
	refs  []Ref
	// sum keeps the compiler from dropping the loads of warm.
	sum byte

	file         *os.File
	blocks       []block
	buffer, rest []byte
}

func (s *Sorter) cursor(runs []*run, from, to uint64) *Cursor {
	first := sort.Search(len(s.refs), func(i int) bool { return s.refs[i].Key >= from })
	sources := []*source{{pages: s.pages, refs: s.refs[first:]}}
	for _, r := range runs {
		first = sort.Search(len(r.blocks), func(i int) bool { return r.blocks[i].lastKey >= from })
		sources = append(sources, &source{file: r.file.File, blocks: r.blocks[first:]})
	}
	c := &Cursor{to: to, ties: s.Ties}
	for _, src := range sources {
		found := c.advance(src)
		for found && src.key < from {
			found = c.advance(src)
		}
		if found {
			c.heap = append(c.heap, src)
		}
	}
	for i := len(c.heap)/2 - 1; i >= 0; i-- {
		c.sink(i)
	}
	return c
}

func (c *Cursor) advance(src *source) bool {
	if len(src.refs) > 0 {
		if len(src.refs)%warmed == 0 {
			src.warm()
		}
		src.key, src.payload, _, src.apart = parseRecord(src.record(src.refs[0]))
		src.refs = src.refs[1:]
		return src.key < c.to
	}
	if len(src.rest) == 0 {
		if len(src.blocks) == 0 || src.blocks[0].firstKey >= c.to {
			return false
		}
		next := src.blocks[0]
		src.buffer = slices.Grow(src.buffer[:0], int(next.size))[:next.size]
		if _, err := src.file.ReadAt(src.buffer, next.offset); err != nil {
			c.err = diskError(err)
			return false
		}
		src.blocks, src.rest = src.blocks[1:], src.buffer
	}
	src.key, src.payload, src.rest, src.apart = parseRecord(src.rest)
	return src.key < c.to
}

func (src *source) record(ref Ref) []byte {
	return src.pages[ref.Value>>offsetBits][ref.Value&(1<<offsetBits-1):]
}

const warmed = 32

// warm touches the next records, which lie all over memory, so that their cache misses overlap.
func (src *source) warm() {
	for _, ref := range src.refs[:warmed] {
		record := src.record(ref)
		src.sum += record[0] + record[min(len(record)-1, 48)]
	}
}

func (c *Cursor) sink(i int) {
	for heap := c.heap; ; {
		least := 2*i + 1
		if least+1 < len(heap) {
			// No branch could predict which key is less, so the borrow of a subtraction decides.
			left, right := heap[least], heap[least+1]
			_, borrow := bits.Sub64(right.key, left.key, 0)
			if least += int(borrow); left.key == right.key && c.before(right, left) {
				least++
			}
		}
		if least >= len(heap) || !c.before(heap[least], heap[i]) {
			return
		}
		heap[i], heap[least], i = heap[least], heap[i], least
	}
}

func (c *Cursor) before(a, b *source) bool {
	return a.key < b.key || a.key == b.key && string(a.payload[:c.ties]) < string(b.payload[:c.ties])
}

// Valid reports whether the cursor stands on a record.
func (c *Cursor) Valid() bool { return len(c.heap) > 0 && c.err == nil }

// Key returns the record's key.
func (c *Cursor) Key() uint64 { return c.heap[0].key }

// Payload views the record's payload, until Next.
func (c *Cursor) Payload() []byte { return c.heap[0].payload }

// Next moves on from a record.
func (c *Cursor) Next() {
	if c.step(); c.large != nil {
		c.fetch()
	}
}

func (c *Cursor) step() {
	if !c.advance(c.heap[0]) {
		last := len(c.heap) - 1
		c.heap[0], c.heap = c.heap[last], c.heap[:last]
	}
	c.sink(0)
}

// SkipTo moves on to the first record whose key is at least key. It does not read the blocks in between.
func (c *Cursor) SkipTo(key uint64) {
	for c.Valid() && c.Key() < key {
		if src := c.heap[0]; len(src.blocks) > 0 && src.blocks[0].firstKey < key {
			passed := sort.Search(len(src.blocks), func(i int) bool { return src.blocks[i].lastKey >= key })
			src.blocks, src.rest = src.blocks[passed:], nil
		}
		c.step()
	}
	if c.large != nil {
		c.fetch()
	}
}

// Err returns what ended the cursor early, if anything did.
func (c *Cursor) Err() error { return c.err }
