package merge

import "math/bits"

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
