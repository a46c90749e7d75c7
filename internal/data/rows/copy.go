package rows

import (
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
)

// Slice returns a read-only view of the rows in [from, to).
func (c *Column) Slice(from, to int) *Column {
	view := *c
	view.Len = to - from
	view.Null = c.Null[min(from, len(c.Null)):min(to, len(c.Null))]
	view.Omitted = c.Omitted[min(from, len(c.Omitted)):min(to, len(c.Omitted))]
	switch {
	case c.Offsets != nil:
		view.Offsets = c.Offsets[from : to+1]
	case c.Type.Kind == schema.Struct:
		view.Children = make([]*Column, len(c.Children))
		for i, child := range c.Children {
			view.Children[i] = child.Slice(from, to)
		}
	default:
		width := Width(c.Type)
		view.Data = c.Data[from*width : to*width]
	}
	return &view
}

// AppendRange copies the rows in [from, to) of a column of the same type.
func (c *Column) AppendRange(src *Column, from, to int) {
	if nulls := src.Null[min(from, len(src.Null)):min(to, len(src.Null))]; len(nulls) > 0 {
		c.Null = append(c.Null, make([]bool, c.Len-len(c.Null))...)
		c.Null = append(c.Null, nulls...)
	}
	c.Len += to - from
	if c.Offsets != nil {
		shift := c.Offsets[len(c.Offsets)-1] - src.Offsets[from]
		for _, offset := range src.Offsets[from+1 : to+1] {
			c.Offsets = append(c.Offsets, offset+shift)
		}
		from, to = int(src.Offsets[from]), int(src.Offsets[to])
	}
	switch {
	case c.Type.Kind.Nested():
		for i, child := range c.Children {
			child.AppendRange(src.Children[i], from, to)
		}
	case c.Offsets != nil:
		c.Data = append(c.Data, src.Data[from:to]...)
	default:
		width := Width(c.Type)
		c.Data = append(c.Data, src.Data[from*width:to*width]...)
	}
}

// AppendRows copies the given rows of a column of the same type, in the order given.
func (c *Column) AppendRows(src *Column, rows []int32) {
	if c.Type.Kind.Nested() {
		for _, row := range rows {
			c.AppendRange(src, int(row), int(row)+1)
		}
		return
	}
	if len(src.Null) > 0 {
		for i, row := range rows {
			if src.IsNull(int(row)) {
				c.SetNull(c.Len + i)
			}
		}
	}
	switch Width(c.Type) {
	case 4:
		gather[int32](c, src, rows)
	case 8:
		gather[int64](c, src, rows)
	case 0:
		c.gatherBytes(src, rows)
	case 1:
		for _, row := range rows {
			c.Data = append(c.Data, src.Data[row])
		}
		c.Len += len(rows)
	default:
		for _, row := range rows {
			c.AppendBytes(src.Bytes(int(row)))
		}
	}
}

func gather[T Scalar](c, src *Column, rows []int32) {
	from, to := Values[T](src), Extend[T](c, len(rows))
	for i, row := range rows {
		to[i] = from[row]
	}
}

func (c *Column) gatherBytes(src *Column, rows []int32) {
	data, offsets := c.Data, slices.Grow(c.Offsets, len(rows))
	for _, row := range rows {
		data = append(data, src.Data[src.Offsets[row]:src.Offsets[row+1]]...)
		offsets = append(offsets, int32(len(data)))
	}
	c.Data, c.Offsets = data, offsets
	c.Len += len(rows)
}

// Nulls returns a column of n NULLs.
func Nulls(t schema.Type, n int) *Column {
	c := NewColumn(t)
	for range n {
		c.AppendNull()
	}
	return c
}
