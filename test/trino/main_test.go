// Package trino holds every test that needs Trino, so that they share one cluster.
package trino

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/staging"
	"github.com/lakeload/lakeload/writer"
)

func TestMain(m *testing.M) {
	if job := os.Getenv(childVariable); job != "" {
		commitAsChild(job)
		return
	}
	services.Main(m)
}

// site is a table in a namespace of its own, in the catalog that Trino serves.
type site struct {
	*engine.Client
	t       *testing.T
	cluster services.TrinoCluster
	config  engine.Config
	table   string
	// engine is the address that keyed loads commit with. Empty means the built-in engine.
	engine string
}

var exportS3 sync.Once

func newSite(t *testing.T, changes ...func(*engine.Config)) *site {
	cluster := services.Trino(t)
	exportS3.Do(func() {
		for _, variable := range append(cluster.S3.Env(), "TRINO_PASSWORD=", "TRINO_TOKEN=") {
			name, value, _ := strings.Cut(variable, "=")
			testkit.Check(t, os.Setenv(name, value))
		}
	})
	s := &site{t: t, cluster: cluster, table: cluster.Namespace + ".orders", engine: cluster.URL}
	s.config = engine.Config{Lake: t.TempDir(), Catalog: cluster.DatabaseURL, Warehouse: cluster.S3.URL}
	for _, change := range changes {
		change(&s.config)
	}
	s.Client = testkit.Must(engine.Open(s.config))
	t.Cleanup(func() { testkit.Check(t, s.Close()) })
	return s
}

func (s *site) publicConfig() bulkload.Config {
	return bulkload.Config{Lake: s.config.Lake, Catalog: s.config.Catalog, Warehouse: s.config.Warehouse}
}

// beside returns another table of the namespace, which the built-in engine loads.
func (s *site) beside(name string) *site {
	other := *s
	other.table, other.engine = s.cluster.Namespace+"."+name, ""
	return &other
}

func (s *site) create(columns schema.Schema, partitionBy string) {
	s.t.Helper()
	_, err := s.CreateTable(s.t.Context(), s.table, columns, partitionBy, nil)
	testkit.Check(s.t, err)
}

func (s *site) begin(options engine.StreamOptions) (*engine.Stream, error) {
	options.Table, options.Operation = s.table, cmp.Or(options.Operation, commit.Append)
	if len(options.RecordKeys) > 0 {
		options.Commit.Engine = s.engine
	}
	stream, _, err := s.CreateStream(s.t.Context(), testkit.Must(s.TableState(s.t.Context(), s.table, options.Checkpoint)), options)
	return stream, err
}

// stage gives each batch a slot.
func (s *site) stage(options engine.StreamOptions, batches ...*rows.Batch) *engine.Stream {
	s.t.Helper()
	stream, err := s.begin(options)
	testkit.Check(s.t, err)
	s.fill(stream, batches...)
	return stream
}

func (s *site) fill(stream *engine.Stream, batches ...*rows.Batch) {
	s.t.Helper()
	ctx := s.t.Context()
	for i, batch := range batches {
		w := testkit.Must(stream.OpenWriter(ctx, i, engine.WriterOptions{}))
		testkit.Check(s.t, w.Write(ctx, func(slot *writer.Slot) error { return slot.Write(ctx, batch) }))
		testkit.Check(s.t, w.Finish(ctx))
	}
}

// stageLines takes rows like "1,nut" or "2,NULL". A leading "del " makes one a delete, and "void " a tombstone.
func (s *site) stageLines(options engine.StreamOptions, lines ...string) *engine.Stream {
	s.t.Helper()
	stream, err := s.begin(options)
	testkit.Check(s.t, err)
	batch := rows.NewBatch(stream.Spec().Schema)
	for _, line := range lines {
		mark := rows.Put
		if word, rest, found := strings.Cut(line, " "); found {
			mark, line = map[string]rows.Mark{"del": rows.Delete, "void": rows.Tombstone}[word], rest
		}
		if len(options.RecordKeys) > 0 {
			batch.Marks = append(batch.Marks, mark)
		}
		for i, value := range strings.Split(line, ",") {
			switch value {
			case "_":
				batch.Columns[i].AppendOmitted()
			case "NULL":
				batch.Columns[i].AppendNull()
			default:
				testkit.Check(s.t, scalar.Parse(batch.Columns[i], []byte(value)))
			}
		}
		batch.Len++
	}
	s.fill(stream, batch)
	return stream
}

func (s *site) try(stream *engine.Stream) (engine.Result, error) {
	return stream.Commit(s.t.Context(), option.Set{}, engine.WaitOptions{})
}

func (s *site) commit(stream *engine.Stream) engine.Result {
	s.t.Helper()
	result, err := s.try(stream)
	testkit.Check(s.t, err)
	return result
}

func (s *site) load(options engine.StreamOptions, lines ...string) engine.Result {
	s.t.Helper()
	return s.commit(s.stageLines(options, lines...))
}

var appending engine.StreamOptions

func upsert(mode commit.MergeMode) engine.StreamOptions {
	return engine.StreamOptions{Operation: commit.Upsert, RecordKeys: []string{"id"}, MergeMode: mode}
}

// withOrders returns a table of an id and a name.
func withOrders(t *testing.T, changes ...func(*engine.Config)) *site {
	s := newSite(t, changes...)
	s.load(engine.StreamOptions{Schema: randomrows.MustSchema("id long, name string")}, "1,a", "2,b", "3,c")
	return s
}

func (s *site) scan() []string {
	s.t.Helper()
	return randomrows.Scan(s.t, s, s.table, "", randomrows.Lines)
}

func (s *site) python() pyiceberg.Catalog {
	return pyiceberg.SQL(s.cluster.DatabaseURL, s.cluster.S3.URL).WithS3(s.cluster.S3)
}

// query puts the table's name for TABLE_NAME.
func (s *site) query(sql string) (lines []string) {
	s.t.Helper()
	for _, row := range s.cluster.Query(s.t, strings.ReplaceAll(sql, "TABLE_NAME", "iceberg."+s.table)) {
		lines = append(lines, strings.ReplaceAll(strings.Trim(fmt.Sprint(row), "[]"), " ", ","))
	}
	return randomrows.Sorted(lines)
}

// wantRows asks our own scan, PyIceberg and Trino.
func (s *site) wantRows(want ...string) {
	s.t.Helper()
	plain := strings.NewReplacer(`"`, "", ", ", ",", "<nil>", "NULL")
	for _, lines := range [][]string{s.scan(), s.python().Read(s.t, s.table).Lines(), s.query("select * from TABLE_NAME")} {
		for i := range lines {
			lines[i] = plain.Replace(lines[i])
		}
		randomrows.EqualLines(s.t, randomrows.Sorted(lines), randomrows.Sorted(want))
	}
}

// scratchTables asks the catalog's database.
func (s *site) scratchTables() []string {
	s.t.Helper()
	ctx := s.t.Context()
	conn := testkit.Must(pgx.Connect(ctx, s.cluster.DatabaseURL))
	defer conn.Close(ctx)
	found := testkit.Must(conn.Query(ctx, "select table_name from iceberg_tables where table_namespace = $1 and table_name like '%scratch%'", s.cluster.Namespace))
	return testkit.Must(pgx.CollectRows(found, pgx.RowTo[string]))
}

// files returns those of the table's folder that have a text in their location.
func (s *site) files(text string) (locations []string) {
	s.t.Helper()
	ctx := s.t.Context()
	testkit.Check(s.t, staging.New(staging.Options{}).List(ctx, testkit.Must(s.Table(ctx, s.table)).Location, func(info staging.Info) error {
		if strings.Contains(info.Location, text) {
			locations = append(locations, info.Location)
		}
		return nil
	}))
	return randomrows.Sorted(locations)
}

func (s *site) wantNoScratch() {
	s.t.Helper()
	if left := append(s.scratchTables(), s.files("scratch")...); len(left) > 0 {
		s.t.Fatalf("scratch tables or their files are left: %q", left)
	}
}
