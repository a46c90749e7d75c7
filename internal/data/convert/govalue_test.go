package convert_test

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

type cents struct{ n int64 }

func (c cents) Value() (driver.Value, error) { return big.NewRat(c.n, 100).FloatString(2), nil }

func TestGoValues(t *testing.T) {
	east := time.FixedZone("", 2*60*60)
	id := `"0a000000-0000-0000-0000-000000000000"`
	for _, c := range []struct {
		to     string
		values []any
		want   string
	}{
		{"int", []any{int8(-1), uint64(7), uint64(math.MaxUint64), 4.0, 4.5, "12", "x", true, nil, (*int)(nil), new(3)}, "-1 | 7 | !c | 4 | !c | 12 | !c | !c | null | null | 3"},
		{"long", []any{sql.NullInt64{}, sql.NullInt32{Int32: 1, Valid: true}, sql.Null[uint8]{V: 2, Valid: true}, time.Second, big.NewInt(5)}, "null | 1 | 2 | !c | 5"},
		{"decimal(5,2)", []any{"1.5", json.Number("1.255"), big.NewRat(1, 4), big.NewRat(1, 3), big.NewFloat(0.5), cents{199}, float32(0.1), 1000}, "1.5 | !c | 0.25 | !c | 0.5 | 1.99 | 0.1 | !c"},
		{"double", []any{big.NewRat(1, 3), math.Inf(1)}, `0.3333333333333333 | "Infinity"`},
		{"string", []any{"é", "\xff", []byte("b"), []byte(nil), 5, uuid.UUID{10}, net.IPv4(1, 2, 3, 4)}, `"é" | !c | "b" | null | !c | ` + id + ` | "1.2.3.4"`},
		{"uuid", []any{uuid.UUID{10}, [16]byte{10}, id[1:37], uuid.NullUUID{}, []byte{1}}, id + " | " + id + " | " + id + " | null | !c"},
		{"binary", []any{[]byte{}, "hi"}, `"" | "aGk="`},
		{"timestamptz", []any{time.Date(2026, 1, 1, 2, 0, 0, 0, east), time.Unix(0, 1), time.Unix(1<<50, 0), time.Time{}}, `"2026-01-01T00:00:00Z" | !c | !c | "0001-01-01T00:00:00Z"`},
		{"timestamp", []any{time.Date(2026, 1, 1, 2, 0, 0, 0, east)}, `"2026-01-01T02:00:00"`},
		{"date", []any{time.Date(1960, 1, 1, 0, 0, 0, 0, east), time.Date(2026, 1, 1, 2, 0, 0, 0, east)}, `"1960-01-01" | !c`},
		{"time", []any{time.Hour, 24 * time.Hour, time.Nanosecond}, `"01:00:00" | !c | !c`},
		{"list<int>", []any{[]int{1}, []int(nil), []any{2, nil}, []any{1, "x"}, [1]int8{3}, 4}, "[1] | null | [2,null] | !c.element | [3] | !c"},
		{"map<string,int>", []any{map[string]int{"b": 1, "a": 2}, map[string]any{"a": 0.5}}, `{"a":2,"b":1} | !c.value`},
		{"struct<a int, b_c int>", []any{map[string]any{"bC": 1}, struct{ A int }{2}, map[string]any{"z": 1}, map[string]any{"a": 1, "A": 2}, map[string]any{"a": "x"}}, `{"b_c":1} | {"a":2} | !c | !c | !c.a`},
	} {
		t.Run(c.to, func(t *testing.T) {
			to := testkit.Must(schema.Parse("c " + c.to))
			converter := convert.NewValues(to, convert.Options{})
			var got []string
			for _, value := range c.values {
				batch := testkit.Must(converter.Row(map[string]any{"C": value}))
				got = append(got, show(batch.Columns[0], batch.Bad)...)
			}
			expect(t, to[0].Type, got, c.want)
		})
	}
}

func TestTimestampsReachTheEdgesOfTheirRange(t *testing.T) {
	converter := convert.NewValues(testkit.Must(schema.Parse("c timestamptz")), convert.Options{})
	for edge, step := range map[int64]time.Duration{math.MaxInt64: time.Microsecond, math.MinInt64: -time.Microsecond} {
		if batch := testkit.Must(converter.Row(map[string]any{"c": time.UnixMicro(edge)})); len(batch.Bad) > 0 || rows.Values[int64](batch.Columns[0])[0] != edge {
			t.Errorf("%d did not arrive: %v", edge, batch.Bad)
		}
		if batch := testkit.Must(converter.Row(map[string]any{"c": time.UnixMicro(edge).Add(step)})); len(batch.Bad) == 0 {
			t.Errorf("a step past %d was taken", edge)
		}
	}
}

type Audit struct {
	Author  string
	OrderID string // hidden by the outer field
}

type stamped struct{ At *time.Time }

type order struct {
	*Audit
	stamped
	OrderID int64
	Total   string `lakeload:"amount"`
	Lines   []struct{ Quantity int64 }
	Cache   chan int `lakeload:"-"`
	_       int
}

func TestStructs(t *testing.T) {
	to := testkit.Must(schema.Parse("order_id long, amount decimal(5,2), lines list<struct<quantity int, sku string>>, author string, at timestamptz, other int"))
	lines := func(quantity int64) []struct{ Quantity int64 } { return []struct{ Quantity int64 }{{1}, {quantity}} }
	orders := []*order{
		{Audit: &Audit{Author: "a"}, stamped: stamped{new(time.Unix(0, 0))}, OrderID: 1, Total: "1.5", Lines: lines(2)},
		{Total: "2", Lines: lines(1 << 40)},
		nil,
		{OrderID: 4, Total: "4"},
	}
	var got []string
	whole := schema.StructOf(to[:5]...)
	err := convert.Structs(convert.NewValues(to, convert.Options{}), orders, func(batch *rows.Batch) error {
		if batch.Columns[5] != nil {
			t.Error("a column without a field is present")
		}
		got = append(got, show(&rows.Column{Type: whole, Len: batch.Len, Children: batch.Columns[:5]}, batch.Bad)...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, whole, got, `{"order_id":1,"amount":1.5,"lines":[{"quantity":1},{"quantity":2}],"author":"a","at":"1970-01-01T00:00:00Z"}`+
		` | !lines.element.quantity | ! | {"order_id":4,"amount":4}`)
}

func TestGoRowsThatCannotFit(t *testing.T) {
	converter := convert.NewValues(testkit.Must(schema.Parse("id long")), convert.Options{})
	_, unknown := converter.Row(map[string]any{"other": 1})
	_, twice := converter.Row(map[string]any{"id": 1, "ID": 2})
	wrongType := convert.Structs(converter, []struct{ ID bool }{}, nil)
	extraField := convert.Structs(converter, []struct{ ID, Other int }{}, nil)
	for i, err := range []error{unknown, twice, wrongType, extraField} {
		if !errors.Is(err, fault.SchemaMismatch) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}
