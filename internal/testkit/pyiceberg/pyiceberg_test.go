package pyiceberg_test

import (
	"path/filepath"
	"strconv"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestMain(m *testing.M) { services.Main(m) }

func TestParquetKeepsEveryValue(t *testing.T) {
	g, s := randomrows.New(1), randomrows.EveryType()
	g.AnyYear = true
	batch, path := g.Extremes(s), filepath.Join(t.TempDir(), "rows.parquet")
	randomrows.AppendBatch(batch, g.Batch(s, 200))
	pyiceberg.WriteParquet(t, path, s, batch, map[string]any{"row_group_size": 64})
	got := pyiceberg.ReadParquet(t, path)
	randomrows.Equal(t, got.Rows, batch)
	if !got.Schema.Equal(s) {
		t.Errorf("got schema %v, want %v", got.Schema, s)
	}
}

func TestTableKeepsEveryValue(t *testing.T) {
	lake, s := pyiceberg.Lake(t.TempDir()), randomrows.EveryType()
	batch := randomrows.New(1).Extremes(s)
	lake.Append(t, "db.t", s, batch)
	randomrows.EqualUnordered(t, lake.Read(t, "db.t").Rows, batch)
}

func TestEachCatalog(t *testing.T) {
	for name, open := range map[string]func(*testing.T) pyiceberg.Catalog{
		"SQLite":     func(t *testing.T) pyiceberg.Catalog { return pyiceberg.Lake(t.TempDir()) },
		"PostgreSQL": func(t *testing.T) pyiceberg.Catalog { return pyiceberg.SQL(services.Postgres(t), t.TempDir()) },
		"REST": func(t *testing.T) pyiceberg.Catalog {
			server := services.RESTCatalog(t)
			return pyiceberg.REST(server.URL).WithS3(server.S3)
		},
	} {
		t.Run(name, func(t *testing.T) {
			catalog, s := open(t), randomrows.MustSchema("n int")
			batch := randomrows.New(0).Extremes(s)
			catalog.Append(t, "db.t", s, batch)
			first, err := strconv.ParseInt(catalog.Run(t, `
				table = catalog.load_table(args[0])
				print(table.current_snapshot().snapshot_id)`, "db.t"), 10, 64)
			if err != nil {
				t.Fatal(err)
			}
			catalog.Append(t, "db.t", s, batch)
			randomrows.EqualLines(t, catalog.Scan(t, "db.t", pyiceberg.Scan{Filter: "n = -1"}).Lines(), []string{"-1", "-1"})
			randomrows.Equal(t, catalog.Scan(t, "db.t", pyiceberg.Scan{SnapshotID: first}).Rows, batch)
		})
	}
}
