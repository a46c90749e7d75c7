package format_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func publicFiles(t *testing.T, format string, check func(t *testing.T, path string, got loaded)) {
	paths, err := filepath.Glob(filepath.Join(services.Public(t, format), "*."+format))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d files, %v", len(paths), err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { check(t, path, load(t, newTable, inMemory(path, testkit.ReadFile(t, path)))) })
	}
}

func TestPublicParquetFilesReadAsInPyarrow(t *testing.T) {
	publicFiles(t, "parquet", func(t *testing.T, path string, got loaded) {
		want := pyiceberg.Script{Code: `result = pq.read_table(args[0], coerce_int96_timestamp_unit="us")`, Args: []any{path}}.Result(t)
		got.expect(t, "", want.Lines()...)
		optional := func(columns string) string { return strings.ReplaceAll(columns, " not null", "") }
		if got.schema.String() != optional(want.Schema.String()) {
			t.Errorf("got columns %s, want %s", got.schema, want.Schema)
		}
	})
}

func TestINT96KeepsFarYears(t *testing.T) {
	file := inMemory("spark.parquet", made(t, `times = [datetime.datetime(2999, 6, 1, 12, 0, 0, 1), datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1, 0, 0, 1)]
		table = pa.table({"at": times, "inner": [[{"seenAt": time}] for time in times]})
		pq.write_table(table, path, use_deprecated_int96_timestamps=True)`))
	want := []string{"2999-06-01T12:00:00.000001", "9999-12-31T00:00:00", "0001-01-01T00:00:01"}
	for zone, got := range map[string]loaded{
		"": load(t, newTable, file), "Z": load(t, into("at timestamptz, inner list<struct<seen_at timestamptz>>"), file),
	} {
		var lines []string
		for _, time := range want {
			lines = append(lines, time+zone+", [("+time+zone+")]")
		}
		randomrows.EqualLines(t, got.lines, lines)
	}
}

// otherTypes is a pyarrow table of the types that a table lacks.
const otherTypes = `table = pa.table({
	"i8": pa.array([-128, 127], "int8"), "u8": pa.array([0, 255], "uint8"), "u16": pa.array([0, 65535], "uint16"),
	"u32": pa.array([None, 2**32 - 1], "uint32"), "u64": pa.array([None, 2**64 - 1], "uint64"),
	"half": pa.array([-2**-24, 65504.0], "float32").cast("float16"), "nothing": [None, None],
	"ms": pa.array([-1, None], pa.timestamp("ms", "UTC")), "ns": pa.array([-1000, None], pa.timestamp("ns")),
	"clock_ms": pa.array([1, None], pa.time32("ms")), "clock_ns": pa.array([1000, None], pa.time64("ns")),
	"long_number": pa.array([decimal.Decimal("-" + "9" * 45 + ".50"), None], pa.decimal256(50, 2)),
	"kind": pa.array(["a", "a"]).dictionary_encode(), "json": pa.array(['{"a":1}', None], pa.json_()),
	"view": pa.array(["longer than twelve bytes", ""], pa.string_view())})
	`

func (l loaded) expectOtherTypes(t *testing.T) {
	t.Helper()
	l.expect(t, "i8 int, u8 int, u16 int, u32 long, u64 decimal(20,0), half float, nothing string, ms timestamptz, ns timestamp, "+
		"clock_ms time, clock_ns time, long_number string, kind string, json string, view string",
		`-128, 0, 0, NULL, NULL, -5.9604645e-08, NULL, 1969-12-31T23:59:59.999Z, 1969-12-31T23:59:59.999999, 00:00:00.001, 00:00:00.000001, "-`+
			strings.Repeat("9", 45)+`.50", "a", "{\"a\":1}", "longer than twelve bytes"`,
		`127, 255, 65535, 4294967295, 18446744073709551615, 65504, NULL, NULL, NULL, NULL, NULL, NULL, "a", NULL, ""`)
}

func TestParquetTypesThatATableLacks(t *testing.T) {
	load(t, newTable, inMemory("a.parquet", made(t, otherTypes+"pq.write_table(table, path)"))).expectOtherTypes(t)
}

func TestParquetNanosecondsAreBadRowsUnlessCut(t *testing.T) {
	file := parquetOf(t, "a", `{"at": pa.array([1000, 1001], pa.timestamp("ns"))}`)
	load(t, newTable, file).expect(t, "at timestamp", "1970-01-01T00:00:00.000001",
		"a.parquet, row 2, at: the time has nanoseconds, which a timestamp cannot hold")
	cut := newTable
	cut.TruncateNanos = true
	load(t, cut, file).expect(t, "", "1970-01-01T00:00:00.000001", "1970-01-01T00:00:00.000001")
}

func TestOtherWritersOfParquet(t *testing.T) {
	g, s := randomrows.New(1), randomrows.MustSchema("id long not null, n int, x double, price decimal(12,2), huge decimal(38,10), "+
		"text string, at timestamp, tags list<string>, inner struct<a int, b list<list<long>>>")
	data := &pyiceberg.Table{Schema: s, Rows: g.Batch(s, 3000)}
	for name, code := range map[string]string{
		"DuckDB":           `import duckdb; duckdb.sql(f"copy data to '{args[0]}'")`,
		"DuckDB version 2": `import duckdb; duckdb.sql(f"copy data to '{args[0]}' (parquet_version v2, compression zstd)")`,
		"Polars":           `import polars; polars.from_arrow(data).write_parquet(args[0], data_page_size=2000)`,
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "a.parquet")
			pyiceberg.Script{Code: code, Args: []any{path}, Data: data}.Run(t)
			load(t, newTable, inMemory(path, testkit.ReadFile(t, path))).expect(t, "", data.Lines()...)
		})
	}
}
