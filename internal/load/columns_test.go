package load

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/files"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

// mapped returns the columns that a table gets from some files, and then their rows. A delete starts with a minus.
func mapped(t *testing.T, rules columnRules, request source.Request, contents ...string) string {
	folder := t.TempDir()
	for i, content := range contents {
		testkit.WriteFile(t, folder, fmt.Sprint(i), content)
	}
	from := testkit.Must(files.Open([]string{folder}, files.Options{}, source.Env{Limits: resource.New(0, 2, t.TempDir())}))
	defer from.Close()
	testkit.Must(from.Plan(t.Context(), nil))
	columns := testkit.Must(source.Resolve(t.Context(), from, request))
	stored := request.Stored(columns)
	projected, lines := testkit.Must(rules.project(columns, &commit.Spec{Schema: stored}, time.Time{})), []string{stored.String()}
	testkit.Check(t, from.Read(t.Context(), 0, func(batch *rows.Batch) error {
		testkit.Equal(t, "bad rows", len(batch.Bad), 0)
		batch = testkit.Must(projected.apply(batch, nil))
		marks := batch.Marks
		batch.Marks = nil
		for row, line := range randomrows.Lines(batch) {
			if marks[row] == rows.Delete {
				line = "-" + line
			}
			lines = append(lines, line)
		}
		return nil
	}))
	return strings.Join(lines, "; ")
}

func TestTheMarkerIsStoredOnlyIfTheTableHasIt(t *testing.T) {
	rules := columnRules{marker: "Op", markerValue: "1"}
	for _, c := range []struct {
		table    string
		contents []string
		want     string
	}{
		{"", []string{"op,id\n0,1\n1,2\n"}, "id long; 1; -2"},
		{"id long", []string{"op,id\n0,1\n1,2\n"}, "id long; 1; -2"},
		{"id long, op int", []string{"op,id\n0,1\n1,2\n"}, "id long, op int; 1, 0; -2, 1"},
		{"id long", []string{"op,id\nu,1\n1,2\n", `{"id":3,"op":1}`}, "id long; 1; -2; -3"},
		{"id long", []string{`{"id":3,"op":1}`, "op,id\nu,1\n1,2\n"}, "id long; -3; 1; -2"},
	} {
		var known schema.Schema
		if c.table != "" {
			known = randomrows.MustSchema(c.table)
		}
		request := testkit.Must(rules.request(known, known == nil, false))
		testkit.Equal(t, fmt.Sprintf("%q into %q", c.contents, c.table), mapped(t, rules, request, c.contents...), c.want)
	}
}

func TestAStoredRequestGivesTheColumnsThatItsStreamBeganWith(t *testing.T) {
	const text = `{"known":[{"id":1,"name":"n","type":{"kind":"int"}},{"id":0,"name":"op","type":{"kind":"unknown"}}],"grow":true,` +
		`"types":{"Id":{"kind":"string"}},"naming":{"keep":true,"renames":{"Order Date":"day"}},"whole":true,"truncate_nanos":true}`
	var stored storedRequest
	testkit.Check(t, json.Unmarshal([]byte(text), &stored))
	request := stored.request()
	got := mapped(t, columnRules{marker: "op", markerValue: "d"}, request, "Id,Order Date,op,n\n1,2026-12-24,d,5\n")
	testkit.Equal(t, "the table", got, `n int, Id string, day date; -5, "1", 2026-12-24`)
	testkit.Equal(t, "the request, stored again", string(testkit.Must(json.Marshal(storeRequest(request)))), text)
}
