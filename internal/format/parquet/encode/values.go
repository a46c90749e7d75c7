package encode

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// padding is how far hot loops may read or write past the end of a value.
const padding = 64

type integer interface{ int32 | int64 }

// values are a leaf's values without the NULLs, one after another.
type values struct {
	count int
	data  []byte
	// ends has the end in data of each byte array. For fixed-length arrays toPhysical sets it.
	ends []int32
}

// grow makes room for n more elements by doubling. append grows a large slice in small steps, copying it each time.
func grow[T any](slice []T, n int) []T {
	if cap(slice)-len(slice) >= n {
		return slice
	}
	return slices.Grow(slice, max(n, len(slice)))
}

// extend lengthens a slice by n elements that the caller sets, and returns it with those elements.
func extend[T any](slice []T, n int) (whole, added []T) {
	whole = grow(slice, n)[:len(slice)+n]
	return whole, whole[len(slice):]
}

// word returns up to eight bytes of a value of the given length, from padded data.
func word(data []byte, start, length int) uint64 {
	return binary.LittleEndian.Uint64(data[start:start+8]) &^ (^uint64(0) << (8 * uint(length)))
}

func (v *values) padded() []byte {
	v.data = slices.Grow(v.data, padding)
	return v.data[:len(v.data)+padding]
}

// add copies the given rows.
func (v *values) add(c *rows.Column, width, from, to int) {
	v.count += to - from
	if width > 0 {
		v.data = append(grow(v.data, (to-from)*width), c.Data[from*width:to*width]...)
		return
	}
	var ends []int32
	v.ends, ends = extend(v.ends, to-from)
	shift := int32(len(v.data)) - c.Offsets[from]
	for i, end := range c.Offsets[from+1 : to+1] {
		ends[i] = end + shift
	}
	v.addData(c.Data[c.Offsets[from]:c.Offsets[to]])
}

// addData leaves room for the padding, so that a huge value is not copied again.
func (v *values) addData(data []byte) {
	v.data = append(grow(v.data, len(data)+padding), data...)
}

// addPresent copies the rows that are not NULL, starting at row from. nulls has a 0 or 1 for each row.
func (v *values) addPresent(c *rows.Column, width, from int, nulls []byte) {
	switch {
	case width == 1:
		addPresentNumbers(v, c.Data[from:], nulls)
	case width == 4:
		addPresentNumbers(v, rows.View[int32](c.Data)[from:], nulls)
	case width == 8:
		addPresentNumbers(v, rows.View[int64](c.Data)[from:], nulls)
	case width == 0 && v.addPresentArrays(c, from, nulls):
	default:
		for i, null := range nulls {
			if null == 0 {
				v.add(c, width, from+i, from+i+1)
			}
		}
	}
}

// addPresentNumbers writes every number and steps only past the present ones, since NULLs defeat branch prediction.
func addPresentNumbers[T byte | integer](v *values, numbers []T, nulls []byte) {
	width := int(unsafe.Sizeof(numbers[0]))
	data, added := extend(v.data, len(nulls)*width)
	out, count := rows.View[T](added), 0
	for i, number := range numbers[:len(nulls)] {
		out[count] = number
		count += int(nulls[i] ^ 1)
	}
	v.data = data[:len(v.data)+count*width]
	v.count += count
}

// addPresentArrays copies the bytes at once. It declines if a NULL has bytes under it.
func (v *values) addPresentArrays(c *rows.Column, from int, nulls []byte) bool {
	ends, out := extend(v.ends, len(nulls))
	first := c.Offsets[from]
	start, shift, count, hidden := first, int32(len(v.data))-first, 0, int32(0)
	for i, end := range c.Offsets[from+1:][:len(nulls)] {
		out[count] = end + shift
		count += int(nulls[i] ^ 1)
		hidden |= (end - start) & -int32(nulls[i])
		start = end
	}
	if hidden != 0 {
		return false
	}
	v.ends = ends[:len(v.ends)+count]
	v.addData(c.Data[first:start])
	v.count += count
	return true
}

// toPhysical turns values from their form in a rows.Column into their form in the file, in place.
func (v *values) toPhysical(column *leaf) {
	switch {
	case column.Type.Kind != schema.Decimal:
	case column.physical == typeInt32:
		narrow := rows.View[int32](v.data)
		for i, wide := range rows.View[int64](v.data) {
			narrow[i] = int32(wide)
		}
		v.data = v.data[:4*v.count]
	case column.physical == typeFixed:
		var full [16]byte
		for i := range v.count {
			binary.BigEndian.PutUint64(full[8:], binary.LittleEndian.Uint64(v.data[16*i:]))
			binary.BigEndian.PutUint64(full[:8], binary.LittleEndian.Uint64(v.data[16*i+8:]))
			copy(v.data[i*column.stored:], full[16-column.stored:])
		}
		v.data = v.data[:column.stored*v.count]
	}
	if column.physical == typeFixed {
		for i := range v.count {
			v.ends = append(v.ends, int32((i+1)*column.stored))
		}
	}
}

// plainSize returns how many bytes appendPlain appends, for any type but boolean.
func (v *values) plainSize(column *leaf) int {
	if column.physical == typeBytes {
		return len(v.data) + 4*v.count
	}
	return len(v.data)
}

func (v *values) appendPlain(out []byte, column *leaf) []byte {
	switch column.physical {
	case typeBoolean:
		return appendBits(out, v.data)
	case typeBytes:
		return v.appendArrays(out)
	default:
		return append(out, v.data...)
	}
}

// appendArrays puts its length before each value. Short ones are copied at a fixed size, which needs no call.
func (v *values) appendArrays(out []byte) []byte {
	at, start, data := len(out), 0, v.padded()
	out, _ = extend(out, len(v.data)+4*v.count+padding)
	for _, end := range v.ends {
		length := int(end) - start
		if length <= padding {
			to, from := (*[4 + padding]byte)(out[at:]), (*[padding / 16][16]byte)(unsafe.Pointer((*[padding]byte)(data[start:])))
			binary.LittleEndian.PutUint32(to[:], uint32(length))
			*(*[16]byte)(to[4:]), *(*[16]byte)(to[20:]) = from[0], from[1]
			*(*[16]byte)(to[36:]), *(*[16]byte)(to[52:]) = from[2], from[3]
		} else {
			binary.LittleEndian.PutUint32(out[at:], uint32(length))
			copy(out[at+4:], data[start:end])
		}
		at, start = at+4+length, int(end)
	}
	return out[:at]
}
