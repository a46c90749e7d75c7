package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

// inputs reads column lists between semicolons. One may start with "guessed:", "strict:" or "derived:".
func inputs(t *testing.T, text string) (list []schema.Input) {
	for i, columns := range strings.Split(text, "; ") {
		trait, _, _ := strings.Cut(columns, ":")
		list = append(list, schema.Input{
			Place: fmt.Sprint("part ", i+1), Columns: parse(t, strings.TrimPrefix(columns, trait+":")),
			Guessed: trait == "guessed", Strict: trait == "strict", Derived: trait == "derived",
		})
	}
	return list
}

func TestMerge(t *testing.T) {
	chosen := schema.Mapping{Types: map[string]schema.Type{"a": schema.Of(schema.Date), "Zip": schema.Of(schema.String)}}
	for _, c := range []struct {
		mapping            schema.Mapping
		grow               bool
		known, input, want string
	}{
		{known: "a int not null", input: "A long", want: "a int not null"},
		{known: "s struct<x int>", input: "s struct<x int>; s struct<y int>", want: `part 2: the table has no column "s.y"`},
		{grow: true, known: "a int, b decimal(5,2), c long", input: "a long, b decimal(9,3), c string, newOne int not null", want: "a long, b decimal(5,2), c long, new_one int"},
		{grow: true, known: "b decimal(5,2)", input: "b decimal(9,2); b decimal(7,2); b double", want: "b decimal(9,2)"},
		{grow: true, known: "l list<struct<x float>>", input: "l list<struct<Y int, x double>>; l list<struct<y float>>", want: "l list<struct<x double, y double>>"},
		{grow: true, input: "m map<string, struct<aB int>>; guessed: m struct<k struct<c long>>", want: "m map<string, struct<a_b int>>"},
		{grow: true, input: `"net-kg" int, "net kg" int`, want: `part 1: "net-kg" and "net kg" would both be column "net_kg"`},
		{grow: true, mapping: schema.Mapping{Naming: schema.Naming{Keep: true}}, input: `"net-kg" int, net_kg int`, want: `"net-kg" int, net_kg int`},
		{grow: true, mapping: chosen, known: "a int", input: "a int, zip list<int>; Zip long", want: "a int, zip string"},
		{grow: true, input: "a int; a long; a list<int>", want: `part 3: column "a" is list<int> here, but long earlier in the input, and no type holds both exactly`},
		{grow: true, input: "strict: a int; strict: a float", want: "a double"},
		{grow: true, input: "strict: a long; strict: a double", want: `part 2: column "a" is double here, but long earlier in the input, and no type holds both exactly`},
		{grow: true, known: "a int", input: "b date; derived: a long, b string", want: "a int, b date"},
		{known: "a int", input: "a int; derived: File string", want: "a int, file string"},
	} {
		known := parse(t, c.known).AssignIDs(0)
		before := known.Clone()
		merged, err := c.mapping.Merge(known, c.grow, inputs(t, c.input), nil, nil)
		got := merged.Columns.String()
		if err != nil {
			got = fault.From(err).Location + ": " + fault.From(err).Message
		}
		if got != c.want || !known.Equal(before) {
			t.Errorf("%s and %s: got %s", before, c.input, got)
		}
	}
}

func TestMergeSaysWhereColumnsGoAndWhichDisagree(t *testing.T) {
	swap := schema.Mapping{Naming: schema.Naming{Renames: map[string]string{"a": "b", "b": "a"}}}
	parts := inputs(t, "a int, n list<long>; N list<double>, b int")
	merged := testkit.Must(swap.Merge(parse(t, "a int, b int"), true, parts, nil, nil))
	testkit.Equal(t, "positions", fmt.Sprint(merged.Positions), "[[1 2] [2 0]]")
	testkit.Equal(t, "conflicts", fmt.Sprint(merged.Conflicts), "[{n.element string long part 1 true}]")
	merged = testkit.Must(swap.Merge(nil, true, parts, map[string]*schema.Values{"n.element": {}}, nil))
	testkit.Equal(t, "measured conflicts", fmt.Sprint(merged.Conflicts), "[{n.element double long part 1 false}]")
}

func TestUnify(t *testing.T) {
	types := func(list string) (parsed []schema.Type) {
		for name := range strings.FieldsSeq(list) {
			parsed = append(parsed, testkit.Must(schema.ParseType(name)))
		}
		return parsed
	}
	for _, c := range []struct {
		declared, guessed string
		values            *schema.Values
		want              string
	}{
		{declared: "int long", want: "long"},
		{declared: "int float", want: "double"},
		{declared: "int decimal(3,2) decimal(13,1)", want: "decimal(14,2)"},
		{declared: "decimal(3,2)", guessed: "long", want: "decimal(21,2)"},
		{declared: "long double", want: "string"},
		{declared: "int long float", values: &schema.Values{Digits: schema.Digits{Whole: 3, Scale: 1}}, want: "double"},
		{declared: "long double", values: &schema.Values{Digits: schema.Digits{Whole: 19, Scale: 1, PastDouble: true}}, want: "decimal(38,1)"},
		{declared: "long double", values: &schema.Values{Digits: schema.Digits{Whole: 19, Scale: 20, PastDouble: true}}, want: "string"},
		{declared: "long double", values: &schema.Values{Digits: schema.Digits{Whole: 19, PastDouble: true, NonFinite: true}}, want: "string"},
		{declared: "decimal(3,2) double", values: &schema.Values{Digits: schema.Digits{Whole: 1, Scale: 4}}, want: "decimal(38,4)"},
		{declared: "decimal(3,2) double", values: &schema.Values{Digits: schema.Digits{NonFinite: true}}, want: "double"},
		{declared: "decimal(38,0) decimal(38,9)", values: &schema.Values{Digits: schema.Digits{Whole: 5, Scale: 9}}, want: "decimal(38,9)"},
		{declared: "date timestamp", want: "timestamp"},
		{declared: "date timestamptz", guessed: "timestamp", want: "timestamptz"},
		{declared: "uuid string", want: "string"},
		{declared: "uuid string fixed[2]", values: &schema.Values{NotUTF8: true}, want: "string"},
		{declared: "uuid binary", values: &schema.Values{}, want: "string"},
		{declared: "uuid binary", values: &schema.Values{NotUTF8: true}, want: "binary"},
		{declared: "fixed[1] fixed[2]", want: "binary"},
		{declared: "binary", guessed: "string", want: "string"},
		{declared: "uuid", guessed: "string", want: "uuid"},
		{declared: "time", guessed: "string", want: "time"},
		{declared: "time string", guessed: "string", want: "string"},
		{declared: "boolean long", want: "string"},
		{declared: "list<int>", guessed: "string", want: "list<int>"},
		{declared: "long", guessed: "list<long>", want: "string"},
		{declared: "list<int>", guessed: "long", want: "list<int>"},
		{declared: "list<int> string", want: "unknown"},
	} {
		declared := types(c.declared)
		for range declared {
			declared = append(declared[1:], declared[0])
			if got, _ := schema.Unify(declared, types(c.guessed), c.values); got.String() != c.want {
				t.Errorf("%s and the guessed %q: got %s, want %s", declared, c.guessed, got, c.want)
			}
		}
	}
}
