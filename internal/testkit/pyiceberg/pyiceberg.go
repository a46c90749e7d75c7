// Package pyiceberg checks tables and files with independent readers and writers: PyIceberg and pyarrow.
//
// Rows travel as Arrow, so no value passes through a Python object or through text. Without Python, tests are skipped.
package pyiceberg

import (
	"bytes"
	"errors"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// Catalog is the properties that PyIceberg opens a catalog named "default" with.
type Catalog map[string]string

// Lake is the embedded catalog in a folder.
func Lake(folder string) Catalog {
	return SQL("sqlite:///"+filepath.Join(folder, "catalog.db"), "file://"+filepath.Join(folder, "warehouse"))
}

// SQL is the SQL catalog at a postgres:// or sqlite:/// URL.
func SQL(databaseURL, warehouse string) Catalog {
	return Catalog{"type": "sql", "uri": strings.Replace(databaseURL, "postgres://", "postgresql+psycopg2://", 1), "warehouse": warehouse}
}

// REST is a REST catalog.
func REST(url string) Catalog { return Catalog{"type": "rest", "uri": url} }

// WithS3 returns a copy that reaches an S3 server. Every catalog with s3:// tables needs it.
func (c Catalog) WithS3(s3 services.S3Folder) Catalog {
	properties := s3.Properties()
	maps.Copy(properties, c)
	return properties
}

// Table is rows with their schema.
type Table struct {
	Schema schema.Schema
	Rows   *rows.Batch
}

// Lines spells the rows in order, as randomrows.Lines does: `1, "text", NULL, 12.50, 2026-12-25`.
func (t Table) Lines() []string { return randomrows.Lines(t.Rows) }

// Sorted is Lines, sorted as text.
func (t Table) Sorted() []string { return randomrows.Sorted(t.Lines()) }

// Scan narrows a read. The zero value reads the whole current snapshot.
type Scan struct {
	// Filter is in PyIceberg's syntax: "id >= 3 and name = 'x'".
	Filter     string
	SnapshotID int64
}

// Read reads a whole table, such as "shop.orders". The schema has no field ids.
// PyIceberg 0.11 turns a NULL list of structs into an empty one: check such a column with ReadParquet.
func (c Catalog) Read(t testing.TB, table string) Table {
	t.Helper()
	return c.Scan(t, table, Scan{})
}

// Scan reads a part of a table.
func (c Catalog) Scan(t testing.TB, table string, scan Scan) Table {
	t.Helper()
	const code = `result = catalog.load_table(args[0]).scan(row_filter=args[1] or "true", snapshot_id=args[2] or None).to_arrow()`
	return Script{Catalog: c, Code: code, Args: []any{table, scan.Filter, scan.SnapshotID}}.Result(t)
}

// Append adds rows to a table by column name, first creating the table and its namespace if need be.
func (c Catalog) Append(t testing.TB, table string, s schema.Schema, batch *rows.Batch) {
	t.Helper()
	Script{Catalog: c, Code: "append(catalog, args[0], data)", Args: []any{table}, Data: &Table{s, batch}}.Run(t)
}

// Run runs a Script against the catalog.
func (c Catalog) Run(t testing.TB, code string, args ...any) string {
	t.Helper()
	return Script{Catalog: c, Code: code, Args: args}.Run(t)
}

// Run runs a Script that needs no catalog.
func Run(t testing.TB, code string, args ...any) string {
	t.Helper()
	return Script{Code: code, Args: args}.Run(t)
}

// ReadParquet reads local files of one schema with pyarrow, in order, checking any page checksums.
func ReadParquet(t testing.TB, paths ...string) Table {
	t.Helper()
	const code = `result = pa.concat_tables(
	pq.ParquetFile(path.removeprefix("file://"), page_checksum_verification=True).read() for path in args[0])
result.validate(full=True)`
	return Script{Code: code, Args: []any{paths}}.Result(t)
}

// WriteParquet writes a file with pyarrow, with field ids. The options are those of pyarrow.parquet.write_table.
func WriteParquet(t testing.TB, path string, s schema.Schema, batch *rows.Batch, options map[string]any) {
	t.Helper()
	Script{Code: "pq.write_table(data, args[0], **(args[1] or {}))", Args: []any{path, options}, Data: &Table{s, batch}}.Run(t)
}

// Script is Python code that sees the modules pa, pq and json, and the variables args, catalog and data.
// It may be indented as a whole. Paths in it must be absolute.
type Script struct {
	Code    string
	Args    []any
	Catalog Catalog
	// Data arrives as a pyarrow Table.
	Data *Table
}

// Run returns what the script printed, without outer white space. An exception ends the test.
func (s Script) Run(t testing.TB) string {
	t.Helper()
	return strings.TrimSpace(s.call(t).Printed)
}

// Result returns the pyarrow Table that the script left in the variable result.
func (s Script) Result(t testing.TB) Table {
	t.Helper()
	table, err := decode(s.call(t).Result)
	if err != nil {
		t.Fatalf("reading the result from Python: %v", err)
	}
	return table
}

func (s Script) call(t testing.TB) reply {
	t.Helper()
	python, code := services.Python(t), s.Code
	if first := strings.TrimLeft(code, "\n"); strings.IndexAny(first, " \t") == 0 {
		code = "if True:\n" + first
	}
	data, err := encode(s.Data)
	if err != nil {
		t.Fatal(err)
	}
	answer, err := call(python, request{Code: code, Args: s.Args, Catalog: s.Catalog, Data: data})
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func encode(table *Table) ([]byte, error) {
	if table == nil {
		return nil, nil
	}
	var stream bytes.Buffer
	record := randomrows.ToArrow(table.Schema, table.Rows)
	writer := ipc.NewWriter(&stream, ipc.WithSchema(record.Schema()))
	err := errors.Join(writer.Write(record), writer.Close())
	return stream.Bytes(), err
}

func decode(stream []byte) (table Table, err error) {
	reader, err := ipc.NewReader(bytes.NewReader(stream))
	if err != nil {
		return table, err
	}
	defer reader.Release()
	var records []arrow.RecordBatch
	for reader.Next() {
		reader.RecordBatch().Retain()
		records = append(records, reader.RecordBatch())
	}
	table.Schema, table.Rows, err = randomrows.FromArrow(reader.Schema(), records...)
	return table, errors.Join(reader.Err(), err)
}
