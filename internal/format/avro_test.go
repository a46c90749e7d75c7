package format_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
)

func TestPublicAvroFilesReadAsInFastavro(t *testing.T) {
	publicFiles(t, "avro", func(t *testing.T, path string, got loaded) {
		// fastavro has no Snappy of its own, and leaves nanoseconds as numbers.
		want := pyiceberg.Script{Args: []any{path}, Data: &pyiceberg.Table{Schema: got.schema, Rows: rows.NewBatch(got.schema)}, Code: `
			import io, fastavro._read_py as reading
			def snappy(decoder):
			    packed, size = decoder.read_bytes()[:-4], 0
			    for i, byte in enumerate(packed):
			        size |= (byte & 127) << 7 * i
			        if byte < 128:
			            return io.BytesIO(pa.decompress(packed, size, "snappy", asbytes=True))
			reading.BLOCK_READERS["snappy"] = snappy
			for name in ("long-timestamp-nanos", "long-local-timestamp-nanos"):
			    reading.LOGICAL_READERS[name] = lambda nanos, *_: nanos // 1000
			with open(args[0], "rb") as file:
			    result = pa.Table.from_pylist(list(reading.reader(file)), data.schema)`}.Result(t)
		got.expect(t, "", want.Lines()...)
	})
}

const avroRecord = `{"type": "record", "name": "r", "fields": [{"name": "n", "type": "long"}, {"name": "text", "type": ["null", "string"]}]}`

func avroFile(t testing.TB, n int, options ...ocf.WriterOpt) []byte {
	var file bytes.Buffer
	writer, err := ocf.NewWriter(&file, avro.MustParse(avroRecord), options...)
	for i := 0; i < n && err == nil; i++ {
		err = writer.Encode(map[string]any{"n": int64(i), "text": strings.Repeat("x", i%100)})
	}
	if err != nil || writer.Close() != nil {
		t.Fatal("writing the file: ", err)
	}
	return file.Bytes()
}

func avroLines(n int) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintf("%d, %q", i, strings.Repeat("x", i%100))
	}
	return lines
}

func TestAvroCodecs(t *testing.T) {
	files := map[string][]byte{"snappy": avroFile(t, 500, ocf.WithCodec(ocf.SnappyCodec()), ocf.WithBlockCount(70))}
	for _, codec := range []string{"null", "deflate", "zstandard", "bzip2", "xz"} {
		files[codec] = made(t, `out = open(path, "wb")
			fastavro.writer(out, json.loads(args[0]), [{"n": n, "text": "x" * (n % 100)} for n in range(500)], codec=args[1])
			out.close()`, avroRecord, codec)
	}
	files["lz4"] = made(t, `import fastavro._write_py as writing
		writing.BLOCK_WRITERS["lz4"] = lambda out, block, _: out.write_bytes(len(block).to_bytes(4, "little") + pa.compress(block, "lz4_raw", asbytes=True))
		out = open(path, "wb")
		writing.writer(out, json.loads(args[0]), [{"n": n, "text": "x" * (n % 100)} for n in range(500)], codec="lz4")
		out.close()`, avroRecord)
	for codec, data := range files {
		t.Run(codec, func(t *testing.T) {
			load(t, newTable, inMemory("a.avro", data)).expect(t, "n long, text string", avroLines(500)...)
		})
	}
}

func TestAnAvroBlockOfManyBatches(t *testing.T) {
	const n = 90_000
	load(t, newTable, inMemory("a.avro", avroFile(t, n, ocf.WithBlockBytes(64<<20)))).expect(t, "", avroLines(n)...)
}

func TestDamagedAvroIsRefused(t *testing.T) {
	data, empty := avroFile(t, 20, ocf.WithCodec(ocf.SnappyCodec())), avroFile(t, 0)
	flipped := func(data []byte, at int, bits byte) []byte {
		data = slices.Clone(data)
		data[at] ^= bits
		return data
	}
	for says, damaged := range map[string][]byte{
		"ends too early":        data[:len(data)-1],
		"the Avro file ends":    data[:30],
		"marker":                flipped(data, len(data)-1, 1),
		"checksum":              flipped(data, len(data)-17, 1),
		"more data than":        flipped(avroFile(t, 3), len(empty), 2),
		"ends inside a value":   flipped(avroFile(t, 2), len(empty), 2),
		"does not start as an ": []byte("id,name\n"),
	} {
		refused(t, fault.BadInput, says, newTable, inMemory("a.avro", damaged))
	}
	refused(t, fault.Unsupported, `codec "sloppy"`, newTable, inMemory("a.avro", bytes.Replace(data, []byte("snappy"), []byte("sloppy"), 1)))
	damageAtRandom(t, "a.avro", avroFile(t, 20, ocf.WithBlockCount(5)))
}

func FuzzAvro(f *testing.F) {
	f.Add(avroFile(f, 5))
	f.Add(avroFile(f, 5, ocf.WithCodec(ocf.SnappyCodec())))
	f.Fuzz(func(t *testing.T, data []byte) { checkAnyBytes(t, "a.avro", data) })
}
