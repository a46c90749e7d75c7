package e2e

import (
	"bytes"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	ipc15 "github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/google/uuid"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// everyValue has each type's extremes, NULLs and random values.
func everyValue() pyiceberg.Table {
	columns, random := randomrows.EveryType(), randomrows.New(*firstSeed)
	batch := random.Extremes(columns)
	randomrows.AppendBatch(batch, random.Batch(columns, 200))
	return pyiceberg.Table{Schema: columns, Rows: batch}
}

// wantEveryValue compares Go values, since the order of a map's entries means nothing.
func (s *site) wantEveryValue(want pyiceberg.Table) {
	s.t.Helper()
	lines := func(table pyiceberg.Table, keep func(map[string]any) bool) (lines []string) {
		for _, row := range goRows(randomrows.ToArrow(table.Schema, table.Rows)) {
			if keep(row) {
				lines = append(lines, fmt.Sprintf("%#v", row))
			}
		}
		return randomrows.Sorted(lines)
	}
	all := func(map[string]any) bool { return true }
	randomrows.EqualLines(s.t, lines(s.reader.Read(s.t, s.table), all), lines(want, all))
	// A file's bounds hold only the start of such strings, and must not make a reader skip it.
	for _, text := range []string{strings.Repeat("längé ", 700), strings.Repeat("\U0010ffff", 20)} {
		found := s.reader.Scan(s.t, s.table, pyiceberg.Scan{Filter: "text = '" + text + "'"})
		testkit.Equal(s.t, "the filter finds rows", found.Rows.Len > 0, true)
		randomrows.EqualLines(s.t, lines(found, all), lines(want, func(row map[string]any) bool { return row["text"] == text }))
	}
}

const writeText = `
import base64, datetime, decimal, uuid
def spell(v):
    if isinstance(v, dict): return "{" + ",".join(json.dumps(str(k)) + ":" + spell(x) for k, x in v.items()) + "}"
    if isinstance(v, list): return "[" + ",".join(map(spell, v)) + "]"
    if isinstance(v, decimal.Decimal): return format(v, "f")
    if isinstance(v, bytes): return json.dumps(base64.b64encode(v).decode())
    if isinstance(v, uuid.UUID): return json.dumps(str(v))
    if isinstance(v, (datetime.date, datetime.time)): return json.dumps(v.isoformat())
    return json.dumps(v)
def field(v):
    text = spell(v)
    if v is None or text[0] not in '"[{': return "" if v is None else text
    return '"' + (json.loads(text) if text[0] == '"' else text).replace('"', '""') + '"'
rows = data.to_pylist(maps_as_pydicts="strict")
with open(args[0], "w", newline="") as out:
    if args[0].endswith(".csv"):
        out.write(",".join(data.column_names) + "\n" + "".join(",".join(map(field, row.values())) + "\n" for row in rows))
    else:
        out.write("".join(spell(row) + "\n" for row in rows))
`

func TestEveryValueArrivesFromFiles(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"rows.csv", "rows.jsonl", "rows.parquet"} {
		t.Run(name, func(t *testing.T) {
			s, want := onLake(t), everyValue()
			if path := filepath.Join(s.folder, name); name == "rows.parquet" {
				pyiceberg.WriteParquet(t, path, want.Schema, want.Rows, nil)
				s.load(name)
			} else {
				pyiceberg.Script{Code: writeText, Args: []any{path}, Data: &want}.Run(t)
				s.load(name, "--schema", want.Schema.String())
			}
			s.wantEveryValue(want)
		})
	}
}

type everyField struct {
	ID                 int64
	Flag               *bool
	Small              *int32
	Big                *int64
	Single             *float32
	Wide               *float64
	Price, Total, Huge *string
	Day                *time.Time
	Clock              *time.Duration
	Local, Instant     *time.Time
	Text               *string
	UID                *uuid.UUID
	Code, Blob         []byte
	Point              *struct {
		X     float64
		Label *string
	}
	Tags   []*string
	Counts map[string]*int64
	Deep   []*struct {
		At    *time.Time
		Parts map[int32][]string
	}
}

func TestEveryValueArrivesFromGo(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]func(*testing.T, *bulkload.Writer, arrow.RecordBatch){
		"Arrow v18": func(t *testing.T, w *bulkload.Writer, batch arrow.RecordBatch) {
			testkit.Check(t, w.WriteBatch(t.Context(), batch))
		},
		"Arrow v15": func(t *testing.T, w *bulkload.Writer, batch arrow.RecordBatch) {
			var stream bytes.Buffer
			testkit.Check(t, ipc.NewWriter(&stream, ipc.WithSchema(batch.Schema())).Write(batch))
			reader, err := ipc15.NewReader(&stream)
			testkit.Check(t, err)
			record, err := reader.Read()
			testkit.Check(t, err)
			testkit.Check(t, w.WriteRecord(t.Context(), record))
		},
		"rows": func(t *testing.T, w *bulkload.Writer, batch arrow.RecordBatch) {
			for _, row := range goRows(batch) {
				testkit.Check(t, w.WriteRow(t.Context(), row))
			}
		},
		"structs": func(t *testing.T, w *bulkload.Writer, batch arrow.RecordBatch) {
			structs := make([]everyField, batch.NumRows())
			for i, row := range goRows(batch) {
				assign(reflect.ValueOf(&structs[i]).Elem(), row)
			}
			testkit.Check(t, bulkload.WriteStructs(t.Context(), w, structs))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, want := onLake(t), everyValue()
			client, err := bulkload.Open(t.Context(), s.config)
			testkit.Check(t, err)
			defer client.Close()
			columns, err := bulkload.ParseSchema(want.Schema.String())
			testkit.Check(t, err)
			stream, err := client.CreateStream(t.Context(), bulkload.StreamOptions{Table: s.table, Schema: columns})
			testkit.Check(t, err)
			w, err := stream.OpenWriter(t.Context(), 0)
			testkit.Check(t, err)
			write(t, w, randomrows.ToArrow(want.Schema, want.Rows))
			testkit.Check(t, w.Finish(t.Context()))
			_, err = stream.Commit(t.Context(), bulkload.CommitOptions{})
			testkit.Check(t, err)
			s.wantEveryValue(want)
		})
	}
}

func goRows(batch arrow.RecordBatch) (rows []map[string]any) {
	columns := array.RecordToStructArray(batch)
	for i := range columns.Len() {
		rows = append(rows, goValue(columns, i).(map[string]any))
	}
	return rows
}

// goValue returns a value as a Go job would hold it.
func goValue(values arrow.Array, i int) any {
	if values.IsNull(i) {
		return nil
	}
	switch a := values.(type) {
	case *array.Decimal128:
		return a.Value(i).ToString(a.DataType().(*arrow.Decimal128Type).Scale)
	case *array.Date32:
		return a.Value(i).ToTime()
	case *array.Time64:
		return time.Duration(a.Value(i)) * time.Microsecond
	case *array.Timestamp:
		return time.UnixMicro(int64(a.Value(i))).UTC()
	case *array.Binary:
		return append([]byte{}, a.Value(i)...)
	case *array.Struct:
		fields := map[string]any{}
		for f, field := range a.DataType().(*arrow.StructType).Fields() {
			fields[field.Name] = goValue(a.Field(f), i)
		}
		return fields
	case *array.Map:
		entries := map[any]any{}
		for at, end := a.ValueOffsets(i); at < end; at++ {
			entries[goValue(a.Keys(), int(at))] = goValue(a.Items(), int(at))
		}
		return entries
	case *array.List:
		elements := []any{}
		for at, end := a.ValueOffsets(i); at < end; at++ {
			elements = append(elements, goValue(a.ListValues(), int(at)))
		}
		return elements
	default:
		return reflect.ValueOf(a).MethodByName("Value").Call([]reflect.Value{reflect.ValueOf(i)})[0].Interface()
	}
}

// assign stores a goValue in a variable of a fitting type.
func assign(to reflect.Value, value any) {
	if value == nil {
		return
	}
	if to.Kind() == reflect.Pointer {
		to.Set(reflect.New(to.Type().Elem()))
		to = to.Elem()
	}
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			assign(to.FieldByNameFunc(func(candidate string) bool { return strings.EqualFold(candidate, name) }), field)
		}
	case map[any]any:
		to.Set(reflect.MakeMap(to.Type()))
		for key, item := range value {
			entry := reflect.New(to.Type().Elem()).Elem()
			assign(entry, item)
			to.SetMapIndex(reflect.ValueOf(key), entry)
		}
	case []any:
		to.Set(reflect.MakeSlice(to.Type(), len(value), len(value)))
		for i, element := range value {
			assign(to.Index(i), element)
		}
	default:
		to.Set(reflect.ValueOf(value))
	}
}

func TestRealFilesArriveAsPyarrowReadsThem(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(services.Public(t, "real"), "*.csv"))
	testkit.Check(t, err)
	testkit.Equal(t, "there are files", len(paths) > 0, true)
	for _, path := range paths {
		s := onLake(t)
		s.load("--null NA", path)
		want := pyiceberg.Script{Args: []any{path}, Code: `
			from pyarrow import csv
			result = csv.read_csv(args[0], convert_options=csv.ConvertOptions(null_values=["NA"], strings_can_be_null=True))`}.Result(t)
		s.wantRows(want.Lines()...)
	}
}

func TestLoadsAndPyIcebergTakeTurns(t *testing.T) {
	t.Parallel()
	s, theirs := onSQLCatalog(t), everyValue()
	s.reader.Append(t, s.table, theirs.Schema, theirs.Rows)
	pyiceberg.WriteParquet(t, filepath.Join(s.folder, "rows.parquet"), theirs.Schema, theirs.Rows, nil)
	s.load("rows.parquet")
	s.reader.Append(t, s.table, theirs.Schema, theirs.Rows)
	s.wantRows(slices.Repeat(theirs.Lines(), 3)...)
}

func TestScannedDocumentsLoadAgainAsTheSame(t *testing.T) {
	t.Parallel()
	s := onLocalPostgres(t)
	query := func(statement string) []string { return services.Query(t, s.config.Target, statement) }
	query("CREATE TABLE a (id int, doc jsonb, raw json, docs jsonb[])")
	query(`INSERT INTO a VALUES (1, '{"n": 1.10}', E'{"b":1,\r\n"a":"x\\ny"}', ARRAY['"1"', NULL, '[2]']::jsonb[]), (2, '"123"', '5', '{}'), (3, NULL, NULL, NULL)`)
	query("CREATE TABLE b (LIKE a)")
	scan := services.LoaderCommand(t, s.folder, nil, "scan", "public.a", "--format", "jsonl", "--target", s.config.Target)
	testkit.Equal(t, "the exit status", scan.Wait(), 0)
	testkit.Equal(t, "the lines", strings.Count(scan.Out.String(), "\n"), 3)
	s.run("load --table public.b " + s.file("a.jsonl", scan.Out.String())).succeeds()
	const content = "SELECT concat_ws('|', id, doc, raw::jsonb, docs) FROM %s ORDER BY id"
	testkit.Equal(t, "the copy", fmt.Sprint(query(fmt.Sprintf(content, "b"))), fmt.Sprint(query(fmt.Sprintf(content, "a"))))
}
