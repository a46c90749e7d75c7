package merge

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// appendSortable adds a value that is not NULL, in a form whose bytes compare as the values do.
// The form is never empty, and no value's is the start of another's, so the forms of several columns can be joined.
func appendSortable(dst []byte, c *rows.Column, row int) []byte {
	switch c.Type.Kind {
	case schema.Long, schema.Time, schema.Timestamp, schema.Timestamptz:
		return appendInt64(dst, rows.Values[int64](c)[row])
	case schema.Int, schema.Date:
		return appendInt32(dst, rows.Values[int32](c)[row])
	case schema.String, schema.Binary:
		return appendTerminated(dst, c.Bytes(row))
	case schema.Decimal:
		if c.Type.Precision <= rows.MaxLongPrecision {
			return appendInt64(dst, rows.Values[int64](c)[row])
		}
		value := c.Decimal(row)
		return binary.BigEndian.AppendUint64(appendInt64(dst, value.HighBits()), value.LowBits())
	case schema.Float:
		return appendFloat(dst, float64(rows.Values[float32](c)[row]))
	case schema.Double:
		return appendFloat(dst, rows.Values[float64](c)[row])
	default:
		return append(dst, c.Bytes(row)...)
	}
}

func appendInt64(dst []byte, value int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(value)^1<<63)
}

func appendInt32(dst []byte, value int32) []byte {
	return binary.BigEndian.AppendUint32(dst, uint32(value)^1<<31)
}

// appendFloat makes -0.0 equal to 0.0, and NaN less than any number.
func appendFloat(dst []byte, value float64) []byte {
	if math.IsNaN(value) {
		return appendInt64(dst, math.MinInt64)
	}
	magnitude := int64(math.Float64bits(math.Abs(value)))
	if value < 0 {
		magnitude = -magnitude
	}
	return appendInt64(dst, magnitude)
}

// terminator ends a value of variable length, in which each 0 is followed by a 1.
var terminator = []byte{0, 0}

func appendTerminated(dst, value []byte) []byte {
	for zero := bytes.IndexByte(value, 0); zero >= 0; zero = bytes.IndexByte(value, 0) {
		dst, value = append(append(dst, value[:zero]...), 0, 1), value[zero+1:]
	}
	return append(append(dst, value...), 0, 0)
}

// keyForm is the form of a key: its columns' sortable values, joined. If they may be NULL, each starts with a tag.
type keyForm struct {
	fields   schema.Schema
	nullable bool
}

const (
	keyIsNull byte = iota
	keyHasValue
)

// cut splits a column off the start of a key.
func (f keyForm) cut(key []byte, column int) (value, rest []byte) {
	tag := 0
	if f.nullable {
		if tag = 1; key[0] == keyIsNull {
			return key[:tag], key[tag:]
		}
	}
	length := rows.Width(f.fields[column].Type)
	if length == 0 {
		length = bytes.Index(key[tag:], terminator) + len(terminator)
	}
	return key[:tag+length], key[tag+length:]
}

// appendKey adds a row's key. Unless NULLs match, a key that holds one equals no other, and is not whole.
func (r *roles) appendKey(dst []byte, batch *rows.Batch, row int) (_ []byte, whole bool) {
	for _, index := range r.keys {
		switch column := batch.Columns[index]; {
		case column.IsNull(row):
			if !r.nullKeys {
				return dst, false
			}
			dst = append(dst, keyIsNull)
		case r.nullKeys:
			dst = appendSortable(append(dst, keyHasValue), column, row)
		default:
			dst = appendSortable(dst, column, row)
		}
	}
	return dst, true
}

// appendOrder adds a row's order value. NULL adds nothing, and so is less than any value.
func (r *roles) appendOrder(dst []byte, batch *rows.Batch, row int) []byte {
	if r.order == none || batch.Columns[r.order].IsNull(row) {
		return dst
	}
	return appendSortable(dst, batch.Columns[r.order], row)
}

// appendKeyAndOrder ends a record, and splitKeyAndOrder reads that end.
func (r *roles) appendKeyAndOrder(dst, key []byte, batch *rows.Batch, row int) []byte {
	return r.appendOrder(append(binary.AppendUvarint(dst, uint64(len(key))), key...), batch, row)
}

func splitKeyAndOrder(data []byte) (key, order []byte) {
	length, width := binary.Uvarint(data)
	return data[width : width+int(length)], data[width+int(length):]
}

// hasher spreads keys evenly, whatever they are. A hash only ever narrows a search: keys are compared by value.
type hasher struct {
	seed  maphash.Seed
	shift int
}

func newHasher(bits int) hasher { return hasher{seed: maphash.MakeSeed(), shift: 64 - bits} }

func (h hasher) hash(key []byte) uint64 { return maphash.Bytes(h.seed, key) >> h.shift }
