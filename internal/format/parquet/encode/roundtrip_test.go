package encode

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestMain(m *testing.M) { services.Main(m) }

// randomFile joins batches whose NULLs and repeats differ, so that a chunk changes its ways from page to page.
func randomFile(seed uint64) (schema.Schema, map[string]string, *rows.Batch) {
	g := randomrows.New(seed)
	columns := g.Schema()
	if seed%10 == 0 {
		columns = randomrows.EveryType()
	}
	batch := g.Extremes(columns)
	for range g.IntN(4) {
		randomrows.AppendBatch(batch, g.Batch(columns, g.IntN(500)))
	}
	return columns, map[string]string{
		"write.parquet.page-size-bytes": fmt.Sprint(1 + g.IntN(1<<g.IntN(18))),
		"write.parquet.dict-size-bytes": fmt.Sprint(g.IntN(64 << g.IntN(12))),
		"write.parquet.row-group-limit": fmt.Sprint(20 + g.IntN(2000)),
	}, batch
}

func TestRandomFilesThroughArrow(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			columns, properties, batch := randomFile(seed)
			checkFile(t, columns, properties, batch)
		})
	}
}

func save(t *testing.T, columns schema.Schema, properties map[string]string, batch *rows.Batch) string {
	t.Helper()
	data, _ := write(t, columns, properties, batch)
	path := filepath.Join(t.TempDir(), "file.parquet")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRandomFilesThroughPyarrow(t *testing.T) {
	for seed := uint64(100); seed < 130; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			columns, properties, batch := randomFile(seed)
			randomrows.Equal(t, pyiceberg.ReadParquet(t, save(t, columns, properties, batch)).Rows, batch)
		})
	}
}

// everyMethod returns rows that meet each encoding and each way to compress.
func everyMethod(t *testing.T) (schema.Schema, *rows.Batch) {
	t.Helper()
	prose := func(r *rand.Rand, row int) any {
		return strings.Repeat(fmt.Sprint(row, r.IntN(100), " words "), r.IntN(9))
	}
	fewThenMany := func(r *rand.Rand, row int) any { return r.Int64N(5 + int64(row/5000)*1e9) }
	nullsThenFew := func(r *rand.Rand, row int) any {
		if row%5000 < 4500 {
			return nil
		}
		return fmt.Sprintf("%016d", r.IntN(3))
	}
	mixed := []pattern{{"string", prose}, {"long", fewThenMany}, {"fixed[16]", nullsThenFew}}
	return fill(t, 10_000, slices.Concat(orders(), narrowColumns()[:16], mixed)...)
}

func TestDuckDBAndPolarsReadEveryEncodingAndMethod(t *testing.T) {
	columns, batch := everyMethod(t)
	path := save(t, columns, smallPages(), batch)
	for _, read := range []string{
		"import duckdb; result = pa.table(duckdb.read_parquet(args[0]))",
		"import polars; result = polars.read_parquet(args[0]).to_arrow()",
	} {
		script := pyiceberg.Script{Code: read + "; result = result.cast(pq.read_schema(args[0]))", Args: []any{path}}
		randomrows.Equal(t, script.Result(t).Rows, batch)
	}
}

func TestDeepestNesting(t *testing.T) {
	columns := randomrows.MustSchema("deep " + strings.Repeat("list<", schema.MaxDepth) + "int" + strings.Repeat(">", schema.MaxDepth))
	batch := rows.NewBatch(columns)
	var add func(c *rows.Column, depth int)
	add = func(c *rows.Column, depth int) {
		if depth == 0 {
			c.AppendNull()
		} else if c.Type.Kind == schema.Int {
			rows.Append(c, int32(7))
		} else {
			add(c.Children[0], depth-1)
			add(c.Children[0], 0)
			c.CloseNested()
		}
	}
	for ; batch.Len <= schema.MaxDepth+1; batch.Len++ {
		add(batch.Columns[0], batch.Len)
	}
	checkFile(t, columns, nil, batch)
}
