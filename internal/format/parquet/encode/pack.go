package encode

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// appendPacked packs numbers of at most width bits each, lowest bit first. They must fill whole bytes.
func appendPacked[T byte | uint32 | uint64](out []byte, numbers []T, width uint) []byte {
	at, end := len(out), len(out)+len(numbers)*int(width)/8
	out = slices.Grow(out, end-at+8)[:end+8]
	switch {
	case width == 0:
	case width <= 14:
		var pending uint64
		var used uint
		for ; len(numbers) >= 4; numbers = numbers[4:] {
			pending |= (uint64(numbers[0]) | uint64(numbers[1])<<(width&63) |
				(uint64(numbers[2])|uint64(numbers[3])<<(width&63))<<(2*width&63)) << (used & 63)
			binary.LittleEndian.PutUint64(out[at:at+8], pending)
			used += 4 * width
			at, pending, used = at+int(used>>3), pending>>(used&56), used&7
		}
	default:
		packWide(out[at:], numbers, width)
	}
	return out[:end]
}

func packWide[T byte | uint32 | uint64](out []byte, numbers []T, width uint) {
	var pending uint64
	var used uint
	at := 0
	for _, number := range numbers {
		pending |= uint64(number) << (used & 63)
		if used += width; used >= 64 {
			binary.LittleEndian.PutUint64(out[at:at+8], pending)
			at, used = at+8, used-64
			pending = uint64(number) >> 1 >> ((width - used - 1) & 63)
		}
	}
	binary.LittleEndian.PutUint64(out[at:at+8], pending)
}

// appendBits packs bytes that are 0 or 1.
func appendBits(out, flags []byte) []byte {
	const gather = 0x0102040810204080 // moves the lowest bit of each byte into the top byte
	for ; len(flags) >= 8; flags = flags[8:] {
		out = append(out, byte(binary.LittleEndian.Uint64(flags)*gather>>56))
	}
	if len(flags) > 0 {
		var last [8]byte
		copy(last[:], flags)
		out = appendBits(out, last[:])
	}
	return out
}

// appendHybrid writes numbers in Parquet's mix of runs and packed groups of eight.
func appendHybrid[T byte | uint32](out []byte, numbers []T, width uint) []byte {
	// A run has to save more than the two headers that it costs.
	minRun := max(8, 32/int(max(width, 1)))
	packedFrom := 0
	for at := 0; at+minRun <= len(numbers); {
		group := numbers[at : at+8]
		first := group[0]
		if (first^group[1])|(first^group[2])|(first^group[3])|(first^group[4])|(first^group[5])|(first^group[6])|(first^group[7]) != 0 {
			at += 8
			continue
		}
		end := at + 8
		for end < len(numbers) && numbers[end] == first {
			end++
		}
		if end-at < minRun {
			at += (end - at + 7) &^ 7
			continue
		}
		out = appendGroups(out, numbers[packedFrom:at], width)
		out = appendRun(out, uint32(first), end-at, width)
		at, packedFrom = end, end
	}
	return appendGroups(out, numbers[packedFrom:], width)
}

func appendRun(out []byte, number uint32, count int, width uint) []byte {
	out = binary.AppendUvarint(out, uint64(count)<<1)
	return binary.LittleEndian.AppendUint32(out, number)[:len(out)+int(width+7)/8]
}

// appendGroups pads the last group with zeros, so only a page's last numbers may leave one unfilled.
func appendGroups[T byte | uint32](out []byte, numbers []T, width uint) []byte {
	if len(numbers) == 0 {
		return out
	}
	out = binary.AppendUvarint(out, uint64(len(numbers)+7)/8<<1|1)
	whole := len(numbers) &^ 7
	out = appendPacked(out, numbers[:whole], width)
	if whole < len(numbers) {
		var last [8]T
		copy(last[:], numbers[whole:])
		out = appendPacked(out, last[:], width)
	}
	return out
}

// appendLevels writes the levels of count entries behind their length. No levels means that all are the greatest.
func appendLevels(out, levels []byte, count int, greatest byte) []byte {
	if greatest == 0 {
		return out
	}
	start, width := len(out), uint(bits.Len8(greatest))
	out = append(out, 0, 0, 0, 0)
	if len(levels) == 0 {
		out = appendRun(out, uint32(greatest), count, width)
	} else {
		out = appendHybrid(out, levels, width)
	}
	binary.LittleEndian.PutUint32(out[start:], uint32(len(out)-start-4))
	return out
}
