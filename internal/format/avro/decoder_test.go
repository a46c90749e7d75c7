package avro_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/avro"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

// raw is bytes without a length.
type raw string

func encode(values ...any) (data []byte) {
	for _, value := range values {
		switch value := value.(type) {
		case int:
			data = binary.AppendVarint(data, int64(value))
		case string:
			data = append(binary.AppendVarint(data, int64(len(value))), value...)
		case raw:
			data = append(data, value...)
		default:
			data, _ = binary.Append(data, binary.LittleEndian, value)
		}
	}
	return data
}

func logical(kind, name string) string {
	return fmt.Sprintf(`{"type": %q, "logicalType": %q}`, kind, name)
}

// decoderOf takes the writer's own columns unless others are given.
func decoderOf(t testing.TB, writer, columns string) (*avro.Decoder, schema.Schema) {
	t.Helper()
	parsed, err := avro.Parse(writer)
	if err != nil {
		t.Fatal(err)
	}
	to := parsed.Columns().Settle()
	if columns != "" {
		to = randomrows.MustSchema(columns)
	}
	decoder, err := avro.NewDecoder(parsed, to, convert.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return decoder, to
}

// appendAll spells each row, or for a bad one its column and reason.
func appendAll(t *testing.T, decoder *avro.Decoder, batch *rows.Batch, data []byte) []string {
	t.Helper()
	for len(data) > 0 {
		var err error
		if data, err = decoder.Append(batch, data); err != nil {
			t.Fatal(err)
		}
	}
	lines := randomrows.Lines(batch)
	for _, bad := range batch.Bad {
		lines[bad.Row] = bad.Column + ": " + bad.Reason
	}
	return lines
}

const (
	decimal = `{"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}`
	named   = `{"type": "record", "name": "a.r", "fields": [{"name": "x", "type": {"type": "enum", "name": "e", "symbols": ["on", "off"]}},
		{"name": "y", "type": {"type": "record", "name": "s", "namespace": "b", "fields": [{"name": "z", "type": "a.e"}]}}, {"name": "w", "type": "e"}]}`
)

// values are cases of a writer's schema, the columns if they are not its own, the data and its rows.
var values = []struct {
	writer, columns, own string
	data                 []byte
	want                 string
}{
	{`"boolean"`, "", "boolean", encode(raw("\x01\x00")), "true|false"},
	{`"int"`, "", "int", encode(math.MinInt32), "-2147483648"},
	{`"long"`, "", "long", encode(math.MinInt64, math.MaxInt64), "-9223372036854775808|9223372036854775807"},
	{`"float"`, "value double", "", encode(float32(0.5)), "0.5"},
	{`"string"`, "", "string", encode("", "\xff", "é"), `""|value: "\xff" is not valid UTF-8|"é"`},
	{`"string"`, "value int", "", encode("12", "13"), "12|13"},
	{`{"type": "fixed", "name": "f", "size": 2}`, "", "fixed[2]", encode(raw("ab")), "0x6162"},
	{logical("int", "date"), "", "date", encode(-1), "1969-12-31"},
	{logical("int", "time-millis"), "", "time", encode(1, -1), "00:00:00.001|value: the value is no time of day"},
	{logical("long", "local-timestamp-micros"), "", "timestamp", encode(1), "1970-01-01T00:00:00.000001"},
	{logical("long", "timestamp-millis"), "", "timestamptz", encode(-1, math.MaxInt64), "1969-12-31T23:59:59.999Z|value: the time is outside"},
	{logical("long", "timestamp-nanos"), "", "timestamptz", encode(-1000, -1), "1969-12-31T23:59:59.999999Z|value: the time has nano"},
	{logical("string", "uuid"), "", "uuid", encode("f81d4fae-7dec-11d0-a765-00a0c91e6bf6", "x"), "f81d4fae-7dec-11d0-a765-00a0c91e6bf6|value: "},
	{logical("string", "date"), "", "string", encode("ignored"), `"ignored"`},
	{logical("bytes", "big-decimal"), "", "string", encode(string(encode("\xff", 3)), string(encode("\x05", -2))), `"-0.001"|"500"`},
	{decimal, "", "decimal(4,2)", encode("\xfe\xc0", "\x27\x10"), "-3.20|value: the stored number does not fit"},
	{decimal, "value decimal(30,1)", "", encode("\xfe\xc0", "\x01"), "-3.2|value: "},
	{`{"type": "array", "items": ["null", "int"]}`, "", "list<int>", encode(-1, 2, 1, 7, 1, 0, 0, 0), "[7, NULL]|[]"},
	{`{"type": "map", "values": "string"}`, "", "map<string, string>", encode(2, "a", "\xff", "b", "", 0, 1, "k", "v", 0), `value.value: |{"k": "v"}`},
	{`["int", "null", "long"]`, "", "long", encode(0, 1, 1, 2, 1<<40), "1|NULL|1099511627776"},
	{`["null", "int", "string"]`, "", "struct<int int, string string>", encode(0, 1, 5, 2, "x"), `NULL|(5, NULL)|(NULL, "x")`},
	{`["int", "string", {"type": "array", "items": "double"}]`, "value long", "", encode(0, 5, 2, 1, 0.5, 0, 1, "6"), "5|value: |6"},
	{
		`["long", {"type": "record", "name": "r", "fields": [{"name": "a", "type": "boolean"}, {"name": "b", "type": "float"},
			{"name": "c", "type": {"type": "map", "values": ["null", "int"]}}]}]`,
		"value long", "", encode(1, raw("\x01"), float32(1), 1, "k", 1, 7, 0, 0, 6), "value: |6",
	},
	{named, "", "", encode(0, 1, 0), `"on", ("off"), "on"`},
	{named, "W string, more int, y struct<before int, Z string>, x string", "", encode(0, 1, 1), `"off", NULL, (NULL, "off"), "on"`},
	{
		`{"type": "record", "name": "r", "fields": [{"name": "id", "type": "int"}, {"name": "grade", "type": ["string", "null"], "default": "std"}]}`,
		"", "", encode(1, 1, 2, 0, "top"), `1, NULL|2, "top"`,
	},
}

func TestValues(t *testing.T) {
	for _, c := range values {
		decoder, columns := decoderOf(t, c.writer, c.columns)
		if got := columns[0].Type.String(); c.own != "" && got != c.own {
			t.Errorf("%s is %s, want %s", c.writer, got, c.own)
		}
		for _, batch := range []*rows.Batch{decoder.NewBatch(), rows.NewBatch(columns)} {
			got, want := appendAll(t, decoder, batch, c.data), strings.Split(c.want, "|")
			for i := range min(len(got), len(want)) {
				if strings.HasPrefix(want[i], "value") && strings.HasPrefix(got[i], want[i]) {
					got[i] = want[i]
				}
			}
			if difference := randomrows.Diff(got, want); difference != "" {
				t.Errorf("%s: %s", c.writer, difference)
			}
		}
	}
}

func TestMalformedDataLeavesTheBatchAsItWas(t *testing.T) {
	decoder, _ := decoderOf(t, `{"type": "record", "name": "r", "fields": [{"name": "n", "type": "int"},
		{"name": "a", "type": {"type": "array", "items": ["null", "string"]}}, {"name": "b", "type": "boolean"}]}`, "")
	good, batch := encode(1, 2, 1, "x", 0, 0, raw("\x01")), decoder.NewBatch()
	malformed := [][]byte{encode(1<<40, 0, raw("\x00")), encode(1, 1, 2), encode(1, 1, 1, -1), encode(1, 1<<50), encode(1, math.MinInt64, 0), encode(1, 0, raw("\x02"))}
	for end := range good {
		malformed = append(malformed, good[:end])
	}
	for i, data := range malformed {
		if _, err := decoder.Append(batch, data); !errors.Is(err, fault.BadInput) {
			t.Errorf("%x: got %v", data, err)
		}
		if lines := appendAll(t, decoder, batch, good); len(lines) != i+1 || lines[i] != `1, ["x", NULL], true` {
			t.Fatalf("after %x: got %q", data, lines)
		}
	}
}

func TestSchemasThatAreRefused(t *testing.T) {
	doubling := `"int"`
	for i := range 40 {
		previous := fmt.Sprintf(`"r%d"`, i-1)
		if i == 0 {
			previous = `"int"`
		}
		doubling = fmt.Sprintf(`{"type": "record", "name": "r%d", "fields": [{"name": "a", "type": %s}, {"name": "b", "type": %s}]}`, i, doubling, previous)
	}
	for text, code := range map[string]fault.Code{
		`{"type": "record", "name": "r", "fields": [{"name": "next", "type": ["null", "r"]}]}`:  fault.Unsupported,
		strings.Repeat(`{"type": "array", "items": `, 200) + `"int"` + strings.Repeat("}", 200): fault.Limit,
		doubling: fault.Limit, `"missing"`: fault.BadInput, `{"type": "fixed", "name": "f"}`: fault.BadInput, `{`: fault.BadInput,
	} {
		if _, err := avro.Parse(text); !errors.Is(err, code) {
			t.Errorf("%.60s: got %v, want %s", text, err, code)
		}
	}
	for writer, columns := range map[string]string{named: "x string, w string", `["null", "boolean"]`: "value date", `{"type": "array", "items": "int"}`: "value int"} {
		parsed, err := avro.Parse(writer)
		if err == nil {
			_, err = avro.NewDecoder(parsed, randomrows.MustSchema(columns), convert.Options{})
		}
		if !errors.Is(err, fault.SchemaMismatch) {
			t.Errorf("%.60s into %s: got %v", writer, columns, err)
		}
	}
}

func FuzzAppend(f *testing.F) {
	for _, c := range values {
		f.Add(c.writer, c.data)
	}
	f.Fuzz(func(t *testing.T, writer string, data []byte) {
		parsed, err := avro.Parse(writer)
		if err != nil {
			return
		}
		decoder, err := avro.NewDecoder(parsed, parsed.Columns().Settle(), convert.Options{})
		if err != nil {
			return
		}
		batch := decoder.NewBatch()
		for i := 0; i < 5 && err == nil; i++ {
			data, err = decoder.Append(batch, data)
			for _, column := range batch.Columns {
				if column.Len != batch.Len {
					t.Fatalf("a column has %d of %d rows", column.Len, batch.Len)
				}
			}
		}
		if batch.Size() < 1<<20 {
			randomrows.Lines(batch)
		}
	})
}
