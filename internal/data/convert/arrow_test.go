package convert_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	arrow15 "github.com/apache/arrow/go/v15/arrow"
	array15 "github.com/apache/arrow/go/v15/arrow/array"
	ipc15 "github.com/apache/arrow/go/v15/arrow/ipc"
	memory15 "github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

func fromJSON(t arrow.DataType, text string) arrow.Array {
	values, _, err := array.FromJSON(memory.DefaultAllocator, t, strings.NewReader(text))
	return testkit.Must(values, err)
}

// raw makes values that a builder would refuse, from the integers or bytes that lie under them.
func raw(t arrow.DataType, storage arrow.Array) arrow.Array {
	return array.MakeFromData(array.NewData(t, storage.Len(), storage.Data().Buffers(), nil, storage.NullN(), 0))
}

func recordOf(values arrow.Array) arrow.RecordBatch {
	s := arrow.NewSchema([]arrow.Field{{Name: "C", Type: values.DataType(), Nullable: true}}, nil)
	return array.NewRecordBatch(s, []arrow.Array{values}, int64(values.Len()))
}

func showArrow(record arrow.RecordBatch, to schema.Type, options convert.Options) (shown []string, err error) {
	converter, err := convert.NewArrow(record.Schema(), schema.Schema{{Name: "c", Type: to}}, options)
	if err != nil {
		return nil, err
	}
	err = converter.Convert(record, func(batch *rows.Batch) error {
		shown = append(shown, show(batch.Columns[0], batch.Bad)...)
		return nil
	})
	return shown, err
}

type arrowCase struct {
	values   arrow.Array
	to, want string
}

func plainCases() []arrowCase {
	p, f, b := arrow.PrimitiveTypes, arrow.FixedWidthTypes, arrow.BinaryTypes
	long := `"more than twelve bytes, é"`
	return []arrowCase{
		{fromJSON(f.Boolean, "[true,null,false,true,true,true,true,true,false,true]"), "boolean", "true | null | false | true | true | true | true | true | false | true"},
		{fromJSON(p.Int8, "[-128,null,127]"), "int", "-128 | null | 127"},
		{fromJSON(p.Uint16, "[65535,0]"), "long", "65535 | 0"},
		{fromJSON(p.Uint32, "[4294967295,1]"), "int", "!c | 1"},
		{fromJSON(p.Uint64, `["18446744073709551615",1]`), "long", "!c | 1"},
		{fromJSON(p.Uint64, `["18446744073709551615"]`), "decimal(20,0)", "18446744073709551615"},
		{raw(f.Float16, fromJSON(p.Uint16, "[1,15360,64511,31744,32768]")), "double", `5.9604644775390625e-8 | 1 | -65504 | "Infinity" | -0.0`},
		{fromJSON(b.String, `["a",null,"","é"]`), "string", `"a" | null | "" | "é"`},
		{raw(b.String, fromJSON(b.Binary, `["YQ==","ww==","qQ=="]`)), "string", `"a" | !c | !c`},
		{fromJSON(b.LargeString, `["12","x",null]`), "int", "12 | !c | null"},
		{fromJSON(b.StringView, `["a",null,`+long+`]`), "string", `"a" | null | ` + long},
		{fromJSON(b.LargeBinary, `["/w==",null]`), "binary", `"/w==" | null`},
		{raw(f.Date64, fromJSON(p.Int64, "[-86400000,1]")), "date", `"1969-12-31" | !c`},
		{raw(f.Time32s, fromJSON(p.Int32, "[86399,86400,-1]")), "time", `"23:59:59" | !c | !c`},
		{raw(f.Time64us, fromJSON(p.Int64, "[1,86400000000]")), "time", `"00:00:00.000001" | !c`},
		{raw(f.Timestamp_ns, fromJSON(p.Int64, "[-1000,-1,null]")), "timestamptz", `"1969-12-31T23:59:59.999999Z" | !c | null`},
		{raw(f.Timestamp_s, fromJSON(p.Int64, "[1,9223372036855]")), "timestamp", `"1970-01-01T00:00:01" | !c`},
		{raw(&arrow.Decimal128Type{Precision: 3, Scale: 1}, fromJSON(&arrow.Decimal128Type{Precision: 9, Scale: 1}, `["-99.9","100"]`)), "decimal(3,1)", "-99.9 | !c"},
		{raw(&arrow.Decimal128Type{Precision: 3, Scale: -2}, fromJSON(&arrow.Decimal128Type{Precision: 3}, `["-12"]`)), "long", "-1200"},
		{fromJSON(&arrow.Decimal128Type{Precision: 30, Scale: 1}, `["1.5",null,"-2"]`), "decimal(30,1)", "1.5 | null | -2"},
		{fromJSON(&arrow.Decimal256Type{Precision: 60, Scale: 3}, `["1.5","1.505"]`), "decimal(9,2)", "1.5 | !c"},
		{fromJSON(arrow.Null, "[null,null]"), "list<int>", "null | null"},
		{fromJSON(extensions.NewUUIDType(), `["00000000-0000-0000-0000-00000000000a",null]`), "string", `"00000000-0000-0000-0000-00000000000a" | null`},
	}
}

func nestedCases() []arrowCase {
	long, text := arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String
	words := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: text}
	pair := arrow.StructOf(arrow.Field{Name: "b", Type: arrow.FixedSizeListOf(2, long), Nullable: true}, arrow.Field{Name: "a", Type: text, Nullable: true})
	cases := []arrowCase{
		{fromJSON(arrow.FixedSizeListOf(2, long), "[[10,11],[20,21],null,[40,41]]"), "list<long>", "[10,11] | [20,21] | null | [40,41]"},
		{fromJSON(words, `["1",null,"x","1",null]`), "int", "1 | null | !c | 1 | null"},
		{array.NewDictionaryArray(words, fromJSON(arrow.PrimitiveTypes.Int8, "[0,1,null,0]"), raw(text, fromJSON(arrow.BinaryTypes.Binary, `["YQ==","/w=="]`))), "string", `"a" | !c | null | "a"`},
		{fromJSON(arrow.RunEndEncodedOf(arrow.PrimitiveTypes.Int16, text), `["a","a",null,"b","b","b"]`), "string", `"a" | "a" | null | "b" | "b" | "b"`},
		{fromJSON(arrow.MapOf(text, long), `[[{"key":"a","value":1}],null,[],[{"key":"b","value":9999999999}],[{"key":"c","value":null}]]`), "map<string,int>", `{"a":1} | null | {} | !c.value | {"c":null}`},
		{fromJSON(arrow.ListOf(pair), `[[{"b":[1,2],"a":"x"}],[null,{"b":null,"a":"y"}],[{"b":[3,4],"a":null}]]`), "list<struct<a string, b list<int>>>", `[{"a":"x","b":[1,2]}] | [null,{"a":"y"}] | [{"b":[3,4]}]`},
	}
	for _, list := range []arrow.DataType{arrow.ListOf(long), arrow.LargeListOf(long), arrow.ListViewOf(long), arrow.LargeListViewOf(long)} {
		cases = append(cases, arrowCase{fromJSON(list, "[[1],null,[],[2,null],[9999999999],[3]]"), "list<int>", "[1] | null | [] | [2,null] | !c.element | [3]"})
	}
	return cases
}

func TestEverySliceOfEveryArrowTypeInBothVersions(t *testing.T) {
	for _, c := range slices.Concat(plainCases(), nestedCases()) {
		t.Run(c.values.DataType().String(), func(t *testing.T) {
			record, to, want := recordOf(c.values), testkit.Must(schema.ParseType(c.to)), strings.Split(c.want, " | ")
			var stream bytes.Buffer
			if err := ipc.NewWriter(&stream, ipc.WithSchema(record.Schema())).Write(record); err != nil {
				t.Fatal(err)
			}
			old := testkit.Must(testkit.Must(ipc15.NewReader(&stream)).Read())
			for from := range want {
				for end := from + 1; end <= len(want); end++ {
					for _, slice := range []arrow.RecordBatch{record.NewSlice(int64(from), int64(end)), testkit.Must(convert.WrapV15(old.NewSlice(int64(from), int64(end))))} {
						expect(t, to, testkit.Must(showArrow(slice, to, convert.Options{})), strings.Join(want[from:end], " | "))
					}
				}
			}
		})
	}
}

func TestNarrowDecimalsAndSlicedChildren(t *testing.T) {
	child := array.NewSlice(fromJSON(arrow.PrimitiveTypes.Int64, "[1,2,null,4]"), 1, 4)
	for _, c := range []arrowCase{
		{fromJSON(&arrow.Decimal32Type{Precision: 4, Scale: 2}, `["-1.25"]`), "decimal(4,2)", "-1.25"},
		{fromJSON(&arrow.Decimal64Type{Precision: 14, Scale: 2}, `["-1.25"]`), "double", "-1.25"},
		{array.NewSlice(testkit.Must(array.NewStructArray([]arrow.Array{child}, []string{"n"})), 1, 3), "struct<n long>", `{"n":null} | {"n":4}`},
	} {
		to := testkit.Must(schema.ParseType(c.to))
		expect(t, to, testkit.Must(showArrow(recordOf(c.values), to, convert.Options{})), c.want)
	}
}

func TestTruncatingDropsDigitsAlsoBefore1970(t *testing.T) {
	values, to := raw(arrow.FixedWidthTypes.Timestamp_ns, fromJSON(arrow.PrimitiveTypes.Int64, "[-1,1999]")), schema.Of(schema.Timestamptz)
	expect(t, to, testkit.Must(showArrow(recordOf(values), to, convert.Options{TruncateNanos: true})), `"1969-12-31T23:59:59.999999Z" | "1970-01-01T00:00:00.000001Z"`)
}

func TestArrowBuffersAreShared(t *testing.T) {
	values := fromJSON(arrow.PrimitiveTypes.Int64, "[1,2]")
	record := recordOf(values)
	shared := false
	err := testkit.Must(convert.NewArrow(record.Schema(), testkit.Must(schema.Parse("c long")), convert.Options{})).Convert(record, func(batch *rows.Batch) error {
		shared = &batch.Columns[0].Data[0] == &values.Data().Buffers()[1].Bytes()[0]
		return nil
	})
	if err != nil || !shared {
		t.Errorf("shared: %v, error: %v", shared, err)
	}
}

func TestARecordThatExpandsComesInPieces(t *testing.T) {
	value := fromJSON(arrow.BinaryTypes.String, `["`+strings.Repeat("x", 1<<20)+`"]`)
	record := recordOf(array.NewRunEndEncodedArray(fromJSON(arrow.PrimitiveTypes.Int32, "[40]"), value, 40, 0))
	total, largest := 0, 0
	err := testkit.Must(convert.NewArrow(record.Schema(), testkit.Must(schema.Parse("c string")), convert.Options{})).Convert(record, func(batch *rows.Batch) error {
		total, largest = total+batch.Len, max(largest, batch.Size())
		return nil
	})
	if err != nil || total != 40 || largest > 8<<20 {
		t.Errorf("%d rows, at most %d bytes at once, error %v", total, largest, err)
	}
}

func TestArrowThatCannotBeRead(t *testing.T) {
	text := arrow.BinaryTypes.String
	words := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: text}
	for code, values := range map[fault.Code]arrow.Array{
		fault.BadInput:       array.NewDictionaryArray(words, fromJSON(arrow.PrimitiveTypes.Int8, "[5]"), fromJSON(text, `["a"]`)),
		fault.Unsupported:    fromJSON(arrow.FixedWidthTypes.Duration_s, "[1]"),
		fault.SchemaMismatch: fromJSON(arrow.FixedWidthTypes.Boolean, "[true]"),
	} {
		if _, err := showArrow(recordOf(values), schema.Of(schema.String), convert.Options{}); !errors.Is(err, code) {
			t.Errorf("%s: got %v, want %s", values.DataType(), err, code)
		}
	}
}

func TestSchemasSurviveBothArrowVersions(t *testing.T) {
	want := testkit.Must(schema.Parse(`a boolean not null, b int, c long, d float, e double, f decimal(12,2), g date, h time, i timestamp,
		j timestamptz, k string, l uuid, m fixed[3], n binary, o struct<x uuid not null>, p list<uuid not null>, q map<uuid, list<int> not null>`))
	var stream bytes.Buffer
	if err := ipc.NewWriter(&stream, ipc.WithSchema(convert.SchemaToArrow(want))).Close(); err != nil {
		t.Fatal(err)
	}
	// Version 15 reads a map without the metadata of its key.
	fields := testkit.Must(ipc15.NewReader(&stream)).Schema().Fields()
	last := &fields[len(fields)-1]
	read, _ := last.Type.(*arrow15.MapType)
	mended := arrow15.MapOfWithMetadata(read.KeyType(), fields[want.Index("l")].Metadata, read.ItemType(), arrow15.Metadata{})
	mended.SetItemNullable(false)
	last.Type = mended
	old := array15.NewRecordBuilder(memory15.DefaultAllocator, arrow15.NewSchema(fields, nil)).NewRecord()
	for _, s := range []*arrow.Schema{convert.SchemaToArrow(want), testkit.Must(convert.WrapV15(old)).Schema()} {
		if got := testkit.Must(convert.SchemaFromArrow(s)); !got.Equal(want) {
			t.Errorf("got %s", got)
		}
	}
}
