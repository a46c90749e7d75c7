package convert

import (
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestAJSONColumnTakesNestedValues(t *testing.T) {
	const document = `{"A b":[1]}`
	to := schema.Schema{schema.Field{Name: "doc"}.AsDocument()}
	check := func(batch *rows.Batch) error {
		testkit.Equal(t, "the document", string(batch.Columns[0].Bytes(0)), document)
		return nil
	}
	from := testkit.Must(schema.Parse(`doc struct<"A b" list<long>>`))
	typed := rows.NewBatch(from)
	testkit.Check(t, scalar.Parse(typed.Columns[0], []byte(document)))
	typed.Len++
	testkit.Check(t, check(testkit.Must(NewCaster(from, to, Options{})).Batch(typed)))

	for _, value := range []any{map[string][]int{"A b": {1}}, document, []byte(document)} {
		testkit.Check(t, check(testkit.Must(NewValues(to, Options{}).Row(map[string]any{"doc": value}))))
		testkit.Check(t, Structs(NewValues(to, Options{}), []struct{ Doc any }{{value}}, check))
	}
}
