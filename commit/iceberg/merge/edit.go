package merge

import (
	"encoding/binary"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// An edit is a record whose key is a table row's number. An empty one removes the row.
// Any other has for each column one of these tags, and after tagValue the value.
const (
	tagKeep byte = iota
	tagNull
	tagValue
)

func appendValue(dst []byte, c *rows.Column, row int) []byte {
	if c.IsNull(row) {
		return append(dst, tagNull)
	}
	dst = append(dst, tagValue)
	from, to := row, row+1
	if c.Offsets != nil {
		from, to = int(c.Offsets[row]), int(c.Offsets[row+1])
		dst = binary.AppendUvarint(dst, uint64(to-from))
	}
	if !c.Type.Kind.Nested() {
		return append(dst, c.Bytes(row)...)
	}
	for _, child := range c.Children {
		for i := from; i < to; i++ {
			dst = appendValue(dst, child, i)
		}
	}
	return dst
}

// takeValue moves the first value of data to the column, and returns the rest.
func takeValue(c *rows.Column, data []byte) []byte {
	tag, data := data[0], data[1:]
	if tag == tagNull {
		c.AppendNull()
		return data
	}
	var length int
	switch {
	case c.Offsets != nil:
		stored, width := binary.Uvarint(data)
		length, data = int(stored), data[width:]
	case c.Type.Kind == schema.Struct:
		length = 1
	default:
		length = rows.Width(c.Type)
	}
	if !c.Type.Kind.Nested() {
		c.AppendBytes(data[:length])
		return data[length:]
	}
	for _, child := range c.Children {
		for range length {
			data = takeValue(child, data)
		}
	}
	c.CloseNested()
	return data
}

// applyEdit adds to edited the row that an edit makes of a row of old.
func applyEdit(edited *rows.Batch, edit []byte, old *rows.Batch, row int) {
	for i, column := range edited.Columns {
		if edit[0] == tagKeep {
			column.AppendRange(old.Columns[i], row, row+1)
			edit = edit[1:]
			continue
		}
		edit = takeValue(column, edit)
	}
	edited.Len++
}

// gather fills dst with some rows of src.
func gather(dst, src *rows.Batch, chosen []int32) *rows.Batch {
	if len(chosen) == src.Len {
		return src
	}
	dst.Reset()
	for i, column := range dst.Columns {
		column.AppendRows(src.Columns[i], chosen)
	}
	dst.Len = len(chosen)
	return dst
}

func slice(batch *rows.Batch, from, to int) *rows.Batch {
	view := &rows.Batch{Len: to - from, Columns: make([]*rows.Column, len(batch.Columns))}
	for i, column := range batch.Columns {
		view.Columns[i] = column.Slice(from, to)
	}
	return view
}
