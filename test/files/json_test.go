package files

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

const oneAndTwo = "a long: 1 / 2"

func TestRecords(t *testing.T) {
	// It is larger than the limit on a record, and than a sample.
	huge := `{"text":"` + strings.Repeat(`é\"\u00e9]`, 200_000) + `","list":[` + strings.Repeat(`{"data":[1.5]},`, 100_000) + `null]}`
	many := strings.Repeat(`{"a":1},`, 300_000) + `{"a":2}`
	tell(t, map[string]story{
		"nested":       {file: `{"result":{"items":[{"a":1},{"a":2}],"n":2}}`, flags: "--records result.items", want: oneAndTwo},
		"pages":        {file: `{"data":[{"a":1}]}` + "\r\n" + `{"data":[]}` + "\r\n" + `{"data":[{"a":2}]}`, flags: "--records data", want: oneAndTwo},
		"huge members": {file: `{"x":` + huge + `,"data":[{"a":1},{"a":2}],"y":` + huge + "}", flags: "--records data --max-record-size 1KiB", want: oneAndTwo},
		"late type":    {file: `{"data":[` + many + `,{"a":2.5}]}`, flags: "--records data", want: "a double: 1.0 ×300000 / 2.0 / 2.5"},
		"too large": {
			file: `{"x":` + huge + `,"data":[` + many + "]}", flags: "--max-record-size 100KiB",
			stops: "longer than the limit", follow: "--records data", want: "a long: 1 ×300000 / 2",
		},
		"misspelt":     {file: `{"tags":[],"data":[{"a":1},{"a":2}]}`, flags: "--records dta", stops: "arrays are data, tags", follow: "--records data", want: oneAndTwo},
		"an object":    {file: `{"data":{"items":[{"a":1},{"a":2}]}}`, flags: "--records data", stops: "data is an object", follow: "--records data.items", want: oneAndTwo},
		"a dot":        {file: `{"d.rows":[{"a":1},{"a":2}]}`, flags: "--records d.rows", stops: "d is missing", follow: `--records '"d.rows"'`, want: oneAndTwo},
		"listed pages": {file: `[{"data":[{"a":1}]},{"data":[{"a":2}]}]`, flags: "--records data", stops: "missing", follow: "--records '*.data'", want: oneAndTwo},
		"inner arrays": {file: `[[{"a":1}],[{"a":2}]]`, stops: "not a JSON object", follow: "--records '*'", want: oneAndTwo},
		"null":         {file: `{"data":[{"a":1},{"a":2}]}` + "\n" + `{"data":null}`, flags: "--records data", stops: "line 2: --records finds no array: data is null", follow: "--records 'data?'", want: oneAndTwo},
		"left out":     {file: `{"data":[{"a":1},{"a":2}]} {"n":0}`, flags: "--records data", stops: "data is missing", follow: "--records 'data?'", want: oneAndTwo},
		"a guard":      {file: ")]}'\n" + `{"data":[{"a":1},{"a":2}]}`, flags: "--records data", stops: "is not JSON", follow: "--skip-rows 1", want: oneAndTwo},
	})
}

func TestRecordsOfManyFiles(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("in/1.json", `{"data":[{"a":1}]}`)
	s.write("in/2.json", `{"data":[{"a":2}],"next":"htt`)
	s.stops("in --records data", "2.json, line 1", "cut off")
	s.write("in/2.json", `{"data":[{"a":2}],"data":[{"a":3}]}`)
	s.stops("in --records data", "2.json", "twice")
	s.write("in/2.json", `{"data":[{"a":2}]}`)
	s.write("in/3.json", `{"data":[]}`)
	s.load("in --records data")
	s.load("in/3.json --records data")
	s.expect(oneAndTwo)
	s.stops("in/1.json", `no column "data"`).follow("--records data")
	s.expect("a long: 1 ×2 / 2")
}

func TestRecordsWithAFileThatIsNotJSON(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("1.json", `{"data":[{"a":1}]}`)
	s.write("2.csv", "a\n2\n")
	s.stops("2.csv --records data", "2.csv", "leave out --records")
	s.load("1.json 2.csv --records data").notes("2.csv is read as csv, without --records")
	s.expect(oneAndTwo)
}

func TestOnlyAWrapperGetsANoteOnRecords(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		`{"meta":{"tags":["x"]},"result":{"items":[{"a":1}]}}`:                    "--records result.items",
		`{"schema":{"fields":[{"name":"a"},{"name":"b"}]},"data":[{"a":1}]}`:      "--records data",
		`{"page":1,"users":[{"a":1}]}` + "\n" + `{"page":2,"users":[{"a":2}]}`:    "--records users",
		`{"type":"FeatureCollection","features":[{"type":"Feature"}]}`:            "--records features",
		`{"a":{"0":1,"1":2},"b":{"0":3,"1":4}}`:                                   "orient='records'",
		`{"id":1,"items":[{"a":1}]}` + "\n" + `{"id":2,"items":[{"a":2}]}`:        "",
		`{"who":"A","pets":[{"a":1}]}` + "\n" + `{"who":"B","pets":[]}`:           "",
		`{"userId":1,"page":"/","clicks":[{"a":1}]}` + "\n" + `{"userId":2}`:      "",
		`{"_id":{"$oid":"65a1"},"at":{"$date":"2026-01-01T00:00:00Z"},"data":[]}`: "",
	} {
		s := start(t)
		s.write("input", file)
		done := s.load("input")
		if done.notes(want); want == "" && strings.Contains(strings.Join(done.Notes, "\n"), "one row") {
			t.Errorf("%s: %q", file, done.Notes)
		}
	}
}

func TestJSONLayoutsAndKeys(t *testing.T) {
	long, keys := strings.Repeat(" ", 70<<10), ""
	for i := range 10_001 {
		keys += fmt.Sprintf(`"k%d":null,`, i)
	}
	tell(t, map[string]story{
		"a second line that starts an object": {file: `{"l":[` + "\n" + `{"a":1},` + long + "\n" + `{"a":2}` + "\n]}\n", want: `l list<struct<a long>>: [{"a":1},{"a":2}]`},
		"a long first line that goes on":      {file: `{"a":` + long + "\n1}\n" + `{"a":2}`, want: oneAndTwo},
		"two long ones in a line":             {file: `{"a":1` + long + `}{"a":2}`, want: oneAndTwo},
		"files put together":                  {file: strings.Repeat(`{"a":1}`+"\n", 300_000) + `{"a":2}{` + "\n" + ` "a": 2` + "\n}", want: "a long: 1 ×300000 / 2 ×2"},
		"a greeting":                          {file: "connected to: localhost\n\n" + `{"a":1}` + "\n" + `{"a":2}`, stops: "line 1", follow: "--skip-rows 2", want: oneAndTwo},
		"a log line":                          {file: "[INFO] started\n[\n{\n\"a\":1\n},\n" + `{"a":2}]`, stops: "line 1", follow: "--skip-rows 1", want: oneAndTwo},
		"comments":                            {file: "// made today\n" + `{"a":1}` + "\n// more\n" + `{"a":2}`, stops: "line 1", follow: "--comment //", want: oneAndTwo},
		"a code fence":                        {file: "```json\n" + `[{"a":1},{"a":2}]` + "\n```\n", stops: "line 1", follow: "--comment '```'", want: oneAndTwo},
		"JSON in a CSV field":                 {file: "a,b\n1,\"\n{\"\"x\"\":1}\n\"\n", want: "a long, b string: 1|\n{\"x\":1}\n"},
		"keys that differ in case":            {file: `{"o":{"a":1,"A":2}}`, stops: "would both be", follow: "--rename o.A=a_2", want: `o struct<a long, a_2 long>: {"a":1,"a_2":2}`},
		"an empty key":                        {file: `{"o":{"":1}}`, stops: "a key is empty", follow: "--rename o.=unnamed", want: `o struct<unnamed long>: {"unnamed":1}`},
		"keys that are data": {
			file: `{"a":1,"o":{"m":{` + keys + `"k":1}}}`, flags: "--max-bad-rows 0", stops: "more keys", follow: "--type 'o.m=map<string, string>'",
			want: `a long, o struct<m map<string, string>>: 1|{"m":{` + keys + `"k":"1"}}`,
		},
	})
}

func TestKeysThatDifferInASign(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("1.json", `{"id":1,"r":{"-1":2}}`)
	s.write("2.json", `{"id":2,"r":{"+1":3,"-1":4}}`)
	s.load("1.json")
	s.load("2.json --evolve")
	s.load("2.json")
	s.expect(`id long, r struct<minus_1 long, plus_1 long>: 1|{"minus_1":2,"plus_1":null} / 2|{"minus_1":4,"plus_1":3} ×2`)

	// A column that was named without the sign goes on taking its key.
	s = start(t)
	s.write("1.json", `{"+1":1}`)
	s.write("2.json", `{"-1":2,"+1":3}`)
	s.load(`1.json --schema '"1" long'`)
	s.load("2.json --evolve")
	s.expect(`1 long, minus_1 long: 1|NULL / 3|2`)
}

func TestRowsThatAreNoObjectsLoadThroughTheHintsCommand(t *testing.T) {
	t.Parallel()
	services.Need(t, "jq", "perl")
	for _, c := range []struct {
		file, flags string
		way         int
		then, want  string
	}{
		{file: `[["a","b"],[1,"x,y"]]`, want: "a long, b string: 1|x,y"},
		{file: `{"r":{"the rows":[["a","b"],[1,null]]}}`, flags: "--records 'r.the rows'", want: "a long, b string: 1|NULL"},
		{file: `{"values":[["id","note"],["1","x"],["2"]]}`, flags: "--records values", want: "id long, note string: 1|x / 2|NULL"},
		{
			file: `[["\\\" 1234567890123456789",-1234567890123456789,12345678901234567.89]]`, then: "--no-header",
			want: `column_1 string, column_2 long, column_3 decimal(38,2): \" 1234567890123456789|-1234567890123456789|12345678901234567.89`,
		},
		{file: `[1,2]`, want: "value long: 1 / 2"},
		{file: "[1,9007199254740993]\n[2]\n", way: 1, then: "--no-header", want: "column_1 long, column_2 long: 1|9007199254740993 / 2|NULL"},
		{file: `{"data":{"a":{"id":1},"b":{"id":2}}}`, flags: "--records data", want: "_key string, id long: a|1 / b|2"},
	} {
		s := start(t)
		s.write("input", c.file)
		command := regexp.MustCompile("`(perl.*?) \\| loader load -`").FindAllStringSubmatch(s.stops("input "+c.flags).Error.Hint, -1)[c.way][1]
		s.write("piped", string(testkit.Must(exec.CommandContext(t.Context(), "sh", "-c", command).Output())))
		s.load("piped " + c.then)
		s.expect(c.want)
	}
}

func TestAnOptionalPathPassesOnlyPagesWithoutRows(t *testing.T) {
	const optional, page = "--records 'data?'", `{"data":[{"a":1},{"a":2}]}` + "\n"
	tell(t, map[string]story{
		"counted":       {file: page + `{"error":"rate limited"}{"data":null}`, flags: optional, note: "in 2 of the documents", want: oneAndTwo},
		"many":          {file: page + strings.Repeat(`{"count":0}`+"\n", 300_000), flags: optional, note: "in 300000 of the documents", want: oneAndTwo},
		"links":         {file: page + `{"links":[{"rel":"self"}],"tags":["x"]}`, flags: optional, note: "in 1 of", want: oneAndTwo},
		"listed pages":  {file: "[" + page + `,{"n":0}][{"n":0}]`, flags: "--records '*.data?'", note: "in 2 of", want: oneAndTwo},
		"a list":        {file: "[" + page + "]", flags: optional, stops: "data is missing", follow: "--records '*.data'", want: oneAndTwo},
		"another key":   {file: `{"Data":[{"a":1},{"a":2}]}`, flags: optional, stops: "data is missing", follow: "--records Data", want: oneAndTwo},
		"brackets":      {file: `{"r":[{"rows":[{"a":1},{"a":2}]},{"rows":[{"a":3}]}]}`, flags: "--records r[0].rows", want: oneAndTwo},
		"jq's path":     {file: `{"r":[{"rows":[{"a":1}]},{"rows":[{"a":2}]}]}`, flags: "--records .r[].rows[]", want: oneAndTwo},
		"a first night": {file: `{"data":[]}`, flags: "--records data", stops: "--records finds no rows", follow: "--schema + 'a long'", want: "a long: "},
	})
}

func TestNoQuestionMarkHidesRowsOrErrors(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{`[{"a":1}]`: "leave out --records", `{"data":null,"errors":[{"message":"x"}]}`: "get the page again"} {
		s := start(t)
		s.write("input", file)
		s.stops("input --records 'data?'", want)
		if hint := s.stops("input --records data").Error.Hint; strings.Contains(hint, "data?") {
			t.Errorf("%s: %s", file, hint)
		}
	}
}

func TestAFileThatRenamesTheMarkerOfDeletes(t *testing.T) {
	t.Parallel()
	const kept, deleted = "id long, v string: 1|a / 2|b / 3|c", "id long, v string: 3|c"
	for _, c := range []struct{ when, first, second, follow, want string }{
		{"op=D", `{"id":1,"op":"D"}{"id":3,"v":"c","op":"U"}`, `{"id":2,"Action":"D"}`, "--rename Action=op", deleted},
		{"deleted=true", `{"id":1,"deleted":true}{"id":3,"v":"c"}`, `{"id":2,"isDeleted":true}`, "--rename isDeleted=deleted", deleted},
		{"op=D", `{"id":1,"op":"D"}{"id":3,"v":"c","op":"U"}`, `{"id":2,"grade":"D"}`, "--type grade=string", "id long, v string, grade string: 2|NULL|D / 3|c|NULL"},
		{"op=D", `{"id":1,"op":"D"}{"id":2,"op":"D"}`, `{"id":3,"v":"c"}`, "", deleted},
		{"op=D", `{"id":1,"op":"D"}{"id":2,"op":"U","v":"b"}`, `{"id":3,"v":"D"}`, "", "id long, v string: 2|b / 3|D"},
		{"deleted=true", `{"id":1,"deleted":true}`, `{"id":2,"v":"b","vip":true}`, "", "id long, v string, vip boolean: 2|b|true / 3|c|NULL"},
	} {
		s := start(t)
		s.write("start", `{"id":1,"v":"a"}{"id":2,"v":"b"}{"id":3,"v":"c"}`)
		s.write("in/1.json", c.first)
		s.write("in/2.json", c.second)
		s.load("start")
		s.expect(kept)
		if command := "in --mode upsert --key id --evolve --delete-when " + c.when; c.follow == "" {
			s.load(command)
		} else {
			s.stops(command, "2.json, line 1", "--delete-when").follow(c.follow)
		}
		s.expect(c.want)
	}
}
