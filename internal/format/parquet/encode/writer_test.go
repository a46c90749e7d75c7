package encode

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	parquetschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func smallPages() map[string]string {
	return map[string]string{"write.parquet.page-size-bytes": "20000", "write.parquet.dict-size-bytes": "20000"}
}

func TestEncodingsFollowTheData(t *testing.T) {
	const plain, delta, dictionary = parquet.Encoding(encodingPlain), parquet.Encoding(encodingDelta), parquet.Encoding(encodingDictionary)
	fewThenMany := func(r *rand.Rand, row int) int64 { return 1000 * r.Int64N(5+int64(row/10_000)*1e9) }
	cases := map[string]struct {
		pattern
		want []parquet.Encoding
	}{
		"rising":      {pattern{"long", func(_ *rand.Rand, row int) any { return int64(row) }}, []parquet.Encoding{delta}},
		"wrapping":    {pattern{"int", func(_ *rand.Rand, row int) any { return math.MaxInt32 - 100 + int32(row) }}, []parquet.Encoding{delta}},
		"noise":       {pattern{"long", func(r *rand.Rand, _ int) any { return int64(r.Uint64()) }}, []parquet.Encoding{plain}},
		"few numbers": {pattern{"int", func(r *rand.Rand, _ int) any { return r.Int32N(16) }}, []parquet.Encoding{dictionary}},
		"skewed":      {pattern{"int", func(r *rand.Rand, _ int) any { return int32(r.ExpFloat64()) }}, []parquet.Encoding{dictionary}},
		"short runs":  {pattern{"long", func(_ *rand.Rand, row int) any { return int64(row * 3 / 4 * 1e6) }}, []parquet.Encoding{delta}},
		"few floats":  {pattern{"double", func(r *rand.Rand, _ int) any { return []float64{0, math.Copysign(0, -1), math.NaN()}[r.IntN(3)] }}, []parquet.Encoding{dictionary}},
		"few texts":   {pattern{"string", func(r *rand.Rand, _ int) any { return strings.Repeat("\x00", r.IntN(40)) }}, []parquet.Encoding{dictionary}},
		"runs":        {pattern{"string", func(_ *rand.Rand, row int) any { return fmt.Sprint(row * row / 9e6) }}, []parquet.Encoding{dictionary}},
		"unique":      {pattern{"string", func(r *rand.Rand, _ int) any { return fmt.Sprint(r.Uint64()) }}, []parquet.Encoding{plain}},
		"numbers that outgrow a dictionary": {
			pattern{"long", func(r *rand.Rand, row int) any { return fewThenMany(r, row) }}, []parquet.Encoding{dictionary, delta},
		},
		"texts that outgrow a dictionary": {
			pattern{"string", func(r *rand.Rand, row int) any { return fmt.Sprint(fewThenMany(r, row)) }}, []parquet.Encoding{dictionary, plain},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			columns, batch := fill(t, 20_000, c.pattern)
			data, _ := checkFile(t, columns, smallPages(), batch)
			if got := dataEncodings(t, data); !slices.Equal(got, c.want) {
				t.Errorf("the pages are %v, want %v", got, c.want)
			}
			data, _ = checkFile(t, columns, map[string]string{"lakeload.parquet.delta-encoding": "false"}, batch)
			if slices.Contains(dataEncodings(t, data), delta) {
				t.Error("the table property did not turn delta encoding off")
			}
		})
	}
}

func dataEncodings(t *testing.T, data []byte) (encodings []parquet.Encoding) {
	t.Helper()
	for _, pages := range open(t, data).MetaData().RowGroups[0].Columns[0].MetaData.EncodingStats {
		if pageKind(pages.PageType) == dataPage {
			encodings = append(encodings, parquet.Encoding(pages.Encoding))
		}
	}
	return encodings
}

func TestDifferencesOfEveryWidth(t *testing.T) {
	var patterns []pattern
	for width := range 64 {
		patterns = append(patterns,
			pattern{"long", func(r *rand.Rand, _ int) any { return int64(r.Uint64()) >> width }},
			pattern{"int", func(r *rand.Rand, _ int) any { return int32(r.Uint32()) >> (width / 2) }},
			pattern{"long", func(_ *rand.Rand, row int) any { return int64(row) ^ int64(row%100/99)<<width }},
			pattern{"int", func(_ *rand.Rand, row int) any { return int32(row) ^ int32(row%100/99)<<(width/2) }})
	}
	for _, count := range []int{1, 2, 33, 129, 130, 400} {
		columns, batch := fill(t, count, patterns...)
		checkFile(t, columns, map[string]string{"write.parquet.dict-size-bytes": "0"}, batch)
	}
}

func TestEveryCodec(t *testing.T) {
	columns, batch := fill(t, 2000, orders()...)
	for name, want := range map[string]string{
		"": "ZSTD", "ZSTD": "ZSTD", "snappy": "SNAPPY", "gzip": "GZIP", "brotli": "BROTLI", "lz4": "LZ4_RAW", "uncompressed": "UNCOMPRESSED",
	} {
		properties := map[string]string{"write.parquet.compression-codec": name}
		if name == "ZSTD" {
			properties["write.parquet.compression-level"] = "3"
		}
		data, _ := checkFile(t, columns, properties, batch)
		if got := open(t, data).MetaData().RowGroups[0].Columns[0].MetaData.Codec.String(); got != want {
			t.Errorf("codec %q wrote %s", name, got)
		}
	}
}

func TestTypesAreMappedAsIcebergSays(t *testing.T) {
	columns := randomrows.MustSchema(`a boolean not null, b decimal(9,2), c decimal(18,0), d decimal(19,1), e decimal(38,38), f time, g timestamp,
		h timestamptz, i uuid, j fixed[3], k binary, l date, m list<string not null>, n map<int, struct<o float>> not null`)
	data, _ := write(t, columns, nil)
	var text strings.Builder
	parquetschema.PrintSchema(open(t, data).MetaData().Schema.Root(), &text, 0)
	for _, want := range []string{
		"required boolean field_id=1 a;", "int32 field_id=2 b (Decimal(precision=9, scale=2))", "int64 field_id=3 c (Decimal(precision=18, scale=0))",
		"fixed_len_byte_array field_id=4 d (Decimal(precision=19, scale=1))", "f (Time(isAdjustedToUTC=false, timeUnit=microseconds))",
		"g (Timestamp(isAdjustedToUTC=false, timeUnit=microseconds", "h (Timestamp(isAdjustedToUTC=true, timeUnit=microseconds",
		"i (UUID)", "optional byte_array field_id=11 k;", "int32 field_id=12 l (Date)",
		"optional group field_id=13 m (List) {\nrepeated group field_id=-1 list {\nrequired byte_array field_id=15 element (String);",
		"required group field_id=14 n (Map) {\nrepeated group field_id=-1 key_value {\nrequired int32 field_id=16 key;\noptional group field_id=17 value {",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %q in\n%s", want, &text)
		}
	}
	for precision, want := range map[int]int{19: 9, 21: 9, 22: 10, 26: 11, 27: 12, 35: 15, 36: 16, 38: 16} {
		if _, got := decimalStoredAs(precision); got != want {
			t.Errorf("%d digits take %d bytes, want %d", precision, got, want)
		}
	}
}

func TestWhatLiesUnderANullIsLeftOut(t *testing.T) {
	columns := randomrows.MustSchema("text string, list list<struct<n int not null>>, missing struct<l list<int>>")
	batch := rows.NewBatch(columns)
	batch.Columns[2] = nil
	text, list := batch.Columns[0], batch.Columns[1]
	for row := range 10 {
		text.AppendBytes([]byte{'a' + byte(row)})
		for range 2 {
			rows.Append(list.Children[0].Children[0], int32(row))
			list.Children[0].CloseNested()
		}
		list.CloseNested()
	}
	for _, row := range []int{1, 2, 5} {
		text.SetNull(row)
		list.SetNull(row)
		list.Children[0].Children[0].SetNull(2 * row)
	}
	batch.Columns[0], batch.Columns[1], batch.Len = text.Slice(1, 9), list.Slice(1, 9), 8
	if _, written := checkFile(t, columns, nil, batch); string(written.Columns[0].Lower) != "d" {
		t.Errorf("the least text is %q", written.Columns[0].Lower)
	}
}

func TestANullInARequiredColumnIsAnError(t *testing.T) {
	columns := randomrows.MustSchema("id long not null")
	layout, _ := NewLayout(columns, nil, resource.New(0, 0, ""))
	for _, column := range []*rows.Column{nil, rows.Nulls(columns[0].Type, 1)} {
		w := NewWriter(layout, &strings.Builder{})
		if _, err := w.Write(t.Context(), []*rows.Column{column}, 0, 1); err == nil || !strings.Contains(err.Error(), `"id"`) {
			t.Errorf("got %v", err)
		}
		w.Abort()
	}
}

func TestBoundsOfLongValues(t *testing.T) {
	const top = "\U0010FFFF"
	for _, c := range []struct{ typ, value, lower, upper string }{
		{"string", strings.Repeat("é", 5000), strings.Repeat("é", 16), strings.Repeat("é", 15) + "ê"},
		{"string", strings.Repeat("x", 16), strings.Repeat("x", 16), strings.Repeat("x", 16)},
		{"string", strings.Repeat("\uD7FF", 17), strings.Repeat("\uD7FF", 16), strings.Repeat("\uD7FF", 15) + "\uE000"},
		{"string", "\x7f" + strings.Repeat(top, 99), "\x7f" + strings.Repeat(top, 15), "\u0080"},
		{"string", strings.Repeat(top, 99), strings.Repeat(top, 16), ""},
		{"binary", "a" + strings.Repeat("\xff", 6<<20), "a" + strings.Repeat("\xff", 15), "b"},
		{"binary", strings.Repeat("\xff", 99), strings.Repeat("\xff", 16), ""},
	} {
		columns, batch := fill(t, 1, pattern{c.typ, func(*rand.Rand, int) any { return c.value }})
		_, written := checkFile(t, columns, nil, batch)
		if got := written.Columns[0]; string(got.Lower) != c.lower || string(got.Upper) != c.upper || (got.Upper == nil) != (c.upper == "") {
			t.Errorf("%.20q has the bounds %q and %q", c.value, got.Lower, got.Upper)
		}
	}
}

func TestMetricsModes(t *testing.T) {
	long := strings.Repeat("p", 300)
	columns, batch := fill(t, 1, slices.Repeat([]pattern{{"string", func(*rand.Rand, int) any { return long }}}, 5)...)
	columns[4].ID = 2147483546
	columns[3].Type = schema.StructOf(schema.Field{ID: 9, Name: "inner", Type: columns[3].Type})
	batch.Columns[3] = &rows.Column{Type: columns[3].Type, Len: 1, Children: []*rows.Column{batch.Columns[3]}}
	_, written := write(t, columns, map[string]string{
		"write.metadata.metrics.default": "none", "write.metadata.metrics.column.c1": "counts",
		"write.metadata.metrics.column.c2": "Truncate(2)", "write.metadata.metrics.column.c3.inner": "full",
	}, batch)
	for i, want := range []string{"-1 ", "1 ", "1 pq", "1 " + long, "1 " + long} {
		if got := fmt.Sprintf("%d %s", written.Columns[i].Values, written.Columns[i].Upper); got != want {
			t.Errorf("column %d has %.30q, want %.30q", i, got, want)
		}
	}
	_, written = write(t, columns, map[string]string{"write.metadata.metrics.max-inferred-column-defaults": "1"}, batch)
	if written.Columns[0].Lower == nil || written.Columns[1].Values != -1 {
		t.Errorf("only the first column should be measured: %+v", written.Columns[:2])
	}
}

func TestBadPropertiesAreNamed(t *testing.T) {
	for name, value := range map[string]string{
		"write.parquet.compression-codec": "lzo", "write.target-file-size-bytes": "1GB", "write.parquet.row-group-limit": "0",
		"write.metadata.metrics.column.id": "truncate(0)", "lakeload.parquet.delta-encoding": "maybe",
	} {
		_, err := NewLayout(randomrows.MustSchema("id long"), map[string]string{name: value}, resource.New(0, 0, ""))
		if !errors.Is(err, fault.Unsupported) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s=%s gave %v", name, value, err)
		}
	}
}

func TestRowGroupsEndAtEitherLimit(t *testing.T) {
	columns, batch := fill(t, 10_000, orders()...)
	if _, written := checkFile(t, columns, map[string]string{"write.parquet.row-group-limit": "4500"}, batch); len(written.SplitOffsets) != 3 {
		t.Errorf("the row groups start at %v", written.SplitOffsets)
	}
	const target = 100_000
	_, written := checkFile(t, columns, map[string]string{"write.parquet.row-group-size-bytes": fmt.Sprint(target)}, batch)
	if average := written.Size / int64(len(written.SplitOffsets)); average < target/3 || average > target*5/4 {
		t.Errorf("the row groups start at %v", written.SplitOffsets)
	}
}
