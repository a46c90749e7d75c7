package overlap

import (
	"context"
	"iter"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/staging"
	"github.com/lakeload/lakeload/writer"
)

func upsertOf(t *testing.T, keyType, key string) *Stream {
	spec := &commit.Spec{Operation: commit.Upsert, Schema: randomrows.MustSchema("id " + keyType), Keys: []int{1}, NullKeys: true}
	batch, storage := rows.NewBatch(spec.Schema), staging.New(staging.Options{})
	if batch.Len = 1; key == "NULL" {
		batch.Columns[0].AppendNull()
	} else {
		testkit.Check(t, scalar.Parse(batch.Columns[0], []byte(key)))
	}
	out := writer.NewFiles(writer.FilesConfig{Storage: storage, Prefix: t.TempDir() + "/slot", Schema: spec.Schema})
	testkit.Check(t, out.Write(t.Context(), batch))
	file := testkit.Must(out.Finish(t.Context()))[0]
	return &Stream{Spec: spec, Rows: 1, Storage: storage, Limits: resource.New(0, 1, ""), Files: func(context.Context) iter.Seq2[datafile.File, error] {
		return func(yield func(datafile.File, error) bool) { yield(file, nil) }
	}}
}

func TestKeysThatAreNullOrChangedTheirType(t *testing.T) {
	for _, c := range []struct {
		typeA, a, typeB, b string
		want               bool
	}{
		{"string", "NULL", "string", "NULL", true},
		{"string", "NULL", "string", "", false},
		{"int", "NULL", "long", "0", false},
		{"long", "5", "decimal(20,1)", "5.0", true},
	} {
		if got := testkit.Must(upsertOf(t, c.typeA, c.a).Overlaps(t.Context(), upsertOf(t, c.typeB, c.b))); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
