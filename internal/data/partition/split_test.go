package partition

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/testkit"
)

func columnsOf(text string) schema.Schema { return testkit.Must(schema.Parse(text)).AssignIDs(0) }

// batchOf parses rows of texts, in which "NULL" is NULL.
func batchOf(t *testing.T, columns schema.Schema, texts ...[]string) *rows.Batch {
	t.Helper()
	batch := rows.NewBatch(columns)
	for _, row := range texts {
		for i, text := range row {
			if text == "NULL" {
				batch.Columns[i].AppendNull()
			} else if err := scalar.Parse(batch.Columns[i], []byte(text)); err != nil {
				t.Fatal(err)
			}
		}
		batch.Len++
	}
	return batch
}

// partitionsOf returns each row's partition, and checks that the groups hold every row once.
func partitionsOf(t *testing.T, splitter *Splitter, batch *rows.Batch) [][][]byte {
	t.Helper()
	partitions, seen, total := make([][][]byte, batch.Len), map[string]bool{}, 0
	for _, group := range splitter.Split(batch) {
		if seen[Key(group.Values)] {
			t.Fatalf("partition %x has two groups", group.Values)
		}
		seen[Key(group.Values)] = true
		for i, row := range group.Rows {
			if i > 0 && row <= group.Rows[i-1] {
				t.Fatalf("rows %v do not rise", group.Rows)
			}
			partitions[row] = group.Values
		}
		total += len(group.Rows)
	}
	if total != batch.Len {
		t.Fatalf("the groups hold %d of %d rows", total, batch.Len)
	}
	return partitions
}

func randomColumn(random *rand.Rand, t schema.Type, n int) *rows.Column {
	c := rows.NewColumn(t)
	extremes := []int64{0, -1, 1, math.MinInt64, math.MaxInt64, math.MinInt32, math.MaxInt32, -microsPerHour, -microsPerDay, -microsPerDay - 1}
	for i := range n {
		number := int64(random.Uint64()) >> random.IntN(64)
		if i < len(extremes) {
			number = extremes[i]
		}
		switch {
		case i%17 == 16:
			c.AppendNull()
		case t.Kind == schema.Decimal && t.Precision > rows.MaxLongPrecision:
			c.AppendDecimal(decimal128.FromI64(number).Mul(decimal128.FromI64(random.Int64() >> random.IntN(64))))
		case t.Kind == schema.Decimal:
			rows.Append(c, number%1e18)
		case t.Kind == schema.String:
			text := make([]rune, random.IntN(9))
			for j := range text {
				text[j] = []rune("aZé語😀")[random.IntN(5)]
			}
			c.AppendBytes([]byte(string(text)))
		default:
			raw := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(number)), random.Uint64())
			if t.Kind == schema.Binary {
				c.AppendBytes(raw[:random.IntN(16)])
			} else {
				c.AppendBytes(raw[:rows.Width(t)])
			}
		}
	}
	return c
}

func TestTransformsAgreeWithIcebergGo(t *testing.T) {
	plain := iceberg.PrimitiveTypes
	types := map[string]iceberg.Type{
		"int": plain.Int32, "long": plain.Int64, "date": plain.Date, "time": plain.Time, "timestamp": plain.Timestamp,
		"timestamptz": plain.TimestampTz, "string": plain.String, "binary": plain.Binary, "uuid": plain.UUID,
		"fixed[5]": iceberg.FixedTypeOf(5), "decimal(18,2)": iceberg.DecimalTypeOf(18, 2), "decimal(38,4)": iceberg.DecimalTypeOf(38, 4),
	}
	transforms := []string{"identity", "void", "year", "month", "day", "hour", "bucket[16]", "bucket[2147483647]", "truncate[3]", "truncate[1000]"}
	for name, theirType := range types {
		columns := columnsOf("c " + name)
		column := randomColumn(rand.New(rand.NewPCG(1, 2)), columns[0].Type, 400)
		for _, text := range transforms {
			theirs := testkit.Must(iceberg.ParseTransform(text))
			splitter, err := NewSplitter(Spec{Fields: []Field{{SourceID: 1, Transform: text}}}, columns)
			if (err == nil) != theirs.CanTransform(theirType) {
				t.Errorf("%s of %s: got error %v", text, name, err)
			}
			if err != nil {
				continue
			}
			for row, got := range partitionsOf(t, splitter, &rows.Batch{Len: column.Len, Columns: []*rows.Column{column}}) {
				var input iceberg.Optional[iceberg.Literal]
				if !column.IsNull(row) {
					input = iceberg.Optional[iceberg.Literal]{Valid: true, Val: testkit.Must(iceberg.LiteralFromBytes(theirType, column.Single(row)))}
				}
				var want []byte
				if result := theirs.Apply(input); result.Valid {
					want = append([]byte{}, testkit.Must(result.Val.MarshalBinary())...)
				}
				if !sameValue(got[0], want) {
					t.Errorf("%s of %s %x is %x, want %x", text, name, column.Single(row), got[0], want)
					break
				}
			}
		}
	}
}

func TestHoursBefore1970RoundDown(t *testing.T) {
	columns := columnsOf("ts timestamptz")
	batch := batchOf(t, columns, []string{"1969-12-31T22:40:00Z"}, []string{"1969-12-31T23:40:00Z"}, []string{"1970-01-01T00:20:00Z"})
	for row, values := range partitionsOf(t, testkit.Must(NewSplitter(testkit.Must(ParseSpec("hour(ts)", columns)), columns)), batch) {
		if got := int32(binary.LittleEndian.Uint32(values[0])); int(got) != row-2 {
			t.Errorf("row %d is in hour %d, want %d", row, got, row-2)
		}
	}
}

func TestNaNsShareAPartitionAndZerosDoNot(t *testing.T) {
	columns := columnsOf("x double")
	batch := rows.NewBatch(columns)
	for _, value := range []float64{math.NaN(), math.Float64frombits(0xfff8000000000123), 0, math.Copysign(0, -1)} {
		rows.Append(batch.Columns[0], value)
	}
	batch.Columns[0].AppendNull()
	batch.Len = 5
	var got [][]int32
	for _, group := range testkit.Must(NewSplitter(testkit.Must(ParseSpec("x", columns)), columns)).Split(batch) {
		got = append(got, group.Rows)
	}
	if want := [][]int32{{0, 1}, {2}, {3}, {4}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got groups %v, want %v", got, want)
	}
}

func TestSourcesInStructsAndMissingColumns(t *testing.T) {
	columns := columnsOf("address struct<city string>, tag string")
	batch := rows.NewBatch(columns)
	for _, city := range []string{"", "Oslo", "Oslo", ""} {
		batch.Columns[0].Children[0].AppendBytes([]byte(city))
		batch.Columns[0].CloseNested()
	}
	batch.Columns[0].SetNull(2)
	batch.Len, batch.Columns[1] = 4, nil
	got := partitionsOf(t, testkit.Must(NewSplitter(testkit.Must(ParseSpec("address.city,tag", columns)), columns)), batch)
	if want := [][][]byte{{{}, nil}, {[]byte("Oslo"), nil}, {nil, nil}, {{}, nil}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestIDsLastAcrossBatches(t *testing.T) {
	columns := columnsOf("a string, b string")
	splitter := testkit.Must(NewSplitter(testkit.Must(ParseSpec("a,b", columns)), columns))
	var got [][]int
	for _, batch := range [][][]string{{{"ab", "c"}, {"ab", "c"}}, {{"a", "bc"}, {"ab", "c"}}, {}, {{"aa", ""}, {"a", ""}, {"aaa", ""}}} {
		ids := []int{}
		for _, group := range splitter.Split(batchOf(t, columns, batch...)) {
			ids = append(ids, group.ID)
		}
		got = append(got, ids)
	}
	if want := [][]int{{0}, {1, 0}, {}, {2, 3, 4}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got ids %v, want %v", got, want)
	}
}

func TestNumbersKeepTheirIDsWithAndWithoutNULLs(t *testing.T) {
	for _, c := range [][2]string{{"a int, b int", "a,b"}, {"a long, b int", "a"}, {"a long, b int", "a,b"}} {
		columns := columnsOf(c[0])
		splitter := testkit.Must(NewSplitter(testkit.Must(ParseSpec(c[1], columns)), columns))
		var got [][]int32
		for _, batch := range [][][]string{{{"0", "-1"}, {"-1", "-1"}, {"0", "-1"}}, {{"NULL", "-1"}, {"0", "-1"}}, {{"1", "0"}, {"-1", "-1"}}} {
			for _, group := range splitter.Split(batchOf(t, columns, batch...)) {
				got = append(got, append([]int32{int32(group.ID)}, group.Rows...))
			}
		}
		if want := [][]int32{{0, 0, 2}, {1, 1}, {2, 0}, {0, 1}, {3, 0}, {1, 1}}; !reflect.DeepEqual(got, want) {
			t.Errorf("%v: got ids and rows %v, want %v", c, got, want)
		}
	}
}

func BenchmarkSplit(b *testing.B) {
	columns := columnsOf("ts timestamp")
	for _, days := range []int64{1, 1000} {
		b.Run(fmt.Sprint(days, " partitions"), func(b *testing.B) {
			batch, random := rows.NewBatch(columns), rand.New(rand.NewPCG(1, 2))
			for ; batch.Len < 1<<16; batch.Len++ {
				rows.Append(batch.Columns[0], random.Int64N(days*microsPerDay))
			}
			splitter := testkit.Must(NewSplitter(testkit.Must(ParseSpec("day(ts)", columns)), columns))
			for b.Loop() {
				splitter.Split(batch)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*batch.Len), "ns/row")
		})
	}
}
