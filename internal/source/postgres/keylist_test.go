package postgres

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func unpack(list packed) (marks []mark) {
	for w := (walk{rest: list}); w.next(); {
		marks = append(marks, w.at)
	}
	return marks
}

func TestPackedMarksActAsAMultiset(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		draw := func() mark {
			values := []int64{0, math.MinInt64, math.MaxInt64, random.Int64N(300) - 150, int64(random.Uint64())}
			if seed%2 == 0 {
				return mark{hi: values[3]}
			}
			return mark{values[random.IntN(5)], values[random.IntN(5)]}
		}
		fill := func() (packed, map[mark]int) {
			var c collector
			counts := map[mark]int{}
			for range random.IntN(900) {
				m := draw()
				c.add(m)
				if counts[m]++; random.IntN(100) == 0 {
					c.pack()
				}
			}
			return c.finish(), counts
		}
		a, inA := fill()
		b, inB := fill()
		var rest []mark
		for m, count := range inA {
			rest = append(rest, slices.Repeat([]mark{m}, max(0, count-inB[m]))...)
		}
		if slices.SortFunc(rest, compareMarks); !slices.Equal(unpack(a.minus(b)), rest) || !slices.Equal(unpack(a.plus(b).minus(b)), unpack(a)) {
			t.Fatalf("seed %d: sums and differences are wrong", seed)
		}
		r, met := newRoll(a), map[mark]int{}
		for _, m := range slices.Concat(unpack(b), unpack(a), unpack(b)) {
			met[m]++
			if listed, surplus := r.claim(m); listed != (inA[m] > 0) || surplus != (listed && met[m] > inA[m]) {
				t.Fatalf("seed %d: %v, listed %d times and met %d times, gave %v and %v", seed, m, inA[m], met[m], listed, surplus)
			}
		}
	}
}
