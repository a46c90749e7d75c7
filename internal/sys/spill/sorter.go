// Package spill sorts more records than fit in memory.
package spill

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/lakeload/lakeload/internal/sys/resource"
)

// fanIn is how many runs of one size are merged into a longer one. It bounds a Cursor's memory and the open files.
const fanIn = 64

// Page collects records for a Sorter, so that workers take its lock once a batch.
// A record is its key, twice its payload's length and the payload, in memory as on disk. An odd length marks a place.
type Page struct {
	data  []byte
	count int
}

// Add copies a record. Sorter.Put is for one that may be large.
func (p *Page) Add(key uint64, payload []byte) { p.add(key, payload, false) }

func (p *Page) add(key uint64, payload []byte, apart bool) {
	length := uint64(len(payload)) << 1
	if apart {
		length++
	}
	p.data = append(binary.AppendUvarint(binary.LittleEndian.AppendUint64(p.data, key), length), payload...)
	p.count++
}

func (p *Page) full() bool { return len(p.data) >= blockSize }

func parseRecord(data []byte) (key uint64, payload, rest []byte, apart bool) {
	length, width := binary.Uvarint(data[8:])
	start, end := 8+width, 8+width+int(length>>1)
	return binary.LittleEndian.Uint64(data), data[start:end], data[end:], length&1 != 0
}

// Sorter orders records by a number. Records with one key come in no set order, unless Ties is set.
//
// It is either being filled or being read: any number of goroutines may Add, then one calls Sort, then any number
// may Scan. After that it may be filled further.
type Sorter struct {
	// Ties is how many leading bytes of their payloads order the records with one key. It is set before the first Add.
	Ties int

	limits *resource.Limits
	budget int64

	mu    sync.Mutex
	pages [][]byte
	count int
	held  int64
	refs  []Ref
	runs  []*run
	// large holds largeSize bytes of payloads. It is nil until there is one.
	large     *run
	largeSize int64
}

// NewSorter returns a sorter that keeps up to budget bytes in memory, and fewer while others need it.
func NewSorter(limits *resource.Limits, budget int64) *Sorter {
	return &Sorter{limits: limits, budget: min(budget, math.MaxInt32)}
}

// AddIfFull is Add for a page that has grown large enough.
func (s *Sorter) AddIfFull(page *Page) error {
	if !page.full() {
		return nil
	}
	return s.Add(page)
}

// Add takes the page's records and empties it.
func (s *Sorter) Add(page *Page) error {
	if page.count == 0 {
		return nil
	}
	data, count := slices.Clone(page.data), page.count
	page.data, page.count = page.data[:0], 0
	size := int64(len(data) + 2*refSize*count)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.pages, s.count, s.held = append(s.pages, data), s.count+count, s.held+size
	if short := s.limits.Hold(size); s.held > s.budget || short && s.held > s.budget/4 {
		return s.spill()
	}
	return nil
}

// Sort prepares for Scan.
func (s *Sorter) Sort() error {
	if len(s.runs) > 0 {
		return s.Evict()
	}
	s.sortPages()
	return nil
}

// Evict is Sort that leaves no record in memory.
func (s *Sorter) Evict() error {
	if s.count == 0 {
		return nil
	}
	return s.spill()
}

func (s *Sorter) sortPages() {
	if len(s.refs) == s.count {
		return
	}
	refs := make([]Ref, 0, s.count)
	for i, page := range s.pages {
		for rest := page; len(rest) > 0; {
			ref := Ref{Value: uint64(i)<<offsetBits | uint64(len(page)-len(rest))}
			ref.Key, _, rest, _ = parseRecord(rest)
			refs = append(refs, ref)
		}
	}
	if s.refs = SortRefs(refs); s.Ties == 0 {
		return
	}
	records := source{pages: s.pages}
	leading := func(ref Ref) []byte {
		_, payload, _, _ := parseRecord(records.record(ref))
		return payload[:s.Ties]
	}
	for from, to := 0, 1; from < len(s.refs); to++ {
		if to == len(s.refs) || s.refs[to].Key != s.refs[from].Key {
			slices.SortFunc(s.refs[from:to], func(a, b Ref) int { return bytes.Compare(leading(a), leading(b)) })
			from = to
		}
	}
}

// offsetBits splits a Ref's Value into a page and an offset in it.
const offsetBits = 36

func (s *Sorter) spill() error {
	s.sortPages()
	written, err := writeRun(s.limits.TempDir, s.cursor(nil, 0, math.MaxUint64))
	if err != nil {
		return err
	}
	s.release()
	s.runs = append(s.runs, written)
	for len(s.runs) >= fanIn && s.runs[len(s.runs)-fanIn].level == written.level {
		merged := s.runs[len(s.runs)-fanIn:]
		if written, err = writeRun(s.limits.TempDir, s.cursor(merged, 0, math.MaxUint64)); err != nil {
			return err
		}
		written.level = merged[0].level + 1
		for _, old := range merged {
			old.close()
		}
		s.runs = append(s.runs[:len(s.runs)-fanIn], written)
	}
	return nil
}

func (s *Sorter) release() {
	s.limits.Hold(-s.held)
	s.pages, s.refs, s.count, s.held = nil, nil, 0, 0
}

// Scan returns the records whose keys are at least from and less than to.
func (s *Sorter) Scan(from, to uint64) *Cursor {
	c := s.cursor(s.runs, from, to)
	if c.large = s.large; c.large != nil {
		c.fetch()
	}
	return c
}

// Close frees the sorter's memory and files. It may be repeated.
func (s *Sorter) Close() {
	s.release()
	for _, r := range s.runs {
		r.close()
	}
	if s.large != nil {
		s.large.close()
	}
	s.runs, s.large, s.largeSize = nil, nil, 0
}

// Ref is a sort key and whatever it stands for.
type Ref struct{ Key, Value uint64 }

const refSize = 16

// SortRefs orders refs by Key. The result may be another slice.
func SortRefs(refs []Ref) []Ref {
	const digitBits, digitMask = 11, 1<<11 - 1
	if len(refs) < 256 {
		slices.SortFunc(refs, func(a, b Ref) int { return cmp.Compare(a.Key, b.Key) })
		return refs
	}
	var varying uint64
	for _, ref := range refs {
		varying |= ref.Key ^ refs[0].Key
	}
	other := make([]Ref, len(refs))
	for shift := 0; shift < 64; shift += digitBits {
		if varying>>shift&digitMask == 0 {
			continue
		}
		var next [digitMask + 1]int
		for _, ref := range refs {
			next[ref.Key>>shift&digitMask]++
		}
		start := 0
		for digit, count := range next {
			next[digit], start = start, start+count
		}
		for _, ref := range refs {
			at := &next[ref.Key>>shift&digitMask]
			other[*at] = ref
			*at++
		}
		refs, other = other, refs
	}
	return refs
}
