package decode

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

type word interface {
	uint8 | uint32 | uint64
}

// unpack reads values of a width, packed from the lowest bit up, starting at a bit.
// data must hold them all, and have slack.
func unpack[T word](to []T, data []byte, bit, width uint) {
	data = data[:(bit+uint(len(to))*width)/8+16]
	base, mask := unsafe.Pointer(unsafe.SliceData(data)), uint64(1)<<width-1
	load := func(at uint) uint64 { return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(base, at))[:]) }
	if width > 56 {
		for i := range to {
			to[i] = T((load(bit/8)>>(bit%8) | load(bit/8+8)<<(64-bit%8)) & mask)
			bit += width
		}
		return
	}
	if step := width & 63; width <= 14 {
		for ; len(to) >= 4; to, bit = to[4:], bit+4*width {
			a := load(bit/8) >> (bit % 8)
			b := a >> step
			c := b >> step
			to[0], to[1], to[2], to[3] = T(a&mask), T(b&mask), T(c&mask), T(c>>step&mask)
		}
	}
	for i := range to {
		to[i] = T(load(bit/8) >> (bit % 8) & mask)
		bit += width
	}
}

func fill[T word](to []T, value T) {
	done := min(len(to), 32)
	for i := range to[:done] {
		to[i] = value
	}
	for ; done < len(to); done *= 2 {
		copy(to[done:], to[:done])
	}
}

// withRoom returns data with capacity for n more bytes, and slack.
func withRoom(data []byte, n int) []byte { return slices.Grow(data, n+slack) }

// extended returns values with n more at their end, and those n, which are not cleared.
func extended[T any](values []T, n int) (all, added []T) {
	all = slices.Grow(values, n)[:len(values)+n]
	return all, all[len(values):]
}

// hybrid reads the RLE/bit-packing hybrid encoding, which holds levels, dictionary indexes and booleans.
type hybrid struct {
	data  []byte
	width uint
	// left counts what remains of the current run: copies of value, or else values in packed from bit on.
	left   int
	value  uint32
	packed []byte
	bit    uint
}

func (h *hybrid) nextRun() error {
	head, n := binary.Uvarint(h.data)
	count := head >> 1
	if n <= 0 || count > 1<<31-1 {
		return errEndOfPage()
	}
	data := h.data[n:]
	if head&1 == 1 {
		// A writer may leave out the padding of the last run.
		size := min(count*uint64(h.width), uint64(len(data)))
		if count *= 8; h.width > 0 {
			count = size * 8 / uint64(h.width)
		}
		h.packed, h.bit, h.data, h.left = data[:size], 0, data[size:], int(min(count, 1<<31-1))
		return nil
	}
	size := (h.width + 7) / 8
	if size > uint(len(data)) {
		return errEndOfPage()
	}
	var value [4]byte
	copy(value[:], data[:size])
	h.packed, h.value, h.data, h.left = nil, binary.LittleEndian.Uint32(value[:]), data[size:], int(count)
	if uint64(h.value)>>h.width != 0 {
		return damaged("a repeated value is wider than its page allows")
	}
	return nil
}

func readHybrid[T word](h *hybrid, to []T) error {
	for len(to) > 0 {
		if h.left == 0 {
			if err := h.nextRun(); err != nil {
				return err
			}
		}
		n := min(h.left, len(to))
		if h.packed == nil {
			fill(to[:n], T(h.value))
		} else {
			unpack(to[:n], h.packed, h.bit, h.width)
			h.bit += uint(n) * h.width
		}
		to, h.left = to[n:], h.left-n
	}
	return nil
}

func errEndOfPage() error { return damaged("a page ends before its values do") }
