package json

// This file finds the new keys that could be a withheld or tested one under another name: they never share an object with it,
// and mostly come after its last. Keys of two kinds of record, which take turns, are not among them.

// maxWatched is how many such keys of one place are followed.
const maxWatched = 64

// company follows the keys of a run of records, in their order. It is for one goroutine, and a nil one follows nothing.
type company struct {
	objects int
	// open has the keys of the objects that have begun and not ended.
	open  []*ruling
	spans map[*ruling]*span
}

// span says in which objects of a run a key has been.
type span struct {
	first, last, sum, count int
	// with has the bits of the watched keys that it has shared one with.
	with uint64
}

// end is where the key stops, but for stragglers.
func (s *span) end() int { return min(s.last, 2*s.sum/s.count-s.first) }

// begin starts an object, and returns what end needs.
func (c *company) begin(s *sieve) (start int) {
	if c == nil {
		return 0
	}
	s.objects.Add(1)
	return len(c.open)
}

func (c *company) add(r *ruling) {
	if c == nil {
		return
	}
	if r.count.Add(1); r.bit != 0 || r.isNew {
		c.open = append(c.open, r)
	}
}

func (c *company) end(start int) {
	if c == nil {
		return
	}
	var watched uint64
	for _, r := range c.open[start:] {
		watched |= r.bit
	}
	c.objects++
	for _, r := range c.open[start:] {
		s := c.spans[r]
		if s == nil {
			s = &span{first: c.objects}
			c.spans[r] = s
		}
		s.last, s.sum, s.count, s.with = c.objects, s.sum+c.objects, s.count+1, s.with|watched
	}
	c.open = c.open[:start]
}

// EndRun says that the records to come do not follow those so far, as in another partition of a topic.
func (g *Guesser) EndRun() {
	c := g.copier.company
	if c == nil {
		return
	}
	for old, olds := range c.spans {
		if old.bit == 0 {
			continue
		}
		old.sieve.mu.Lock()
		for r, s := range c.spans {
			pair := [2]*ruling{old, r}
			switch {
			case r.sieve != old.sieve:
			case s.with&old.bit != 0:
				old.sieve.beside[pair] = together
			case s.sum/s.count < olds.end():
				old.sieve.beside[pair] += int64(s.count)
			}
		}
		old.sieve.mu.Unlock()
	}
	clear(c.spans)
}

// together outweighs any count of records.
const together = 1 << 60

// follows reports whether a new key could have taken an old one's place.
func (s *sieve) follows(oldKey, newKey string) bool {
	old, r := s.rule(oldKey), s.rule(newKey)
	most := (r.count.Load() + 1) / 2
	if s.choice.WasHeld(newKey) {
		most = together // Only an object with both clears a key that an earlier load has doubted.
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return old.bit != 0 && r.isNew && s.beside[[2]*ruling{old, r}] < most
}
