package convert

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// ToArrow copies a batch into a record whose schema SchemaToArrow gave for its columns.
func ToArrow(to *arrow.Schema, batch *rows.Batch) arrow.RecordBatch {
	arrays := make([]arrow.Array, len(batch.Columns))
	for i, column := range batch.Columns {
		arrays[i] = array.MakeFromData(arrowData(to.Field(i).Type, column, batch.Len))
	}
	return array.NewRecordBatch(to, arrays, int64(batch.Len))
}

// arrowData takes a nil column for n NULLs.
func arrowData(t arrow.DataType, c *rows.Column, n int) arrow.ArrayData {
	if c == nil || t.ID() == arrow.NULL {
		return array.MakeArrayOfNull(memory.DefaultAllocator, t, n).Data()
	}
	buffers := []*memory.Buffer{bitmap(n, func(i int) bool { return !c.IsNull(i) })}
	if c.Offsets != nil {
		buffers = append(buffers, bufferOf(c.Offsets[:n+1]))
	}
	var children []arrow.ArrayData
	switch t := t.(type) {
	case *arrow.BooleanType:
		buffers = append(buffers, bitmap(n, func(i int) bool { return c.Data[i] != 0 }))
	case *arrow.Decimal128Type:
		values := make([]decimal128.Num, n)
		for i := range values {
			values[i] = c.Decimal(i)
		}
		buffers = append(buffers, bufferOf(values))
	case *arrow.StructType:
		for i, child := range c.Children {
			children = append(children, arrowData(t.Field(i).Type, child, n))
		}
	case *arrow.ListType:
		children = append(children, arrowData(t.Elem(), c.Children[0], int(c.Offsets[n])))
	case *arrow.MapType:
		// Arrow allows no NULL key, even under a map that is NULL.
		keys := *c.Children[0]
		keys.Null = nil
		entries := &rows.Column{Type: schema.Type{Kind: schema.Struct}, Children: []*rows.Column{&keys, c.Children[1]}}
		children = append(children, arrowData(t.Elem(), entries, int(c.Offsets[n])))
	default:
		buffers = append(buffers, bufferOf(c.Data))
	}
	return array.NewData(t, n, buffers, children, n-bitutil.CountSetBits(buffers[0].Bytes(), 0, n), 0)
}

func bufferOf[T byte | int32 | decimal128.Num](values []T) *memory.Buffer {
	return memory.NewBufferBytes(arrow.GetBytes(slices.Clone(values)))
}

func bitmap(n int, isSet func(int) bool) *memory.Buffer {
	bits := make([]byte, bitutil.BytesForBits(int64(n)))
	for i := range n {
		bitutil.SetBitTo(bits, i, isSet(i))
	}
	return memory.NewBufferBytes(bits)
}
