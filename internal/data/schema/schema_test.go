package schema_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

func parse(t *testing.T, text string) schema.Schema {
	t.Helper()
	if text == "" {
		return nil
	}
	parsed, err := schema.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestParseAndPrint(t *testing.T) {
	for text, want := range map[string]string{
		"id BIGINT NOT NULL, n: integer null":                             "id long not null, n int",
		"a numeric(12, 2), b decimal(5), c fixed(3), d double precision":  "a decimal(12,2), b decimal(5,0), c fixed[3], d double",
		"a timestamp(3) with time zone, b timestamp without time zone":    "a timestamptz, b timestamp",
		"a character varying(20) comment 'it''s', größe int[][]":          "a string, größe list<list<int>>",
		"`net kg` int, \"a\"\"b\" array<struct<x:int required, y: uuid>>": `"net kg" int, "a""b" list<struct<x int not null, y uuid>>`,
		"m map<string, list<date not null> not null>":                     "m map<string, list<date not null> not null>",
	} {
		parsed := parse(t, text)
		if parsed.String() != want || !parse(t, want).Equal(parsed) {
			t.Errorf("%s: got %s", text, parsed)
		}
		var restored schema.Schema
		if stored, err := json.Marshal(parsed); err != nil || json.Unmarshal(stored, &restored) != nil || !restored.Equal(parsed) {
			t.Errorf("%s came back from JSON as %s", parsed, restored)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "expected a column name",
		"a int,":                               "expected a column name",
		"a lnog":                               `character 3: unknown type "lnog"`,
		"a int b int":                          "unexpected",
		"a decimal":                            "precision",
		"a decimal(39,0)":                      "1 to 38",
		"a decimal(2,3)":                       "1 to 38",
		"a fixed[0]":                           "positive",
		`"a int`:                               "never closes",
		"a int, a long":                        "two columns",
		"a list<int":                           `expected ">"`,
		"a " + strings.Repeat("list<", 100000): "limit of 64",
		"a int" + strings.Repeat("[]", 100):    "limit of 64",
	} {
		if _, err := schema.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: got %v, want %s", text, err, want)
		}
	}
}

func TestAssignIDsNumbersSiblingsFirst(t *testing.T) {
	var ids []int
	original := parse(t, "a struct<x int, y list<int>>, b int")
	original.AssignIDs(10).Walk(func(_ string, field *schema.Field) { ids = append(ids, field.ID) })
	if !slices.Equal(ids, []int{11, 13, 14, 15, 12}) || original.MaxID() != 0 {
		t.Errorf("got %v", ids)
	}
}

func TestNewName(t *testing.T) {
	naming := schema.Naming{Renames: map[string]string{"Qty": "Quantity"}}
	for input, want := range map[string]string{
		" Order Date ": "order_date", "orderDate": "order_date", "OrderID": "order_id", "net-kg (dry)": "net_kg_dry", "_id": "_id",
		"a _b": "a_b", "Größe": "größe", "名前": "名前", "%": "%", "Qty ": "Quantity",
	} {
		if got := naming.NewName(input); got != want {
			t.Errorf("%q: got %q, want %q", input, got, want)
		}
	}
}

func TestMatch(t *testing.T) {
	matcher := schema.Naming{Renames: map[string]string{"x": "id"}}.Matcher(parse(t, `id int, "ID" int, order_date date, "a b" int, "a-b" int`))
	if got, err := matcher.Match([]string{"ID", "x", " ORDERDATE", "other", "another"}); err != nil || !slices.Equal(got, []int{1, 0, 2, -1, -1}) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, names := range [][]string{{"A.B"}, {"order_date", "Order Date"}, {"id", "id"}, {"other"}} {
		if _, err := matcher.MatchAll("", names); !errors.Is(err, fault.SchemaMismatch) {
			t.Errorf("%q: got %v", names, err)
		}
	}
}

func TestSettleMakesStringsOfWhatHasNoType(t *testing.T) {
	open := schema.Schema{{Name: "a"}, {Name: "b", Type: schema.ListOf(schema.StructOf())}}
	if got := open.Settle().String(); got != "a string, b list<string>" || open.Validate() == nil {
		t.Error(got)
	}
}
