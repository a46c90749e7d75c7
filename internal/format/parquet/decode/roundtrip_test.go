package decode_test

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/parquet/decode"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/staging"
	"github.com/lakeload/lakeload/writer"
)

// written returns a file of our own writer.
func written(t testing.TB, s schema.Schema, batch *rows.Batch, properties map[string]string) []byte {
	t.Helper()
	files := writer.NewFiles(writer.FilesConfig{
		Storage: staging.New(staging.Options{}), Prefix: filepath.Join(t.TempDir(), "rows"), Schema: s, Properties: properties,
	})
	defer files.Abort()
	if err := files.Write(t.Context(), batch); err != nil {
		t.Fatal(err)
	}
	done, err := files.Finish(t.Context())
	if err != nil || len(done) != 1 {
		t.Fatalf("got %d files, %v", len(done), err)
	}
	return testkit.ReadFile(t, done[0].Location)
}

func fromPyarrow(t testing.TB, s schema.Schema, batch *rows.Batch, options map[string]any) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rows.parquet")
	pyiceberg.WriteParquet(t, path, s, batch, options)
	return testkit.ReadFile(t, path)
}

func TestOurOwnFilesComeBackTheSame(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := randomrows.New(seed)
			g.AnyYear = true
			s := g.Schema()
			batch := g.Batch(s, 1+g.IntN(1<<g.IntN(14)))
			data := written(t, s, batch, map[string]string{
				"write.parquet.row-group-limit": fmt.Sprint(100 << g.IntN(8)), "write.parquet.page-size-bytes": fmt.Sprint(256 << g.IntN(12)),
			})
			if got := open(t, data).Schema(); !got.Equal(s) {
				t.Errorf("got schema %v, want %v", got, s)
			}
			options := decode.Options{Workers: g.IntN(4), BatchSize: 64 << g.IntN(14), ReadAhead: 1 << g.IntN(26)}
			randomrows.Equal(t, mustRead(t, data, options), batch)
		})
	}
}

func encodings(byColumns map[string]string) map[string]any {
	chosen := map[string]string{}
	for columns, encoding := range byColumns {
		for column := range strings.FieldsSeq(columns) {
			chosen[column] = encoding
		}
	}
	return map[string]any{"use_dictionary": false, "column_encoding": chosen, "store_decimal_as_integer": true}
}

func pyarrowOptions() map[string]map[string]any {
	return map[string]map[string]any{
		"defaults":           {},
		"plain":              {"use_dictionary": false, "compression": "none", "write_page_index": true},
		"dictionary spills":  {"dictionary_pagesize_limit": 512, "compression": "zstd", "write_page_checksum": true},
		"gzip":               {"compression": "gzip", "row_group_size": 333},
		"brotli":             {"compression": "brotli", "compression_level": 1, "use_compliant_nested_type": false},
		"lz4":                {"compression": "lz4", "store_decimal_as_integer": true},
		"differences":        encodings(map[string]string{"id small big day clock local price total": "DELTA_BINARY_PACKED", "text blob": "DELTA_LENGTH_BYTE_ARRAY"}),
		"prefixes":           encodings(map[string]string{"text blob code huge": "DELTA_BYTE_ARRAY", "flag": "RLE"}),
		"byte stream splits": encodings(map[string]string{"small big single wide code huge": "BYTE_STREAM_SPLIT"}),
	}
}

func TestPyarrowFilesComeBackTheSame(t *testing.T) {
	g, s := randomrows.New(1), randomrows.EveryType()
	g.AnyYear = true
	batch := g.Extremes(s)
	randomrows.AppendBatch(batch, g.Batch(s, 700))
	want := randomrows.Lines(batch)
	for name, options := range pyarrowOptions() {
		for version, pageSize := range map[string]int{"1.0": 1 << 20, "2.0": 300} {
			t.Run(name+" "+version, func(t *testing.T) {
				options["data_page_version"], options["data_page_size"], options["write_batch_size"] = version, pageSize, 50
				got := mustRead(t, fromPyarrow(t, s, batch, options), decode.Options{Workers: 2, BatchSize: 20_000, ReadAhead: 1})
				randomrows.EqualLines(t, randomrows.Lines(got), want)
			})
		}
	}
}

func TestBatchesStaySmallWhenValuesTurnHuge(t *testing.T) {
	s := randomrows.MustSchema("id long, text string, texts list<string>")
	batch, huge := rows.NewBatch(s), bytes.Repeat([]byte("x"), 5000)
	for ; batch.Len < 3000; batch.Len++ {
		value := huge[:1]
		if batch.Len >= 2850 {
			value = huge
		}
		rows.Append(batch.Columns[0], int64(batch.Len))
		batch.Columns[1].AppendBytes(value)
		batch.Columns[2].Children[0].AppendBytes(value)
		batch.Columns[2].CloseNested()
	}
	// In each of these a huge value takes next to nothing in the file.
	for _, options := range []map[string]any{{}, encodings(map[string]string{"text texts.list.element": "DELTA_BYTE_ARRAY"})} {
		const size = 16 << 10
		file, all := open(t, fromPyarrow(t, s, batch, options)), rows.NewBatch(s)
		err := file.Read(t.Context(), decode.Options{Columns: file.All(), BatchSize: size, Workers: 2}, func(got *rows.Batch, _ int64) error {
			if got.Size() > 6*size {
				t.Errorf("a batch of %d rows has %d bytes", got.Len, got.Size())
			}
			randomrows.AppendBatch(all, got)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		randomrows.Equal(t, all, batch)
	}
}

type countingReader struct {
	*bytes.Reader
	reads  atomic.Int64
	failAt int64
}

var errDisk = errors.New("the disk failed")

func (r *countingReader) ReadAt(buffer []byte, offset int64) (int, error) {
	if r.reads.Add(1) == r.failAt {
		return 0, errDisk
	}
	return r.Reader.ReadAt(buffer, offset)
}

func (r *countingReader) readFile(t *testing.T, options decode.Options, emit func(*rows.Batch, int64) error) error {
	file, err := new(decode.Opener).Open("test.parquet", r, r.Size())
	if err != nil {
		return err
	}
	options.Columns = file.All()
	return file.Read(t.Context(), options, emit)
}

func TestReadsAreFewAndTheirErrorsKept(t *testing.T) {
	s := randomrows.EveryScalar()
	data := written(t, s, randomrows.New(1).Batch(s, 4000), map[string]string{
		"write.parquet.row-group-limit": "200", "write.parquet.compression-codec": "uncompressed",
	})
	ignore := func(*rows.Batch, int64) error { return nil }
	whole := &countingReader{Reader: bytes.NewReader(data)}
	if err := whole.readFile(t, decode.Options{Workers: 2}, ignore); err != nil || whole.reads.Load() != 2 {
		t.Errorf("%d bytes in 20 row groups took %d reads, %v", len(data), whole.reads.Load(), err)
	}
	for _, failAt := range []int64{1, 2, 30} {
		failing := &countingReader{Reader: bytes.NewReader(data), failAt: failAt}
		if err := failing.readFile(t, decode.Options{Workers: 2, ReadAhead: 1}, ignore); !errors.Is(err, errDisk) {
			t.Errorf("read %d failed, but got %v", failAt, err)
		}
	}
	errStop := errors.New("stop")
	if err := whole.readFile(t, decode.Options{Workers: 2}, func(*rows.Batch, int64) error { return errStop }); !errors.Is(err, errStop) {
		t.Errorf("got %v, want the consumer's error", err)
	}
}

func BenchmarkRead(b *testing.B) {
	for name, s := range map[string]schema.Schema{"scalars": randomrows.EveryScalar(), "nested": randomrows.EveryType()} {
		b.Run(name, func(b *testing.B) {
			batch := randomrows.New(1).Batch(s, 100_000)
			file := open(b, written(b, s, batch, nil))
			b.SetBytes(int64(batch.Size()))
			for b.Loop() {
				if err := file.Read(b.Context(), decode.Options{Columns: file.All()}, func(*rows.Batch, int64) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestFilesOfASeriesShareNoValues(t *testing.T) {
	g, series := randomrows.New(1), new(decode.Opener)
	schemas := []schema.Schema{randomrows.EveryType(), g.Schema()}
	for i := range 12 {
		s := schemas[i/3%2]
		batch := g.Batch(s, 1+g.IntN(60))
		data := written(t, s, batch, nil)
		if got, err := series.Schema("test.parquet", bytes.NewReader(data), int64(len(data))); err != nil || !got.Equal(s) {
			t.Fatalf("got schema %v, %v", got, err)
		}
		file, err := series.Open("test.parquet", bytes.NewReader(data), int64(len(data)))
		if err != nil {
			t.Fatal(err)
		}
		all := rows.NewBatch(s)
		err = file.Read(t.Context(), decode.Options{Columns: file.All()}, func(got *rows.Batch, _ int64) error {
			randomrows.AppendBatch(all, got)
			return nil
		})
		if randomrows.Equal(t, all, batch); err != nil {
			t.Fatal(err)
		}
	}
}
