package convert_test

import (
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestRetypeKeepsEveryValueOrNamesOne(t *testing.T) {
	numbered := func(text string) schema.Type {
		return schema.Schema{{Name: "c", Type: testkit.Must(schema.ParseType(text))}}.AssignIDs(0)[0].Type
	}
	for _, c := range []struct{ from, to, given, want, refused string }{
		{"long", "double", "5 | -9007199254740992 | null", "5 | -9007199254740992 | null", "9007199254740993"},
		{"long", "double", "0", "0", "9223372036854775807"},
		{"long", "int", "7", "7", "2147483648"},
		{"long", "string", "-12 | null", `"-12" | null`, ""},
		{"double", "decimal(38,1)", "0.1 | 1.2345678901234568e18 | -0.0 | 1e22", "0.1 | 1234567890123456800 | 0 | 10000000000000000000000", "0.25"},
		{"double", "decimal(38,1)", "1", "1", `"NaN"`},
		{"double", "float", `0.5 | "NaN"`, `0.5 | "NaN"`, "0.1"},
		{"double", "long", "5.0", "5", "5.5"},
		{"float", "decimal(9,1)", "0.1", "0.1", "1e9"},
		{"decimal(38,1)", "double", "0.1", "0.1", "9007199254740993"},
		{"decimal(9,1)", "decimal(38,3)", "1.5", "1.500", ""},
		{"date", "timestamp", `"2026-01-02"`, `"2026-01-02T00:00:00"`, ""},
		{"timestamp", "date", `"2026-01-02T00:00:00"`, `"2026-01-02"`, `"2026-01-02T10:00:00"`},
		{"timestamp", "timestamptz", "null", "null", `"2026-01-02T10:00:00"`},
		{"string", "decimal(38,2)", `"9" | "1.0" | "-0.25"`, "9 | 1 | -0.25", `"007"`},
		{"string", "long", `"0"`, "0", `"+49"`},
		{"string", "long", `"10"`, "10", `" 1"`},
		{"string", "double", `"1.5"`, "1.5", `"9007199254740993"`},
		{"string", "boolean", `"true"`, "true", `"no"`},
		{"string", "struct<a long>", "null", "null", `"x"`},
		{"struct<a long>", "string", `{"a":1}`, `"{\"a\":1}"`, ""},
		{"list<long>", "list<double>", "[1,null] | null | []", "[1,null] | null | []", "[1,9007199254740993]"},
		{"struct<a long, b long>", "struct<x string, b long, c date>", `{"a":1,"b":2} | null`, `{"x":"1","b":2,"c":null} | null`, ""},
	} {
		t.Run(c.from+" to "+c.to, func(t *testing.T) {
			from, to := numbered(c.from), numbered(c.to)
			retype := convert.NewRetype("c", from, to)
			expect(t, to, show(testkit.Must(retype(column(from, strings.Split(c.given, " | ")...))), nil), c.want)
			if c.refused != "" {
				_, err := retype(column(from, "null", c.refused))
				testkit.WantError(t, err, fault.SchemaMismatch, "cannot change its type exactly")
			}
		})
	}
}
