package files

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
)

// writeSamples writes one value of column x as NAME.parquet, .arrow and .avro, and if text can have its type, as
// NAME.csv and .json too.
const writeSamples = `
import datetime, decimal, fastavro, json, os, pyarrow.feather
os.chdir(args[0])
for name, value, arrow, avro, text in [
    ("int", 7, "int32", "int", False),
    ("long", 4, "int64", "long", True),
    ("big", 9007199254740993, "int64", "long", True),
    ("round", 1234567890123456800, "int64", "long", True),
    ("double", 0.25, "double", "double", True),
    ("huge", 1.5e300, "double", "double", True),
    ("nan", float("nan"), "double", "double", True),
    ("decimal", decimal.Decimal("1.125"), pa.decimal128(4, 3), {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 3}, False),
    ("whole", 3.0, "double", "double", False),
    ("flag", True, "bool", "boolean", True),
    ("word", "abc", "string", "string", True),
    ("date", datetime.date(2026, 1, 2), "date32", {"type": "int", "logicalType": "date"}, True),
    ("moment", datetime.datetime(2026, 1, 2, 3), "timestamp[us]", {"type": "long", "logicalType": "local-timestamp-micros"}, True),
    ("list", [1], pa.list_(pa.int64()), {"type": "array", "items": "long"}, False),
]:
    table = pa.table({"x": pa.array([value], arrow)})
    pq.write_table(table, name + ".parquet")
    pyarrow.feather.write_feather(table, name + ".arrow")
    with open(name + ".avro", "wb") as out:
        fastavro.writer(out, {"type": "record", "name": "r", "fields": [{"name": "x", "type": avro}]}, [{"x": value}])
    if text:
        with open(name + ".csv", "w") as out:
            out.write("x\n" + json.dumps(value, default=str).strip('"') + "\n")
        with open(name + ".json", "w") as out:
            json.dump({"x": value}, out, default=str)
`

func TestTwoTypesGiveOneColumnWhateverTheFormatsAndTheOrder(t *testing.T) {
	pyiceberg.Run(t, writeSamples, inFolder(t))
	// A pair without a column is refused.
	for _, c := range []struct{ a, b, column, valueA, valueB string }{
		{"int", "long", "long", "7", "4"},
		{"int", "double", "double", "7.0", "0.25"},
		{"long", "double", "double", "4.0", "0.25"},
		{"big", "double", "decimal(38,2)", "9007199254740993.00", "0.25"},
		{"round", "double", "decimal(38,2)", "1234567890123456800.00", "0.25"},
		{"big", "whole", "decimal(38,0)", "9007199254740993", "3"},
		{"long", "nan", "double", "4.0", "NaN"},
		{"big", "nan", "string", "9007199254740993", "NaN"},
		{"big", "huge", "string", "9007199254740993", "1.5e+300"},
		{"big", "decimal", "decimal(22,3)", "9007199254740993.000", "1.125"},
		{"double", "decimal", "decimal(38,3)", "0.250", "1.125"},
		{"date", "moment", "timestamp", "2026-01-02T00:00:00", "2026-01-02T03:00:00"},
		{"flag", "long", "string", "true", "4"},
		{"word", "date", "string", "abc", "2026-01-02"},
		{a: "list", b: "int"},
	} {
		first, second := testkit.Must(filepath.Glob(c.a+".*")), testkit.Must(filepath.Glob(c.b+".*"))
		if len(first) < 3 || len(second) < 3 {
			t.Fatalf("the samples are %s and %s", first, second)
		}
		load := func(want string, names ...string) {
			l := &loader{t: t}
			if c.column == "" {
				l.refuse(fault.SchemaMismatch, names[1]+`: column "x" is`, names...)
				return
			}
			l.expect(want, names...)
			testkit.Equal(t, fmt.Sprint("the columns of ", names), l.columns.String(), "x "+c.column)
		}
		for _, a := range first {
			for _, b := range second {
				load(c.valueA+"; "+c.valueB, a, b)
				load(c.valueB+"; "+c.valueA, b, a)
			}
		}
	}
}

func TestNumbersAreMeasuredUnderTheirMappedNames(t *testing.T) {
	inFolder(t, "a.parquet", parquetOf(t, "userId long", "9007199254740993"), "b.csv", "USERID\n0.5\n")
	l := &loader{t: t}
	l.expect("9007199254740993.0; 0.5", "a.parquet", "b.csv")
	testkit.Equal(t, "notes", strings.Join(l.notes, "; "), `column "user_id" is loaded as decimal(38,1) to suit all files, though in a.parquet it is long`)
}

func TestValuesDecideBetweenATypeAndText(t *testing.T) {
	const id = "f2345678-1234-5678-1234-567812345678"
	csv := func(value string) string { return "v\n\"" + strings.ReplaceAll(value, `"`, `""`) + "\"\n" }
	typed := func(column, value string) string { return parquetOf(t, "v "+column, value) }
	for _, c := range []struct {
		column string
		// Each file is followed by its row.
		files []string
	}{
		{"struct<a long>", []string{`{"v":{"a":1}}`, `{"a":1}`, csv(`{"a":2}`), `{"a":2}`}},
		{"list<long>", []string{`{"v":[1]}`, "[1]", csv("[2]"), "[2]"}},
		{"string", []string{`{"v":{"a":1}}`, `{"a":1}`, csv("abc"), "abc"}},
		{"string", []string{`{"v":[1.5]}`, "[1.5]", csv("[9007199254740993]"), "[9007199254740993]"}},
		{"time", []string{typed("time", "03:00:00"), "03:00:00", csv("4:00 PM"), "16:00:00"}},
		{"string", []string{typed("time", "03:00:00"), "03:00:00", `{"V":"abcd"}`, "abcd"}},
		{"uuid", []string{typed("uuid", id), id, csv(strings.ToUpper(id)), id}},
		{"string", []string{typed("uuid", id), id, typed("binary", "eA=="), "x"}},
		{"binary", []string{typed("uuid", id), "8jRWeBI0VngSNFZ4EjRWeA==", typed("fixed[1]", "/w=="), "/w=="}},
		{"string", []string{typed("uuid", id), id, typed("string", id), id, typed("binary", "eA=="), "x"}},
		{"decimal(38,0)", []string{typed("double", "3"), "3", csv(strings.Repeat("9", 38)), strings.Repeat("9", 38)}},
		{"list<long>", []string{typed("list<long>", "[1]"), "[1]", "v\n5\n", "!v"}},
		{"list<double>", []string{typed("list<long>", "[1]"), "[1.0]", typed("list<double>", "[1.5]"), "[1.5]", csv("[9007199254740993]"), "!v.element"}},
		{"list<float>", []string{typed("list<float>", "[1]"), "[1.0]", csv("[16777217]"), "!v.element", csv("[0.1,16777216]"), "[0.1,16777216.0]"}},
		{"list<double>", []string{typed("list<double>", "[1]"), "[1.0]", `{"v":[9007199254740993]}`, "!v.element", `{"v":"[0.1]"}`, "[0.1]"}},
		{"map<string, double>", []string{typed("map<string, double>", `{"a":1.5}`), `{"a":1.5}`, `{"v":{"b":1234567890123456800}}`, "!v.value"}},
	} {
		inFolder(t)
		var names, want []string
		for pair := range slices.Chunk(c.files, 2) {
			names, want = append(names, fmt.Sprint("file", len(names))), append(want, pair[1])
			write(names[len(names)-1], pair[0])
		}
		for range 2 {
			l := &loader{t: t}
			l.expect(strings.Join(want, "; "), names...)
			l.expectColumns("v " + c.column)
			slices.Reverse(names)
			slices.Reverse(want)
		}
	}
}

func TestAFolderIsRoundedOnlyIntoATypeThatWasGiven(t *testing.T) {
	inFolder(t, "d/v=9007199254740993/1.csv", "k,v\n1,\n2,1.5\n", "f/v=16777217/1.csv", "k\n1\n", "f/v=1/2.parquet", parquetOf(t, "k long, v float", "2", "1.5"))
	(&loader{t: t}).expect("!v; 2 1.5", "d")
	(&loader{t: t}).expect("2 1.5; !v", "f")
	(&loader{t: t, table: "k long, v float"}).expect("2 1.5; 1 16777216.0", "f")
	(&loader{t: t, types: map[string]schema.Type{"v": schema.Of(schema.Float)}}).expect("2 1.5; 1 16777216.0", "f")
}

func TestAGuessThatIsOverruledGetsNoNote(t *testing.T) {
	nines := strings.Repeat("9", 38)
	inFolder(t, "a.parquet", parquetOf(t, "v double", "0.5"), "b.csv", "v,w\n"+nines+","+nines+"\n")
	l := &loader{t: t}
	l.expect("0.5 -; "+nines+" "+nines, "a.parquet", "b.csv")
	testkit.Equal(t, "notes", strings.Join(l.notes, "; "), `column "v" is loaded as string to suit all files, though in a.parquet it is double; `+
		`column "w" is a decimal(38,0), since a long or a double would lose digits`)
}
