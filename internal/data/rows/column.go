// Package rows holds rows in memory, column by column. Every reader produces this form and every writer takes it.
//
// The value and offset buffers have Arrow's layout, so an Arrow array is viewed without copying. Unlike Arrow's,
// a column is its own builder and has no reference count, which lets a parser fill the same buffers again and again.
package rows

import (
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeload/lakeload/internal/data/schema"
)

// MaxLongPrecision is the greatest decimal precision that is held in an int64.
const MaxLongPrecision = 18

// Column is a run of values of one type. Hot loops may fill the buffers directly, keeping these rules:
//
//	boolean                       Data, one byte a value, 0 or 1
//	int, date                     Data, int32 (days since 1970)
//	long, time, timestamp(tz)     Data, int64 (microseconds)
//	float, double                 Data, float32 and float64
//	decimal                       Data, unscaled: int64 up to MaxLongPrecision digits, else decimal128.Num
//	uuid, fixed                   Data, 16 or Length bytes a value
//	string, binary                Data[Offsets[i]:Offsets[i+1]]; strings are valid UTF-8
//	list, map                     rows Offsets[i] to Offsets[i+1] of Children: the element, or the key and the value
//	struct                        row i of each of Children
//
// A NULL takes up its place like any value, and what lies under it, children included, means nothing.
// Offsets has Len+1 entries and need not start at 0.
type Column struct {
	Type schema.Type
	Len  int
	// Null marks the NULL rows. It may be shorter than Len: rows past its end are not NULL.
	Null []bool
	// Omitted marks, in the same way, the NULLs of rows that gave no value at all, such as a JSON object without the key.
	// An upsert can keep the value that such a row's key had. Only a Slice has it too, and no copy.
	Omitted  []bool
	Data     []byte
	Offsets  []int32
	Children []*Column
}

// Scalar is the Go type of a fixed-width value.
type Scalar interface {
	bool | int32 | int64 | float32 | float64 | decimal128.Num
}

// Width returns the bytes that a value takes in Data, or 0 for a type of no fixed width.
func Width(t schema.Type) int {
	switch t.Kind {
	case schema.Boolean:
		return 1
	case schema.Int, schema.Date, schema.Float:
		return 4
	case schema.Long, schema.Double, schema.Time, schema.Timestamp, schema.Timestamptz:
		return 8
	case schema.Decimal:
		if t.Precision <= MaxLongPrecision {
			return 8
		}
		return 16
	case schema.UUID:
		return 16
	case schema.Fixed:
		return t.Length
	default:
		return 0
	}
}

// NewColumn returns an empty column.
func NewColumn(t schema.Type) *Column {
	c := &Column{Type: t}
	switch t.Kind {
	case schema.String, schema.Binary, schema.List, schema.Map:
		c.Offsets = []int32{0}
	default:
	}
	for _, field := range t.Fields {
		c.Children = append(c.Children, NewColumn(field.Type))
	}
	return c
}

// Values views a fixed-width column's values.
func Values[T Scalar](c *Column) []T {
	var zero T
	data := c.Data[:c.Len*int(unsafe.Sizeof(zero))]
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), c.Len)
}

// View returns the memory of a slice as values of another type, with no spare capacity. Neither type may hold pointers.
func View[To, From any](from []From) []To {
	var to To
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(from))), len(from)*int(unsafe.Sizeof(from[0]))/int(unsafe.Sizeof(to)))
}

// Append adds a fixed-width value.
func Append[T Scalar](c *Column, value T) {
	at, width := len(c.Data), int(unsafe.Sizeof(value))
	c.Data = slices.Grow(c.Data, width)[:at+width]
	*(*T)(unsafe.Pointer(&c.Data[at])) = value
	c.Len++
}

// Extend adds n fixed-width values, for the caller to set through the slice that it returns.
func Extend[T Scalar](c *Column, n int) []T {
	var zero T
	size := n * int(unsafe.Sizeof(zero))
	c.Data = slices.Grow(c.Data, size)[:len(c.Data)+size]
	c.Len += n
	return Values[T](c)[c.Len-n:]
}

// IsNull reports whether row i is NULL.
func (c *Column) IsNull(i int) bool { return i < len(c.Null) && c.Null[i] }

// HasNulls reports whether any row is NULL.
func (c *Column) HasNulls() bool { return slices.Contains(c.Null, true) }

// IsAllNull reports whether no row has a value.
func (c *Column) IsAllNull() bool {
	return len(c.Null) >= c.Len && !slices.Contains(c.Null[:c.Len], false)
}

// Float returns row i of a float or a double column, and 0 for a column of another type.
func (c *Column) Float(i int) float64 {
	switch c.Type.Kind {
	case schema.Float:
		return float64(Values[float32](c)[i])
	case schema.Double:
		return Values[float64](c)[i]
	default:
		return 0
	}
}

// Bytes views row i of any column that is not nested.
func (c *Column) Bytes(i int) []byte {
	if c.Offsets != nil {
		return c.Data[c.Offsets[i]:c.Offsets[i+1]]
	}
	width := Width(c.Type)
	return c.Data[i*width : (i+1)*width]
}

// Decimal returns the unscaled value of row i, whatever the precision.
func (c *Column) Decimal(i int) decimal128.Num {
	if c.Type.Precision <= MaxLongPrecision {
		return decimal128.FromI64(Values[int64](c)[i])
	}
	return Values[decimal128.Num](c)[i]
}

// AppendDecimal adds an unscaled value that fits the column's precision.
func (c *Column) AppendDecimal(value decimal128.Num) {
	if c.Type.Precision <= MaxLongPrecision {
		Append(c, int64(value.LowBits()))
		return
	}
	Append(c, value)
}

// AppendBytes adds a value in the form that Bytes returns.
func (c *Column) AppendBytes(value []byte) {
	c.Data = append(c.Data, value...)
	if c.Offsets != nil {
		c.Offsets = append(c.Offsets, int32(len(c.Data)))
	}
	c.Len++
}

// CloseNested adds a struct, list or map whose parts were just appended to Children.
func (c *Column) CloseNested() {
	if c.Offsets != nil {
		c.Offsets = append(c.Offsets, int32(c.Children[0].Len))
	}
	c.Len++
}

// SetNull marks row i as NULL.
func (c *Column) SetNull(i int) {
	if missing := i + 1 - len(c.Null); missing > 0 {
		c.Null = append(c.Null, make([]bool, missing)...)
	}
	c.Null[i] = true
}

// AppendNull adds a NULL.
func (c *Column) AppendNull() {
	c.SetNull(c.Len)
	c.Len++
	switch {
	case c.Offsets != nil:
		c.Offsets = append(c.Offsets, c.Offsets[len(c.Offsets)-1])
	case c.Type.Kind == schema.Struct:
		for _, child := range c.Children {
			child.AppendNull()
		}
	default:
		c.Data = append(c.Data, make([]byte, Width(c.Type))...)
	}
}

// AppendOmitted adds the NULL of a row that gave no value.
func (c *Column) AppendOmitted() {
	c.Omitted = append(append(c.Omitted, make([]bool, c.Len-len(c.Omitted))...), true)
	c.AppendNull()
}

// IsOmitted reports whether row i gave no value.
func (c *Column) IsOmitted(i int) bool { return i < len(c.Omitted) && c.Omitted[i] }

// Truncate keeps the first n rows and the buffers' capacity. It also drops the parts of a nested value that was begun and not
// closed. It must not be used on a view.
func (c *Column) Truncate(n int) {
	c.Len = n
	c.Null, c.Omitted = c.Null[:min(n, len(c.Null))], c.Omitted[:min(n, len(c.Omitted))]
	childRows := n
	if c.Offsets != nil {
		c.Offsets = c.Offsets[:n+1]
		childRows = int(c.Offsets[n])
	}
	switch {
	case c.Type.Kind.Nested():
		for _, child := range c.Children {
			child.Truncate(childRows)
		}
	case c.Offsets != nil:
		c.Data = c.Data[:c.Offsets[n]]
	default:
		c.Data = c.Data[:n*Width(c.Type)]
	}
}

// Size returns about how many bytes the values take.
func (c *Column) Size() int { return c.sizeOf(0, c.Len) }

func (c *Column) sizeOf(from, to int) int {
	size := (to - from) * Width(c.Type)
	if c.Offsets != nil {
		size = 4 * (to - from)
		from, to = int(c.Offsets[from]), int(c.Offsets[to])
		if !c.Type.Kind.Nested() {
			size += to - from
		}
	}
	for _, child := range c.Children {
		size += child.sizeOf(from, to)
	}
	return size
}
