package text

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func TestOneJSONTableSavedInManyWays(t *testing.T) {
	const first, second = `{"id":1,"who":"Zoë ]},","at":{"x":[1.5]}}`, `{ "at" : null, "who": "\u00e9\"", "id": 2 }`
	examples := []example{
		{name: "lines", input: first + "\n" + second + "\n"},
		{name: "CRLF and blank lines", input: "\r\n" + first + "\r\n \r\n" + second + "\r\n\r\n", note: "empty rows"},
		{name: "CR", input: first + "\r" + second},
		{name: "byte-order mark", input: "\ufeff" + first + "\n" + second},
		{name: "UTF-16", input: encode(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), first+"\n"+second)},
		{name: "array", input: "[" + first + "," + second + "]"},
		{name: "spread array", input: " \n[\n  " + first + " ,\n  " + second + "\n]\n\n"},
		{name: "in a row", input: first + second},
		{name: "pretty", input: strings.ReplaceAll(first+"\n"+second, "{", "{\n  ") + "\n"},
		{name: "arrays in a row", input: "[]\n[" + first + "][]\n[" + second + "]"},
		{name: "RFC 7464", input: "\x1e" + first + "\n\x1e" + second + "\n"},
		{name: "only the second is pretty", input: first + "\n" + strings.ReplaceAll(second, ",", ",\r\n") + "\n\n"},
		{name: "comments", input: "// a\n" + first + "\n// b {\n" + second, options: Options{Comment: "//"}},
		{name: "records", input: `{"n":"é\u00e9","x":[{"data":1}],"data":[` + first + "," + second + `],"z":-1.5e3}`, options: Options{Records: "data"}},
		{name: "pages", input: `{"r":{"a.b":[` + first + "]}}\r\n" + `{"r":{"a.b":[]}} {"r":{"\u0061.b":[` + second + "]}}", options: Options{Records: `r."a.b"`}},
		{name: "pages without rows", input: `{"r":[` + first + `]}{}{"r":null}` + "\f" + `{"r":[` + second + "]}", options: Options{Records: ".r[]?"}},
		{name: "an array of pages", input: `[{"r":[` + first + `]},{"r":[` + second + "]}]", options: Options{Records: "*.r"}},
		{name: "a position", input: `[{"n":2},[` + first + "," + second + "]]", options: Options{Records: "1"}},
		{name: "several files", input: "[" + first + "]\f[ ]\f\f" + second},
	}
	for i, e := range examples {
		examples[i].want = "id long, who string, at struct<x list<double>>\n1, \"Zoë ]},\", ([1.5])\n2, \"é\\\"\", NULL"
		if !LooksLikeJSON(blocks.Encoding{}.DecodeHead([]byte(e.input))) {
			t.Errorf("%s does not look like JSON", e.name)
		}
	}
	runExamples(t, jsonFormat, examples)
	if !LooksLikeJSON([]byte("// made today\n" + first)) {
		t.Error("a comment hides JSON")
	}
	for _, text := range []string{"", "a,b", "// made today\na,b", "[id],[name]", "[1st];x", "{id},x", `"a","b"`} {
		if LooksLikeJSON([]byte(text)) {
			t.Errorf("%q looks like JSON", text)
		}
	}
}

// values builds an example from the values of one key, and the type and values that must come out.
func values(list, known, want string) example {
	e := example{name: list + " " + known, want: "v " + strings.NewReplacer("|!", "\n! …", "|", "\n").Replace(want)}
	for value := range strings.SplitSeq(list, "|") {
		e.input += `{"v":` + value + "}\n"
	}
	if known != "" {
		e.known, e.grow = "v "+strings.TrimSuffix(known, "+"), strings.HasSuffix(known, "+")
	}
	return e
}

func TestJSON(t *testing.T) {
	nest := func(depth int) string { return `{"v":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}" }
	runExamples(t, jsonFormat, []example{
		values("1|2.5|NaN|\"-Infinity\"", "", "double|1|2.5|NaN|-Inf…"),
		values("1|12345678901234567890123", "", "decimal(38,0)|1|12345678901234567890123"),
		values("null|null|true", "", "boolean|NULL|NULL|true"),
		values(`1|"2"`, "", `string|"1"|"2"`),
		values(`"007"|"8"`, "", `string|"007"|"8"`),
		values(`"2026-01-31"|"2026-01-31T10:00:00"`, "", "timestamp|2026-01-31T00:00:00|2026-01-31T10:00:00"),
		values(`"2026-01-31"|""`, "", `string|"2026-01-31"|""`),
		values(`{"a":1}|[2]|3`, "", `string|"{\"a\":1}"|"[2]"|"3"`),
		values(`{}|{ }`, "", `string|"{}"|"{ }"`),
		values(`{}|{"a":null}|{"B c":1}`, "", "struct<a string, b_c long>|(NULL, NULL)|(NULL, NULL)|(NULL, 1)"),
		values(`[]|[null]|[[1]]|[[2.5],[]]`, "", "list<list<double>>|[]|[NULL]|[[1]]|[[2.5], []]"),
		values(`"12"|12.0|12.5|true|{}|""`, "long", "long|12|12|!|!|!|!"),
		values(`{"a":[1]}|1.50`, "string", `string|"{\"a\":[1]}"|"1.50"`),
		values(`{"1":2}|{"1":2,"01":3}`, "map<int, long>", "map<int, long>|{1: 2}|!twice…"),
		values(`{"a":[1]}|{"a":[1,"x"]}|{"a":[2]}`, "struct<a list<int>>", "struct<a list<int>>|([1])|![v.a.element] \"x\" is not a valid int…|([2])"),
		values(`{"a":1}|{"a":3000000000,"b":true}`, "struct<a int>+", "struct<a long, b boolean>|(1, NULL)|(3000000000, true)"),
		values(`1|1,"v":2.5|3`, "", "double|1|!appears twice…|3"),
		values(`"a"|"\ud800"`, "", `string|"a"|!surrogate…`),
		values(`1|"x",|01|2.5 2|{"b":1|2`, "", "long|1|!line 2…not valid JSON…|!|!|!cut off…|2"),
		values(`1|"NA"`, "", "long|1|NULL").with(Options{Nulls: []string{"NA"}}),
		{name: "not an object", input: "{\"a\":1}\n[1]\n", want: "a long\n1\n! a, line 2 [] \"[1]\" is not a JSON object…"},
		{name: "no object at all", input: "[1, 2]", want: "bad_input: a, line 1: \"1\" is not a JSON object…"},
		{name: "late key", input: "{\"a\":1}\n{\"a\":2}\n{\"b\":3}\n", want: "a long, b long\n1, NULL\n2, NULL\nNULL, 3"},
		{name: "late known key", input: "{\"a\":1}\n{\"B\":3}\n", known: "b long, a long", want: "b long, a long\nNULL, 1\n3, NULL"},
		{name: "unknown key", input: "{\"a\":{}}\n{\"a\":{\"y\":3}}\n", known: "a struct<x long>", want: "schema_mismatch: a, line 2: the table has no column \"a.y\"…"},
		{name: "clashing keys", input: `{"net-kg":5,"net kg":6,"net_kg":7}`, want: "schema_mismatch: a, line 1: \"net-kg\" and \"net kg\"…"},
		{
			name: "kept keys", input: `{"net-kg":5,"net kg":6,"net_kg":7}`, request: source.Request{Mapping: schema.Mapping{Naming: schema.Naming{Keep: true}}},
			want: "\"net-kg\" long, \"net kg\" long, net_kg long\n5, 6, 7",
		},
		{name: "settled type", input: `{"m":{"x":1}}`, request: source.Request{Mapping: schema.Mapping{Types: types(t, "m map<string, int>")}}, want: "m map<string, int>\n{\"x\": 1}"},
		{name: "kept empty rows", input: "{\"a\":1}\n\n", options: Options{KeepEmptyRows: true}, want: "a long\n1\nNULL"},
		{name: "cut-off array", input: "[{\"a\":1},\n{\"a\":2}", want: "bad_input: a, line 2: the file is cut off…"},
		{name: "cut-off element", input: "[{\"a\":1},\n{\"a\":\"x", want: "bad_input: a, line 2: …cut off…"},
		{name: "last comma", input: `[{"a":1},]`, want: "bad_input: …not valid JSON…"},
		{name: "missing comma", input: `[{"a":1} {"a":2}]`, want: "bad_input: …a comma…"},
		{name: "an object after the array", input: "[{\"a\":1}]\n{\"a\":2}\n", want: "bad_input: a, line 2: …no part of a document…"},
		{name: "broken pretty object", input: "{\"a\":1}\n{\"a\":[\n{\"a\":x},\n{\"a\":3}\n]}\n", want: "bad_input: a, line 3: …not valid JSON…"},
		{name: "cut-off lines", input: "{\"a\":[\n{\"a\":\n{\"a\":1}\n{\"a\":2}{\"a\n{\"a\":3}", want: "a long\n!…\n!…\n1\n2\n!…\n3"},
		{name: "deepest", input: nest(64), want: "v list<…\n[[[…"},
		{name: "too deep", input: "{\"v\":null}\n" + nest(65), want: "limit_exceeded: a, line 2: …64"},
	})
}

func TestADocumentThatIsCutOffOrDamagedAnywhereIsRefused(t *testing.T) {
	const document = `{"a":[1.5e3,"é\u00e9\"",{"b":null}],"r":{"data":[{"x":1},{"x":true}],"n":-2},"z":"end"}`
	for _, size := range []sizes{{}, {block: 1, sample: 1, workers: 3}, {block: 7, sample: 9}} {
		j := job{format: jsonFormat, options: Options{Records: "r.data"}, sizes: size}
		testkit.Equal(t, "the whole", j.load(t, document).summary(), "x string\n\"1\"\n\"true\"")
		for at := 1; at < len(document); at++ {
			if o := j.load(t, document[:at]); !errors.Is(o.err, fault.BadInput) {
				t.Errorf("%s gives %s", document[:at], o.summary())
			}
			damaged := document[:at] + document[at+1:]
			if o := j.load(t, damaged); !json.Valid([]byte(damaged)) && !errors.Is(o.err, fault.BadInput) {
				t.Errorf("%s gives %s", damaged, o.summary())
			}
		}
	}
}

func TestWhereBlocksEndNeverChangesTheRecords(t *testing.T) {
	objects := []string{`{"a":1}`, "{\n\"a\": 1\r\n}", "{\"a\":1,\"l\":[\n{\"b\":\"é}\"}\n,\n{}\n]}"}
	gaps := []string{"", " ", "\n", "\r\n", "\r", "\n\n", " \n\t", "\n\x1e"}
	junk := []string{`{"a":`, `{"a":[`, `{"a":"x`, `{"a":{}`, "x", ",", "}", "]", `"`, "1"}
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 600 {
		input, count := "", 1+random.IntN(6)
		for range count {
			input += pick(random, objects...) + pick(random, gaps...)
			if round%3 > 0 && random.IntN(3) == 0 {
				input += pick(random, junk...) + pick(random, gaps...)
			}
		}
		j := job{format: jsonFormat, options: Options{KeepEmptyRows: round%3 == 2}}
		if o := loadBothWays(t, j, input, uint8(random.IntN(40))); round%3 == 0 && (len(o.rows) != count || o.badTexts != nil) {
			t.Fatalf("%q gives %s", input, o.summary())
		}
	}
}

func TestColumnsThatTheInputLacksAreNil(t *testing.T) {
	request := source.Request{Known: randomrows.MustSchema("a long, b long, c long")}
	for input, format := range map[string]constructor{"c,a\n1,\n": csvFormat, "{\"c\":1}\n{\"a\":null}": jsonFormat} {
		if o := (job{format: format, request: request, sizes: sizes{block: 1, sample: 1}}).load(t, input); !slices.Equal(o.lacking, []string{"b"}) {
			t.Errorf("%q lacks %v, error %v", input, o.lacking, o.err)
		}
	}
}

func TestOneRecordAtATime(t *testing.T) {
	request := source.Request{Known: randomrows.MustSchema("id int"), Grow: true}
	guesser, err := NewGuesser(Options{}, request)
	if err != nil {
		t.Fatal(err)
	}
	if err := guesser.Observe([]byte(`{"n": 1}`)); err != nil {
		t.Fatal(err)
	}
	conclusion, err := guesser.Conclude(false)
	if err != nil {
		t.Fatal(err)
	}
	columns := testkit.Must(request.Merge(conclusion.Inputs()...)).Columns
	decoder, batch := conclusion.NewDecoder(columns), rows.NewBatch(columns)
	for _, record := range []string{`{"ID": 5, "n": 2}`, `{"n": 2.5}`, `{"id": "x"}`, `{"new": 1}`, `{`, `{"n": 3}`} {
		wrong := record == `{"n": 2.5}` || record == `{"new": 1}`
		if err := decoder.Append(batch, []byte(record)); errors.Is(err, source.ErrGuessWrong) != wrong || err != nil && !wrong {
			t.Errorf("%s: %v", record, err)
		}
	}
	randomrows.EqualLines(t, randomrows.Lines(batch), []string{"5, 2", "NULL, NULL", "NULL, NULL", "NULL, 3"})
	if len(batch.Bad) != 2 || batch.Bad[0].Row != 1 || batch.Bad[0].Column != "id" || batch.Bad[1].Row != 2 {
		t.Errorf("the bad rows are %+v", batch.Bad)
	}
}
