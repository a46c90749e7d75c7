package merge

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// winner is the staged row that won a key.
type winner struct {
	hash, number uint64
	// at is where its key and order value lie in winners.values, and length how many bytes they take.
	at, length uint32
	deletes    bool
	// voids says that a tombstone came before, or is the winner, so that the table's row cannot compete.
	voids bool
}

// winnerSize covers a winner, its share of the filter and the directory, and its place in the keySet.
const winnerSize = 32 + 4 + 4 + 16

// winners holds those of a range of hashes, in rising order. Once indexed it is safe for concurrent use.
type winners struct {
	entries []winner
	values  []byte
	// Most of a table's keys miss the filter, which is small enough to stay in cache.
	filter hashFilter
	// directory gives the first entry of each stretch of 1<<shift hashes.
	directory []uint32
	shift     int
	// sample has the first keys, which are random ones. It often spares sorting all.
	sample *keySet
	all    func() *keySet

	limits *resource.Limits
	held   int64
}

func (w *winners) reset(limits *resource.Limits, expected int64) {
	w.limits, w.entries, w.values = limits, slices.Grow(w.entries[:0], int(expected)), w.values[:0]
}

func (w *winners) size() int64 { return int64(len(w.entries)*winnerSize + len(w.values)) }

func (w *winners) add(hash uint64, best candidate, voids bool) {
	w.entries = append(w.entries, winner{
		hash: hash, number: best.number(), at: uint32(len(w.values)), length: uint32(len(best) - keyAt),
		deletes: best.mark() != rows.Put, voids: voids,
	})
	if len(w.values)+len(best) > cap(w.values) {
		w.values = slices.Grow(w.values, len(w.values)+len(best)) // doubling leaves less garbage than append's steps
	}
	w.values = append(w.values, best[keyAt:]...)
}

func (w *winners) keyAndOrder(entry *winner) (key, order []byte) {
	return splitKeyAndOrder(w.values[entry.at : entry.at+entry.length])
}

// index prepares for mayBeIn, sift and find.
func (w *winners) index(form keyForm) {
	const sampleSize = 1024
	w.limits.Hold(w.size() - w.held)
	w.held = w.size()
	key := func(i uint64) []byte {
		key, _ := w.keyAndOrder(&w.entries[i])
		return key
	}
	w.sample = newKeySet(form, min(len(w.entries), sampleSize), key)
	w.all = sync.OnceValue(func() *keySet { return newKeySet(form, len(w.entries), key) })
	sizeBits := bits.Len(uint(len(w.entries)))
	w.filter, w.directory = newHashFilter(uint64(len(w.entries)), math.MaxInt64), w.directory[:0]
	w.filter.add(w.entries)
	if len(w.entries) == 0 {
		return
	}
	w.shift = max(bits.Len64(w.lastHash()-w.entries[0].hash)-sizeBits, 0)
	for i, entry := range w.entries {
		for stretch := (entry.hash - w.entries[0].hash) >> w.shift; uint64(len(w.directory)) <= stretch; {
			w.directory = append(w.directory, uint32(i))
		}
	}
}

func (w *winners) mayBeIn(test func(*keySet) bool) bool { return test(w.sample) || test(w.all()) }

func (w *winners) lastHash() uint64 { return w.entries[len(w.entries)-1].hash }

// sift keeps the lookups that may match, and brings what find will need for them into the cache.
// Within each loop no load depends on another, so their cache misses overlap. touched only keeps the loads alive.
func (w *winners) sift(lookups []lookup) (kept []lookup, touched byte) {
	var loaded [stride]uint64
	kept = slices.DeleteFunc(w.filter.sift(lookups), func(l lookup) bool { return !w.covers(l.hash) })
	for i := range kept {
		loaded[i] = uint64(w.start(kept[i].hash))
	}
	for i := range kept {
		loaded[i] = uint64(w.entries[loaded[i]].at)
	}
	for i := range kept {
		touched += w.values[loaded[i]]
	}
	return kept, touched
}

func (w *winners) covers(hash uint64) bool { return hash >= w.entries[0].hash && hash <= w.lastHash() }

func (w *winners) start(hash uint64) int { return int(w.directory[(hash-w.entries[0].hash)>>w.shift]) }

// find returns the winner of a key, or nil.
func (w *winners) find(hash uint64, key []byte) *winner {
	if !w.covers(hash) {
		return nil
	}
	for i := w.start(hash); i < len(w.entries) && w.entries[i].hash <= hash; i++ {
		if entry := &w.entries[i]; entry.hash == hash {
			if own, _ := w.keyAndOrder(entry); bytes.Equal(own, key) {
				return entry
			}
		}
	}
	return nil
}

func (w *winners) release() {
	if w.limits != nil {
		w.limits.Hold(-w.held)
	}
	*w = winners{}
}

// hashFilter has two bits set for each of some hashes, so that most other hashes are told from them by one load.
type hashFilter []uint64

// newHashFilter gives each hash 16 to 32 bits, or fewer if that would take more than most bytes.
func newHashFilter(hashes uint64, most int64) hashFilter {
	return make(hashFilter, 1<<max(min(bits.Len64(hashes)-2, bits.Len64(uint64(most))-4), 0))
}

func (f hashFilter) size() int64 { return 8 * int64(len(f)) }

func (f hashFilter) bitsOf(hash uint64) (word *uint64, mask uint64) {
	return &f[hash>>12&uint64(len(f)-1)], 1<<(hash&63) | 1<<(hash>>6&63)
}

func (f hashFilter) add(entries []winner) {
	for i := range entries {
		word, mask := f.bitsOf(entries[i].hash)
		*word |= mask
	}
}

// sift keeps those of a stride's lookups that may match. No load depends on another, so their cache misses overlap.
func (f hashFilter) sift(lookups []lookup) []lookup {
	var lacking [stride]uint64
	for i := range lookups {
		word, mask := f.bitsOf(lookups[i].hash)
		lacking[i] = mask &^ *word
	}
	kept := lookups[:0]
	for i := range lookups {
		if lacking[i] == 0 {
			kept = append(kept, lookups[i])
		}
	}
	return kept
}
