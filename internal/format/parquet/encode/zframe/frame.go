// Package zframe writes Parquet pages as Zstandard frames (RFC 8878), with no more effort than each page repays.
//
// Searching for repeats is most of a general encoder's cost. It gains nothing on packed numbers, floats and hashes,
// and in ids, addresses and codes the repeats lie where one value ends and the next begins.
package zframe

import (
	"encoding/binary"
	"math"
)

// MaxPage is the size of the largest page. A frame's window is its whole page, and decoders need allow only 8 MiB.
const MaxPage = 4 << 20

const maxBlock = 128 << 10

// Method is a way to compress, from the cheapest to the costliest.
type Method int

// The methods.
const (
	// Store copies the page.
	Store Method = iota
	// Huffman codes the bytes, and looks for no repeats.
	Huffman
	// MatchEdges also finds what byte arrays have in common at their beginnings and ends.
	MatchEdges
	// Search also finds repeats anywhere.
	Search
)

// Page is the input for one frame.
type Page struct {
	Data []byte
	// Arrays is how many byte arrays end Data, each behind its four-byte length, and ArraysAt is where they start.
	// They only guide the search: a frame is right whatever they say.
	Arrays, ArraysAt int
}

// Encoder keeps its buffers from page to page. The zero value is ready. It is not safe for concurrent use.
type Encoder struct {
	matcher
	literals []byte
	huffman  huffman
	coder    sequenceCoder
}

// Append adds the frame of a page of at most MaxPage bytes.
func (e *Encoder) Append(out []byte, page Page, method Method) []byte {
	const frameMagic, singleSegment, fourByteSize = 0xFD2FB528, 1 << 5, 2 << 6
	data := page.Data
	out = binary.LittleEndian.AppendUint32(out, frameMagic)
	if len(data) <= math.MaxUint8 {
		out = append(out, singleSegment, byte(len(data)))
	} else {
		out = binary.LittleEndian.AppendUint32(append(out, singleSegment|fourByteSize), uint32(len(data)))
	}
	if method >= MatchEdges {
		e.reset(page)
	}
	for from, last := 0, false; !last; from += maxBlock {
		to := min(from+maxBlock, len(data))
		last = to == len(data)
		var found []sequence
		switch method {
		case MatchEdges:
			found = e.matchEdges(data, from, to)
		case Search:
			found = e.search(data, from, to)
		default:
		}
		out = e.appendBlock(out, data[from:to], found, method != Store, last)
	}
	return out
}

func (e *Encoder) appendBlock(out, block []byte, found []sequence, compress, last bool) []byte {
	const headerBytes, rawBlock, compressedBlock = 3, 0, 2
	start, kind := len(out)+headerBytes, compressedBlock
	out = append(out, make([]byte, headerBytes)...)
	if compress {
		out = e.huffman.append(out, e.literalsOf(block, found))
		out = e.coder.append(out, found)
	}
	if !compress || len(out)-start >= len(block) {
		out, kind = append(out[:start], block...), rawBlock
	}
	header := kind<<1 | (len(out)-start)<<3
	if last {
		header |= 1
	}
	copy(out[start-headerBytes:], []byte{byte(header), byte(header >> 8), byte(header >> 16)})
	return out
}

// literalsOf returns the bytes of a block that no match covers.
func (e *Encoder) literalsOf(block []byte, found []sequence) []byte {
	const short = 16
	if len(found) == 0 {
		return block
	}
	if len(e.literals) < len(block)+2*short {
		e.literals = make([]byte, min(2*len(block), maxBlock)+2*short)
	}
	literals, count, at := e.literals, 0, 0
	for _, s := range found {
		length := int(s.literals)
		if length <= 2*short && at+2*short <= len(block) {
			from, to := (*[2 * short]byte)(block[at:]), (*[2 * short]byte)(literals[count:])
			first, second := [short]byte(from[:]), [short]byte(from[short:])
			*(*[short]byte)(to[:]), *(*[short]byte)(to[short:]) = first, second
		} else {
			copy(literals[count:], block[at:at+length])
		}
		count, at = count+length, at+length+int(s.length)
	}
	return append(literals[:count], block[at:]...)
}
