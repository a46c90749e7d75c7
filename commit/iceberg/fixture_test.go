package iceberg

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/sys/retry"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/staging"
	"github.com/lakeload/lakeload/writer"
)

func TestMain(m *testing.M) { services.Main(m) }

// fixture is one table's name in a catalog, which both we and PyIceberg can reach.
type fixture struct {
	*lake
	t      testing.TB
	ctx    context.Context
	config catalog.Config
	py     pyiceberg.Catalog
	name   string
}

func newFixture(t testing.TB, config catalog.Config, py pyiceberg.Catalog, name string) *fixture {
	t.Helper()
	config.Create = true
	opened, err := Open(t.Context(), config, resource.New(0, 0, ""))
	testkit.Check(t, err)
	t.Cleanup(func() { opened.Close() })
	return &fixture{lake: opened.(*lake), t: t, ctx: t.Context(), config: config, py: py, name: name}
}

func embeddedIn(t testing.TB, folder string) *fixture {
	config := catalog.Config{Address: filepath.Join(folder, "catalog.db"), Warehouse: filepath.Join(folder, "warehouse")}
	return newFixture(t, config, pyiceberg.Lake(folder), "shop.orders")
}

func embedded(t testing.TB) *fixture { return embeddedIn(t, t.TempDir()) }

func onPostgres(t testing.TB) *fixture {
	database, warehouse := services.Postgres(t), t.TempDir()
	return newFixture(t, catalog.Config{Address: database, Warehouse: warehouse}, pyiceberg.SQL(database, "file://"+warehouse), "shop.orders")
}

func onREST(t testing.TB) *fixture {
	server := services.RESTCatalog(t)
	server.S3.Setenv(t)
	return newFixture(t, catalog.Config{Address: server.URL}, pyiceberg.REST(server.URL).WithS3(server.S3), server.Namespace+".orders")
}

func eachCatalog(t *testing.T, test func(*testing.T, *fixture)) {
	for name, open := range map[string]func(testing.TB) *fixture{"sqlite": embedded, "postgres": onPostgres, "rest": onREST} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

// another opens the catalog again, as a second process would.
func (f *fixture) another() *fixture { return newFixture(f.t, f.config, f.py, f.name) }

// stream describes a job. Its zero value appends no rows to a table of an id and a name.
type stream struct {
	operation commit.Operation
	// columns create the table, or evolve it.
	columns, partitionBy string
	// edits change the stream's columns: see edited.
	edits string
	// rows are like "1,nut" or "2,NULL". In a keyed stream a leading "del " makes one a delete.
	rows  []string
	batch *rows.Batch

	keyed      bool
	mode       commit.MergeMode
	filter     string
	dynamic    bool
	replace    *commit.Replace
	options    commit.Options
	checkpoint *commit.CheckpointChange
}

func rowsOf(lines ...string) stream { return stream{rows: lines} }

func upsert(mode commit.MergeMode, lines ...string) stream {
	return stream{operation: commit.Upsert, keyed: true, mode: mode, rows: lines}
}

func (f *fixture) spec(s stream, id string) *commit.Spec {
	f.t.Helper()
	spec := &commit.Spec{Operation: cmp.Or(s.operation, commit.Append), MergeMode: s.mode, Dynamic: s.dynamic, Replace: s.replace}
	described, err := f.Describe(f.ctx, f.name)
	if spec.Create = errors.Is(err, fault.NotFound); spec.Create {
		described, err = f.PlanTable(f.ctx, f.name, testkit.Must(schema.Parse(cmp.Or(s.columns, "id long, name string"))), s.partitionBy)
	}
	testkit.Check(f.t, err)
	spec.Table, spec.Schema, spec.Folder = *described, described.Schema, described.DataLocation+"/"+id
	if s.columns != "" && !spec.Create {
		grown := testkit.Must(schema.Naming{Keep: true}.Merge(described.Schema, testkit.Must(schema.Parse(s.columns)), true))
		spec.Schema = grown.AssignIDs(described.LastFieldID)
	}
	spec.Schema = edited(spec.Schema, s.edits).AssignIDs(max(described.LastFieldID, spec.Schema.MaxID()))
	if s.keyed {
		spec.Keys = []int{spec.Schema[0].ID}
	}
	if s.filter != "" {
		spec.Filter = testkit.Must(partition.ParseFilter([]string{s.filter}, spec.Schema))
	}
	return spec
}

// edited applies edits like "p=double; o.a>b; p?; q??": a retype, a rename, and marks of a guessed and an untyped field.
func edited(columns schema.Schema, edits string) schema.Schema {
	columns = columns.Clone()
	for edit := range strings.SplitSeq(edits, "; ") {
		columns.Walk(func(path string, field *schema.Field) {
			switch rest, found := strings.CutPrefix(edit, path); {
			case !found || rest == "":
			case rest[0] == '=':
				field.Type, field.Origin.Untyped = testkit.Must(schema.ParseType(rest[1:])), false
			case rest[0] == '>':
				field.Name = rest[1:]
			case rest[0] == '?':
				field.Origin.Guessed, field.Origin.Untyped = true, rest == "??"
			}
		})
	}
	return columns
}

func (f *fixture) stage(s stream) *commit.Job {
	f.t.Helper()
	id := uuid.NewString()
	spec := f.spec(s, id)
	testkit.Check(f.t, f.Check(f.ctx, spec, s.options))
	config := writer.FilesConfig{Storage: testkit.Must(f.Storage(f.ctx, &spec.Table)), Prefix: spec.Folder + "/slot", Schema: spec.Schema, Partition: spec.Table.Partition}
	if s.keyed {
		config.Schema, config.Partition = datafile.KeyedSchema(spec.Schema), partition.Spec{}
	}
	out := writer.NewFiles(config)
	if s.batch == nil {
		s.batch = parseRows(f.t, config.Schema, s.rows, s.keyed)
	}
	testkit.Check(f.t, out.Write(f.ctx, s.batch))
	files := testkit.Must(out.Finish(f.ctx))
	return &commit.Job{
		StreamID: id, Spec: spec, Options: s.options, Checkpoint: s.checkpoint,
		Files: func(context.Context) iter.Seq2[datafile.File, error] { return each(files) },
	}
}

func parseRows(t testing.TB, columns schema.Schema, lines []string, keyed bool) *rows.Batch {
	t.Helper()
	batch := rows.NewBatch(columns)
	for i, line := range lines {
		line, deletes := strings.CutPrefix(line, "del ")
		if keyed {
			line += map[bool]string{false: ",0", true: ",1"}[deletes] + ",0,0," + formatID(int64(i)) + ",NULL"
		}
		for j, value := range strings.Split(line, ",") {
			if value == "NULL" {
				batch.Columns[j].AppendNull()
			} else {
				testkit.Check(t, scalar.Parse(batch.Columns[j], []byte(value)))
			}
		}
		batch.Len++
	}
	return batch
}

// finish runs a session's rounds as the COPY job does, without its state store.
func (f *fixture) finish(session commit.Session) (*commit.Result, error) {
	for failures := 0; ; failures++ {
		result, err := oneRound(f.ctx, session)
		if !errors.Is(err, fault.Unavailable) || failures > 50 {
			return result, err
		}
		if err := retry.Sleep(f.ctx, retry.Policy{First: 10 * time.Millisecond, Max: 80 * time.Millisecond, Jitter: 0.5}.Pause(failures+1)); err != nil {
			return nil, err
		}
	}
}

func oneRound(ctx context.Context, session commit.Session) (*commit.Result, error) {
	view, err := session.Load(ctx)
	if err != nil {
		return nil, err
	}
	if result := view.Applied(); result != nil {
		return result, nil
	}
	plan, err := view.Plan(ctx)
	if err != nil {
		return nil, err
	}
	return plan.Send(ctx)
}

func (f *fixture) try(job *commit.Job) (*commit.Result, error) {
	session := f.Begin(job)
	defer session.Close()
	return f.finish(session)
}

// committed is a job that applied.
type committed struct {
	*commit.Job
	*commit.Result
}

func (f *fixture) commit(job *commit.Job) committed {
	f.t.Helper()
	result, err := f.try(job)
	testkit.Check(f.t, err)
	return committed{job, result}
}

func (f *fixture) run(s stream) committed {
	f.t.Helper()
	return f.commit(f.stage(s))
}

// plan takes a job to just before its commit is sent.
func (f *fixture) plan(job *commit.Job) (commit.Session, commit.Plan) {
	f.t.Helper()
	session := f.Begin(job)
	f.t.Cleanup(session.Close)
	plan, err := testkit.Must(session.Load(f.ctx)).Plan(f.ctx)
	testkit.Check(f.t, err)
	return session, plan
}

func (f *fixture) table() *table { return testkit.Must(f.load(f.ctx, f.name)) }

func (f *fixture) scan(snapshotID string) []string {
	f.t.Helper()
	return randomrows.Scan(f.t, f, f.name, snapshotID, randomrows.Lines)
}

func plain(lines []string) (unquoted []string) {
	for _, line := range lines {
		unquoted = append(unquoted, strings.NewReplacer(`"`, "", ", ", ",").Replace(line))
	}
	return randomrows.Sorted(unquoted)
}

// wantRows asks our own scan, and PyIceberg's where there is a Python.
func (f *fixture) wantRows(want ...string) {
	f.t.Helper()
	randomrows.EqualLines(f.t, plain(f.scan("")), randomrows.Sorted(want))
	if _, err := services.Tool("python/bin/python"); err == nil {
		randomrows.EqualLines(f.t, plain(f.py.Read(f.t, f.name).Lines()), randomrows.Sorted(want))
	}
}

// python runs code that has the table as the variable table.
func (f *fixture) python(code string, args ...any) string {
	f.t.Helper()
	return f.py.Run(f.t, "table = catalog.load_table(args[-1])\n"+code, append(args, f.name)...)
}

func (f *fixture) sweep(job *commit.Job, result *commit.Result) commit.Swept {
	f.t.Helper()
	left := commit.Leftovers{StreamID: job.StreamID, Spec: job.Spec, Result: result}
	for file := range job.Files(f.ctx) {
		left.Staged = append(left.Staged, file.Location)
	}
	swept, err := f.Sweep(f.ctx, left)
	testkit.Check(f.t, err)
	return swept
}

func (f *fixture) filesIn(folder string) (locations []string) {
	f.t.Helper()
	testkit.Check(f.t, f.table().Storage.List(f.ctx, folder, func(info staging.Info) error {
		locations = append(locations, info.Location)
		return nil
	}))
	return locations
}

// wantTidy checks that the table's folder holds all that the table lists, and nothing else.
func (f *fixture) wantTidy() {
	f.t.Helper()
	t := f.table()
	var used []string
	for _, location := range testkit.Must(t.usedFiles(f.ctx)) {
		used = append(used, location)
	}
	randomrows.EqualLines(f.t, randomrows.Sorted(f.filesIn(t.Location)), randomrows.Sorted(used))
}
