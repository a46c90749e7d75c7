package postgres_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/condition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/postgres"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestWhereWithACursor(t *testing.T) {
	scripts := map[string]string{
		"both: the checkpoint passes dropped rows": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int, n int); INSERT INTO t VALUES (1, 1, 0)
			APPEND FILTER => committed
			sql INSERT INTO t VALUES (2, 2, 1), (3, 3, 0), (4, 4, 0)
			APPEND FILTER => committed
			sql INSERT INTO t VALUES (5, 5, 0)
			APPEND FILTER => committed
			APPEND FILTER => no_changes
			sql UPDATE t SET n = 1 WHERE id = 4
			APPEND FILTER => no_changes
			rows 2,2`,
		"rows in the window start and stop passing": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int, n int); INSERT INTO t VALUES (1, 1, 1), (2, 2, 0), (3, 3, 0), (9, NULL, 0)
			APPEND FILTER --lookback 10 => committed
			sql UPDATE t SET n = 1 - n WHERE id < 3
			APPEND FILTER --lookback 10 => committed read 1
			sql UPDATE t SET n = 1 WHERE id < 9
			APPEND FILTER --lookback 10 => committed read 1
			APPEND FILTER --lookback 10 => no_changes
			rows 1,1 2,2 3,3`,
		"a key may repeat among the dropped rows": `
			sql CREATE TABLE t (id int, at int, n int); INSERT INTO t VALUES (1, 1, 0), (1, 1, 1), (1, 1, 0)
			APPEND FILTER --key id => committed
			APPEND FILTER --key id => no_changes
			rows 1,1`,
		"an upsert keeps the table's row, and deletes despite a NULL": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int, n int, gone bool); INSERT INTO t VALUES (1, 1, 1), (2, 2, 1), (3, 3, 1), (4, 4, 0)
			UPSERT FILTER --delete-when gone=true --exclude gone --lookback 10 => committed
			sql UPDATE t SET at = 5, n = 0 WHERE id = 1; UPDATE t SET gone = true, n = NULL WHERE id = 2; UPDATE t SET gone = true WHERE id = 3; UPDATE t SET n = 1 WHERE id = 4
			UPSERT FILTER --delete-when gone=true --exclude gone --lookback 10 => committed
			UPSERT FILTER --delete-when gone=true --exclude gone --lookback 10 => no_changes
			rows 1,1 4,4`,
		"a changed condition": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int, n int); INSERT INTO t VALUES (1, 1, 0), (2, 2, 1), (3, 3, 1)
			APPEND FILTER => committed
			APPEND FILTER AND id>0 => committed read 0
			APPEND --exclude n => stops & --where has changed & --mode overwrite & {"value": 3}
			confirm 3
			sql INSERT INTO t VALUES (4, 4, 0)
			APPEND --exclude n => committed read 1
			rows 2,2 3,3 4,4
			APPEND FILTER --mode overwrite => committed
			UPSERT --exclude n --where n = 7 => committed & reading the whole source
			UPSERT --exclude n --where n = 7 => no_changes
			UPSERT --exclude n => committed read 4
			UPSERT --exclude n => no_changes`,
		"a filtered table is not taken for one with other keys": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int, n int); INSERT INTO t VALUES (1, 1, 0), (2, 2, 1), (3, 3, 1), (4, 4, 1)
			UPSERT FILTER => committed
			sql DELETE FROM t WHERE id = 2; UPDATE t SET n = 0 WHERE id = 3; ALTER TABLE t ALTER id TYPE bigint
			UPSERT FILTER EVOLVE => committed
			sql ALTER TABLE t ALTER id TYPE bigint USING id + 10
			UPSERT FILTER EVOLVE => stops & changed or replaced the key`,
	}
	all := map[string]string{
		"a bad row that the server drops stays dropped": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int, day date); INSERT INTO t VALUES (1, 1, 'infinity'), (2, 1, '2020-01-01')
			APPEND --where day < '2021-01-01' => committed read 1
			APPEND --where day < '2021-01-01' => no_changes`,
		"both: a plain numeric compares as a number": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int, n numeric); INSERT INTO t VALUES (1, 1, 9), (2, 1, 10.5)
			APPEND --where n > 9.5 => committed
			APPEND --where n > 9.5 => no_changes`,
		"both: a literal must be spelled as its column is loaded": `
			sql CREATE TYPE mood AS ENUM ('b', 'a'); CREATE TABLE t (id int, c char(3), ip inet, m money, e mood, s text)
			sql INSERT INTO t VALUES (1, 'DE', '10.0.0.1', 10, 'a', 'DE'), (2, 'FRÄ', '10.0.0.2', 1, 'b', '')
			COPY --where c in ('DE', 'FRÄ') => stops & write 'DE '
			COPY --where c in ('DE ', 'FRÄ') => committed read 2
			COPY --check ip != '10.0.0.1' => stops & write '10.0.0.1/32'
			COPY --where ip != '10.0.0.1/32' and ip like '10.%' and e = 'b' => committed read 1
			COPY --exclude s --where e = 'c' => stops & no such value
			COPY --where e > 'b' => stops & by order & --query
			COPY --where s = c => stops & --query
			COPY --where m > 5 => stops & --query
			COPY --where s > 5 and m > 5 => stops & --type s=long
			--query SELECT id, m::numeric AS n FROM t --mode overwrite EVOLVE --where n > 5 => committed`,
		"dropped rows have no say in a type": `
			sql CREATE TABLE t (id int, n numeric); INSERT INTO t VALUES (1, 'NaN'), (2, 1.5)
			COPY --where id = 2 => committed read 1
			columns id int, n decimal(38,1)`,
	}
	for name, script := range scripts {
		all[name+", at the server"] = strings.ReplaceAll(script, "FILTER ", "--exclude n --where n = 1 ")
		// The server cannot test a column that is read as another type.
		all[name+", in the load"] = strings.ReplaceAll(script, "FILTER ", "--exclude n --type n=double --where n = 1 ")
	}
	playAll(t, all)
}

// Each column has values to draw from, which are also its literals.
var samples = []struct{ name, declared, values string }{
	{"i", "smallint", "0|1|-1|32767"},
	{"l", "bigint", "0|1|9223372036854775807|-9223372036854775808"},
	{"d", "numeric(5,2)", "0|1|1.5|-0.01|999.99"},
	{"f", "real", "0|-0.0|0.1|'NaN'|'Infinity'|1e-40"},
	{"g", "float8", "0|0.1|1|'NaN'|'-Infinity'|1e300"},
	{"b", "bool", "true|false"},
	{"s", `text COLLATE "en-x-icu"`, texts},
	{"v", "varchar(9) COLLATE caseless", texts},
	{"c", "char(3)", texts},
	{"ci", "citext", texts},
	{"e", "mood", "'b'|'a'|'B'"},
	{"p", "pair", "'(,)'|'(1,)'|'(1,2)'"},
	{"day", "date", "'2020-01-01'|'0001-01-01'|'2020-01-02'"},
	{"ts", "timestamp", "'2020-01-01 00:00:00'|'2020-01-01 00:00:00.000001'"},
	{"tz", "timestamptz", "'2020-01-01 00:00:00+00:00'|'2020-01-01 00:00:00+05:00'|'2020-01-01 03:00:00'"},
	{"u", "uuid", "'00000000-0000-0000-0000-000000000001'|'ff000000-0000-0000-0000-000000000000'"},
	{"y", "bytea", `'\x00'|'\xff'|'\x0000'`},
}

const texts = `''|'a'|'A'|'a  '|'B'|'é'|'É'|'a%'|'a_'|'a\'|'%'|'_'|'%a%'|'_\'|'a'''`

// comparison also reports whether the server should find exactly its rows.
func comparison(random *rand.Rand) (text string, exact bool) {
	of := func(choices string) string {
		all := strings.Split(choices, "|")
		return all[random.IntN(len(all))]
	}
	column, operator := samples[random.IntN(len(samples))], of("=|<>|<|<=|>|>=")
	literals, isNumber := column.values, slices.Contains([]string{"i", "l", "d"}, column.name)
	if isNumber {
		literals += "|0.5|1.005|1e30|-1e30"
	}
	exact = column.name != "v"
	switch kind := random.IntN(8); {
	case kind == 0:
		return column.name + of(" is null| is not null"), exact
	case kind == 1:
		return column.name + of(" in (| not in (") + of(literals) + ", " + of(literals) + ")", exact && !isNumber
	case kind <= 3 && column.values == texts:
		return column.name + of(" like | not like ") + of(texts), exact
	case kind == 4:
		return strings.Replace(of("i ? l|l ? d|s ? v|v ? c|ci ? e|f ? g|g ? i|day ? ts"), "?", operator, 1), false
	default:
		return column.name + " " + operator + " " + of(literals), exact && !isNumber
	}
}

func randomCondition(random *rand.Rand, depth int) (text string, exact bool) {
	if depth == 0 || random.IntN(3) == 0 {
		return comparison(random)
	}
	left, leftExact := randomCondition(random, depth-1)
	right, rightExact := randomCondition(random, depth-1)
	return fmt.Sprintf([]string{"(%s and %s)", "(%s or %s)", "not (%s and %s)", "not (%s or %s)"}[random.IntN(4)], left, right), leftExact && rightExact
}

func TestTheServerDropsNoRowThatPasses(t *testing.T) {
	const seed, count, rounds = 17, 60, 200
	random, declared, values := rand.New(rand.NewPCG(seed, 0)), "id int", make([]string, count)
	for _, column := range samples {
		declared += ", " + column.name + " " + column.declared
		choices := append(strings.Split(column.values, "|"), "NULL")
		for row := range values {
			values[row] += ", " + choices[random.IntN(len(choices))]
		}
	}
	r := newRig(t, `CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('b', 'a', 'B'); CREATE TYPE pair AS (a int, b int);
		CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false); CREATE TABLE t (`+declared+")")
	for row, text := range values {
		r.exec(fmt.Sprintf("INSERT INTO t VALUES (%d%s)", row, text))
	}
	from := testkit.Must(postgres.Open(r.url+"&timezone=Asia/Tokyo", postgres.Options{Table: "t"}, 0, source.Env{Limits: r.client.Limits()}))
	defer from.Close()
	plan := testkit.Must(from.Plan(t.Context(), nil))
	// sift returns how many rows came, and the ids of those that pass. With a marker all rows count as deletes.
	sift := func(text, marker string, push bool) (sent int, ids []int32) {
		var test *condition.Test
		from.Expect(source.Destination{Marker: marker, Sieve: func(columns schema.Schema) (sieve source.Sieve, err error) {
			if test, err = testkit.Must(condition.Parse(text)).Bind(columns, condition.Binding{}); push {
				sieve.Where = test
			}
			return sieve, err
		}})
		testkit.Must(source.Resolve(t.Context(), from, source.Request{Grow: true}))
		from.KeepSnapshot()
		for slot := range plan.Slots {
			testkit.Check(t, from.Read(t.Context(), slot, func(batch *rows.Batch) error {
				if marker != "" {
					batch.Marks = slices.Repeat([]rows.Mark{rows.Delete}, batch.Len)
				}
				for row, truth := range test.Eval(batch) {
					if sent++; truth == condition.True || marker != "" && truth == condition.Null {
						ids = append(ids, rows.Values[int32](batch.Columns[0])[row])
					}
				}
				return nil
			}))
		}
		return sent, ids
	}
	for range rounds {
		for _, marker := range []string{"", "b"} {
			text, exact := randomCondition(random, 2)
			all, want := sift(text, marker, false)
			if sent, got := sift(text, marker, true); all != count || !slices.Equal(got, want) || exact && marker == "" && sent != len(want) {
				t.Fatalf("seed %d, marker %q: %s: the server sent %d rows, of which %v pass; want %v", seed, marker, text, sent, got, want)
			}
		}
	}
}
