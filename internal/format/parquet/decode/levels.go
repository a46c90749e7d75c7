package decode

import (
	"bytes"
	"math/bits"

	"github.com/lakeload/lakeload/internal/data/rows"
)

// blockSize is how many levels are decoded at once.
const blockSize = 4096

// levelReader decodes one kind of levels of one page.
type levelReader struct {
	greatest uint8
	runs     hybrid
	buffer   []uint8
}

func (r *levelReader) width() uint { return uint(bits.Len8(r.greatest)) }

// startV1 takes its levels from the start of a version 1 page, and returns the rest.
func (r *levelReader) startV1(e encoding, data []byte, entries int) (rest []byte, err error) {
	switch {
	case r.greatest == 0:
		return data, nil
	case e == encodingRLE:
		r.runs = hybrid{width: r.width()}
		r.runs.data, rest, err = cutPrefixed(data)
		return rest, err
	case e == encodingBitPacked:
		size := (uint64(entries)*uint64(r.width()) + 7) / 8
		if size > uint64(len(data)) {
			return nil, errEndOfPage()
		}
		r.runs = hybrid{width: r.width(), packed: repack(data[:size], r.width()), left: entries}
		return data[size:], nil
	default:
		return nil, damaged("a page's levels have encoding %d", e)
	}
}

// repack turns the deprecated packing, which starts at the highest bit, into the usual one.
func repack(data []byte, width uint) []byte {
	repacked := resized(nil, len(data))
	for from := range uint(len(data)) * 8 / width * width {
		to := from - from%width + width - 1 - from%width
		repacked[to/8] |= data[from/8] >> (7 - from%8) & 1 << (to % 8)
	}
	return repacked
}

// read returns the next n levels, which are valid until the next call.
func (r *levelReader) read(n int) ([]uint8, error) {
	if r.greatest == 0 {
		return nil, nil
	}
	r.buffer, _ = extended(r.buffer[:0], n)
	if err := readHybrid(&r.runs, r.buffer); err != nil {
		return nil, err
	}
	if r.greatest&(r.greatest+1) != 0 && count(r.buffer, r.greatest) != n {
		for _, level := range r.buffer {
			if level > r.greatest {
				return nil, damaged("a value is nested deeper than its column")
			}
		}
	}
	return r.buffer, nil
}

func count(levels []uint8, level uint8) int { return bytes.Count(levels, []byte{level}) }

// markNulls appends to column.Null an entry for each definition level that stands for a value or a NULL, and returns those
// entries.
func markNulls(column *rows.Column, def []uint8, l levels) []bool {
	column.Null = append(column.Null, make([]bool, column.Len-len(column.Null))...)
	var marks []bool
	column.Null, marks = extended(column.Null, len(def))
	if len(l.repeated) == 0 {
		marks = marks[:len(def)]
		for i, level := range def {
			marks[i] = level < l.defined
		}
		return marks
	}
	places, present := 0, l.present()
	for _, level := range def {
		marks[places] = level < l.defined
		if level >= present {
			places++
		}
	}
	column.Null = column.Null[:column.Len+places]
	return marks[:places]
}

// spread moves the last values of a column apart, so that there is a zero or an empty value at each NULL.
func spread(column *rows.Column, null []bool, values int) {
	gaps, width := len(null)-values, column.Type.Length
	if width == 0 {
		column.Offsets, _ = extended(column.Offsets, gaps)
		offsets := column.Offsets[column.Len:]
		for i := len(null); i > values; i-- {
			if offsets[i] = offsets[values]; !null[i-1] {
				values--
			}
		}
		return
	}
	column.Data, _ = extended(column.Data, gaps*width)
	switch data := column.Data[column.Len*width:]; width {
	case 1:
		spreadWords(data, null, values)
	case 4:
		spreadWords(rows.View[uint32](data), null, values)
	case 8:
		spreadWords(rows.View[uint64](data), null, values)
	default:
		for i := len(null) - 1; i >= values; i-- {
			if place := data[i*width:][:width]; null[i] {
				clear(place)
			} else {
				values--
				copy(place, data[values*width:])
			}
		}
	}
}

func asNumber(b bool) int {
	if b {
		return 1
	}
	return 0
}

// spreadWords has no branch on a NULL, which would be mispredicted.
func spreadWords[T word](data []T, null []bool, values int) {
	i := len(null) - 1
	for data = data[:len(null)]; i >= values && values > 0; i-- {
		present := 1 - asNumber(null[i])
		data[i] = data[values-1] & -T(present)
		values -= present
	}
	if values == 0 {
		clear(data[:i+1])
	}
}
