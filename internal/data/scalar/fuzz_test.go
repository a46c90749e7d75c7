package scalar_test

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

// FuzzText wants each type either to refuse a text and keep nothing, or to read its own spellings of the value back.
func FuzzText(f *testing.F) {
	for _, text := range []string{
		"true", "-12.50", "1e-320", "NaN", "2024-02-29", "23:59:59,999999", "+294247-01-10T04:00:54.775807Z", "-0001-01-01 00:00 UTC+01",
		"{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}", "AAE=", `[1,null,"2"]`, `{"a":1.5,"b":{"\u00e4":["2024-01-01"]}}`, `{"1":"\ud83d\ude00"}`,
	} {
		f.Add([]byte(text))
	}
	columns := randomrows.MustSchema(randomrows.EveryScalar().String() +
		", numbers list<long>, nested struct<a double, b map<string, list<date>>>, keyed map<int, string>")
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, field := range columns {
			c := rows.NewColumn(field.Type)
			if err := scalar.Parse(c, text); err != nil || c.IsNull(0) {
				if err != nil && (c.Len != 0 || c.Size() != 0) {
					t.Fatalf("%s refuses %q, but keeps a part", field.Type, text)
				}
				continue
			}
			plain, json := scalar.AppendText(nil, c, 0), scalar.AppendJSON(nil, c, 0)
			if err := scalar.Parse(c, plain); err != nil || randomrows.Text(c, 1) != randomrows.Text(c, 0) {
				t.Fatalf("%s prints %q as %q, which does not come back: %v", field.Type, text, plain, err)
			}
			if err := (scalar.Options{}).ParseJSON(c, json); err != nil || randomrows.Text(c, 2) != randomrows.Text(c, 0) {
				t.Fatalf("%s prints %q as %q, which does not come back: %v", field.Type, text, json, err)
			}
		}
	})
}

// FuzzNumber compares with math/big and strconv, both in what is accepted and in the value.
func FuzzNumber(f *testing.F) {
	for _, text := range []string{"0", "-0.0", "+.5e1", "9223372036854775808", "0.1000000000000000055511", "1e38", "123456789012345678901234.5600", "4.9e-324"} {
		f.Add(text, uint8(37), uint8(2))
	}
	numeral := regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)
	f.Fuzz(func(t *testing.T, text string, precision, scale uint8) {
		if !numeral.MatchString(text) {
			return
		}
		exact, _ := new(big.Rat).SetString(text)
		digits := int(precision)%schema.MaxPrecision + 1
		decimal := rows.NewColumn(schema.DecimalOf(digits, int(scale)%(digits+1)))
		unscaled := new(big.Rat).Mul(exact, new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(decimal.Type.Scale)), nil)))
		fits := unscaled.IsInt() && len(strings.TrimPrefix(unscaled.Num().String(), "-")) <= digits
		if err := scalar.Parse(decimal, []byte(text)); (err == nil) != fits || fits && decimal.Decimal(0).BigInt().Cmp(unscaled.Num()) != 0 {
			t.Fatalf("%s misreads %q: %v", decimal.Type, text, err)
		}
		long := rows.NewColumn(schema.Of(schema.Long))
		fits = exact.IsInt() && exact.Num().IsInt64()
		if err := scalar.Parse(long, []byte(text)); (err == nil) != fits || fits && rows.Values[int64](long)[0] != exact.Num().Int64() {
			t.Fatalf("long misreads %q: %v", text, err)
		}
		for bits, kind := range map[int]schema.Kind{32: schema.Float, 64: schema.Double} {
			c := rows.NewColumn(schema.Of(kind))
			want, overflow := strconv.ParseFloat(text, bits)
			if err := scalar.Parse(c, []byte(text)); err != nil {
				if overflow == nil && want != 0 {
					t.Fatalf("%s refuses %q: %v", kind, text, err)
				}
				continue
			}
			if got, _ := strconv.ParseFloat(string(scalar.AppendText(nil, c, 0)), bits); overflow != nil || math.Float64bits(got) != math.Float64bits(want) {
				t.Fatalf("%s reads %q as %v, want %v, %v", kind, text, got, want, overflow)
			}
		}
	})
}

// FuzzTimestamp compares with the standard library on the texts of RFC 3339.
func FuzzTimestamp(f *testing.F) {
	for _, text := range []string{"2024-02-29T23:59:59.999999Z", "0000-01-01T00:00:00+23:59", "1900-02-29T00:00:00.1-01:30", "2026-12-31T24:00:60.000000001Z"} {
		f.Add(text)
	}
	shape := regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`)
	f.Fuzz(func(t *testing.T, text string) {
		if !shape.MatchString(text) {
			return
		}
		c := rows.NewColumn(schema.Of(schema.Timestamptz))
		want, invalid := time.Parse(time.RFC3339Nano, text)
		fits := invalid == nil && want.Nanosecond()%1000 == 0
		if err := scalar.Parse(c, []byte(text)); (err == nil) != fits || fits && rows.Values[int64](c)[0] != want.UnixMicro() {
			t.Fatalf("%q is misread: %v, %v", text, err, invalid)
		}
	})
}
