package schema_test

import (
	"testing"

	"github.com/lakeload/lakeload/internal/data/schema"
)

func TestLookup(t *testing.T) {
	columns := parse(t, `o struct<p int, q int, unit_price int>, "o.q" int, o_p int, a_b int, items list<struct<price int>>,
		grid list<list<struct<x int>>>, tags map<string, struct<value int>>, ns list<int>`)
	naming := schema.Naming{Renames: map[string]string{"Old": "o"}}
	for path, want := range map[string]string{
		"o": "o", "o.p": "o.p", "O.Unit Price": "o.unit_price", "Old.p": "o.p", "o.q": "o.q", "a.b": "a_b", "o.x": "", "x.p": "", "o.p.x": "", "": "",
		"items.price": "items.element.price", "items.element.price": "items.element.price", "items.element": "items.element",
		"grid.x": "grid.element.element.x", "grid.element.x": "grid.element.element.x", "ns.element": "ns.element", "ns.x": "",
		"tags.key": "tags.key", "tags.value": "tags.value.value", "tags.value.value": "tags.value.value",
	} {
		field, got, err := naming.Lookup(columns, path)
		if err != nil || got != want || (field == nil) != (want == "") {
			t.Errorf("%q: got %q, %v, want %q", path, got, err, want)
		}
	}
	if field, _, _ := naming.Lookup(columns, "o.q"); field != &columns[1] {
		t.Errorf("a column whose name holds a dot lost to %+v", field)
	}
}
