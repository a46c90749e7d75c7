package json

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/text/guess"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/testkit"
)

// randomValue makes JSON whose scalars name their own paths.
func randomValue(r *rand.Rand, path string, depth int) string {
	var members []string
	switch kind := r.IntN(6); {
	case depth == 0 || depth < 4 && kind < 3:
		for _, key := range r.Perm(3)[:r.IntN(4)] {
			name := string(rune('a' + key))
			members = append(members, fmt.Sprintf("%q: %s", name, randomValue(r, path+name+".", depth+1)))
		}
		return "{" + strings.Join(members, " ,") + "}"
	case depth < 4 && kind == 3:
		for range r.IntN(3) {
			members = append(members, randomValue(r, path, depth+1))
		}
		return "[ " + strings.Join(members, ",") + "]"
	case kind == 4:
		return "null"
	default:
		return `"@` + path + `"`
	}
}

func TestExactlyTheChosenValuesArrive(t *testing.T) {
	marks := regexp.MustCompile(`@[a-c.]+`)
	for seed := range uint64(600) {
		r := rand.New(rand.NewPCG(seed, 0))
		path := func() string { return strings.Join(strings.Split("abcacbbacc", "")[r.IntN(7):][:1+r.IntN(3)], ".") }
		excluded, selected := path(), ""
		rules := []schema.Rule{{Use: schema.Excluded, Text: excluded}}
		if r.IntN(2) == 0 {
			selected = path() + "."
			rules = append(rules, schema.Rule{Use: schema.Selected, Text: selected[:len(selected)-1]})
		}
		request := source.Request{Grow: true, Documents: r.IntN(3) == 0, Choice: schema.NewChoice(rules, r.IntN(2) == 0, nil)}
		guesser, records := NewGuesser(guess.Rules{}, request), make([]string, 1+r.IntN(5))
		for i := range records {
			records[i] = randomValue(r, "", 0)
			testkit.Check(t, guesser.Observe([]byte(records[i])))
		}
		conclusion := testkit.Must(guesser.Conclude(true))
		columns := request.AsDocuments(testkit.Must(request.Merge(conclusion.Inputs()...)).Columns.Settle())
		decoder := conclusion.NewDecoder(columns)
		decoder.MarkOmitted = true
		for _, record := range records {
			batch := rows.NewBatch(columns)
			if err := decoder.Append(batch, []byte(record[:r.IntN(len(record))])); err != nil || len(batch.Bad) != 1 {
				t.Fatalf("seed %d: a part of %s gives %v, %v", seed, record, batch.Bad, err)
			}
			if err := decoder.Append(batch, []byte(record)); err != nil || len(batch.Bad) != 1 {
				t.Fatalf("seed %d, %v: %s into %s gives %v, %v", seed, rules, record, columns, batch.Bad, err)
			}
			var printed []byte
			for _, column := range batch.Columns {
				printed = scalar.AppendJSON(printed, column, 1)
			}
			got, want := marks.FindAllString(string(printed), -1), slices.DeleteFunc(marks.FindAllString(record, -1), func(mark string) bool {
				return strings.HasPrefix(mark, "@"+excluded+".") || !strings.HasPrefix(mark, "@"+selected)
			})
			slices.Sort(got)
			if slices.Sort(want); !slices.Equal(got, want) {
				t.Fatalf("seed %d, %v: %s gives %s", seed, rules, record, printed)
			}
		}
	}
}
