package encode

import (
	"encoding/binary"
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
)

// The field ids and enumerations in this file are those of parquet.thrift.

const (
	magic = "PAR1"
	// Parquet-Java drops the statistics of byte arrays unless it can parse this as "NAME version N (build X)".
	createdBy = "lakeload version 1.0.0 (build 0)"
	// footerBound is how many characters or bytes a row group's bounds keep at least.
	footerBound = 64
)

// Values of FieldRepetitionType.
const (
	required = 0
	optional = 1
	repeated = 2
)

// footer returns the end of a file, given its RowGroup structs.
func (l *Layout) footer(rowCount int64, groupCount int, groups []byte) []byte {
	t := &thrift{out: make([]byte, 0, len(groups)+64*len(l.leaves)+128)}
	t.object(func() {
		t.i32(1, 1)
		t.list(2, thriftStruct, 1+countElements(l.schema))
		t.object(func() {
			t.binary(4, "table")
			t.i32(5, len(l.schema))
		})
		t.schemaElements(l.schema)
		t.i64(3, rowCount)
		t.list(4, thriftStruct, groupCount)
		t.out = append(t.out, groups...)
		t.binary(6, createdBy)
		t.list(7, thriftStruct, len(l.leaves))
		for range l.leaves {
			t.object(func() { t.empty(1) }) // each column has the order of its type
		}
	})
	return append(binary.LittleEndian.AppendUint32(t.out, uint32(len(t.out))), magic...)
}

func countElements(fields schema.Schema) int {
	count := len(fields)
	for _, field := range fields {
		count += countElements(field.Type.Fields)
		if repeatedGroup(field.Type) != "" {
			count++
		}
	}
	return count
}

func (t *thrift) schemaElements(fields schema.Schema) {
	for _, field := range fields {
		t.object(func() { t.schemaElement(field) })
		if group := repeatedGroup(field.Type); group != "" {
			t.object(func() {
				t.i32(3, repeated)
				t.binary(4, group)
				t.i32(5, len(field.Type.Fields))
			})
		}
		t.schemaElements(field.Type.Fields)
	}
}

func (t *thrift) schemaElement(field schema.Field) {
	kind := field.Type.Kind
	if !kind.Nested() {
		stored, width := storedAs(field.Type)
		t.i32(1, int(stored))
		if stored == typeFixed {
			t.i32(2, width)
		}
	}
	if field.Required {
		t.i32(3, required)
	} else {
		t.i32(3, optional)
	}
	t.binary(4, field.Name)
	if kind == schema.Struct {
		t.i32(5, len(field.Type.Fields))
	} else if kind.Nested() {
		t.i32(5, 1)
	}
	if converted, found := convertedTypes[kind]; found {
		t.i32(6, converted)
	}
	if kind == schema.Decimal {
		t.i32(7, field.Type.Scale)
		t.i32(8, field.Type.Precision)
	}
	t.i32(9, field.ID)
	if logical, found := logicalTypes[kind]; found {
		t.child(10, func() { t.child(logical, func() { t.logicalParameters(field.Type) }) })
	}
}

// convertedTypes has each kind's ConvertedType. Those of times mean UTC, so local ones have none.
var convertedTypes = map[schema.Kind]int{
	schema.String: 0, schema.Map: 1, schema.List: 3, schema.Decimal: 5, schema.Date: 6, schema.Timestamptz: 10,
}

// logicalTypes has each kind's member of the LogicalType union.
var logicalTypes = map[schema.Kind]int{
	schema.String: 1, schema.Map: 2, schema.List: 3, schema.Decimal: 5, schema.Date: 6,
	schema.Time: 7, schema.Timestamp: 8, schema.Timestamptz: 8, schema.UUID: 14,
}

func (t *thrift) logicalParameters(of schema.Type) {
	switch of.Kind {
	case schema.Decimal:
		t.i32(1, of.Scale)
		t.i32(2, of.Precision)
	case schema.Time, schema.Timestamp, schema.Timestamptz:
		t.flag(1, of.Kind == schema.Timestamptz)
		t.child(2, func() { t.empty(2) }) // microseconds
	default:
	}
}

// rowGroup describes chunks that were written one after another from start on.
func (t *thrift) rowGroup(chunks []chunkSummary, rowCount, start int64, codec codec) {
	t.object(func() {
		t.list(1, thriftStruct, len(chunks))
		at, uncompressed := start, int64(0)
		for i := range chunks {
			t.object(func() {
				t.i64(2, at)
				t.child(3, func() { t.columnMetadata(&chunks[i], at, codec) })
			})
			at += chunks[i].stats.size
			uncompressed += chunks[i].uncompressed
		}
		t.i64(2, uncompressed)
		t.i64(3, rowCount)
		t.i64(5, start)
		t.i64(6, at-start)
	})
}

func (t *thrift) columnMetadata(c *chunkSummary, start int64, codec codec) {
	t.i32(1, int(c.leaf.physical))
	t.encodings(c)
	t.list(3, thriftBinary, len(c.leaf.names))
	for _, name := range c.leaf.names {
		t.text(name)
	}
	t.i32(4, int(codec))
	t.i64(5, c.stats.values)
	t.i64(6, c.uncompressed)
	t.i64(7, c.stats.size)
	t.i64(9, start+c.dictionarySize)
	if c.dictionarySize > 0 {
		t.i64(11, start)
	}
	t.child(12, func() { t.statistics(c.leaf, &c.stats) })
	t.list(13, thriftStruct, len(c.pages))
	for _, pages := range c.pages {
		t.object(func() {
			t.i32(1, int(pages.kind))
			t.i32(2, int(pages.encoding))
			t.i32(3, pages.count)
		})
	}
}

func (t *thrift) encodings(c *chunkSummary) {
	used := []encoding{encodingRLE}
	for _, pages := range c.pages {
		used = append(used, pages.encoding)
	}
	slices.Sort(used)
	used = slices.Compact(used)
	t.list(2, thriftI32, len(used))
	for _, encoding := range used {
		t.number(int64(encoding))
	}
}

func (t *thrift) statistics(column *leaf, s *stats) {
	t.i64(3, s.nulls)
	// Engines that sort NaN last would skip a row group by bounds that leave its NaNs out.
	if s.lower == nil || s.nans > 0 {
		return
	}
	lower, upper := shorten(column.Type.Kind, s.lower, s.upper, max(footerBound, column.boundLength))
	if upper == nil {
		return
	}
	t.binary(5, string(upper))
	t.binary(6, string(lower))
	t.flag(7, string(upper) == string(s.upper))
	t.flag(8, len(lower) == len(s.lower))
}

// pageHeader describes a page of count values, whose body takes size bytes and compressed ones in the file.
func (t *thrift) pageHeader(p *page, count, size, compressed int, checksum uint32) {
	t.object(func() {
		t.i32(1, int(p.kind))
		t.i32(2, size)
		t.i32(3, compressed)
		t.i32(4, int(int32(checksum)))
		if p.kind == dictionaryPage {
			t.child(7, func() {
				t.i32(1, count)
				t.i32(2, int(p.encoding))
			})
			return
		}
		t.child(5, func() {
			t.i32(1, count)
			t.i32(2, int(p.encoding))
			t.i32(3, int(encodingRLE))
			t.i32(4, int(encodingRLE))
		})
	})
}
