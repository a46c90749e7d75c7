package postgres

import (
	"encoding/binary"
	"slices"
	"sort"
)

// packed is marks in order, with repeats, as runs of equal steps from the zero mark. A run is three varints: the step's
// hi and lo, and how often it is taken. Ids without gaps are one run, however many they are.
type packed []byte

// walk reads a packed list. at is the latest mark, and the run has left more.
type walk struct {
	rest     packed
	at, step mark
	left     int64
}

// nextRun reports false at the end, and leaves something in rest if that is not a run.
func (w *walk) nextRun() bool {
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
	w.rest, w.step, w.left = rest, mark{fields[0], fields[1]}, fields[2]
	return true
}

func (w *walk) next() bool {
	if w.left == 0 && !w.nextRun() {
		return false
	}
	w.at, w.left = w.at.plus(w.step, 1), w.left-1
	return true
}

// packer takes marks in order.
type packer struct {
	done     packed
	at, step mark
	times    int64
}

func (p *packer) add(m mark) {
	if step := m.plus(p.at, -1); step != p.step {
		p.flush()
		p.step = step
	}
	p.at, p.times = m, p.times+1
}

func (p *packer) flush() packed {
	if p.times > 0 {
		p.done = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(p.done, p.step.hi), p.step.lo), p.times)
	}
	p.times = 0
	return p.done
}

// plus returns the marks of both lists.
func (a packed) plus(b packed) packed {
	out, x, y := packer{done: make(packed, 0, len(a)+len(b))}, walk{rest: a}, walk{rest: b}
	for inX, inY := x.next(), y.next(); inX || inY; {
		if !inY || inX && compareMarks(x.at, y.at) <= 0 {
			out.add(x.at)
			inX = x.next()
		} else {
			out.add(y.at)
			inY = y.next()
		}
	}
	return out.flush()
}

// minus returns a, with one mark taken away for each that b has too.
func (a packed) minus(b packed) packed {
	if len(b) == 0 {
		return a
	}
	out, x, y := packer{}, walk{rest: a}, walk{rest: b}
	for inY := y.next(); x.next(); {
		for inY && compareMarks(y.at, x.at) < 0 {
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

// sortedAtOnce is how many marks are held unpacked.
const sortedAtOnce = 1 << 16

// collector packs marks that come in any order. Lists are merged in pairs of like rank, as a binary counter carries.
type collector struct {
	loose []mark
	lists []packed
	added int
}

func (c *collector) add(m mark) {
	if c.loose = append(c.loose, m); len(c.loose) == sortedAtOnce {
		c.pack()
	}
}

func (c *collector) pack() {
	slices.SortFunc(c.loose, compareMarks)
	var out packer
	for _, m := range c.loose {
		out.add(m)
	}
	c.loose = c.loose[:0]
	c.addList(out.flush())
}

func (c *collector) addList(list packed) {
	c.lists, c.added = append(c.lists, list), c.added+1
	for n := c.added; n%2 == 0; n /= 2 {
		c.mergeLast()
	}
}

func (c *collector) mergeLast() {
	last := len(c.lists) - 1
	c.lists[last-1] = c.lists[last-1].plus(c.lists[last])
	c.lists = slices.Delete(c.lists, last, last+1)
}

// finish ends the collector's use.
func (c *collector) finish() packed {
	if len(c.loose) > 0 || len(c.lists) == 0 {
		c.pack()
	}
	for len(c.lists) > 1 {
		c.mergeLast()
	}
	return c.lists[0]
}

// roll finds marks in a packed list, and ticks them off.
type roll struct {
	list  packed
	stops []stop
	// claimed has a bit for each mark.
	claimed []uint64
}

// stop is a place from which the list can be read: after so many marks, of which at is the last.
type stop struct {
	at     mark
	offset int
	before int64
}

const runsPerStop = 32

func newRoll(list packed) *roll {
	r, w, count := &roll{list: list, stops: []stop{{}}}, walk{rest: list}, int64(0)
	for runs := 1; w.nextRun(); runs++ {
		if w.at, count = w.at.plus(w.step, w.left), count+w.left; runs%runsPerStop == 0 {
			r.stops = append(r.stops, stop{w.at, len(list) - len(w.rest), count})
		}
	}
	r.claimed = make([]uint64, count/64+1)
	return r
}

// rank counts the marks whose comparison with m is below limit.
func (r *roll) rank(m mark, limit int) int64 {
	from := r.stops[sort.Search(len(r.stops)-1, func(i int) bool { return compareMarks(r.stops[i+1].at, m) >= limit })]
	w, count := walk{rest: r.list[from.offset:], at: from.at}, from.before
	for w.nextRun() {
		end := w.at.plus(w.step, w.left)
		if compareMarks(end, m) >= limit {
			return count + int64(sort.Search(int(w.left), func(i int) bool { return compareMarks(w.at.plus(w.step, int64(i+1)), m) >= limit }))
		}
		w.at, count = end, count+w.left
	}
	return count
}

// claim reports whether the list has a mark, and whether it has it less often than it has now been met.
func (r *roll) claim(m mark) (listed, surplus bool) {
	first, end := r.rank(m, 0), r.rank(m, 1)
	// Equal marks are claimed from the front.
	free := first + int64(sort.Search(int(end-first), func(i int) bool {
		n := first + int64(i)
		return r.claimed[n/64]&(1<<(n%64)) == 0
	}))
	if free == end {
		return first < end, first < end
	}
	r.claimed[free/64] |= 1 << (free % 64)
	return true, false
}
