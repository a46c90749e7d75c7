package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// folder is where a test has its files and its lake.
type folder struct {
	t    *testing.T
	path string
}

func newFolder(t *testing.T) folder {
	t.Parallel()
	return folder{t, t.TempDir()}
}

func (f folder) try(args ...string) (stdout, stderr string, err error) {
	var out, diagnostics bytes.Buffer
	cmd := exec.CommandContext(f.t.Context(), "loader", args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = f.path, append(os.Environ(), "GORACE=atexit_sleep_ms=0"), &out, &diagnostics
	err = cmd.Run()
	return out.String(), diagnostics.String(), err
}

func (f folder) run(args ...string) string {
	f.t.Helper()
	stdout, stderr, err := f.try(args...)
	if err != nil {
		f.t.Fatalf("loader %q: %v\n%s", args, err, stderr)
	}
	return stdout
}

// expect loads a table and compares it with lines of JSON.
func (f folder) expect(table, want string, args ...string) {
	f.t.Helper()
	f.run(append([]string{"load", "--table", table}, args...)...)
	if got := strings.TrimSpace(f.run("scan", table, "--format", "jsonl")); got != want {
		f.t.Errorf("loading %q gave\n%.600s\nwant\n%.600s", args, got, want)
	}
}

func (f folder) refuse(part string, args ...string) {
	f.t.Helper()
	if _, stderr, err := f.try(args...); err == nil || !strings.Contains(stderr, part) {
		f.t.Errorf("loader %q: got %v, %s; want a refusal with %q", args, err, stderr, part)
	}
}

func (f folder) write(name, content string) { testkit.WriteFile(f.t, f.path, name, content) }

// python runs code that has the folder's path in args[0].
func (f folder) python(code string) { pyiceberg.Run(f.t, code, f.path) }

func (f folder) catalog() pyiceberg.Catalog { return pyiceberg.Lake(filepath.Join(f.path, "lake")) }

func TestBinaryFormatsTakeTheTablesTypes(t *testing.T) {
	f := newFolder(t)
	f.python(`
		import datetime, fastavro, gzip
		row = {"zip": 10115, "rate": 0.5, "flag": 1, "at": datetime.datetime(2026, 7, 1, 12)}
		table = pa.Table.from_pylist([row])
		pq.write_table(table, args[0] + "/a.parquet")
		for name, begin, opener in ("a.arrow", pa.ipc.new_file, open), ("a.arrows.gz", pa.ipc.new_stream, gzip.open):
		    with opener(args[0] + "/" + name, "wb") as file, begin(file, table.schema) as writer:
		        writer.write_table(table)
		types = {"zip": "long", "rate": "double", "flag": "int", "at": {"type": "long", "logicalType": "local-timestamp-micros"}}
		with open(args[0] + "/a.avro", "wb") as file:
		    fastavro.writer(file, {"type": "record", "name": "r", "fields": [{"name": n, "type": t} for n, t in types.items()]}, [row])`)
	const columns = "zip string, rate string, flag boolean, at timestamptz"
	for i, name := range []string{"a.parquet", "a.arrow", "a.arrows.gz", "a.avro"} {
		f.expect(fmt.Sprint("t.new", i), `{"zip":10115,"rate":0.5,"flag":1,"at":"2026-07-01T12:00:00"}`, name)
		f.refuse("--timezone", "load", name, "--table", "t.typed", "--schema", columns)
		f.expect(fmt.Sprint("t.typed", i), `{"zip":"10115","rate":"0.5","flag":true,"at":"2026-07-01T10:00:00Z"}`,
			name, "--schema", columns, "--timezone", "Europe/Berlin")
	}
}

func TestINT96KeepsFarYears(t *testing.T) {
	f := newFolder(t)
	f.python(`
		import datetime
		times = [datetime.datetime(2999, 6, 1, 12, 0, 0, 1), datetime.datetime(9999, 12, 31)]
		pq.write_table(pa.table({"at": times}), args[0] + "/a.parquet", use_deprecated_int96_timestamps=True)`)
	f.expect("t.t", `{"at":"2999-06-01T12:00:00.000001"}`+"\n"+`{"at":"9999-12-31T00:00:00"}`, "a.parquet")
}

func TestUpsertOnASmallDecimal(t *testing.T) {
	f := newFolder(t)
	f.write("a.csv", "price,name\n-3.20,a\n8.15,b\n")
	f.write("b.csv", "price,name\n8.15,c\n")
	f.run("load", "a.csv", "--table", "t.t", "--schema", "price decimal(9,2), name string")
	f.run("load", "b.csv", "--table", "t.t", "--mode", "upsert", "--key", "price")
	got := f.catalog().Run(t, `
		table = catalog.load_table("t.t")
		print(sorted(table.scan().to_arrow()["name"].to_pylist()), table.scan("price = 8.15").to_arrow()["name"].to_pylist())`)
	if got != "['a', 'c'] ['c']" {
		t.Errorf("all rows and the filtered ones are %s", got)
	}
}

// Of many files only a sample is opened before the rows are read. The second is not in it.
const manyFiles, unsampled = 300, 1

func TestOneOfManyFilesHasAnotherFormat(t *testing.T) {
	f, text := newFolder(t), strings.Repeat("x", 200)
	for _, odd := range []int{unsampled, manyFiles - 2} {
		var want []string
		for i := range manyFiles {
			want = append(want, fmt.Sprintf(`{"n":%d,"text":%q}`, i, text))
			content := fmt.Sprintf("n,text\n%d,%s\n", i, text)
			if i == odd {
				content = want[i]
			}
			f.write(fmt.Sprintf("%03d.txt", i), content)
		}
		f.expect(fmt.Sprint("t.t", odd), strings.Join(want, "\n"), "*.txt")
	}
	f.write("297.txt", "%PDF-"+text)
	f.refuse("297.txt: this is a PDF", "load", "*.txt", "--table", "t.pdf")
}

func TestALateColumnAmongMixedFormats(t *testing.T) {
	f := newFolder(t)
	var want []string
	for i := range manyFiles {
		f.write(fmt.Sprintf("%03d.txt", i), fmt.Sprintf("n\n%d\n", i))
		want = append(want, fmt.Sprintf(`{"n":%d,"more":null}`, i))
	}
	f.write("y.txt", "n,more\n-1,a\n")
	f.write("z.txt", `{"n":-2}`)
	f.expect("t.t", strings.Join(append(want, `{"n":-1,"more":"a"}`, `{"n":-2,"more":null}`), "\n"), "*.txt")
}

func TestOneOfManyParquetFilesHasOtherColumns(t *testing.T) {
	f := newFolder(t)
	f.python(fmt.Sprintf(`
		for i in range(%d):
		    table = pa.table({"n": [2**40], "more": ["a"]} if i == %d else {"n": pa.array([i], "int32")})
		    pq.write_table(table, f"{args[0]}/{i:03}.parquet")`, manyFiles, unsampled))
	want := make([]string, manyFiles)
	for i := range want {
		want[i] = fmt.Sprintf(`{"n":%d,"more":null}`, i)
	}
	want[unsampled] = `{"n":1099511627776,"more":"a"}`
	f.expect("t.t", strings.Join(want, "\n"), "*.parquet")
	f.refuse(`001.parquet: the table has no column "more"`, "load", "*.parquet", "--table", "t.narrow", "--schema", "n long")
}

// samePublicRows compares a table with what an independent reader makes of its file.
// pyarrow reads the data files, since PyIceberg turns a NULL list of structs into an empty one.
const samePublicRows = `
	import csv, io, fastavro._read_py as avro
	path, name = args
	scan = catalog.load_table(name).scan()
	files = [pq.read_table(task.file.file_path.removeprefix("file://")) for task in scan.plan_files()]
	got = pa.concat_tables(files) if files else scan.to_arrow()
	if path.endswith(".parquet"):
	    want = pq.read_table(path, coerce_int96_timestamp_unit="us").to_pylist()
	elif path.endswith(".avro"):
	    def snappy(decoder):
	        packed = decoder.read_bytes()[:-4]
	        length = next(i for i, byte in enumerate(packed) if byte < 128) + 1
	        size = sum((byte & 127) << 7 * i for i, byte in enumerate(packed[:length]))
	        return io.BytesIO(pa.decompress(packed, size, "snappy", asbytes=True))
	    avro.BLOCK_READERS["snappy"] = snappy
	    for logical in "long-timestamp-nanos", "long-local-timestamp-nanos":
	        avro.LOGICAL_READERS[logical] = lambda nanos, *_: nanos // 1000
	    with open(path, "rb") as file:
	        want = list(avro.reader(file))
	else:
	    with open(path, newline="", encoding="utf-8") as file:
	        texts = pa.Table.from_pylist([{k: None if v == "NA" else v for k, v in row.items()} for row in csv.DictReader(file)])
	    want = texts.cast(got.schema).to_pylist()
	want = pa.Table.from_pylist(want, got.schema)
	assert str(got.to_pylist()) == str(want.to_pylist()), (got.to_pylist()[:3], want.to_pylist()[:3])`

func TestPublicFilesLoadWithTheirValues(t *testing.T) {
	f := newFolder(t)
	for kind, pattern := range []string{"parquet/*.parquet", "avro/*.avro", "csv-spectrum/*.csv", "real/*.csv"} {
		paths, err := filepath.Glob(filepath.Join(services.Public(t, "."), pattern))
		if err != nil || len(paths) == 0 {
			t.Fatalf("no files match %s: %v", pattern, err)
		}
		for i, path := range paths {
			t.Run(filepath.Base(path), func(t *testing.T) {
				f, table := folder{t, f.path}, fmt.Sprintf("t.t%d_%d", kind, i)
				f.run("load", path, "--table", table, "--names", "keep", "--null", "NA")
				f.catalog().Run(t, samePublicRows, path, table)
			})
		}
	}
}
