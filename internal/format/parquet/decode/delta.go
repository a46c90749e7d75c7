package decode

import (
	"encoding/binary"

	"github.com/lakeload/lakeload/internal/data/rows"
)

// deltas reads DELTA_BINARY_PACKED: a first value, then blocks of differences, each in miniblocks of one bit width.
type deltas struct {
	data                 []byte
	miniblocks, miniSize int
	// left counts the values not yet read, the first among them unless begun.
	left  int
	begun bool
	last  uint64

	minimum uint64
	// widths are those of the block's later miniblocks.
	widths     []byte
	packed     []byte
	bit, width uint
	miniLeft   int
}

func (d *deltas) uvarint() (value uint64, ok bool) {
	value, n := binary.Uvarint(d.data)
	d.data = d.data[max(n, 0):]
	return value, n > 0
}

func (d *deltas) start(data []byte, entries int) error {
	*d = deltas{data: data}
	var header [4]uint64
	for i := range header {
		var ok bool
		if header[i], ok = d.uvarint(); !ok {
			return errEndOfPage()
		}
	}
	blockSize, miniblocks, count := header[0], header[1], header[2]
	if blockSize == 0 || blockSize > 1<<24 || miniblocks == 0 || miniblocks > blockSize || blockSize%(8*miniblocks) != 0 ||
		count > uint64(entries) {
		return damaged("a page of differences has a malformed header")
	}
	d.miniblocks, d.miniSize, d.left, d.last = int(miniblocks), int(blockSize/miniblocks), int(count), uint64(unzigzag(header[3]))
	return nil
}

func (d *deltas) nextMiniblock() error {
	if len(d.widths) == 0 {
		minimum, ok := d.uvarint()
		if !ok || len(d.data) < d.miniblocks {
			return errEndOfPage()
		}
		d.minimum, d.widths, d.data = uint64(unzigzag(minimum)), d.data[:d.miniblocks], d.data[d.miniblocks:]
	}
	d.width, d.widths = uint(d.widths[0]), d.widths[1:]
	d.miniLeft = min(d.miniSize, d.left)
	if d.width > 64 || (d.miniLeft*int(d.width)+7)/8 > len(d.data) {
		return errEndOfPage()
	}
	size := min(d.miniSize/8*int(d.width), len(d.data))
	d.packed, d.bit, d.data = d.data[:size], 0, d.data[size:]
	return nil
}

// rest returns what follows the values of a stream that was just started.
func (d *deltas) rest() ([]byte, error) {
	ahead := *d
	for ahead.left--; ahead.left > 0; ahead.left -= ahead.miniLeft {
		if err := ahead.nextMiniblock(); err != nil {
			return nil, err
		}
	}
	return ahead.data, nil
}

// readDeltas wraps around on overflow, as writers do when they subtract.
func readDeltas[T uint32 | uint64](d *deltas, to []T) error {
	if len(to) > d.left {
		return errEndOfPage()
	}
	if !d.begun && len(to) > 0 {
		to[0], to, d.begun, d.left = T(d.last), to[1:], true, d.left-1
	}
	for len(to) > 0 {
		if d.miniLeft == 0 {
			if err := d.nextMiniblock(); err != nil {
				return err
			}
		}
		part := to[:min(len(to), d.miniLeft)]
		unpack(part, d.packed, d.bit, d.width)
		last, minimum := T(d.last), T(d.minimum)
		for i, difference := range part {
			last += minimum + difference
			part[i] = last
		}
		d.last, d.bit = uint64(last), d.bit+uint(len(part))*d.width
		to, d.miniLeft, d.left = to[len(part):], d.miniLeft-len(part), d.left-len(part)
	}
	return nil
}

type deltaIntegers struct {
	deltas
	width int
}

func (d *deltaIntegers) valueSize() int { return d.width }

func (d *deltaIntegers) read(to *rows.Column, n int) error {
	var added []byte
	if to.Data, added = extended(to.Data, n*d.width); d.width == 4 {
		return readDeltas(&d.deltas, rows.View[uint32](added))
	}
	return readDeltas(&d.deltas, rows.View[uint64](added))
}

// deltaLengths reads DELTA_LENGTH_BYTE_ARRAY: all lengths, then all bytes.
type deltaLengths struct {
	lengths deltas
	data    []byte
	average int
	scratch []uint32
}

func newDeltaLengths(data []byte, entries int) (*deltaLengths, error) {
	d := &deltaLengths{average: len(data) / max(entries, 1)}
	err := d.lengths.start(data, entries)
	if err == nil {
		d.data, err = d.lengths.rest()
	}
	return d, err
}

func (d *deltaLengths) valueSize() int { return d.average }

// next returns the lengths of n values, and their bytes.
func (d *deltaLengths) next(n int) (lengths []uint32, data []byte, err error) {
	d.scratch, _ = extended(d.scratch[:0], n)
	if err := readDeltas(&d.lengths, d.scratch); err != nil {
		return nil, nil, err
	}
	total := uint64(0)
	for _, length := range d.scratch {
		total += uint64(length)
	}
	if total > uint64(len(d.data)) {
		return nil, nil, errEndOfPage()
	}
	data, d.data = d.data[:total], d.data[total:]
	return d.scratch, data, nil
}

func (d *deltaLengths) read(to *rows.Column, n int) error {
	lengths, data, err := d.next(n)
	if err != nil {
		return err
	}
	var offsets []int32
	to.Offsets, offsets = extended(to.Offsets, n)
	end := int32(len(to.Data))
	for i, length := range lengths {
		end += int32(length)
		offsets[i] = end
	}
	to.Data = append(to.Data, data...)
	return nil
}

// deltaBytes reads DELTA_BYTE_ARRAY: how much each value shares with the one before it, then the rest of each.
type deltaBytes struct {
	prefixes deltas
	suffixes *deltaLengths
	// width is 0 for values of any length.
	width         int
	longestPrefix int
	previous      []byte
	scratch       []uint32
}

func newDeltaBytes(data []byte, entries, width int) (*deltaBytes, error) {
	d := &deltaBytes{width: width, scratch: make([]uint32, min(entries, blockSize))}
	if err := d.prefixes.start(data, entries); err != nil {
		return nil, err
	}
	ahead := d.prefixes
	for ahead.left > 0 {
		prefixes := d.scratch[:min(ahead.left, blockSize)]
		if err := readDeltas(&ahead, prefixes); err != nil {
			return nil, err
		}
		for _, prefix := range prefixes {
			d.longestPrefix = max(d.longestPrefix, int(min(prefix, maxPageSize)))
		}
	}
	var err error
	d.suffixes, err = newDeltaLengths(ahead.data, entries)
	return d, err
}

func (d *deltaBytes) valueSize() int { return d.longestPrefix + d.suffixes.average }

func (d *deltaBytes) read(to *rows.Column, n int) error {
	d.scratch, _ = extended(d.scratch[:0], n)
	if err := readDeltas(&d.prefixes, d.scratch); err != nil {
		return err
	}
	lengths, suffixes, err := d.suffixes.next(n)
	if err != nil {
		return err
	}
	previous, data := d.previous, to.Data
	for i, prefix := range d.scratch {
		if uint(prefix) > uint(len(previous)) || d.width > 0 && int(prefix+lengths[i]) != d.width {
			return damaged("a value does not fit the one before it")
		}
		start := len(data)
		data = append(append(data, previous[:prefix]...), suffixes[:lengths[i]]...)
		if previous, suffixes = data[start:], suffixes[lengths[i]:]; d.width == 0 {
			to.Offsets = append(to.Offsets, int32(len(data)))
		}
	}
	to.Data, d.previous = data, append(d.previous[:0], previous...)
	return nil
}
