package format_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/format/arrow"
	"github.com/lakeload/lakeload/internal/format/avro"
	"github.com/lakeload/lakeload/internal/format/parquet"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/staging"
)

func TestMain(m *testing.M) { services.Main(m) }

var formats = map[string]func(source.Env) format.Format{".parquet": parquet.New, ".arrow": arrow.New, ".avro": avro.New}

// openFiles counts those that are not closed yet.
var openFiles atomic.Int64

type object struct{ *bytes.Reader }

func (object) Close() error {
	openFiles.Add(-1)
	return nil
}

func inMemory(name string, data []byte) format.File {
	open := func() object {
		openFiles.Add(1)
		return object{bytes.NewReader(data)}
	}
	return format.File{
		Name:   name,
		Open:   func(context.Context) (io.ReadCloser, error) { return open(), nil },
		OpenAt: func(context.Context) (staging.Object, error) { return open(), nil },
	}
}

// made returns what Python code writes to path. The code has the modules datetime, decimal and fastavro too.
func made(t testing.TB, code string, args ...any) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "made")
	pyiceberg.Run(t, "import datetime, decimal, fastavro\npath = args.pop()\n"+strings.ReplaceAll(code, "\t", ""), append(args, path)...)
	return testkit.ReadFile(t, path)
}

func parquetOf(t testing.TB, name, columns string) format.File {
	return inMemory(name+".parquet", made(t, "pq.write_table(pa.table("+columns+"), path)"))
}

type loaded struct {
	schema schema.Schema
	// lines spells the good rows, and gives a bad one's place, column and reason.
	lines []string
	files []int
	notes []string
}

var newTable = source.Request{Grow: true, Mapping: schema.Mapping{Naming: schema.Naming{Keep: true}}}

func into(columns string) source.Request {
	return source.Request{Known: randomrows.MustSchema(columns)}
}

func loadWith(t testing.TB, limits *resource.Limits, request source.Request, files ...format.File) (got loaded, err error) {
	format := formats[filepath.Ext(files[0].Name)](source.Env{Limits: limits, Note: func(note string) { got.notes = append(got.notes, note) }})
	defer func() {
		if left := openFiles.Swap(0); left != 0 {
			t.Errorf("%d files are still open", left)
		}
	}()
	inputs, err := format.Discover(t.Context(), files, request)
	if err != nil {
		return got, err
	}
	merged, err := request.Merge(inputs...)
	if err != nil {
		return got, err
	}
	got.schema = merged.Columns.Settle()
	err = format.Read(t.Context(), files, got.schema, func(file int, batch *rows.Batch) error {
		lines := randomrows.Lines(batch)
		for _, bad := range batch.Bad {
			lines[bad.Row] = fmt.Sprintf("%s, %s: %s", batch.Origin.Place(bad.Row), bad.Column, bad.Reason)
		}
		got.lines, got.files = append(got.lines, lines...), append(got.files, slices.Repeat([]int{file}, batch.Len)...)
		if len(got.lines) > 1<<18 {
			return fault.New(fault.Limit, "more rows than any test has")
		}
		return nil
	})
	return got, err
}

func load(t testing.TB, request source.Request, files ...format.File) loaded {
	t.Helper()
	got, err := loadWith(t, resource.New(0, 3, ""), request, files...)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func (l loaded) expect(t *testing.T, columns string, lines ...string) {
	t.Helper()
	if columns != "" && l.schema.String() != columns {
		t.Errorf("got columns\n%s, want\n%s", l.schema, columns)
	}
	randomrows.EqualLines(t, l.lines, lines)
}

func refused(t *testing.T, code fault.Code, says string, request source.Request, files ...format.File) loaded {
	t.Helper()
	got, err := loadWith(t, nil, request, files...)
	if !errors.Is(err, code) || !strings.Contains(err.Error(), says) {
		t.Errorf("got %v, want %s with %q", err, code, says)
	}
	return got
}

func TestFilesThatDifferGetASchemaThatAllFit(t *testing.T) {
	first := parquetOf(t, "first", `{"Order ID": [-1], "n": pa.array([7], "int32"), "note": [None], "at": [{"x": pa.scalar(1, "int8")}],
		"price": [decimal.Decimal("123.4")]}`)
	second := parquetOf(t, "second", `{"price": [decimal.Decimal("0.125")], "extra": [True], "orderId": pa.array([2**64 - 1], "uint64"),
		"note": [5], "at": [{"y": "b", "x": 2**40}], "n": [0.5]}`)
	load(t, source.Request{Grow: true}, first, second).expect(t,
		"order_id decimal(20,0), n double, note long, at struct<x long, y string>, price decimal(6,3), extra boolean",
		"-1, 7, NULL, (1, NULL), 123.400, NULL", `18446744073709551615, 0.5, 5, (1099511627776, "b"), 0.125, true`)
}

func TestDatesBytesAndEmptyListsOfSeveralFiles(t *testing.T) {
	first := parquetOf(t, "first", `{"at": [datetime.date(2026, 1, 2)], "a": ["x"], "b": pa.array([b"y"], pa.binary(1)), "tags": [[None]]}`)
	second := parquetOf(t, "second", `{"at": [datetime.datetime(2026, 1, 2, 3)], "a": [b"\xff"], "b": pa.array([b"yz"], pa.binary(2)), "tags": [[1]]}`)
	load(t, newTable, first, second).expect(t, "at timestamp, a binary, b binary, tags list<long>",
		"2026-01-02T00:00:00, 0x78, 0x79, [NULL]", "2026-01-02T03:00:00, 0xff, 0x797a, [1]")
}

func TestAChosenOrKnownTypeWinsOverThoseOfTheFiles(t *testing.T) {
	whole, fraction := parquetOf(t, "whole", `{"n": [2]}`), parquetOf(t, "fraction", `{"n": [3.0, 0.5]}`)
	chosen := source.Request{Grow: true, Mapping: schema.Mapping{Types: map[string]schema.Type{"n": schema.Of(schema.Double)}}}
	load(t, chosen, whole, fraction).expect(t, "n double", "2", "3", "0.5")
	got := load(t, into("n int"), whole, fraction).lines
	if got[1] != "3" || !strings.HasPrefix(got[2], "fraction.parquet, row 2, n: ") {
		t.Errorf("got %q", got)
	}
}

func TestAColumnWithoutAMatchIsAnError(t *testing.T) {
	file := parquetOf(t, "a", `{"id": [1], "old": ["x"]}`)
	request := into("name string, id long")
	refused(t, fault.SchemaMismatch, `a.parquet: the table has no column "old"`, request, file)
	request.Naming.Renames = map[string]string{"old": "name"}
	load(t, request, file).expect(t, "", `"x", 1`)
}

func TestManyFilesKeepTheirOrder(t *testing.T) {
	for extension, write := range map[string]string{
		".parquet": `pq.write_table(table, path, row_group_size=5000)`,
		".arrow":   `import pyarrow.feather; pyarrow.feather.write_feather(table, path, chunksize=5000)`,
		".avro": `out = open(path, "wb")
			fastavro.writer(out, {"type": "record", "name": "r", "fields": [{"name": "n", "type": "long"}]}, table.to_pylist(), sync_interval=100)
			out.close()`,
	} {
		t.Run(extension, func(t *testing.T) {
			sizes, contents := []int{0, 1, 30, 30, 30, 30, 20_000}, map[int][]byte{}
			for _, size := range slices.Compact(slices.Clone(sizes)) {
				contents[size] = made(t, `table = pa.table({"n": pa.array(range(args[0]), "int64")})`+"\n"+write, size)
			}
			g := randomrows.New(1)
			var files []format.File
			var want loaded
			for i := range 40 {
				size := sizes[g.IntN(len(sizes))]
				files = append(files, inMemory(fmt.Sprint(i, extension), contents[size]))
				for n := range size {
					want.lines, want.files = append(want.lines, fmt.Sprint(n)), append(want.files, i)
				}
			}
			for _, limits := range []*resource.Limits{resource.New(0, 1, ""), resource.New(resource.MinMemory, 8, "")} {
				got, err := loadWith(t, limits, newTable, files...)
				if randomrows.EqualLines(t, got.lines, want.lines); err != nil || !slices.Equal(got.files, want.files) {
					t.Errorf("the rows are given to the wrong files, or %v", err)
				}
			}
		})
	}
}

func TestTheFirstFaultAndTheConsumersErrorAreKept(t *testing.T) {
	good, text := parquetOf(t, "good", `{"n": [1]}`), parquetOf(t, "text", `{"n": [["x"]]}`)
	later := text
	later.Name = "later.parquet"
	got := refused(t, fault.SchemaMismatch, "text.parquet: ", into("n long"), good, good, text, later, good)
	got.expect(t, "", "1", "1")

	errStop, calls := errors.New("stop"), 0
	err := parquet.New(source.Env{}).Read(t.Context(), slices.Repeat([]format.File{good}, 50), got.schema, func(int, *rows.Batch) error {
		if calls++; calls == 3 {
			return errStop
		}
		return nil
	})
	if !errors.Is(err, errStop) || err.Error() != "stop" || calls != 3 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}
