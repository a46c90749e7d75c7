package postgres_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

const ownTypes = `CREATE TYPE mood AS ENUM ('sad', 'it''s ok'); CREATE DOMAIN cents AS numeric(6,2) CHECK (VALUE >= 0);
	CREATE DOMAIN code AS varchar(3); CREATE DOMAIN span AS interval(0); CREATE TYPE pair AS (a int, b text);`

func TestRandomRowsComeBack(t *testing.T) {
	h := newHarness(t, "")
	columns := randomrows.EveryScalar().String() + ", longs list<long>, prices list<decimal(30,7)>, words list<string>, days list<date>"
	s := h.begin(commit.Append, "fresh.everything", columns)
	random := randomrows.New(1)
	random.NoZeroByte = true
	batches := []*rows.Batch{random.Extremes(s.spec.Schema), random.Batch(s.spec.Schema, 2000)}
	want := randomrows.Sorted(randomrows.Lines(batches...))
	s.writeBatch(batches[0], nil).writeBatch(batches[1], nil).commits(commit.Counts{Inserted: int64(len(want))})
	randomrows.EqualLines(t, h.scan("fresh.everything"), want)
}

// Each value is compared with what the server itself reads from text, by a straight COPY and by way of a key.
func TestValuesArriveAsTheServerReadsThem(t *testing.T) {
	h := newHarness(t, ownTypes)
	for i, c := range []struct{ sqlType, staged, server string }{
		{"smallint", "-32768", ""}, {"numeric(9,2)", "-1234567.80", ""}, {"numeric(38,10)", "0.0000000001", ""},
		{"numeric(38,0)", "-99999999999999999999999999999999999999", ""}, {"numeric(5,5)", "0", ""},
		{"numeric", "-00012345678901234567890123456789012345678901.12300", ""}, {"numeric", "1.5e-20", ""}, {"numeric", "12e7", ""},
		{"numeric", "NaN", ""}, {"numeric", "-Infinity", ""}, {"numeric", "-0.000", ""}, {"numeric(50,2)", "1.500", ""},
		{"real", "-0", ""}, {"float8", "1e-320", ""}, {"date", "0001-01-01", ""}, {"time(3)", "23:59:59.999", ""},
		{"timestamp(0)", "1969-12-31 23:59:59", ""}, {"timestamptz", "2026-03-29T01:30:00.000001+05:30", ""},
		{"varchar(3)", "äöü", ""}, {"char(3)", "a", ""}, {"uuid", "0198f3a0-0000-7000-8000-00000000ffff", ""}, {"bytea", "AP8=", `\x00ff`},
		{"json", `{"b": 1,  "b": 2}`, ""}, {"jsonb", `{"big": 12345678901234567890.10}`, ""}, {"mood", "it's ok", ""}, {"cents", "12.30", ""},
		{"int2[]", "[1,null]", "{1,NULL}"}, {"text[]", "[]", "{}"}, {"mood[]", `["sad"]`, "{sad}"}, {"cents[]", "[1.5]", "{1.5}"},
		{"jsonb[]", `["[1]"]`, `{[1]}`}, {"inet", "10.0.0.1/8", ""}, {"inet[]", `["::1"]`, "{::1}"}, {"interval(0)", "1 day 02:00", ""},
		{"bit(3)", "101", ""}, {"int4range", "[1,5)", ""}, {"pair", "(1,x)", ""}, {"money", "12.50", ""}, {"xml", "<a/>", ""},
	} {
		name := fmt.Sprint("public.t", i)
		if c.server == "" {
			c.server = c.staged
		}
		h.exec(fmt.Sprintf("CREATE TABLE %s (id int, v %s); INSERT INTO %[1]s VALUES (0, $$%[3]s$$)", name, c.sqlType, c.server))
		h.begin(commit.Append, name, "").write("1|" + c.staged).commits(commit.Counts{Inserted: 1})
		h.begin(commit.Upsert, name, "").key("id").write("2|" + c.staged).commits(commit.Counts{Inserted: 1})
		h.holds(fmt.Sprintf("(SELECT $$%s$$ FROM %s GROUP BY v::text HAVING count(*) <> 3)", c.sqlType, name))
		if lines := h.scan(name); lines[0][1:] != lines[1][1:] {
			t.Errorf("%s scans as %q", c.sqlType, lines)
		}
	}
}

func TestNothingIsRoundedOrCut(t *testing.T) {
	h := newHarness(t, ownTypes)
	for i, c := range []struct{ sqlType, staged, phrase string }{
		{"smallint", "32768", "out of range"}, {"int2[]", "[1,70000]", "out of range"},
		{"numeric(50,2)", "1.005", "rounded"}, {"numeric(5,-2)", "150", "rounded"}, {"numeric(2,4)", "0.00001", "rounded"},
		{"numeric", "1e-20000", "rounded"}, {"numeric", "1e200000", "out of range"}, {"numeric", "1,5", "not a number"},
		{"numeric(40,39)", "12", "overflow"}, {"time(0)", "10:00:00.5", "rounded"},
		{"timestamp(0)", "1969-12-31 23:59:59.5", "rounded"}, {"timestamptz(3)[]", `["2026-01-01T00:00:00.0001Z"]`, "rounded"},
		{"varchar(3)", "ab  ", "4 characters"}, {"char(2)", "ab ", "3 characters"}, {"code", "abc ", "4 characters"},
		{"code[]", `["abc "]`, "4 characters"}, {"varchar(3)[]", `["abc "]`, "4 characters"}, {`"char"`, "ab", `v="ab"`},
		{"text", "a\x00b", `column "v"`}, {"mood", "glad", `v="glad"`}, {"cents", "-1", "cents_check"}, {"jsonb", "{", "invalid input syntax"},
		{"interval(0)", "0.5 s", "rounded"}, {"interval year", "1 year 2 days", "rounded"}, {"span", "0.5 s", "rounded"},
		{"varbit(2)", "101", "cut"}, {"bit(2)", "101", "does not match"}, {"money", "1.005", "rounded"}, {"inet", "nowhere", "nowhere"},
	} {
		name := fmt.Sprint("public.t", i)
		h.exec(fmt.Sprintf("CREATE TABLE %s (id int, v %s)", name, c.sqlType))
		t.Log(c.sqlType)
		h.begin(commit.Append, name, "").write("1|~", "2|"+c.staged).fails(fault.Refused, c.phrase)
		h.holds(name)
	}
}

func (s *stream) refuses(lines ...string) (found []string) {
	batch := rows.NewBatch(s.spec.Schema)
	for _, line := range lines {
		for i, value := range strings.Split(line, "|") {
			testkit.Check(s, scalar.Parse(batch.Columns[i], []byte(value)))
		}
		batch.Len++
	}
	bad, err := s.target.(commit.ValueChecker).CheckValues(&s.spec)(s.Context(), batch, true) //nolint:forcetypeassert // a panic fails the test
	testkit.Check(s, err)
	for _, row := range bad {
		found = append(found, fmt.Sprint(row.Row, " ", row.Column))
	}
	return found
}

func TestWhatTheServerWouldRefuseIsFoundBeforeStaging(t *testing.T) {
	h := newHarness(t, ownTypes)
	var random string
	for i := range 1000 {
		random += fmt.Sprintf("%x", uint32(i*2654435761))
	}
	var definitions, good, bad, want []string
	for i, c := range [][3]string{
		{"text", "a", "a\x00b"}, {"text[]", `["a"]`, `["a","\u0000"]`}, {"varchar(3)", "äöü", "abcd"}, {"smallint", "32767", "32768"},
		{"numeric(40,39)", "1.5", "12"}, {"numeric(40,2)", "NaN", "Infinity"}, {"numeric", "1e9", "x"}, {"time(0)", "10:00:00", "10:00:00.5"},
		{"mood", "it's ok", "glad"}, {"mood[]", `["sad",null]`, `["sad","glad"]`}, {"cents", "0", "-1"}, {"span", "1 s", "0.5 s"},
		{"json", `"\u0000"`, "{"}, {"jsonb", `"\\u0000"`, `{"a":"\u0000"}`}, {"jsonb", `"\ud83d\ude00"`, `"\ud83d"`}, {"jsonb", "[1e1000]", "[1e999999]"},
		{"jsonb", "1", "NaN"}, {"inet", "::1", "nowhere"}, {"interval", "1 day", "soon"}, {"interval(0)[]", `["1 s"]`, `["0.5 s"]`},
		{"bit(2)", "10", "101"}, {"int4range", "[1,5)", "[5,1)"}, {"pair", "(,)", "(x,y)"}, {"tsvector", "a b", "'a"}, {"name", "a", strings.Repeat("n", 64)},
		{"text UNIQUE", strings.Repeat("a", 5000), random},
	} {
		definitions, good, bad = append(definitions, fmt.Sprintf("c%d %s", i, c[0])), append(good, c[1]), append(bad, c[2])
		want = append(want, fmt.Sprint("1 c", i))
	}
	h.exec("CREATE TABLE t (" + strings.Join(definitions, ", ") + ")")
	s, line := h.begin(commit.Append, "public.t", ""), strings.Join(good, "|")
	randomrows.EqualLines(t, s.refuses(line, strings.Join(bad, "|"), line), want)
	s.write(line).commits(commit.Counts{Inserted: 1})
}

func TestFarPastDoesNotBecomeInfinity(t *testing.T) {
	h := newHarness(t, "CREATE TABLE d (v date); CREATE TABLE ts (v timestamp)")
	s := h.begin(commit.Append, "public.d", "")
	batch := rows.NewBatch(s.spec.Schema)
	rows.Append(batch.Columns[0], int32(math.MinInt32+10957))
	batch.Len = 1
	s.writeBatch(batch, nil).fails(fault.Refused, "out of range")

	s = h.begin(commit.Append, "public.ts", "")
	batch = rows.NewBatch(s.spec.Schema)
	rows.Append(batch.Columns[0], int64(math.MinInt64+946684800000000))
	batch.Len = 1
	s.writeBatch(batch, nil).fails(fault.Refused, "out of range")
}

func TestScanRefusesWhatItCannotShow(t *testing.T) {
	h := newHarness(t, "")
	for i, value := range []string{"'infinity'::date", "'-infinity'::timestamptz", "'NaN'::numeric(5,2)", "'{{1},{2}}'::int[]", "'[0:0]={1}'::int[]", "'24:00'::time"} {
		name := fmt.Sprint("public.t", i)
		h.exec("CREATE TABLE " + name + " AS SELECT " + value + " AS v")
		err := h.target.Scan(t.Context(), name, rows.Selection{}, func(schema.Schema) error { return nil }, func(*rows.Batch) error { return nil })
		if !errors.Is(err, fault.Unsupported) {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

func TestNestedColumnsBecomeJSON(t *testing.T) {
	h := newHarness(t, "")
	h.begin(commit.Append, "public.t", "s struct<a long>, m list<list<int>>").write(`{"a":9007199254740993}|[[1],[]]`).commits(commit.Counts{Inserted: 1})
	h.holds("(SELECT s->'a', m->0->0, pg_typeof(m) FROM t)", "(9007199254740993,1,jsonb)")
}
