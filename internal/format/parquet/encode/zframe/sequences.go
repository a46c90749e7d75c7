package zframe

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"
)

const minMatchLength = 3

// lengthCodes give the symbol for a literal or match length, and how many of the length's low bits follow it.
type lengthCodes struct {
	// short covers the lengths below 128. From there on each power of two has a symbol.
	short [128]struct{ symbol, bits uint8 }
	// longBias added to a long length's highest bit gives its symbol.
	longBias uint8
}

func newLengthCodes(exact int, widths []uint8, longBias uint8) (codes lengthCodes) {
	length := 0
	for symbol, width := range append(make([]uint8, exact), widths...) {
		for range 1 << width {
			codes.short[length].symbol, codes.short[length].bits = uint8(symbol), width
			length++
		}
	}
	codes.longBias = longBias
	return codes
}

var lengthTables = sync.OnceValue(func() *[2]lengthCodes {
	return &[2]lengthCodes{
		newLengthCodes(16, []uint8{1, 1, 1, 1, 2, 2, 3, 3, 4, 6}, 19),
		newLengthCodes(32, []uint8{1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5}, 36),
	}
})

func (c *lengthCodes) of(length uint32) (symbol, width uint8) {
	if length < uint32(len(c.short)) {
		return c.short[length].symbol, c.short[length].bits
	}
	width = uint8(bits.Len32(length) - 1)
	return width + c.longBias, width
}

// codedSequence is a sequence's three symbols, and the bits that follow them.
type codedSequence struct {
	extra                               uint64
	literals, length, offset, extraBits uint8
}

// sequenceCoder writes the sequences section of a block.
type sequenceCoder struct {
	coded                      []codedSequence
	literals, offsets, lengths fseTable
}

func (c *sequenceCoder) append(out []byte, found []sequence) []byte {
	const twoBytes, threeBytes = 0x80, 0x7F00
	switch count := len(found); {
	case count == 0:
		return append(out, 0)
	case count < twoBytes:
		out = append(out, byte(count))
	case count < threeBytes:
		out = append(out, byte(count>>8)+twoBytes, byte(count))
	default:
		out = binary.LittleEndian.AppendUint16(append(out, 0xFF), uint16(count-threeBytes))
	}
	c.assignSymbols(found)
	c.literals.build(len(found), 9)
	c.offsets.build(len(found), 8)
	c.lengths.build(len(found), 9)
	out = append(out, c.literals.mode()<<6|c.offsets.mode()<<4|c.lengths.mode()<<2)
	return c.appendStream(c.lengths.appendDescription(c.offsets.appendDescription(c.literals.appendDescription(out))))
}

func (c *sequenceCoder) assignSymbols(found []sequence) {
	c.coded = slices.Grow(c.coded[:0], len(found))[:len(found)]
	clear(c.literals.counts[:])
	clear(c.offsets.counts[:])
	clear(c.lengths.counts[:])
	tables, coded := lengthTables(), c.coded
	for i, s := range found {
		literals, literalBits := tables[0].of(s.literals)
		length, lengthBits := tables[1].of(s.length - minMatchLength)
		offset := uint8(bits.Len32(s.offset|1) - 1)
		extra := lowBits(s.offset, offset)<<(lengthBits&63) | lowBits(s.length-minMatchLength, lengthBits)
		to := &coded[i]
		to.extra = extra<<(literalBits&63) | lowBits(s.literals, literalBits)
		to.literals, to.length, to.offset, to.extraBits = literals, length, offset, literalBits+lengthBits+offset
		c.literals.counts[literals%maxSymbols]++
		c.offsets.counts[offset%maxSymbols]++
		c.lengths.counts[length%maxSymbols]++
	}
}

// appendStream writes the sequences from last to first, since a decoder reads the stream backwards.
func (c *sequenceCoder) appendStream(out []byte) []byte {
	const maxSequenceBytes = 11
	w := bitWriter{at: len(out)}
	out = slices.Grow(out, maxSequenceBytes*len(c.coded)+16)
	out = out[:cap(out)]
	coded := c.coded
	last := coded[len(coded)-1]
	literals, offset, length := c.literals.start(last.literals), c.offsets.start(last.offset), c.lengths.start(last.length)
	w = w.add(last.extra, last.extraBits).flush(out)
	for i := len(coded) - 2; i >= 0; i-- {
		s := &coded[i]
		var width uint8
		state := offset
		offset, width = c.offsets.step(state, s.offset)
		w, state = w.add(lowBits(state, width), width), length
		length, width = c.lengths.step(state, s.length)
		w, state = w.add(lowBits(state, width), width), literals
		literals, width = c.literals.step(state, s.literals)
		if w = w.add(lowBits(state, width), width); w.count+uint(s.extraBits) >= 64 {
			w = w.flush(out)
		}
		w = w.add(s.extra, s.extraBits).flush(out)
	}
	w = w.add(lowBits(length, c.lengths.log), c.lengths.log).add(lowBits(offset, c.offsets.log), c.offsets.log)
	return w.add(lowBits(literals, c.literals.log), c.literals.log).add(1, 1).end(out)
}

func lowBits(value uint32, width uint8) uint64 { return uint64(value) & (1<<(width&63) - 1) }

// bitWriter fills a buffer that has eight bytes to spare, lowest bit first. It is a value so as to stay in registers.
type bitWriter struct {
	pending uint64
	count   uint
	at      int
}

// add takes a value of at most width bits. Fewer than 64 bits may be pending.
func (w bitWriter) add(value uint64, width uint8) bitWriter {
	return bitWriter{w.pending | value<<(w.count&63), w.count + uint(width), w.at}
}

// flush leaves fewer than 8 bits pending.
func (w bitWriter) flush(out []byte) bitWriter {
	binary.LittleEndian.PutUint64(out[w.at:w.at+8], w.pending)
	return bitWriter{w.pending >> (w.count & 56), w.count & 7, w.at + int(w.count>>3)}
}

// end fills the last byte with zeros, and returns the buffer up to there.
func (w bitWriter) end(out []byte) []byte {
	w.flush(out)
	return out[:w.at+int(w.count+7)/8]
}
