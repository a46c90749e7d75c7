package zframe

import (
	"encoding/binary"
	"slices"
)

const maxCodeBits = 11

// huffman writes the literals section of a block.
type huffman struct {
	counts [256]uint32
	// used lists the bytes that occur, in rising order.
	used []byte
	// codes has each byte's code above eight bits of its length.
	codes [256]uint32
	// pairs is the same for two bytes at once. It is set only for the pairs of used, and only if those are few.
	pairs   *[1 << 16]uint32
	weights fseTable
}

func (h *huffman) append(out, literals []byte) []byte {
	const raw, coded, longSizes, codedHeader, worthCounting = 0, 2, 3 << 2, 5, 64
	if len(literals) >= worthCounting {
		start := len(out) + codedHeader
		if whole, paid := h.appendCoded(append(out, make([]byte, codedHeader)...), literals); paid {
			var header [8]byte
			binary.LittleEndian.PutUint64(header[:], coded|longSizes|uint64(len(literals))<<4|uint64(len(whole)-start)<<22)
			copy(whole[start-codedHeader:start], header[:])
			return whole
		}
	}
	header := raw | longSizes | uint32(len(literals))<<4
	return append(binary.LittleEndian.AppendUint32(out, header)[:len(out)+3], literals...)
}

// appendCoded adds a code's description and four streams, unless that saves too little.
func (h *huffman) appendCoded(out, literals []byte) (whole []byte, paid bool) {
	const streams, jumpTable = 4, 6
	if h.count(literals); len(h.used) < 2 {
		return nil, false
	}
	start := len(out)
	lengths, longest := h.codeLengths(len(literals))
	out, described := h.appendDescription(out, &lengths, longest)
	size := h.assignCodes(&lengths, longest)/8 + jumpTable + streams
	if !described || len(out)-start+size >= len(literals)-len(literals)/64 {
		return nil, false
	}
	paired := h.pairUp(len(literals))
	jumps, quarter := len(out), (len(literals)+3)/streams
	out = slices.Grow(out, size+16)[:jumps+jumpTable]
	for i := range streams {
		before := len(out)
		out = h.appendStream(out, literals[i*quarter:min((i+1)*quarter, len(literals))], paired)
		if i < streams-1 {
			binary.LittleEndian.PutUint16(out[jumps+2*i:], uint16(len(out)-before))
		}
	}
	return out, true
}

// count spreads the bytes over four tables, since an increment has to wait for the last one of the same counter.
func (h *huffman) count(literals []byte) {
	var tables [4][256]uint32
	page, at := wordsOf(literals), 0
	for ; at+8 <= len(literals); at += 8 {
		word := page.at(at)
		tables[0][byte(word)]++
		tables[1][byte(word>>8)]++
		tables[2][byte(word>>16)]++
		tables[3][byte(word>>24)]++
		tables[0][byte(word>>32)]++
		tables[1][byte(word>>40)]++
		tables[2][byte(word>>48)]++
		tables[3][byte(word>>56)]++
	}
	for _, symbol := range literals[at:] {
		tables[0][symbol]++
	}
	h.used = h.used[:0]
	for symbol := range h.counts {
		h.counts[symbol] = tables[0][symbol] + tables[1][symbol] + tables[2][symbol] + tables[3][symbol]
		if h.counts[symbol] > 0 {
			h.used = append(h.used, byte(symbol))
		}
	}
}

// codeLengths builds a Huffman tree. While the tree is too deep, it raises the counts of the rarest bytes and builds it again.
func (h *huffman) codeLengths(total int) (lengths [256]uint8, longest uint8) {
	var room [256]uint32
	byCount := room[:len(h.used)]
	for i, symbol := range h.used {
		byCount[i] = h.counts[symbol]<<8 | uint32(symbol)
	}
	slices.Sort(byCount)
	for floor := uint32(total>>maxCodeBits + 1); ; floor += floor/2 + 1 {
		depths := treeDepths(byCount, floor)
		if longest = depths[0]; longest <= maxCodeBits {
			for i, entry := range byCount {
				lengths[byte(entry)] = depths[i]
			}
			return lengths, longest
		}
	}
}

// treeDepths joins the two lightest nodes until one is left. Leaves and inner nodes both come in rising weight,
// so those two are at the front of either list, and no leaf is deeper than the first.
func treeDepths(byCount []uint32, floor uint32) (depths [512]uint8) {
	var weights [512]uint32
	var parents [512]uint16
	leaves := len(byCount)
	for i, entry := range byCount {
		weights[i] = max(entry>>8, floor)
	}
	for leaf, inner, joined := 0, leaves, leaves; joined < 2*leaves-1; joined++ {
		for range 2 {
			lightest := &inner
			if leaf < leaves && (inner == joined || weights[leaf] <= weights[inner]) {
				lightest = &leaf
			}
			weights[joined], parents[*lightest] = weights[joined]+weights[*lightest], uint16(joined)
			*lightest++
		}
	}
	for node := 2*leaves - 3; node >= 0; node-- {
		depths[node] = depths[parents[node]] + 1
	}
	return depths
}

// assignCodes numbers the codes from the longest on, as the format prescribes, and returns the literals' size in bits.
func (h *huffman) assignCodes(lengths *[256]uint8, longest uint8) (size int) {
	var perLength, next [maxCodeBits + 1]uint32
	for _, symbol := range h.used {
		perLength[lengths[symbol]]++
		size += int(h.counts[symbol]) * int(lengths[symbol])
	}
	for length := longest; length > 1; length-- {
		next[length-1] = (next[length] + perLength[length]) / 2
	}
	for _, symbol := range h.used {
		length := lengths[symbol]
		h.codes[symbol] = next[length]<<8 | uint32(length)
		next[length]++
	}
	return size
}

// appendDescription writes a weight for each byte below the greatest in use, if either form can hold them.
func (h *huffman) appendDescription(out []byte, lengths *[256]uint8, longest uint8) (whole []byte, described bool) {
	const maxPlain, maxCodedBytes = 128, 127
	var room [256]uint8
	count := int(h.used[len(h.used)-1])
	for _, symbol := range h.used[:len(h.used)-1] {
		room[symbol] = longest + 1 - lengths[symbol]
	}
	start := len(out)
	out = h.weights.appendInterleaved(append(out, 0), room[:count])
	if size := len(out) - start - 1; size > 0 && size <= maxCodedBytes && (count > maxPlain || size <= count/2) {
		out[start] = byte(size)
		return out, true
	}
	out = append(out[:start], byte(maxCodedBytes+count))
	for i := 0; i < count; i += 2 {
		out = append(out, room[i]<<4|room[i+1])
	}
	return out, count <= maxPlain
}

// pairUp fills pairs, if there are enough literals to repay that.
func (h *huffman) pairUp(literals int) bool {
	const manyLiterals = 8 << 10
	if literals < manyLiterals || 6*len(h.used)*len(h.used) > literals {
		return false
	}
	if h.pairs == nil {
		h.pairs = new([1 << 16]uint32)
	}
	for _, second := range h.used {
		row, low := (*[256]uint32)(h.pairs[int(second)<<8:]), h.codes[second]
		for _, first := range h.used {
			high := h.codes[first]
			row[first] = high&^0xFF<<(low&31) + low + high&0xFF
		}
	}
	return true
}

// appendStream writes the last byte first, since a decoder reads backwards. out must have room and 8 bytes more.
func (h *huffman) appendStream(out, literals []byte, paired bool) []byte {
	w, codes, pairs := bitWriter{at: len(out)}, &h.codes, h.pairs
	out = out[:cap(out)]
	page, left := wordsOf(literals), len(literals)
	if paired {
		for ; left >= 8; left -= 8 {
			word := page.at(left - 8)
			w = w.add(join(pairs[word>>48], pairs[uint16(word>>32)])).flush(out)
			w = w.add(join(pairs[uint16(word>>16)], pairs[uint16(word)])).flush(out)
		}
	}
	for ; left >= 4; left -= 4 {
		four := (*[4]byte)(literals[left-4 : left])
		w = w.add(join(codes[four[3]], codes[four[2]])).add(join(codes[four[1]], codes[four[0]])).flush(out)
	}
	for ; left > 0; left-- {
		w = w.add(join(codes[literals[left-1]], 0))
	}
	return w.add(1, 1).end(out)
}

func join(low, high uint32) (value uint64, width uint8) {
	return uint64(low>>8) | uint64(high>>8)<<(low&63), uint8(low + high)
}
