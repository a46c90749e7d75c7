package postgres

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func unpack(list keyList) (keys []rowKey) {
	for w := (listReader{rest: list}); w.next(); {
		keys = append(keys, w.at)
	}
	return keys
}

func TestAKeyListActsAsAMultiset(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		draw := func() rowKey {
			values := []int64{0, math.MinInt64, math.MaxInt64, random.Int64N(300) - 150, int64(random.Uint64())}
			if seed%2 == 0 {
				return rowKey{hi: values[3]}
			}
			return rowKey{values[random.IntN(5)], values[random.IntN(5)]}
		}
		fill := func() (keyList, map[rowKey]int) {
			var c keySorter
			counts := map[rowKey]int{}
			for range random.IntN(900) {
				m := draw()
				c.add(m)
				if counts[m]++; random.IntN(100) == 0 {
					c.flush()
				}
			}
			return c.finish(), counts
		}
		a, inA := fill()
		b, inB := fill()
		var rest []rowKey
		for m, count := range inA {
			rest = append(rest, slices.Repeat([]rowKey{m}, max(0, count-inB[m]))...)
		}
		if slices.SortFunc(rest, compareKeys); !slices.Equal(unpack(a.minus(b)), rest) || !slices.Equal(unpack(a.plus(b).minus(b)), unpack(a)) {
			t.Fatalf("seed %d: sums and differences are wrong", seed)
		}
		r, met := newKeyIndex(a), map[rowKey]int{}
		for _, m := range slices.Concat(unpack(b), unpack(a), unpack(b)) {
			met[m]++
			if listed, surplus := r.claim(m); listed != (inA[m] > 0) || surplus != (listed && met[m] > inA[m]) {
				t.Fatalf("seed %d: %v, listed %d times and met %d times, gave %v and %v", seed, m, inA[m], met[m], listed, surplus)
			}
		}
	}
}
