package encode

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// The shape of DELTA_BINARY_PACKED blocks that Parquet-Java writes, and so every reader knows.
const (
	blockLength     = 128
	miniblockLength = 32
	miniblocks      = blockLength / miniblockLength
)

// appendDeltas writes at least one number as DELTA_BINARY_PACKED. Differences wrap around, as the format says.
func appendDeltas[T integer](out []byte, numbers []T) []byte {
	out = binary.AppendUvarint(out, blockLength)
	out = binary.AppendUvarint(out, miniblocks)
	out = binary.AppendUvarint(out, uint64(len(numbers)))
	out = binary.AppendVarint(out, int64(numbers[0]))
	for len(numbers) > 1 {
		length := min(blockLength, len(numbers)-1)
		out = appendDeltaBlock(out, numbers[0], numbers[1:1+length])
		numbers = numbers[length:]
	}
	return out
}

func appendDeltaBlock[T integer](out []byte, previous T, numbers []T) []byte {
	var block [blockLength]uint64
	least := numbers[0] - previous
	for i, number := range numbers {
		delta := number - previous
		block[i&(blockLength-1)], least, previous = uint64(delta), min(least, delta), number
	}
	out = binary.AppendVarint(out, int64(least))
	widths := len(out)
	out = append(out, make([]byte, miniblocks)...)
	for start := 0; start < len(numbers); start += miniblockLength {
		var all uint64
		deltas := block[start:min(start+miniblockLength, len(numbers))]
		for i := range deltas {
			deltas[i] -= uint64(least)
			all |= deltas[i]
		}
		width := bits.Len64(all)
		out[widths+start/miniblockLength] = byte(width)
		out = appendPacked(out, block[start:start+miniblockLength], uint(width))
	}
	return out
}

// deltaProbe is what a sample of a page says about its differences.
type deltaProbe struct {
	// bits is how many a difference takes.
	bits int
	// worthwhile is false for noise, and for repeated values between outliers, which compress better as they are.
	worthwhile bool
}

func probeDeltas[T integer](numbers []T) deltaProbe {
	const samples = 8
	total, repeats, seen := 0, 0, 0
	for start := 0; start+1 < len(numbers); start += max(blockLength, len(numbers)/samples) {
		block := numbers[start:min(start+blockLength/2, len(numbers))]
		least, most := block[1]-block[0], block[1]-block[0]
		for i, number := range block[1:] {
			delta := number - block[i]
			least, most = min(least, delta), max(most, delta)
			if delta == 0 {
				repeats++
			}
		}
		total, seen = total+len(block)*bits.Len64(uint64(most)-uint64(least)), seen+len(block)
	}
	if seen == 0 {
		return deltaProbe{}
	}
	width := (total + 3*seen/4) / seen
	return deltaProbe{bits: width, worthwhile: width < 8*int(unsafe.Sizeof(numbers[0]))-2 && (width <= 4 || 2*repeats < seen)}
}

// maxDictionaryEntries returns the size up to which a dictionary beats delta encoding. A tiny one nearly always does, since
// indexes keep a skewed distribution that deltas lose. A larger one costs more for its own page and in cache misses, so it has to
// save more bits per value.
func (p deltaProbe) maxDictionaryEntries() int {
	tiny, small, large := min(max(p.bits+1, 6), 10), min(p.bits-1, 12), min(p.bits-4, 30)
	return 1 << max(tiny, small, large)
}
