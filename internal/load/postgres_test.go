package load

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// postgresSite is a database that is the target of loads, and may be their source.
type postgresSite struct {
	*testing.T
	url    string
	client *engine.Client
	conn   *pgx.Conn
}

func newPostgresSite(t *testing.T, setUp string) postgresSite {
	s := postgresSite{T: t, url: services.Postgres(t)}
	s.client = testkit.Must(engine.Open(engine.Config{Lake: t.TempDir(), Database: s.url, Staging: t.TempDir()}))
	s.conn = testkit.Must(pgx.Connect(t.Context(), s.url))
	t.Cleanup(func() { _, _ = s.client.Close(), s.conn.Close(context.Background()) })
	testkit.Must(s.conn.Exec(t.Context(), setUp))
	return s
}

// load takes text, or the site's own address.
func (s postgresSite) load(table, input string, given ...string) Report {
	s.Helper()
	load := Options{Sources: []string{"-"}, Stdin: strings.NewReader(input), Given: options.Of(s.T, append(given, "table=public."+table)...)}
	if input == s.url {
		load.Sources[0] = input
	}
	report := Run(s.Context(), s.client, load, &Observer{})
	if report.Error != nil {
		s.Fatalf("%s: %v", input, report.Error)
	}
	return report
}

func (s postgresSite) shows(query, want string) {
	s.Helper()
	var got string
	testkit.Check(s, s.conn.QueryRow(s.Context(), "SELECT string_agg(v::text, ' | ') FROM ("+query+") AS q (v)", pgx.QueryExecModeExec).Scan(&got))
	testkit.Equal(s, query, got, want)
}

func (s postgresSite) hasTypes(table, want string) {
	s.Helper()
	s.shows("SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '"+table+"'::regclass AND attnum > 0 ORDER BY attnum", want)
}

func TestANarrowNativeTypeNamesThePlainOne(t *testing.T) {
	s := newPostgresSite(t, "CREATE TABLE narrow (s varchar(3), n smallint, d jsonb); INSERT INTO narrow VALUES ('abc', 1, '[1]')")
	for input, wider := range map[string]string{"s\nabcd\n": "s=string", "n\n40000\n": "n=int", "d\nhello\n": "d=string"} {
		refused := Run(t.Context(), s.client, Options{Sources: []string{"-"}, Stdin: strings.NewReader(input), Given: options.Of(t, "table=public.narrow")}, &Observer{})
		if refused.Error == nil || !strings.Contains(refused.Error.Hint, "--type "+wider+" --evolve") {
			t.Errorf("%q gives %v", input, refused.Error)
		}
		s.load("narrow", input, "evolve", "type="+wider)
	}
	s.hasTypes("narrow", "text | integer | text")
	s.shows("SELECT concat(s, n, d) FROM narrow ORDER BY n, s, d", "abc1[1] | 40000 | abcd | hello")
}

func TestDocumentsAreKeptHoweverTheInputIsCut(t *testing.T) {
	s := newPostgresSite(t, "")
	for i, c := range []struct{ values, column, want string }{
		{`{"A b":1.10,"+1":1,"-1":"03/04/2026"}; {"":12345678901234567890}; "123"; 5; {}; [NaN]`, "jsonb",
			`{"+1": 1, "-1": "03/04/2026", "A b": 1.10} | {"": 12345678901234567890} | "123" | 5 | {} | ["NaN"]`},
		{`null; {"a":null}`, "jsonb", `{"a": null}`},
		{`[]; [null]; [1,{"a":1}]; "x"`, "jsonb", `[] | [null] | [1, {"a": 1}] | "x"`},
		{`[]; {"a":1}`, "jsonb", `[] | {"a": 1}`},
		{`[]; [1]`, "bigint[]", `{} | {1}`},
		{`"x"; {"a":1}`, "text", `x | {"a":1}`},
	} {
		whole, cut, lines := fmt.Sprint("whole", i), fmt.Sprint("cut", i), ""
		for id, value := range strings.Split(c.values, "; ") {
			line := fmt.Sprintf(`{"id":%d,"doc":%s}`+"\n", id, value)
			lines += line
			s.load(cut, line)
		}
		s.load(whole, lines)
		for _, table := range []string{whole, cut} {
			s.hasTypes(table, "bigint | "+c.column)
			s.shows("SELECT doc FROM "+table+" ORDER BY id", c.want)
		}
	}
}

func TestAStreamMakesAnEmptyColumnADocument(t *testing.T) {
	s := newPostgresSite(t, "")
	site := typesSite{t: t, client: s.client, table: "public.t"}
	site.load(`{"id":1,"o":null}`)
	site.load(`{"id":2,"o":{"a":1}} | slot schema=o:struct<a:long>`)
	s.hasTypes("t", "bigint | jsonb")
	s.shows("SELECT o FROM t", `{"a": 1}`)
}

func TestANewDocumentColumnBesideValuesThatAreMeasured(t *testing.T) {
	s, folder := newPostgresSite(t, ""), t.TempDir()
	testkit.WriteFile(t, folder, "a.csv", "id,n\n1,9007199254740993\n")
	testkit.WriteFile(t, folder, "b.jsonl", `{"id":2,"n":1.5,"doc":{"a":1}}`)
	report := Run(t.Context(), s.client, Options{Sources: []string{folder}, Given: options.Of(t, "table=public.t")}, &Observer{})
	testkit.Check(t, report.Err())
	s.shows("SELECT concat(n, doc) FROM t ORDER BY id", `9007199254740993.0 | 1.5{"a": 1}`)
}

func TestANativeTypeIsFollowedWithoutNewRows(t *testing.T) {
	s := newPostgresSite(t, "CREATE TABLE a (id serial PRIMARY KEY, n numeric); INSERT INTO a (n) VALUES (1.50)")
	s.load("b", s.url, "source-table=a", "cursor=id", "evolve=true")
	testkit.Must(s.conn.Exec(t.Context(), "ALTER TABLE a ALTER n TYPE text"))
	s.load("b", s.url, "source-table=a", "cursor=id", "evolve=true")
	s.hasTypes("b", "integer | text")
}

func TestWhatEachInputMeansInAJSONColumn(t *testing.T) {
	s := newPostgresSite(t, "CREATE DOMAIN document AS json; CREATE TABLE t (id serial, doc document, docs jsonb[])")
	s.load("t", `{"doc":"hello","docs":["1",{"a":1}]}`+"\n"+`{"doc":{"b": 1,  "b":2}}`, "type=doc.b=double")
	s.load("t", "doc,docs\n123,\n", "format=csv")
	s.shows("SELECT concat(doc, docs[1], docs[2]) FROM t ORDER BY id", `"hello""1"{"a": 1} | {"b": 1,  "b":2} | 123`)
	s.load("declared", `{"o":{"A":1,"b":2}}`, "schema=o struct<a long, c long>")
	s.shows("TABLE declared", `{"A": 1, "b": 2}`)
}

func TestTheServerFillsGeneratedColumns(t *testing.T) {
	s := newPostgresSite(t, `CREATE TABLE a (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id) STORED); CREATE TABLE b (LIKE a INCLUDING ALL);
		INSERT INTO a VALUES (1)`)
	for input, given := range map[string][]string{s.url: {"source-table=a"}, "id,twice\n2,0\n": nil, `{"id":3,"twice":0}`: {"evolve=true"}} {
		if notes := fmt.Sprint(s.load("b", input, append(given, "mode=upsert", "key=id")...).Notes); !strings.Contains(notes, `generates column "twice"`) {
			t.Errorf("the notes are %s", notes)
		}
	}
	testkit.Equal(t, "the notes", len(s.load("b", `{"id":4}`, "mode=upsert", "key=id").Notes), 0)
	s.shows("SELECT twice FROM b ORDER BY id", "2 | 4 | 6 | 8")
}

func TestARefusedValueIsABadRow(t *testing.T) {
	s := newPostgresSite(t, "CREATE TABLE t (id int, v varchar(3), at inet); INSERT INTO t VALUES (9)")
	input := `{"id":1,"v":"a\u0000b"}` + "\n" + `{"id":2,"v":"abcd"}` + "\n" + `{"id":3,"at":"here"}` + "\n" + `{"id":4,"v":"ok","at":"::1"}` + "\n" + `{"id":9,"v":"long","op":"d"}`
	given := []string{"table=public.t", "mode=upsert", "key=id", "delete-when=op=d"}
	refused := Run(t.Context(), s.client, Options{Sources: []string{"-"}, Stdin: strings.NewReader(input), Given: options.Of(t, append(given, "max-bad-rows=2")...)}, &Observer{})
	if refused.Error == nil || !strings.Contains(refused.Error.Error(), `line 3, column "at"`) {
		t.Fatalf("got %v", refused.Error)
	}
	s.load("t", input, append(given[1:], "max-bad-rows=3")...)
	s.shows("SELECT t FROM t", "(4,ok,::1)")
	s.load("fresh", `{"v":"a\u0000b","o":{}}`+"\n"+`{"v":"a","o":{"k":"\u0000"}}`+"\n"+`{"v":"b"}`, "max-bad-rows=2")
	s.shows("SELECT v FROM fresh", "b")
}

func TestANewTableHasItsSourcesTypesAndValues(t *testing.T) {
	s := newPostgresSite(t, `CREATE DOMAIN cash AS numeric; CREATE TABLE a (id numeric, ver cash, j jsonb, i interval, n inet, v varchar(3)[], s smallint);
		INSERT INTO a VALUES (1.0, 9, '"123"', '1 day', '::1', '{a}', 1), (1e40, 'NaN', 'null', NULL, NULL, NULL, NULL)`)
	upsert := []string{"source-table=a", "mode=upsert", "key=id", "order-by=ver"}
	s.load("b", s.url, upsert...)
	s.hasTypes("b", "numeric | numeric | jsonb | interval | inet | character varying(3)[] | smallint")
	s.shows("SELECT count(*) FROM a JOIN b ON a::text = b::text", "2")
	testkit.Must(s.conn.Exec(t.Context(), "UPDATE a SET id = 1.00, ver = 10 WHERE id = 1"))
	s.load("b", s.url, upsert...)
	s.shows("SELECT ver FROM b ORDER BY id", "10 | NaN")
}

func TestASourceDropsNotNull(t *testing.T) {
	s := newPostgresSite(t, "CREATE TABLE a (id int PRIMARY KEY, v varchar(9) NOT NULL); INSERT INTO a VALUES (1, 'x')")
	lake := testkit.Must(engine.Open(engine.Config{Lake: t.TempDir()}))
	defer lake.Close()
	copyTo := func(client *engine.Client, table string, given ...string) Report {
		given = append(given, "table=public."+table, "source-table=a", "mode=upsert", "key=id")
		return Run(t.Context(), client, Options{Sources: []string{s.url}, Given: options.Of(t, given...)}, &Observer{})
	}
	for _, client := range []*engine.Client{lake, s.client} {
		testkit.Check(t, copyTo(client, "plain").Err())
		testkit.Check(t, copyTo(client, "strict", "schema=id int, v string not null").Err())
	}
	testkit.Must(s.conn.Exec(t.Context(), "ALTER TABLE a ALTER v DROP NOT NULL; INSERT INTO a VALUES (2, NULL)"))
	for _, client := range []*engine.Client{lake, s.client} {
		testkit.Check(t, copyTo(client, "plain").Err())
		if err := copyTo(client, "strict").Err(); err == nil || !strings.HasSuffix(err.Error(), "loader table alter public.strict --retype v=optional") {
			t.Fatalf("got %v", err)
		}
		altered := testkit.Must(client.AlterTable(t.Context(), "public.strict", engine.TableEdits{Columns: schema.Edits{Retype: []string{"v=optional"}}}))
		testkit.Equal(t, "the changes", fmt.Sprint(altered.SchemaChanges), "[changed column v from required to optional]")
		testkit.Check(t, copyTo(client, "strict").Err())
		for _, table := range []string{"public.plain", "public.strict"} {
			testkit.Equal(t, table, typesSite{t: t, client: client, table: table}.read(), "id int, v string | 1,x;2,")
		}
	}
	_, err := s.client.AlterTable(t.Context(), "public.plain", engine.TableEdits{Columns: schema.Edits{Retype: []string{"id=optional"}}})
	testkit.WantError(t, err, fault.Refused)
}

func TestAKeyTooLongForAnIndexIsNoted(t *testing.T) {
	s, key := newPostgresSite(t, ""), make([]byte, 4000)
	testkit.Must(rand.NewChaCha8([32]byte{}).Read(key))
	if notes := fmt.Sprint(s.load("t", fmt.Sprintf(`{"k":"%x"}`, key), "mode=upsert", "key=k").Notes); !strings.Contains(notes, "no primary key") {
		t.Errorf("the notes are %s", notes)
	}
	s.shows("SELECT length(k) FROM t", "8000")
}

func TestUnderAPublicationOfAllTables(t *testing.T) {
	s := newPostgresSite(t, "CREATE PUBLICATION everything FOR ALL TABLES")
	for table, given := range map[string][]string{"plain": nil, "keyed": {"mode=upsert", "key=id"}} {
		s.load(table, `{"id":1,"n":1}`, given...)
		s.load(table, `{"id":1,"n":1.5}`, append(given, "evolve")...)
		s.load(table, `{"id":2,"n":2}`, "mode=overwrite")
		s.load(table, `{"id":3,"n":3,"more":true}`, "mode=overwrite", "evolve")
		s.shows("SELECT t FROM "+table+" AS t", "(3,3,t)")
	}
	testkit.Must(s.conn.Exec(t.Context(), "CREATE TABLE own (id int)"))
	overwrite := Options{Sources: []string{"-"}, Stdin: strings.NewReader(`{"id":1}`), Given: options.Of(t, "table=public.own", "mode=overwrite")}
	_, statement, _ := strings.Cut(fmt.Sprint(Run(t.Context(), s.client, overwrite, &Observer{}).Err()), "load again: ")
	testkit.Must(s.conn.Exec(t.Context(), statement))
	s.load("own", `{"id":1}`, "mode=overwrite")
}
