package schema_test

import (
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestEditsApplyAtOnceOrAreRefused(t *testing.T) {
	columns := testkit.Must(schema.Parse("a int, b string, o struct<x int>, l list<struct<y int>>")).AssignIDs(0)
	for flags, want := range map[string]string{
		"rename a=b; rename b=a":                      "renamed column a to b, renamed column b to a",
		"rename a=c; retype c=long; add a date":       "renamed column a to c, changed column c from int to long, added column a (date)",
		"drop b; rename a=b":                          "renamed column a to b, dropped column b (string)",
		"rename o.x=o.z; rename l.y=w":                "renamed column o.x to o.z, renamed column l.element.y to l.element.w",
		`add l."new one" long; drop o.x; add o.v int`: "added column o.v (int), dropped column o.x (int), added column l.element.new one (long)",
		"retype o=struct<x long, z int>":              "changed column o.x from int to long, added column o.z (int)",
		"retype A=int; rename b=b":                    "",

		"retype o=struct<z int>":         `lacks its field "x"`,
		"drop a; drop b; drop o; drop l": "at least one column",
		"drop o.x":                       "at least one field",
		"drop l.element":                 "every list has",
		"drop c":                         `no column "c"`,
		"drop a; drop a":                 "is dropped",
		"retype a=long; drop a":          "names too",
		"retype a=long; retype a=string": "names too",
		"retype a":                       "takes COLUMN=TYPE",
		"rename a=b":                     `"b" already`,
		"rename o.x=l.x":                 "cannot move",
		"add A int":                      `"a" already`,
		"add c int not null":             "cannot be not null",
		"add a.c int":                    "can have no fields",
	} {
		var edits schema.Edits
		for flag := range strings.SplitSeq(flags, "; ") {
			verb, text, _ := strings.Cut(flag, " ")
			list := map[string]*[]string{"add": &edits.Add, "drop": &edits.Drop, "rename": &edits.Rename, "retype": &edits.Retype}[verb]
			*list = append(*list, text)
		}
		edited, err := edits.Apply(columns)
		if err != nil {
			if want == "" || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %s", flags, err, want)
			}
			continue
		}
		var changes []string
		for _, change := range schema.Diff(columns, edited) {
			changes = append(changes, change.String())
		}
		testkit.Equal(t, flags, strings.Join(changes, ", "), want)
	}
}
