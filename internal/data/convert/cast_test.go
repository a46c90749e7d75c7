package convert_test

import (
	"errors"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

func column(t schema.Type, values ...string) *rows.Column {
	c := rows.NewColumn(t)
	for _, value := range values {
		if err := (scalar.Options{}).ParseJSON(c, []byte(value)); err != nil {
			panic(err)
		}
	}
	return c
}

// show gives each row as JSON, and a bad one as "!" and the path at fault.
func show(c *rows.Column, bad []rows.BadRow) []string {
	shown := make([]string, c.Len)
	for i := range shown {
		shown[i] = string(scalar.AppendJSON(nil, c, i))
	}
	for _, b := range slices.Backward(bad) {
		shown[b.Row] = "!" + b.Column
	}
	return shown
}

// expect compares with values that are spelled in any way that the column's type reads.
func expect(t *testing.T, typ schema.Type, got []string, want string) {
	t.Helper()
	wanted := strings.Split(want, " | ")
	for i, value := range wanted {
		if value[0] != '!' {
			wanted[i] = show(column(typ, value), nil)[0]
		}
	}
	if !slices.Equal(got, wanted) {
		t.Errorf("got  %v\nwant %v", got, wanted)
	}
}

func TestCastKeepsValuesOrRefusesThem(t *testing.T) {
	for _, c := range []struct{ from, to, in, want string }{
		{"long", "int", "2147483647 | 2147483648 | -2147483648 | -2147483649 | null", "2147483647 | !c | -2147483648 | !c | null"},
		{"long", "double", "9007199254740993", "9007199254740992"},
		{"long", "decimal(4,2)", "99 | 100 | -99 | -100 | 9223372036854775807", "99 | !c | -99 | !c | !c"},
		{"long", "decimal(38,19)", "-9223372036854775808", "-9223372036854775808"},
		{"double", "long", `4 | 4.75 | "NaN" | 9223372036854775808 | -9223372036854775808`, "4 | !c | !c | !c | -9223372036854775808"},
		{"double", "float", `0.1 | 1e39 | "-Infinity"`, `0.1 | !c | "-Infinity"`},
		{"double", "decimal(5,2)", `0.1 | 0.125 | 1000 | "Infinity"`, "0.10 | !c | !c | !c"},
		{"float", "decimal(5,2)", "0.1", "0.10"},
		{"decimal(9,3)", "decimal(9,2)", "1.230 | 1.231 | -1.230", "1.23 | !c | -1.23"},
		{"decimal(9,2)", "decimal(30,2)", "-1.23", "-1.23"},
		{"decimal(38,2)", "long", "5.00 | 5.01 | 9223372036854775808", "5 | !c | !c"},
		{"decimal(38,20)", "double", "0.1 | -123456789.123456789", "0.1 | -123456789.123456789"},
		{"string", "date", `"2026-12-24" | "2026-02-30"`, `"2026-12-24" | !c`},
		{"binary", "string", `"aGk=" | "/w=="`, `"hi" | !c`},
		{"binary", "fixed[2]", `"aGk=" | "/w=="`, `"aGk=" | !c`},
		{"uuid", "string", `"00000000-0000-0000-0000-00000000000a"`, `"00000000-0000-0000-0000-00000000000a"`},
		{"date", "timestamp", `"1969-12-31"`, `"1969-12-31T00:00:00"`},
		{"timestamp", "date", `"1969-12-31T00:00:00" | "1969-12-31T00:00:01"`, `"1969-12-31" | !c`},
		{"list<long>", "list<int>", "[] | [1,null] | null | [] | [2,9999999999] | [3]", "[] | [1,null] | null | [] | !c.element | [3]"},
		{"map<long,long>", "map<int,double>", `{"1":2} | {"9999999999":2}`, `{"1":2} | !c.key`},
		{"struct<B long, a long>", "struct<a int, b int, z string>", `{"B":1,"a":2} | null | {"B":9999999999}`, `{"a":2,"b":1} | null | !c.b`},
	} {
		t.Run(c.from+" to "+c.to, func(t *testing.T) {
			from, to, values := testkit.Must(schema.ParseType(c.from)), testkit.Must(schema.ParseType(c.to)), strings.Split(c.in, " | ")
			cast := testkit.Must(convert.NewCast("c", from, to, convert.Options{}))
			expect(t, to, show(cast(column(from, values...))), c.want)
			twice := column(from, slices.Concat(values, values, values)...)
			expect(t, to, show(cast(twice.Slice(len(values), 2*len(values)))), c.want)
		})
	}
}

func TestCastRefusesSenselessPairs(t *testing.T) {
	for _, pair := range [][2]string{
		{"long", "date"}, {"boolean", "int"}, {"long", "string"}, {"timestamp", "timestamptz"}, {"timestamptz", "date"},
		{"fixed[4]", "uuid"}, {"string", "list<string>"}, {"list<long>", "map<long,long>"},
	} {
		_, err := convert.NewCast("c", testkit.Must(schema.ParseType(pair[0])), testkit.Must(schema.ParseType(pair[1])), convert.Options{})
		if !errors.Is(err, fault.SchemaMismatch) || !strings.Contains(err.Error(), `"c" is `+pair[0]) {
			t.Errorf("%v: %v", pair, err)
		}
	}
	_, err := convert.NewCaster(testkit.Must(schema.Parse("s struct<x int>")), testkit.Must(schema.Parse("s struct<y int>")), convert.Options{})
	if !errors.Is(err, fault.SchemaMismatch) || !strings.Contains(err.Error(), `"s.x"`) {
		t.Errorf("a field that the table lacks: %v", err)
	}
}

func TestValueUnderANullIsNotBad(t *testing.T) {
	from := testkit.Must(schema.ParseType("list<struct<n long>>"))
	src := column(from, `[{"n":9999999999}]`, `[{"n":9999999999}]`)
	src.SetNull(0)
	src.Children[0].SetNull(1)
	to := testkit.Must(schema.ParseType("list<struct<n int>>"))
	expect(t, to, show(testkit.Must(convert.NewCast("c", from, to, convert.Options{}))(src)), "null | [null]")
}

func TestDecimalsRescaleAsRationalsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	decimal := func() schema.Type {
		precision := 1 + random.IntN(38)
		return schema.DecimalOf(precision, random.IntN(precision+1))
	}
	power := func(n int) *big.Rat {
		return new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil))
	}
	for range 5000 {
		from, to := decimal(), decimal()
		digits := []byte(strings.Repeat("0", 1+random.IntN(from.Precision)))
		for i := range 1 + random.IntN(len(digits)) {
			digits[i] += byte(random.IntN(10))
		}
		value, _ := new(big.Rat).SetString([]string{"", "-"}[random.IntN(2)] + string(digits) + ".0")
		value.Quo(value, power(from.Scale))
		unscaled := new(big.Rat).Mul(value, power(to.Scale))
		want := "!c"
		if unscaled.IsInt() && unscaled.Abs(unscaled).Cmp(power(to.Precision)) < 0 {
			want = value.FloatString(to.Scale)
		}
		expect(t, to, show(testkit.Must(convert.NewCast("c", from, to, convert.Options{}))(column(from, value.FloatString(from.Scale)))), want)
	}
}
