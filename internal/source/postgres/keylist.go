package postgres

import (
	"encoding/binary"
	"slices"
	"sort"
)

// keyList is a sorted multiset of keys in delta and run-length encoding, starting from the zero key. A run is three varints: the
// hi and lo of the delta, and how often it is repeated. Any number of consecutive ids is one run.
type keyList []byte

// listReader decodes a keyList. at is the latest key, and left is how many more keys the current run has.
type listReader struct {
	rest     keyList
	at, step rowKey
	left     int64
}

// nextRun reports false at the end of the list, and at a malformed run.
func (w *listReader) nextRun() bool {
	var fields [3]int64
	rest := w.rest
	for i := range fields {
		value, size := binary.Varint(rest)
		if size <= 0 {
			return false
		}
		fields[i], rest = value, rest[size:]
	}
	if fields[2] <= 0 {
		return false
	}
	w.rest, w.step, w.left = rest, rowKey{fields[0], fields[1]}, fields[2]
	return true
}

func (w *listReader) next() bool {
	if w.left == 0 && !w.nextRun() {
		return false
	}
	w.at, w.left = w.at.plus(w.step, 1), w.left-1
	return true
}

// listWriter encodes keys that come in order.
type listWriter struct {
	done     keyList
	at, step rowKey
	times    int64
}

func (p *listWriter) add(k rowKey) {
	if step := k.plus(p.at, -1); step != p.step {
		p.flush()
		p.step = step
	}
	p.at, p.times = k, p.times+1
}

func (p *listWriter) flush() keyList {
	if p.times > 0 {
		p.done = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(p.done, p.step.hi), p.step.lo), p.times)
	}
	p.times = 0
	return p.done
}

// plus returns the keys of both lists.
func (a keyList) plus(b keyList) keyList {
	out, x, y := listWriter{done: make(keyList, 0, len(a)+len(b))}, listReader{rest: a}, listReader{rest: b}
	for inX, inY := x.next(), y.next(); inX || inY; {
		if !inY || inX && compareKeys(x.at, y.at) <= 0 {
			out.add(x.at)
			inX = x.next()
		} else {
			out.add(y.at)
			inY = y.next()
		}
	}
	return out.flush()
}

// minus returns the multiset difference: each key of b removes one equal key from a.
func (a keyList) minus(b keyList) keyList {
	if len(b) == 0 {
		return a
	}
	out, x, y := listWriter{}, listReader{rest: a}, listReader{rest: b}
	for inY := y.next(); x.next(); {
		for inY && compareKeys(y.at, x.at) < 0 {
			inY = y.next()
		}
		if inY && y.at == x.at {
			inY = y.next()
		} else {
			out.add(x.at)
		}
	}
	return out.flush()
}

// sortBufferSize is how many keys a keySorter holds before it encodes them.
const sortBufferSize = 1 << 16

// keySorter builds a keyList from keys in any order. It is a merge sort that merges two lists as soon as they hold the same
// number of buffers.
type keySorter struct {
	unsorted []rowKey
	lists    []keyList
	added    int
}

func (c *keySorter) add(k rowKey) {
	if c.unsorted = append(c.unsorted, k); len(c.unsorted) == sortBufferSize {
		c.flush()
	}
}

func (c *keySorter) flush() {
	slices.SortFunc(c.unsorted, compareKeys)
	var out listWriter
	for _, k := range c.unsorted {
		out.add(k)
	}
	c.unsorted = c.unsorted[:0]
	c.addList(out.flush())
}

func (c *keySorter) addList(list keyList) {
	c.lists, c.added = append(c.lists, list), c.added+1
	for n := c.added; n%2 == 0; n /= 2 {
		c.mergeLast()
	}
}

func (c *keySorter) mergeLast() {
	last := len(c.lists) - 1
	c.lists[last-1] = c.lists[last-1].plus(c.lists[last])
	c.lists = slices.Delete(c.lists, last, last+1)
}

// finish returns all keys. The sorter must not be used afterwards.
func (c *keySorter) finish() keyList {
	if len(c.unsorted) > 0 || len(c.lists) == 0 {
		c.flush()
	}
	for len(c.lists) > 1 {
		c.mergeLast()
	}
	return c.lists[0]
}

// keyIndex looks keys up in a keyList, and remembers which were found.
type keyIndex struct {
	list       keyList
	seekPoints []seekPoint
	// claimed has a bit for each key.
	claimed []uint64
	// unclaimed counts the keys that are left.
	unclaimed int64
}

// seekPoint is an offset in the list at which decoding can start. before counts the keys before it, and at is the last of them.
type seekPoint struct {
	at     rowKey
	offset int
	before int64
}

const runsPerSeekPoint = 32

func newKeyIndex(list keyList) *keyIndex {
	r, w, count := &keyIndex{list: list, seekPoints: []seekPoint{{}}}, listReader{rest: list}, int64(0)
	for runs := 1; w.nextRun(); runs++ {
		if w.at, count = w.at.plus(w.step, w.left), count+w.left; runs%runsPerSeekPoint == 0 {
			r.seekPoints = append(r.seekPoints, seekPoint{w.at, len(list) - len(w.rest), count})
		}
	}
	r.claimed, r.unclaimed = make([]uint64, count/64+1), count
	return r
}

// rank counts the keys that are below k if limit is 0, and at or below k if it is 1.
func (r *keyIndex) rank(k rowKey, limit int) int64 {
	from := r.seekPoints[sort.Search(len(r.seekPoints)-1, func(i int) bool { return compareKeys(r.seekPoints[i+1].at, k) >= limit })]
	w, count := listReader{rest: r.list[from.offset:], at: from.at}, from.before
	for w.nextRun() {
		end := w.at.plus(w.step, w.left)
		if compareKeys(end, k) >= limit {
			return count + int64(sort.Search(int(w.left), func(i int) bool { return compareKeys(w.at.plus(w.step, int64(i+1)), k) >= limit }))
		}
		w.at, count = end, count+w.left
	}
	return count
}

// claim reports whether the list has the key, and whether the key has now been claimed more often than it is listed.
func (r *keyIndex) claim(k rowKey) (listed, surplus bool) {
	first, end := r.rank(k, 0), r.rank(k, 1)
	// Equal keys are claimed from the front.
	free := first + int64(sort.Search(int(end-first), func(i int) bool {
		n := first + int64(i)
		return r.claimed[n/64]&(1<<(n%64)) == 0
	}))
	if free == end {
		return first < end, first < end
	}
	r.claimed[free/64] |= 1 << (free % 64)
	r.unclaimed--
	return true, false
}
