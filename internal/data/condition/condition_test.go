package condition

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestMain(m *testing.M) { services.Main(m) }

func mustBind(t *testing.T, columns schema.Schema, text string) *Test {
	t.Helper()
	parsed, err := Parse(text)
	testkit.Check(t, err)
	test, err := parsed.Bind(columns, Binding{})
	testkit.Check(t, err)
	return test
}

var people = randomrows.MustSchema(`n int, f float, s string, ok boolean, date date, at timestamptz, local timestamp, größe long,
	"first name" string, home struct<zip string>, pets list<struct<age int>>`)

func peopleRows(t *testing.T) *rows.Batch {
	batch := rows.NewBatch(people)
	for _, line := range []string{
		`1000|0.1|eu|true|2024-01-31|2024-01-31T00:00Z|2024-01-31T00:00|1|O'Brien|{"zip":"007"}|[]`,
		`-2|NaN|50%\|false|2024-02-01|2024-01-30T23:00Z|2024-01-31T12:00|2|é|{}|[]`,
		`||||||||||`,
	} {
		for i, value := range strings.Split(line, "|") {
			if value == "" {
				batch.Columns[i].AppendNull()
			} else {
				testkit.Check(t, scalar.Parse(batch.Columns[i], []byte(value)))
			}
		}
		batch.Len++
	}
	return batch
}

func TestWhatPeopleType(t *testing.T) {
	for text, want := range map[string]string{
		"n == 1e3": "TFN", "n=-2": "FTN", "n<-1.5": "FTN", "-2 >= N": "FTN", "n = '1000'": "TFN", "n != .5": "TTN", "n in (0.5)": "FFN",
		"f = 0.1": "TFN", "f = 'NaN'": "FTN", "f > 1e300": "FTN", "f > 1e-300": "TTN",
		"ok": "TFN", "NOT ok": "FTN", "ok = FALSE": "FTN", "ok or n is null": "TFT", "not ok and n > 0 or s = 'eu'": "TFN",
		"date = date '2024-01-31'": "TFN", "date <= local": "TFN", "local > '2024-01-31'": "FTN", "at = timestamp '2024-01-31 00:00'": "TFN",
		"at = '2024-01-31 00:00+01'": "FTN", "Größe = 2": "FTN", `"first name" = 'O''Brien'`: "TFN", "first_name like '_'": "FTN",
		`s like '50!%\' escape '!'`: "FTN", `s like '%\'`: "FTN", `s like 'e\_' escape '\'`: "FFN", "s like 'E%'": "FFN", "s like '%%'": "TTN",
		"home.zip = '007'": "TNN", "home is null": "FFT", `"home".zip is not null`: "TFF", "pets is null": "FFT", "\tn\n>\u00a00 ": "TFN",
	} {
		testkit.Equal(t, text, spell(mustBind(t, people, text).Eval(peopleRows(t))), want)
	}
}

func TestEachRefusalHasAWayOn(t *testing.T) {
	for _, c := range []struct {
		text       string
		code       fault.Code
		says, then string
	}{
		{"ok && n > 1", fault.Usage, `character 4: "&" has no meaning here; write and`, "ok and n > 1"},
		{"größe > 1 || ok", fault.Usage, `character 11: "|" has no meaning here; write or`, "größe > 1 or ok"},
		{"!ok", fault.Usage, "write not", "not ok"},
		{"s = ‘eu’", fault.Usage, "plain quotes", "s = 'eu'"},
		{"`first name` = 'x'", fault.Usage, `"double" for a column's name`, `"first name" = 'x'`},
		{"first name = 'x'", fault.Usage, "a name with spaces in double ones", `"first name" = 'x'`},
		{"first-name = 'x'", fault.Usage, "in double quotes", `"first-name" = 'x'`},
		{"n = null", fault.Usage, "COLUMN is null", "n is null"},
		{"n not in (1, NULL)", fault.Usage, "COLUMN is not null", "n not in (1) and n is not null"},
		{"n not null", fault.Usage, "is not null", "n is not null"},
		{"ok is true", fault.Usage, "with = or !=", "ok = true"},
		{"date > 2024-01-31", fault.Usage, "'2024-01-31'", "date > '2024-01-31'"},
		{"at > 2024-01-31 10:00:00 and ok", fault.Usage, "'2024-01-31 10:00:00'", "at > '2024-01-31 10:00:00' and ok"},
		{"date > current_date", fault.Usage, "no functions", "date >= '2024-01-31'"},
		{"lower(s) = 'eu'", fault.Usage, "no functions", "s = 'eu'"},
		{"n -1 > 0", fault.Usage, "no arithmetic", "n > 1"},
		{"n+1 > 0", fault.Usage, "no arithmetic", "n > -1"},
		{"s = 'O'Brien'", fault.Usage, "'O''Brien'", "s = 'O''Brien'"},
		{"s in (eu)", fault.Usage, "'eu'", "s in ('eu')"},
		{"s in ['eu']", fault.Usage, "in (1, 2)", "s in ('eu')"},
		{"s in ()", fault.Usage, "character 7", "s in ('eu')"},
		{"s ilike 'e%'", fault.Usage, "like 'a%'", "s like 'e%'"},
		{`s like "e%"`, fault.Usage, "single quotes", "s like 'e%'"},
		{"s like 'e!' escape '!'", fault.Usage, "twice", "s like 'e!!' escape '!'"},
		{"WHERE n > 0", fault.Usage, "leave that word out", "n > 0"},
		{"(n > 0", fault.Usage, "close each", "(n > 0)"},
		{"0 < n < 9", fault.Usage, "join comparisons", "0 < n and n < 9"},
		{"'s' = 'eu'", fault.Usage, "make one side a column", "s = 'eu'"},
		{" ", fault.Usage, "found the end", "ok"},
		{"n < 1e999999999", fault.Usage, "fewer digits", "n < 1e999"},
		{strings.Repeat("(", MaxBytes), fault.Usage, "more than 100 deep", strings.Repeat("(", MaxDepth) + "ok" + strings.Repeat(")", MaxDepth)},
		{strings.Repeat("n=1 or ", MaxComparisons) + "ok", fault.Usage, "in (1, 2)", "n in (" + strings.Repeat("1, ", 10_000) + "2)"},
		{"ok" + strings.Repeat(" ", MaxBytes), fault.Usage, "longer than 1 MiB", "ok"},
		{`s = "eu"`, fault.SchemaMismatch, "single quotes: 'eu'", "s = 'eu'"},
		{"s = eu", fault.SchemaMismatch, "single quotes: 'eu'", "s = 'eu'"},
		{"m = 1", fault.SchemaMismatch, "the columns are n, f", "n = 1"},
		{"s = 7", fault.SchemaMismatch, "with '7', or change the column's type with --type s=long", "s = '7'"},
		{"n = '007'", fault.SchemaMismatch, "a number, or change the column's type with --type n=string", "n = 7"},
		{"n like '1%'", fault.SchemaMismatch, "--type n=string", "n > 1"},
		{"ok = 1", fault.SchemaMismatch, "true or false", "ok = true"},
		{"n", fault.SchemaMismatch, "compare it with a value", "n != 0"},
		{"date = '31.01.2024'", fault.SchemaMismatch, "'2024-01-31'", "date = '2024-01-31'"},
		{"date < '2024-01-31 10:00'", fault.SchemaMismatch, "it has a time of day", "date <= '2024-01-31'"},
		{"local < '2024-01-31 10:00Z'", fault.SchemaMismatch, "it has an offset", "local < '2024-01-31 10:00'"},
		{"local < at", fault.SchemaMismatch, "--type local=timestamptz", "local < '2024-01-31' and at > '2024-01-31'"},
		{"home = 'x'", fault.SchemaMismatch, "a.b", "home.zip = 'x'"},
		{"pets.age > 1", fault.SchemaMismatch, "inside a list", "pets is not null"},
	} {
		t.Run(fmt.Sprintf("%.30s", c.text), func(t *testing.T) {
			parsed, err := Parse(c.text)
			if err == nil {
				_, err = parsed.Bind(people, Binding{})
			}
			testkit.WantError(t, err, c.code, c.says)
			mustBind(t, people, c.then)
		})
	}
}

func TestAConditionNamesItsColumns(t *testing.T) {
	parsed := testkit.Must(Parse(`"home".zip is not null and 1 < n and n < größe`))
	testkit.Equal(t, "the columns", parsed.Columns(), []string{"home.zip", "n", "größe"})
	testkit.Equal(t, "the tests for NULL", []bool{parsed.TestsNull("home.zip"), parsed.TestsNull("n")}, []bool{true, false})
	testkit.Equal(t, "the positions", testkit.Must(parsed.Bind(people, Binding{})).Reads(), []int{0, 7, 9})
}

func TestALiteralWithoutAnOffsetIsInTheGivenZone(t *testing.T) {
	test := testkit.Must(testkit.Must(Parse("at = '2024-01-31'")).Bind(people, Binding{Zone: scalar.ZoneOf(time.FixedZone("", 3600))}))
	testkit.Equal(t, "the truths", spell(test.Eval(peopleRows(t))), "FTN")
}

func TestADeleteDoesNotKnowItsNulls(t *testing.T) {
	batch := peopleRows(t)
	batch.Marks, batch.Columns[2] = []rows.Mark{rows.Put, rows.Delete, rows.Tombstone}, nil
	for text, want := range map[string]string{"n is null": "FFN", "n is not null": "TTN", "s is null": "TNN", "s = ''": "NNN", "first_name > s": "NNN"} {
		testkit.Equal(t, text, spell(mustBind(t, people, text).Eval(batch)), want)
	}
}

func TestAColumnWithoutValuesGoesWithAnyLiteral(t *testing.T) {
	columns := schema.Schema{{Name: "none"}, {Name: "s", Type: schema.Of(schema.String), Origin: schema.Origin{Untyped: true}}}
	batch := &rows.Batch{Len: 1, Columns: []*rows.Column{rows.Nulls(columns[0].Type, 1), rows.Nulls(columns[1].Type, 1)}}
	for text, want := range map[string]string{"none > 1": "N", "none like 'a'": "N", "none is null": "T", "s > 1": "N", "s.a.b = 1": "N", "s.a is null": "T"} {
		test := mustBind(t, columns, text)
		testkit.Check(t, test.Verify(batch))
		testkit.Equal(t, text, spell(test.Eval(batch)), want)
	}
	batch.Columns[1].Truncate(0)
	batch.Columns[1].AppendBytes([]byte("2"))
	testkit.Equal(t, "a value from another writer", spell(mustBind(t, columns, "s = '2'").Eval(batch)), "T")
	testkit.WantError(t, mustBind(t, columns, "s > 1").Verify(batch), fault.SchemaMismatch, "with '1'")
}

// Backtracking would not end.
func TestLikeTakesEachPieceOnce(t *testing.T) {
	testkit.Equal(t, "the match", compile(strings.Repeat("%a_", 200)+"%b").matches([]byte(strings.Repeat("a", 100_000))), false)
}

func TestBoundsThatCannotBeAreNotTrusted(t *testing.T) {
	single := func(value float32) []byte { return rows.View[byte]([]float32{value}) }
	test := mustBind(t, people, "f = 5")
	for bounds, want := range map[[2]float32]bool{{1, 2}: true, {2, 1}: false, {float32(math.NaN()), 2}: false, {6, float32(math.NaN())}: false} {
		file := datafile.File{Rows: 2, Columns: []datafile.Stats{{ID: people[1].ID, Lower: single(bounds[0]), Upper: single(bounds[1])}}}
		testkit.Equal(t, fmt.Sprint(bounds), test.Excludes(&datafile.Live{File: file}), want)
	}
}

// FuzzParse wants every refusal to have a way on, and the negation of what is accepted to be its opposite.
func FuzzParse(f *testing.F) {
	for _, text := range []string{
		`small in (1, -2.5e3) and not (text like 'a\%_' escape '\' or "point".x is not null)`, "flag or 1 < huge and day between date '2024-01-01' and local",
		`blob = '\x00' or code >= 'AAAAAAA=' and single != 'NaN'`, "instant>2024-01-01", "text == ‘a’ && uid = null", "clock < time '10:00'",
	} {
		f.Add(text)
	}
	columns := randomrows.EveryType()
	batch := randomrows.New(1).Extremes(columns)
	f.Fuzz(func(t *testing.T, text string) {
		var test *Test
		parsed, err := Parse(text)
		if err == nil {
			test, err = parsed.Bind(columns, Binding{})
		}
		if err != nil {
			if fault.From(err).Hint == "" || !errors.Is(err, fault.Usage) && !errors.Is(err, fault.SchemaMismatch) {
				t.Fatalf("%q: %v", text, err)
			}
		} else if strings.Count(text, "(")+strings.Count(strings.ToLower(text), "not") < MaxDepth-2 {
			opposite := strings.NewReplacer("T", "F", "F", "T").Replace(spell(test.Eval(batch)))
			testkit.Equal(t, text, spell(mustBind(t, columns, "not ("+text+")").Eval(batch)), opposite)
		}
	})
}
