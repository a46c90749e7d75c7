package zframe

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

const (
	maxTableBits = 15
	// margin keeps a search so far from either end of its block or page that it may read whole words.
	margin = 24
	prime  = 0xCF1BBCDCB7A56463
	// sameOffset stands for the offset of the match before, if there are literals between the two.
	// Other offsets are stored plus offsetBias.
	sameOffset, offsetBias = 1, 3
)

// sequence is some literals and the match that follows them.
type sequence struct{ literals, length, offset uint32 }

// matcher finds the sequences of one page, block by block. Every match is checked against the bytes themselves.
type matcher struct {
	// table maps hashes to earlier positions in the page.
	table []uint32
	found []sequence
	// edge is the position of the next byte array's length.
	edge int
}

func (m *matcher) reset(page Page) {
	size := 1 << min(max(bits.Len(uint(len(page.Data)))-2, 8), maxTableBits)
	if cap(m.table) < size {
		m.table = make([]uint32, size)
	}
	m.table, m.edge = m.table[:size], page.ArraysAt
	clear(m.table)
}

// words reads a page without bounds checks.
type words struct{ start unsafe.Pointer }

func wordsOf(data []byte) words { return words{unsafe.Pointer(unsafe.SliceData(data))} }

// at returns the eight bytes from a position on, the first one lowest.
func (w words) at(position int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(w.start, position))[:])
}

// matchEnd returns how far the bytes from a position on repeat those at an offset before. It reads below limit+8.
func (w words) matchEnd(position, offset, limit int) int {
	for ; position < limit; position += 8 {
		if difference := w.at(position) ^ w.at(position-offset); difference != 0 {
			return position + bits.TrailingZeros64(difference)>>3
		}
	}
	return position
}

// matchStart returns from where on, not below floor, the bytes before a position repeat those at an offset before.
func (w words) matchStart(position, offset, floor int) int {
	for position > floor && position-offset >= 8 {
		if difference := w.at(position-8) ^ w.at(position-8-offset); difference != 0 {
			return max(floor, position-bits.LeadingZeros64(difference)>>3)
		}
		position -= 8
	}
	return max(floor, position)
}

// stored returns an offset as the format encodes it. A block never repeats an offset of an earlier block, since that block may
// end up stored raw.
func stored(offset, previous, literals int) uint32 {
	if offset == previous && literals > 0 {
		return sameOffset
	}
	return uint32(offset + offsetBias)
}

// search takes the first match of seven bytes that it finds, and takes longer steps the longer it finds none.
func (m *matcher) search(data []byte, from, to int) []sequence {
	const unhashed, patience = 8, 6
	page, table, found := wordsOf(data), m.table, m.found[:0]
	shift := uint(bits.LeadingZeros64(uint64(len(table)-1))) & 63
	slot := func(word uint64) *uint32 {
		return (*uint32)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(table)), 4*((word<<unhashed)*prime>>shift)))
	}
	previous, anchor, limit := 0, from, to-margin
	for at := max(from, 1); at < limit; {
		first, second := page.at(at), page.at(at+1)
		firstSlot, secondSlot := slot(first), slot(second)
		earlier, earlierSecond := int(*firstSlot), int(*secondSlot)
		*firstSlot, *secondSlot = uint32(at), uint32(at+1)
		switch {
		case previous > 0 && uint32(second>>8) == uint32(page.at(at+2-previous)):
			at, earlier = at+2, at+2-previous
		case (first^page.at(earlier))<<unhashed == 0:
		case (second^page.at(earlierSecond))<<unhashed == 0:
			at, earlier = at+1, earlierSecond
		default:
			at += 2 + (at-anchor)>>patience
			continue
		}
		offset := at - earlier
		// Most matches end within two words, and a branch on which of them would often be mispredicted.
		same := bits.TrailingZeros64(page.at(at+4) ^ page.at(earlier+4))
		same += bits.TrailingZeros64(page.at(at+12)^page.at(earlier+12)) & -(same >> 6)
		start, end := page.matchStart(at, offset, anchor), at+4+same>>3
		if same == 128 {
			end = page.matchEnd(end, offset, to-8)
		}
		found = append(found, sequence{uint32(start - anchor), uint32(end - start), stored(offset, previous, start-anchor)})
		if end < limit {
			*slot(page.at(at + 2)), *slot(page.at(end - 2)) = uint32(at+2), uint32(end-2)
		}
		previous, anchor, at = offset, end, end
	}
	m.found = found
	return found
}

// matchEdges looks for one match for each byte array. The match spans the array's length prefix, so it covers the end of the
// previous array and the start of this one. The candidates are the last offset, the last array with the same start, and the last
// array whose predecessor had the same end.
func (m *matcher) matchEdges(data []byte, from, to int) []sequence {
	const sameOffsetBonus, minMatch = 3, 4
	page, found := wordsOf(data), m.found[:0]
	mask := uint64(min(len(m.table), 1<<12) - 1)
	previous, anchor, at := 0, from, m.edge
	var next int
	for ; at >= 0 && at < to-margin; at = next {
		after := page.at(at)
		next = at + 4 + int(after&(MaxPage-1))
		if at < max(anchor, margin) {
			continue
		}
		before := page.at(at - 8)
		likeness := func(earlier int) int {
			earlier = max(earlier, 8)
			ahead := bits.TrailingZeros64(after^page.at(earlier)) >> 3
			return ahead + bits.LeadingZeros64(before^page.at(earlier-8))>>3*(ahead>>2-ahead>>3)
		}
		begins, follows := &m.table[after*prime>>52&mask], &m.table[(before+after<<56)*prime>>52&mask]
		best, score := int(*begins), likeness(int(*begins))
		if other := likeness(int(*follows)); other >= score {
			best, score = int(*follows), other
		}
		if previous > 0 && likeness(at-previous)+sameOffsetBonus >= max(score, minMatch+sameOffsetBonus) {
			best = at - previous
		}
		*begins, *follows = uint32(at), uint32(at)
		if uint32(page.at(best)) != uint32(after) {
			continue
		}
		offset := at - best
		start, end := page.matchStart(at, offset, anchor), page.matchEnd(at+minMatch, offset, to-8)
		found = append(found, sequence{uint32(start - anchor), uint32(end - start), stored(offset, previous, start-anchor)})
		previous, anchor = offset, end
	}
	m.found, m.edge = found, at
	return found
}
