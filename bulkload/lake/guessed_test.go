package lake_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
)

func TestGoWritersAlterNothingToFitAGuess(t *testing.T) {
	ctx, folder := t.Context(), t.TempDir()
	loader := testkit.Must(engine.Open(engine.Config{Lake: folder}))
	defer loader.Close()
	input := strings.NewReader("n,x,ok,day,empty\n1,1.5,true,2026-01-31,\n")
	testkit.Check(t, load.Run(ctx, loader, load.Options{Sources: []string{"-"}, Stdin: input, Given: options.Of(t, "table=a.b")}, &load.Observer{}).Err())
	client := testkit.Must(bulkload.Open(ctx, bulkload.Config{Lake: folder}))
	defer client.Close()
	stream := testkit.Must(client.CreateStream(ctx, bulkload.StreamOptions{Table: "a.b", MaxBadRows: 9, Schema: bulkload.Schema{{Name: "empty", Type: "int"}}}))
	refuses := func(hint string, write func(*bulkload.Writer) error) {
		t.Helper()
		w := testkit.Must(stream.OpenWriter(ctx, 0))
		defer w.Abort()
		if err := write(w); !errors.Is(err, fault.SchemaMismatch) || !strings.Contains(err.Error(), hint) {
			t.Errorf("got %v, want a mismatch that names %s", err, hint)
		}
	}
	for _, c := range []struct {
		column string
		value  any
		hint   string
	}{
		{"n", "007", "n=string"}, {"n", "+7", "n=string"}, {"n", 3.5, "n=decimal"}, {"x", "01.5", "x=string"},
		{"x", int64(9007199254740993), "x=decimal"}, {"x", "0.12345678901234567891", "x=decimal"}, {"ok", "1", "ok=string"},
		{"day", "2026-01-31 10:00", "day=timestamp"},
	} {
		refuses(c.hint, func(w *bulkload.Writer) error { return w.WriteRow(ctx, map[string]any{c.column: c.value}) })
	}
	refuses("n=string", func(w *bulkload.Writer) error { return bulkload.WriteStructs(ctx, w, []struct{ N string }{{"007"}}) })
	codes := arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.BinaryTypes.String}}, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, codes, strings.NewReader(`[{"n":"007"}]`))
	testkit.Check(t, err)
	refuses("n=string", func(w *bulkload.Writer) error { return w.WriteBatch(ctx, batch) })

	w := testkit.Must(stream.OpenWriter(ctx, 0))
	testkit.Check(t, w.WriteRow(ctx, map[string]any{"n": "-7", "x": "0.50", "ok": "TRUE", "day": "2026-02-01", "empty": 5}))
	testkit.Check(t, w.Finish(ctx))
	result := testkit.Must(stream.Commit(ctx, bulkload.CommitOptions{}))
	testkit.Equal(t, "the rows", result.Rows, bulkload.Counts{Read: 1, Inserted: 1})
	testkit.Equal(t, "the empty column", testkit.Must(client.Table(ctx, "a.b")).Schema[4].Type, "int")
}
