package postgres_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/postgres"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/statemachine"
	"github.com/lakeload/lakeload/writer"
)

func TestMain(m *testing.M) { services.Main(m) }

type harness struct {
	*testing.T
	store  statemachine.Store
	target commit.Target
	url    string
	conn   *pgx.Conn
}

func newHarness(t *testing.T, setUp string) *harness {
	return harnessAt(t, services.Postgres(t), setUp)
}

func harnessAt(t *testing.T, url, setUp string) *harness {
	h := open(t, postgres.Config{Address: url, Staging: t.TempDir()})
	h.url = url
	h.conn = h.connect()
	h.exec(setUp)
	return h
}

func icebergHarness(t *testing.T) *harness {
	dir := t.TempDir()
	opened, err := iceberg.Open(t.Context(), catalog.Config{
		Address: filepath.Join(dir, "catalog.db"), Name: "default", Warehouse: filepath.Join(dir, "warehouse"), Create: true,
	}, resource.New(0, 2, t.TempDir()))
	return harnessOf(t, opened, err)
}

func open(t *testing.T, config postgres.Config) *harness {
	config.Limits = resource.New(0, 2, t.TempDir())
	opened, err := postgres.Open(t.Context(), config)
	return harnessOf(t, opened, err)
}

func harnessOf(t *testing.T, target commit.Target, err error) *harness {
	h := &harness{T: t, target: target}
	testkit.Check(h, err)
	h.store, err = statemachine.Open(t.Context(), ":memory:", statemachine.Options{})
	testkit.Check(h, err)
	t.Cleanup(func() { testkit.Check(h, errors.Join(h.store.Close(), h.target.Close())) })
	return h
}

func (h *harness) connect() *pgx.Conn {
	config, err := pgx.ParseConfig(h.url)
	testkit.Check(h, err)
	config.DefaultQueryExecMode, config.RuntimeParams["timezone"] = pgx.QueryExecModeSimpleProtocol, "UTC"
	conn, err := pgx.ConnectConfig(h.Context(), config)
	testkit.Check(h, err)
	h.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func (h *harness) exec(script string) {
	h.Helper()
	_, err := h.conn.Exec(h.Context(), script)
	testkit.Check(h, err)
}

// holds compares a table, in the server's own spelling, with rows in any order.
func (h *harness) holds(table string, want ...string) {
	h.Helper()
	found, _ := h.conn.Query(h.Context(), "SELECT whole::text FROM "+table+" AS whole")
	got, err := pgx.CollectRows(found, pgx.RowTo[string])
	testkit.Check(h, err)
	randomrows.EqualLines(h, randomrows.Sorted(got), randomrows.Sorted(want))
}

func (h *harness) scan(table string) []string {
	h.Helper()
	return randomrows.Scan(h, h.target, table, "", randomrows.Lines)
}

// stream is a load that is being put together.
type stream struct {
	*harness
	id, label  string
	spec       commit.Spec
	options    commit.Options
	checkpoint *commit.CheckpointChange
	files      [][]byte
}

// begin starts a stream. With columns it creates or evolves the table.
func (h *harness) begin(operation commit.Operation, name, columns string) *stream {
	h.Helper()
	var given schema.Schema
	if columns != "" {
		given = randomrows.MustSchema(columns)
		given.Walk(func(_ string, field *schema.Field) { field.ID = 0 })
	}
	s := &stream{harness: h, id: uuid.NewString(), spec: commit.Spec{Operation: operation}}
	table, err := h.target.Describe(h.Context(), name)
	if s.spec.Create = errors.Is(err, fault.NotFound); s.spec.Create {
		table, err = h.target.PlanTable(h.Context(), name, given, "")
	}
	testkit.Check(h, err)
	merged, err := schema.Naming{Keep: true}.Merge(table.Schema, given, true)
	testkit.Check(h, err)
	s.spec.Table, s.spec.Schema, s.spec.Folder = *table, merged.AssignIDs(table.LastFieldID), table.DataLocation+"/"+s.id
	return s
}

func (s *stream) column(name string) int { return s.spec.Schema[s.spec.Schema.Index(name)].ID }

func (s *stream) key(name string) *stream {
	s.spec.Keys = append(s.spec.Keys, s.column(name))
	return s
}

// write stages one file. A line is values between bars: ~ is NULL, and ? in the first line makes a column absent.
// In a keyed stream, a line that starts with "del " is a delete and one that starts with "tomb " a tombstone,
// and _ is a value that the row omits.
func (s *stream) write(lines ...string) *stream {
	s.Helper()
	batch := rows.NewBatch(s.spec.Schema)
	var absent []int
	for _, line := range lines {
		mark := rows.Put
		if rest, found := strings.CutPrefix(line, "del "); found {
			mark, line = rows.Delete, rest
		} else if rest, found := strings.CutPrefix(line, "tomb "); found {
			mark, line = rows.Tombstone, rest
		}
		for i, value := range strings.Split(line, "|") {
			if value == "?" && batch.Len == 0 {
				absent = append(absent, s.spec.Schema[i].ID)
			}
			switch value {
			case "_":
				batch.Columns[i].AppendOmitted()
			case "~", "?":
				batch.Columns[i].AppendNull()
			default:
				testkit.Check(s, scalar.Parse(batch.Columns[i], []byte(value)))
			}
		}
		batch.Marks = append(batch.Marks, mark)
		batch.Len++
	}
	return s.writeBatch(batch, absent)
}

func (s *stream) writeBatch(batch *rows.Batch, absent []int) *stream {
	s.Helper()
	columns := s.spec.Schema.Clone()
	for _, id := range absent {
		columns[columns.IndexOfID(id)].Required = false
	}
	if len(s.spec.Keys) > 0 {
		columns = datafile.KeyedSchema(columns)
		keying := rows.NewBatch(datafile.KeyedSchema(nil)).Columns
		for row := range batch.Len {
			rows.Append(keying[0], int32(batch.Mark(row)))
			rows.Append(keying[1], int64(0))
			rows.Append(keying[2], int32(len(s.files)))
			rows.Append(keying[3], int64(row))
			omitted := bytes.Repeat([]byte{datafile.Given}, len(batch.Columns))
			for i, column := range batch.Columns {
				if column.IsOmitted(row) {
					omitted[i] = datafile.Omitted
				}
			}
			keying[4].AppendBytes(omitted)
		}
		batch = &rows.Batch{Len: batch.Len, Columns: slices.Concat(batch.Columns, keying)}
	}
	storage, err := s.target.Storage(s.Context(), &s.spec.Table)
	testkit.Check(s, err)
	out := writer.NewFiles(writer.FilesConfig{Storage: storage, Prefix: fmt.Sprint(s.spec.Folder, "/", len(s.files)), Schema: columns})
	testkit.Check(s, out.Write(s.Context(), batch))
	files, err := out.Finish(s.Context())
	testkit.Check(s, err)
	for _, file := range files {
		file.Absent = absent
		s.files = append(s.files, s.json(file))
	}
	return s
}

func (h *harness) json(value any) []byte {
	encoded, err := json.Marshal(value)
	testkit.Check(h, err)
	return encoded
}

func (s *stream) submit() commit.Submission {
	s.Helper()
	ctx := s.Context()
	_, _, err := s.store.Create(ctx, statemachine.Stream{
		ID: s.id, Target: s.target.Identity(), Table: s.spec.Table.Name, Label: cmp.Or(s.label, "label-"+s.id), Position: s.json(s.checkpoint),
	})
	testkit.Check(s, err)
	attempt, err := s.store.OpenSlot(ctx, s.id, 0, false)
	testkit.Check(s, err)
	testkit.Check(s, s.store.FinishSlot(ctx, s.id, 0, attempt, nil, s.files))
	testkit.Check(s, s.store.Seal(ctx, s.id, nil))
	testkit.Check(s, s.store.Submit(ctx, s.id, s.json(s.options)))
	return commit.Submission{Store: s.store, Target: s.target, StreamID: s.id, Spec: &s.spec}
}

func (h *harness) run(job commit.Submission) (commit.Counts, *fault.Error) {
	h.Helper()
	record, err := commit.Run(h.Context(), job)
	testkit.Check(h, err)
	var result commit.Result
	if record.State != statemachine.CommitFailed {
		testkit.Check(h, json.Unmarshal(record.Result, &result))
	}
	return result.Counts, record.Failure
}

// commits also checks that a preview gives the same counts.
func (s *stream) commits(want commit.Counts) {
	s.Helper()
	job := s.submit()
	previewed, err := commit.Preview(s.Context(), job, s.options)
	testkit.Check(s, err)
	got, failure := s.run(job)
	if failure != nil || got != want || previewed != want {
		s.Fatalf("got %+v, %v, with the preview %+v; want %+v", got, failure, previewed, want)
	}
}

func (s *stream) fails(code fault.Code, phrases ...string) {
	s.Helper()
	_, failure := s.run(s.submit())
	if failure == nil || failure.Code != code {
		s.Fatalf("got %v, want %s", failure, code)
	}
	for _, phrase := range phrases {
		if !strings.Contains(failure.Error(), phrase) {
			s.Fatalf("%q does not say %q", failure, phrase)
		}
	}
}
