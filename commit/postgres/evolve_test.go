package postgres_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func (s *stream) field(name string) *schema.Field { return &s.spec.Schema[s.spec.Schema.Index(name)] }

// retype takes a type, perhaps followed by " as " and PostgreSQL's own name for it.
func (s *stream) retype(name, to string) *stream {
	field := s.field(name)
	to, field.Native, _ = strings.Cut(to, " as ")
	field.Type, field.NativeBase, field.Origin.Untyped = testkit.Must(schema.ParseType(to)), "", false
	s.spec.Schema = s.spec.Schema.AssignIDs(s.spec.Table.LastFieldID + 100)
	return s
}

func (h *harness) changes(table string) string {
	history := testkit.Must(h.target.History(h.Context(), table))
	return fmt.Sprint(history[len(history)-1].SchemaChanges)
}

// oddSettings would change the text of floats, times and bytes.
const oddSettings = `DO $$ BEGIN EXECUTE format('ALTER DATABASE %1$I SET extra_float_digits = -3; ALTER DATABASE %1$I SET DateStyle = ''SQL, DMY'';
	ALTER DATABASE %1$I SET IntervalStyle = iso_8601; ALTER DATABASE %1$I SET timezone = ''Asia/Tokyo''', current_database()); END $$`

func TestStoredValuesConvertExactly(t *testing.T) {
	h := newHarness(t, oddSettings)
	for i, c := range []struct{ from, stored, to, want, refusal string }{
		{from: "bigint", stored: "5|-9007199254740992", to: "double", want: "5|-9.007199254740992e+15"},
		{from: "bigint", stored: "5|9007199254740993", to: "double", refusal: "9007199254740993"},
		{from: "float8", stored: "0.30000000000000004|0.1", to: "decimal(38,17)", want: "0.30000000000000004|0.10000000000000000"},
		{from: "float8", stored: "1e23|1.5|1.5", to: "decimal(38,1)", want: "100000000000000000000000.0|1.5|1.5"},
		{from: "float8", stored: "1.25", to: "decimal(38,1)", refusal: "1.25"},
		{from: "float8", stored: "NaN", to: "decimal(38,1)", refusal: "NaN"},
		{from: "float8", stored: "5|1e-7|-0|0", to: "string", want: "5.0|1e-07|-0.0|0.0"},
		{from: "numeric(5,2)", stored: "1.5", to: "string as numeric", want: "1.50"},
		{from: "numeric", stored: "1.5|100", to: "decimal(4,2)", refusal: "100"},
		{from: "date", stored: "2026-02-01", to: "timestamp", want: "2026-02-01 00:00:00"},
		{from: "timestamptz", stored: "2026-02-01 10:00:00.5Z", to: "string", want: "2026-02-01T10:00:00.500000Z"},
		{from: "timestamp", stored: "2026-02-01 10:00", to: "timestamptz", refusal: "2026-02-01T10:00:00"},
		{from: "date", stored: "infinity", to: "string", refusal: "infinite"},
		{from: "interval", stored: "1 day", to: "string", want: "1 day"},
		{from: "text", stored: "7|007", to: "long", refusal: "007"},
		{from: "text", stored: "7|007", to: "string as numeric", refusal: "007"},
		{from: "text", stored: "0.5 s", to: "string as interval(0)", refusal: "0.5 s"},
		{from: "text", stored: "abc  ", to: "string as character varying(3)", refusal: "5 characters"},
		{from: "text", stored: `{"a":1}`, to: "string as jsonb", want: `{"a": 1}`},
		{from: "text", stored: `hello`, to: "string as jsonb", refusal: "hello"},
		{from: "varchar(3)", stored: "ab ", to: "string as character varying(9)", want: "ab "},
		{from: "float8[]", stored: "{1.5,NULL}|{}", to: "list<decimal(9,2)>", want: "{1.50,NULL}|{}"},
		{from: "float8[]", stored: "{1,NULL}|{}", to: "list<string>", want: "{1.0,NULL}|{}"},
		{from: "text[]", stored: "{NULL}|{}", to: "string as jsonb", want: "[null]|[]"},
	} {
		name := fmt.Sprint("public.t", i)
		h.exec(fmt.Sprintf("CREATE TABLE %s AS SELECT v::%s FROM unnest(string_to_array($$%s$$, '|') || NULL::text) AS v", name, c.from, c.stored))
		t.Log(c)
		s := h.begin(commit.Append, name, "").retype("v", c.to).write("~")
		if c.refusal != "" {
			s.fails(fault.SchemaMismatch, c.refusal, `"v"`)
			continue
		}
		s.commits(commit.Counts{Inserted: 1})
		h.exec("SET DateStyle = ISO; SET extra_float_digits = 1")
		h.holds("(SELECT coalesce(v::text, '~') FROM " + name + " EXCEPT ALL SELECT unnest(string_to_array($$" + c.want + "|~|~$$, '|')))")
		h.holds("(SELECT count(*) FROM "+name+")", fmt.Sprintf("(%d)", strings.Count(c.want, "|")+3))
	}
}

func TestRenamesAndRetypesInOneUpsert(t *testing.T) {
	h := newHarness(t, `CREATE TABLE t (id float8, a text, b int, c int); INSERT INTO t VALUES (1, 'x', 2, 3), (2, 'y', 4, 5)`)
	late := h.begin(commit.Append, "public.t", "").write("3|z|6|7")
	s := h.begin(commit.Upsert, "public.t", "fresh int").retype("id", "string").key("id")
	s.spec.Schema[1].Name, s.spec.Schema[2].Name, s.spec.Schema[3].Name, s.spec.Schema[4].Name = "b", "a", "d", "c"
	s.write("1.0|new|8|9|10").commits(commit.Counts{Updated: 1})
	h.holds("(SELECT id, a, b, c, d FROM t)", "(1.0,8,new,10,9)", "(2.0,4,y,,5)")
	testkit.Equal(t, "the changes", h.changes("public.t"),
		"[changed column id from double to string renamed column a to b renamed column b to a renamed column c to d added column c (int)]")
	late.fails(fault.SchemaMismatch, "load the input again")
}

func TestWhatHoldsAColumnToItsType(t *testing.T) {
	h := newHarness(t, `CREATE DOMAIN code AS text; CREATE TABLE t (d text DEFAULT 'x', v text, c text CHECK (c LIKE '1%'), o code); CREATE VIEW seen AS SELECT v FROM t`)
	for column, mend := range map[string]string{
		"d": "ALTER TABLE t ALTER d DROP DEFAULT", "v": "DROP VIEW seen", "c": "ALTER TABLE t DROP CONSTRAINT t_c_check", "o": `ALTER TABLE "public"."t" ALTER "o" TYPE text`,
	} {
		change := func() error {
			s := h.begin(commit.Append, "public.t", "").retype(column, "long")
			_, err := h.target.Alter(t.Context(), commit.Alteration{Table: s.spec.Table, Schema: s.spec.Schema})
			return err
		}
		if err := change(); !errors.Is(err, fault.SchemaMismatch) || !strings.Contains(err.Error(), "in SQL") || column == "o" && !strings.Contains(err.Error(), mend) {
			t.Errorf("%s: got %v", column, err)
		}
		h.exec(mend)
		testkit.Check(t, change())
		testkit.Equal(t, "the changes", h.changes("public.t"), "[changed column "+column+" from string to long]")
	}
}

func TestAnOverwriteConvertsNothing(t *testing.T) {
	h := newHarness(t, `CREATE TABLE t (v text NOT NULL); INSERT INTO t VALUES ('A7')`)
	h.begin(commit.Overwrite, "public.t", "").retype("v", "long").write("7").commits(commit.Counts{Inserted: 1, Deleted: 1})
	h.holds("(SELECT v, pg_typeof(v) FROM t)", "(7,bigint)")
}

func (h *harness) origins(table string) (found []string) {
	testkit.Must(h.target.Describe(h.Context(), table)).Schema.Walk(func(path string, field *schema.Field) {
		if origin := field.Origin; !origin.IsZero() {
			found = append(found, fmt.Sprint(path, " ", origin.Guessed, origin.Untyped, origin.Sources))
		}
	})
	return found
}

func TestOriginsFollowTheirColumns(t *testing.T) {
	h := newHarness(t, "")
	s := h.begin(commit.Append, "public.t", "gone long, n long, empty string, l list<string>, altered long")
	s.spec.Schema.Walk(func(_ string, f *schema.Field) {
		f.Origin = schema.Origin{Guessed: f.Name != "l", Untyped: f.Type.Kind == schema.String}
	})
	s.write("1|1|~|[null]|1").commits(commit.Counts{Inserted: 1})
	first, second := h.begin(commit.Append, "public.t", ""), h.begin(commit.Append, "public.t", "")
	for address, s := range map[string]*stream{"a": first, "b": second} {
		s.field("n").Origin = s.field("n").Origin.From(address, "")
		s.write("1|1|~|~|1").commits(commit.Counts{Inserted: 1})
	}
	h.exec("ALTER TABLE t DROP gone, ALTER altered TYPE int")
	want := []string{"n true false map[a: b:]", "empty true true map[]", "l.element true true map[]"}
	restored := newHarness(t, h.dump())
	h.exec("ALTER TABLE t ADD gone bigint")
	randomrows.EqualLines(t, h.origins("public.t"), want)
	randomrows.EqualLines(t, restored.origins("public.t"), want)

	h.exec("ALTER TABLE t RENAME n TO m")
	asText := h.begin(commit.Append, "public.t", "").write("1|123|~|1|1")
	tooLate := h.begin(commit.Append, "public.t", "").retype("l", "list<long>").write("1|~|[1]|1|1")
	h.begin(commit.Append, "public.t", "").retype("empty", "string as jsonb").write(`1|{}|["1"]|1|1`).commits(commit.Counts{Inserted: 1})
	if got := h.origins("public.t"); !slices.Contains(got, "m true false map[a: b:]") || !slices.Contains(got, "empty true false map[]") {
		t.Errorf("the origins are %q", got)
	}
	asText.fails(fault.SchemaMismatch, "is jsonb", "load the input again")
	h.exec("ALTER TABLE t ALTER empty TYPE text")
	tooLate.fails(fault.SchemaMismatch, "never held a value", "{1}")
}

func TestNativeTypesAreKeptWhereTheyAreSafe(t *testing.T) {
	h := newHarness(t, "CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE victim ()")
	for i, c := range [][2]string{
		{"string as numeric", "numeric"}, {"int as smallint", "smallint"}, {"string as interval day to second(3)", "interval day to second(3)"},
		{"list<string> as character varying(4)[]", "character varying(4)[]"}, {"string as public.mood", "mood"}, {"string as bit(3)", "bit(3)"},
		{"string as app.missing", "text"}, {"string as record", "text"}, {"string as regclass", "text"}, {"long as smallint", "bigint"},
		{"string as text); DROP TABLE victim; --", "text"}, {"string as inet /* ' */", "inet"},
	} {
		name := fmt.Sprint("public.t", i)
		h.begin(commit.Append, name, "v int").retype("v", c[0]).write("~").commits(commit.Counts{Inserted: 1})
		h.begin(commit.Append, name, "w int").retype("w", c[0]).write("~|~").commits(commit.Counts{Inserted: 1})
		h.holds("(SELECT FROM victim FULL JOIN pg_attribute ON false WHERE attrelid = '"+name+"'::regclass AND attnum > 0 AND format_type(atttypid, atttypmod) = '"+c[1]+"')", "()", "()")
	}
}

func TestAnUpsertGivesItsNewTableAKey(t *testing.T) {
	h := newHarness(t, "CREATE PUBLICATION everything FOR ALL TABLES")
	var long string
	for i := range 2000 {
		long += fmt.Sprintf("%x", uint32(i*2654435761))
	}
	for _, c := range []struct {
		name, key, index string
		nulls            bool
	}{{"plain", "a", "true false", false}, {"nulls", "~", "false true", true}, {"long", long, "", false}} {
		for _, want := range []commit.Counts{{Inserted: 1, Deletes: 1}, {Updated: 1, Deletes: 1}} {
			s := h.begin(commit.Upsert, "public."+c.name, "k string, v int").key("k")
			if s.spec.NullKeys = c.nulls; !c.nulls || s.spec.Create {
				s.write(c.key+"|1", "del z|1").commits(want)
			}
		}
		h.exec("UPDATE " + c.name + " SET v = 2")
		h.holds("(SELECT FROM pg_index WHERE indrelid = '"+c.name+"'::regclass HAVING coalesce(min(indisprimary || ' ' || indnullsnotdistinct), '') = '"+c.index+"')", "()")
	}
}
