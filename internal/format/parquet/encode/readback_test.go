package encode

import (
	"bytes"
	"math"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func open(t *testing.T, data []byte) *file.Reader {
	t.Helper()
	reader, err := file.NewParquetReader(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return reader
}

// readBack reads a file with Arrow's reader.
func readBack(t *testing.T, data []byte, columns schema.Schema) *rows.Batch {
	t.Helper()
	table, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(data), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		t.Fatal(err)
	}
	defer table.Release()
	all := rows.NewBatch(columns)
	for records := array.NewTableReader(table, -1); records.Next(); {
		_, batch, err := randomrows.FromArrow(table.Schema(), records.RecordBatch())
		if err != nil {
			t.Fatal(err)
		}
		randomrows.AppendBatch(all, batch)
	}
	return all
}

// checkFile writes a batch, and checks its rows as Arrow reads them and its statistics.
func checkFile(t *testing.T, columns schema.Schema, properties map[string]string, batch *rows.Batch) ([]byte, datafile.File) {
	t.Helper()
	data, written := write(t, columns, properties, batch)
	randomrows.Equal(t, readBack(t, data, columns), batch)
	checkStats(t, data, written, columns, batch)
	return data, written
}

// census is what a leaf holds, counted the slow way.
type census struct {
	field       schema.Field
	repeated    bool
	nulls, nans int64
	present     *rows.Column
}

func takeCensus(columns schema.Schema, batch *rows.Batch, from, to int) (leaves []*census) {
	byID := map[int]*census{}
	columns.Walk(func(_ string, field *schema.Field) {
		if !field.Type.Kind.Nested() {
			byID[field.ID] = &census{field: *field, present: rows.NewColumn(field.Type)}
			leaves = append(leaves, byID[field.ID])
		}
	})
	var visit func(field schema.Field, c *rows.Column, row int, repeated bool)
	visit = func(field schema.Field, c *rows.Column, row int, repeated bool) {
		absent := c == nil || c.IsNull(row)
		for i, child := range field.Type.Fields {
			switch isList := field.Type.Kind != schema.Struct; {
			case absent || isList && c.Offsets[row] == c.Offsets[row+1]:
				visit(child, nil, 0, repeated || isList)
			case isList:
				for element := c.Offsets[row]; element < c.Offsets[row+1]; element++ {
					visit(child, c.Children[i], int(element), true)
				}
			default:
				visit(child, c.Children[i], row, repeated)
			}
		}
		if counted := byID[field.ID]; counted != nil {
			counted.add(c, row, absent, repeated)
		}
	}
	for i, field := range columns {
		for row := from; row < to; row++ {
			visit(field, batch.Columns[i], row, false)
		}
	}
	return leaves
}

func (c *census) add(column *rows.Column, row int, absent, repeated bool) {
	c.repeated = repeated
	switch kind := c.field.Type.Kind; {
	case absent:
		c.nulls++
	case (kind == schema.Float || kind == schema.Double) && math.IsNaN(float(column, row)):
		c.nans++
	default:
		c.present.AppendRange(column, row, row+1)
	}
}

func float(c *rows.Column, row int) float64 {
	if c.Type.Kind == schema.Float {
		return float64(rows.Values[float32](c)[row])
	}
	return rows.Values[float64](c)[row]
}

func (c *census) values() int64 { return c.nulls + c.nans + int64(c.present.Len) }

// checkBounds demands bounds that hold, and that are values themselves unless they had to be cut to length.
func (c *census) checkBounds(t *testing.T, lower, upper []byte, length int) {
	t.Helper()
	kind := c.field.Type.Kind
	for side, bound := range map[int][]byte{-1: lower, 1: upper} {
		extreme := 0
		for row := range c.present.Len {
			if rows.Compare(c.present, row, c.present, extreme) == side {
				extreme = row
			}
		}
		value := c.present.Bytes(extreme)
		cut := kind == schema.Binary && len(value) > length || kind == schema.String && utf8.RuneCount(value) > length
		if bound == nil && cut && side == 1 {
			continue
		}
		parsed := rows.NewColumn(c.field.Type)
		if err := parsed.AppendSingle(bound); err != nil || bound == nil || kind == schema.String && !utf8.Valid(bound) {
			t.Fatalf("%s has the bound %x: %v", c.field.Name, bound, err)
		}
		order := rows.Compare(parsed, 0, c.present, extreme)
		if cut && (order != side || len(bound) > utf8.UTFMax*length) || !cut && order != 0 {
			t.Fatalf("%s %s has the bound %x for the value %.80x", c.field.Name, c.field.Type, bound, value)
		}
		if (kind == schema.Float || kind == schema.Double) && float(parsed, 0) == 0 && math.Signbit(float(parsed, 0)) != (side < 0) {
			t.Fatalf("%s has a bound of zero that leaves out the other zero", c.field.Name)
		}
	}
}

func checkStats(t *testing.T, data []byte, written datafile.File, columns schema.Schema, batch *rows.Batch) {
	t.Helper()
	for i, c := range takeCensus(columns, batch, 0, batch.Len) {
		got := written.Columns[i]
		if got.ID != c.field.ID || got.Values != c.values() || got.Nulls != c.nulls || max(got.NaNs, 0) != c.nans {
			t.Fatalf("%s has %d values, %d NULLs and %d NaNs, but its statistics are %+v", c.field.Name, c.values(), c.nulls, c.nans, got)
		}
		if !c.repeated && c.present.Len > 0 {
			c.checkBounds(t, got.Lower, got.Upper, 16)
		} else if got.Lower != nil || got.Upper != nil {
			t.Fatalf("%s should have no bounds: %+v", c.field.Name, got)
		}
	}
	from := 0
	for g, group := range open(t, data).MetaData().RowGroups {
		if written.SplitOffsets[g] != group.GetFileOffset() {
			t.Fatalf("row group %d starts at %d, but the split offsets are %v", g, group.GetFileOffset(), written.SplitOffsets)
		}
		for i, c := range takeCensus(columns, batch, from, from+int(group.NumRows)) {
			got := group.Columns[i].MetaData.Statistics
			if group.Columns[i].MetaData.NumValues != c.values() || got.GetNullCount() != c.nulls || c.nans > 0 && got.MaxValue != nil {
				t.Fatalf("row group %d: %s has %d NULLs and %d NaNs, but its statistics are %v", g, c.field.Name, c.nulls, c.nans, got)
			}
			if c.present.Len > 0 && c.nans == 0 && (got.MaxValue != nil || rows.Width(c.field.Type) > 0) {
				c.checkBounds(t, c.single(got.MinValue), c.single(got.MaxValue), footerBound)
			}
		}
		from += int(group.NumRows)
	}
	if from != batch.Len || written.Rows != int64(batch.Len) {
		t.Fatalf("wrote %d rows, but the row groups have %d and the file %d", batch.Len, from, written.Rows)
	}
}

// single turns a footer's bound into a manifest's, where short decimals are big-endian.
func (c *census) single(bound []byte) []byte {
	if c.field.Type.Kind == schema.Decimal && c.field.Type.Precision <= rows.MaxLongPrecision {
		bound = bytes.Clone(bound)
		slices.Reverse(bound)
	}
	return bound
}
