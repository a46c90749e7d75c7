package format_test

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

const writeArrow = `options = pa.ipc.IpcWriteOptions(compression=args[1] or None, emit_dictionary_deltas=True)
	writer = getattr(pa.ipc, "new_" + args[0])(path, table.schema, options=options)
	writer.write_table(table, max_chunksize=100)
	writer.close()`

func TestArrowFilesAndStreams(t *testing.T) {
	s := randomrows.EveryType()
	data := &pyiceberg.Table{Schema: s, Rows: randomrows.New(1).Batch(s, 250)}
	for _, form := range []string{"file", "stream"} {
		for _, codec := range []string{"", "lz4", "zstd"} {
			t.Run(form+" "+codec, func(t *testing.T) {
				path := filepath.Join(t.TempDir(), "a.arrow")
				code := "table, path = data, args[2]\n" + strings.ReplaceAll(writeArrow, "\t", "")
				pyiceberg.Script{Code: code, Args: []any{form, codec, path}, Data: data}.Run(t)
				got := load(t, source.Request{Known: s}, inMemory(path, testkit.ReadFile(t, path)))
				if got.expect(t, "", data.Lines()...); len(got.notes) > 0 {
					t.Errorf("got notes %q", got.notes)
				}
				load(t, newTable, inMemory("a.arrow", made(t, otherTypes+writeArrow, form, codec))).expectOtherTypes(t)
			})
		}
	}
}

func TestArrowDictionariesThatGrowOrComeLate(t *testing.T) {
	const growing = `table = pa.Table.from_batches([pa.record_batch({"k": pa.array(keys).dictionary_encode()}) for keys in (["a"], ["a", "b"])])
	`
	for _, data := range [][]byte{
		made(t, growing+writeArrow, "file", ""), made(t, growing+writeArrow, "stream", ""),
		made(t, `import polars; polars.LazyFrame({"k": ["a", "a", "b"]}, {"k": polars.Categorical}).sink_ipc(path)`),
	} {
		load(t, newTable, inMemory("a.arrow", data)).expect(t, "k string", `"a"`, `"a"`, `"b"`)
	}
}

func TestArrowDataThatEndsWrongly(t *testing.T) {
	const table = "table = pa.table({'n': [1, 2]})\n"
	stream, file := made(t, table+writeArrow, "stream", ""), made(t, table+writeArrow, "file", "")
	for _, cut := range [][]byte{nil, stream[:20], stream[:len(stream)-9], stream[:len(stream)-2], file[:len(file)-1], file[:len(file)/2]} {
		refused(t, fault.BadInput, "a.arrow: the Arrow data ends too early", newTable, inMemory("a.arrow", cut))
	}
	refused(t, fault.BadInput, "more data follows", newTable, inMemory("a.arrow", slices.Concat(stream, stream)))
	refused(t, fault.Unsupported, "Feather version 1", newTable, inMemory("a.arrow", []byte("FEA1\x00\x00\x00\x00")))
	got := load(t, newTable, inMemory("a.arrow", stream[:len(stream)-8]))
	if got.expect(t, "", "1", "2"); len(got.notes) != 1 {
		t.Errorf("got notes %q for a stream without its end", got.notes)
	}
}

func TestAnArrowDictionaryLongerThanItsBuffersIsRefused(t *testing.T) {
	data := made(t, "table = pa.table({'k': pa.DictionaryArray.from_arrays([0], [str(n) for n in range(77)])})\n"+writeArrow, "stream", "")
	length := func(n uint64) []byte { return binary.LittleEndian.AppendUint64(nil, n) }
	refused(t, fault.BadInput, "claims 1099511627776 values", newTable, inMemory("a.arrow", bytes.ReplaceAll(data, length(77), length(1<<40))))
}

func TestAnArrowBatchWithoutItsCountsOfBuffersIsRefused(t *testing.T) {
	views := made(t, "table = pa.table({'a': pa.array(['x'], pa.string_view()), 'b': pa.array(['y'], pa.string_view())})\n"+writeArrow, "stream", "")
	oneView := made(t, "table = pa.table({'a': pa.array(['x'], pa.string_view()), 'b': ['y']})\n"+writeArrow, "stream", "")
	schemaEnd := func(stream []byte) uint32 { return 8 + binary.LittleEndian.Uint32(stream[4:]) }
	mixed := slices.Concat(views[:schemaEnd(views)], oneView[schemaEnd(oneView):])
	refused(t, fault.BadInput, "does not count the buffers", newTable, inMemory("a.arrow", mixed))
}

// checkAnyBytes fails unless the data loads, or gives an error that is meant for users.
func checkAnyBytes(t *testing.T, name string, data []byte) {
	if _, err := loadWith(t, nil, newTable, inMemory(name, data)); err != nil && fault.From(err).Code == fault.Internal {
		t.Fatalf("got %v", err)
	}
}

func damageAtRandom(t *testing.T, name string, data []byte) {
	g := randomrows.New(1)
	for range 700 {
		damaged := slices.Clone(data)
		for range 1 + g.IntN(2) {
			damaged[g.IntN(len(damaged))] = byte(g.IntN(256))
		}
		checkAnyBytes(t, name, damaged)
	}
}

func TestDamagedArrowNeverPanics(t *testing.T) {
	damageAtRandom(t, "a.arrow", made(t, otherTypes+writeArrow, "file", ""))
	damageAtRandom(t, "a.arrow", arrowStream(t, 0))
}

func arrowStream(t testing.TB, seed uint64) []byte {
	s := randomrows.MustSchema("id long not null, text string, tags list<int>, pairs map<string, struct<a boolean, b decimal(9,2)>>")
	record := randomrows.ToArrow(s, randomrows.New(seed).Batch(s, 3))
	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(record.Schema()))
	if err := writer.Write(record); err != nil {
		t.Fatal(err)
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return stream.Bytes()
}

func FuzzArrow(f *testing.F) {
	f.Add(arrowStream(f, 1))
	f.Fuzz(func(t *testing.T, data []byte) { checkAnyBytes(t, "a.arrow", data) })
}
