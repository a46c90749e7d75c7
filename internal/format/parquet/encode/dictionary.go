package encode

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"github.com/lakeload/lakeload/internal/data/rows"
)

// dictionarySample is the most values that are indexed before deciding whether to keep a new dictionary.
const dictionarySample = 2048

// dictionary numbers the distinct values of a chunk. Floats are told apart by their bits.
type dictionary struct {
	values
	// slots is a hash table with linear probing, at most a quarter full. 0 is free, and n is entry n-1.
	slots []uint32
	shift uint
	// keys identify byte arrays: up to 16 bytes are the key itself, and longer ones are hashed.
	keys       []arrayKey
	multiplier uint64
	seed       maphash.Seed

	maxEntries, maxBytes int
}

type arrayKey struct {
	low, high uint64
	length    int
}

func newDictionary(maxEntries, maxBytes int) *dictionary {
	const slotBits = 6
	return &dictionary{
		slots: make([]uint32, 1<<slotBits), shift: 64 - slotBits, multiplier: rand.Uint64() | 1<<63 | 1, seed: maphash.MakeSeed(),
		maxEntries: maxEntries, maxBytes: maxBytes,
	}
}

func (d *dictionary) memory() int64 {
	return int64(cap(d.data) + 4*cap(d.ends) + 4*len(d.slots) + 24*cap(d.keys))
}

func (d *dictionary) indexWidth() uint { return uint(max(1, bits.Len(uint(d.count-1)))) }

// index sets the index of each value, and reports whether the dictionary is still worthwhile. If not, the dictionary keeps the
// entries that it had before, and index must not be called again. only says that the chunk has no other page.
func (d *dictionary) index(column *leaf, v *values, indexes []uint32, only bool) bool {
	before, sample, worthwhile := d.values, 0, true
	if d.count == 0 {
		if sample = min(v.count, dictionarySample); only {
			sample, d.maxEntries = min(sample, 32+v.count/4), min(d.maxEntries, v.count)
		}
		worthwhile = d.indexRange(column, v, 0, indexes[:sample]) && d.likelyToFit(indexes[:sample])
	}
	worthwhile = worthwhile && d.indexRange(column, v, sample, indexes[sample:])
	if worthwhile && only {
		worthwhile = d.plainSize(column)+v.count*int(d.indexWidth())/8 < v.plainSize(column)*7/8
	}
	if !worthwhile {
		d.values, d.slots, d.keys = before, nil, nil
	}
	return worthwhile
}

// likelyToFit guesses from the repeats among the first values whether all the distinct ones will fit:
// n draws from N values repeat about n²/2N times. A run of one value counts as one draw.
func (d *dictionary) likelyToFit(indexes []uint32) bool {
	n := 1
	for i, index := range indexes[1:] {
		if index != indexes[i] {
			n++
		}
	}
	repeats := n - d.count
	if repeats > n/4 {
		return true
	}
	distinct := n * n / (2*repeats + 1)
	return distinct <= 2*d.maxEntries && distinct*(len(d.data)/d.count+4) <= d.maxBytes
}

func (d *dictionary) indexRange(column *leaf, v *values, from int, indexes []uint32) bool {
	switch {
	case column.physical == typeBytes || column.physical == typeFixed:
		return d.indexArrays(v, from, indexes)
	case column.stored == 4:
		return indexNumbers(d, rows.View[uint32](v.data)[from:], indexes)
	default:
		return indexNumbers(d, rows.View[uint64](v.data)[from:], indexes)
	}
}

func (d *dictionary) full(adding int) bool {
	return d.count >= d.maxEntries || len(d.data)+4*d.count+adding > d.maxBytes
}

func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return (high ^ low) * 0x9E3779B97F4A7C15
}

func indexNumbers[T uint32 | uint64](d *dictionary, numbers []T, indexes []uint32) bool {
	for done := 0; ; {
		found, free := findNumbers(d, numbers[done:len(indexes)], indexes[done:])
		if done += found; done == len(indexes) {
			return true
		}
		if d.full(0) {
			return false
		}
		d.data = append(grow(d.data, 8), rows.View[byte](numbers[done:done+1])...)
		d.claim(free, func(entry int) uint64 { return mix(uint64(rows.View[T](d.data)[entry]), d.multiplier) })
	}
}

// findNumbers indexes numbers up to the first new one, and returns how many those are and the new one's slot.
func findNumbers[T uint32 | uint64](d *dictionary, numbers []T, indexes []uint32) (found, free int) {
	slots, entries, multiplier, shift := d.slots, rows.View[T](d.data), d.multiplier, d.shift&63
	indexes = indexes[:len(numbers)]
	for i, number := range numbers {
		for at := int(mix(uint64(number), multiplier) >> shift); ; at = (at + 1) & (len(slots) - 1) {
			entry := slots[at] - 1
			if uint(entry) >= uint(len(entries)) {
				return i, at
			}
			if entries[entry] == number {
				indexes[i] = entry
				break
			}
		}
	}
	return len(numbers), 0
}

func (d *dictionary) hashKey(key arrayKey) uint64 {
	return mix(key.low+uint64(key.length), d.multiplier) + key.high*d.multiplier
}

func (d *dictionary) indexArrays(v *values, from int, indexes []uint32) bool {
	data, start := v.padded(), 0
	if from > 0 {
		start = int(v.ends[from-1])
	}
	for i, end := range v.ends[from:][:len(indexes)] {
		key := arrayKey{length: int(end) - start}
		if key.length <= 16 {
			key.low, key.high = word(data, start, key.length), word(data, start+8, max(key.length-8, 0))
		} else {
			key.low = maphash.Bytes(d.seed, data[start:end])
		}
		for at := int(d.hashKey(key) >> (d.shift & 63)); ; at = (at + 1) & (len(d.slots) - 1) {
			if d.slots[at] == 0 {
				if indexes[i] = uint32(d.count); !d.addArray(at, key, data[start:end]) {
					return false
				}
				break
			}
			entry := d.slots[at] - 1
			if known := &d.keys[entry]; (known.low^key.low)|(known.high^key.high)|uint64(known.length^key.length) == 0 &&
				(key.length <= 16 || bytes.Equal(d.data[int(d.ends[entry])-key.length:d.ends[entry]], data[start:end])) {
				indexes[i] = entry
				break
			}
		}
		start = int(end)
	}
	return true
}

func (d *dictionary) addArray(at int, key arrayKey, value []byte) bool {
	if d.full(len(value)) {
		return false
	}
	d.data = append(grow(d.data, len(value)), value...)
	d.ends, d.keys = append(grow(d.ends, 1), int32(len(d.data))), append(grow(d.keys, 1), key)
	d.claim(at, func(entry int) uint64 { return d.hashKey(d.keys[entry]) })
	return true
}

// claim gives a free slot to the entry that was just appended.
func (d *dictionary) claim(at int, hash func(entry int) uint64) {
	d.count++
	d.slots[at] = uint32(d.count)
	// A small table is kept emptier still: a collision costs a mispredicted branch for each value that meets it.
	const smallTable = 1 << 14
	if 4*d.count <= len(d.slots) && (16*d.count <= len(d.slots) || len(d.slots) >= min(smallTable, d.maxBytes/16)) {
		return
	}
	d.slots, d.shift = make([]uint32, 2*len(d.slots)), d.shift-1
	for entry := range d.count {
		at = int(hash(entry) >> d.shift)
		for d.slots[at] != 0 {
			at = (at + 1) & (len(d.slots) - 1)
		}
		d.slots[at] = uint32(entry + 1)
	}
}
