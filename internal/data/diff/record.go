package diff

import (
	"encoding/binary"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// A record is a row's values, one after the other. Each starts with a number: 0 for NULL, and else 1 plus its bytes or its
// items. So two rows of one schema have the same record only if they have the same values, bit for bit.

// field is a column with its width looked up, which is 0 if it varies and -1 if it nests.
type field struct {
	*rows.Column
	width int
}

func fieldOf(c *rows.Column) field {
	if c.Type.Kind.Nested() {
		return field{c, -1}
	}
	return field{c, rows.Width(c.Type)}
}

func fieldsOf(columns []*rows.Column) []field {
	fields := make([]field, len(columns))
	for i, column := range columns {
		fields[i] = fieldOf(column)
	}
	return fields
}

func appendRecord(dst []byte, fields []field, row int) []byte {
	for _, f := range fields {
		switch {
		case f.IsNull(row):
			dst = append(dst, 0)
		case f.width == 8:
			dst = binary.LittleEndian.AppendUint64(append(dst, 9), binary.LittleEndian.Uint64(f.Data[8*row:]))
		case f.width == 4:
			dst = binary.LittleEndian.AppendUint32(append(dst, 5), binary.LittleEndian.Uint32(f.Data[4*row:]))
		case f.width > 0:
			dst = appendValue(dst, f.Data[f.width*row:f.width*(row+1)])
		case f.width == 0:
			dst = appendValue(dst, f.Data[f.Offsets[row]:f.Offsets[row+1]])
		default:
			dst = appendNested(dst, f.Column, row)
		}
	}
	return dst
}

func appendValue(dst, value []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))+1), value...)
}

func appendNested(dst []byte, c *rows.Column, row int) []byte {
	from, to := row, row+1
	if c.Type.Kind != schema.Struct {
		from, to = int(c.Offsets[row]), int(c.Offsets[row+1])
	}
	dst = binary.AppendUvarint(dst, uint64(to-from)+1)
	for item := from; item < to; item++ {
		for _, child := range c.Children {
			dst = appendRecord(dst, []field{fieldOf(child)}, item)
		}
	}
	return dst
}

// readRecord appends the first record's values to the columns, and returns what follows it.
func readRecord(data []byte, columns []*rows.Column) []byte {
	for _, c := range columns {
		count, width := binary.Uvarint(data)
		switch data = data[width:]; {
		case count == 0:
			c.AppendNull()
		case c.Type.Kind.Nested():
			for range count - 1 {
				data = readRecord(data, c.Children)
			}
			c.CloseNested()
		default:
			c.AppendBytes(data[:count-1])
			data = data[count-1:]
		}
	}
	return data
}
