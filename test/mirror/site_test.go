// Package mirror tests `loader mirror` from outside: real processes and servers, and PyIceberg as the reader.
package mirror

import (
	"context"
	"encoding/json"
	"flag"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/statemachine"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", strconv.Itoa(runtime.GOMAXPROCS(0)+1))
	services.Main(m)
}

// site is a source database, and a lake or a database that it is mirrored into as the namespace m.
type site struct {
	t              *testing.T
	folder         string
	source, target string
	conn           *pgx.Conn
	// flags go with every run.
	flags []string
}

var commonServer = sync.OnceValues(func() (*services.PostgresServer, error) { return services.StartPostgres(services.Logical...) })

// newSite uses the server of the tests that leave no transaction open.
func newSite(t *testing.T, flags string) *site {
	services.Need(t, "psql")
	return siteOn(t, testkit.Must(commonServer()), flags)
}

// dump gives every table's rows, under the names that the mirror is to give them.
const dump = `create schema oracle; create function oracle.dump() returns jsonb language plpgsql as $$
	declare t record; content jsonb; tables jsonb = '{}';
	begin
		for t in select oid::regclass as name, relkind, concat(nullif(relnamespace::regnamespace::text, 'public') || '_', relname) as short from pg_class
			where relkind in ('r', 'p') and not relispartition and relnamespace::regnamespace::text in ('public', 'sales') loop
			execute format('select coalesce(jsonb_agg(whole), ''[]'') from %s %s whole', case t.relkind when 'r' then 'only' end, t.name) into content;
			tables = tables || jsonb_build_object(t.short, content);
		end loop;
		return tables;
	end $$`

// siteOn takes the flag "--target" for a PostgreSQL target.
func siteOn(t *testing.T, server *services.PostgresServer, flags string) *site {
	s := &site{t: t, folder: t.TempDir(), source: server.Database(t), flags: strings.Fields(flags)}
	if at := slices.Index(s.flags, "--target"); at >= 0 {
		s.flags, s.target = slices.Delete(s.flags, at, at+1), services.Postgres(t)
	}
	s.conn = services.Connect(t, s.source)
	s.sql(dump)
	t.Cleanup(func() {
		_, _ = s.conn.Exec(context.Background(), `select pg_drop_replication_slot(slot_name) from pg_replication_slots where database = current_database()`)
	})
	return s
}

// everyWay runs a test with both ways of capture, and with both targets.
func everyWay(t *testing.T, test func(t *testing.T, s *site)) {
	t.Parallel()
	for _, flags := range []string{"--capture scan", "--capture log", "--capture scan --target", "--capture log --target"} {
		t.Run(strings.ReplaceAll(flags, "--", ""), func(t *testing.T) {
			t.Parallel()
			test(t, newSite(t, flags))
		})
	}
}

func (s *site) byLog() bool { return slices.Contains(s.flags, "log") }

// sql runs each text as a transaction of its own.
func (s *site) sql(statements ...string) {
	s.t.Helper()
	for _, statement := range statements {
		_, err := s.conn.Exec(s.t.Context(), statement)
		testkit.Check(s.t, err)
	}
}

func (s *site) value(query string) (text string) {
	s.t.Helper()
	testkit.Check(s.t, s.conn.QueryRow(s.t.Context(), "select ("+query+")::text").Scan(&text))
	return text
}

// begin leaves a transaction open, and returns what commits it.
func (s *site) begin(statements string) (commit func()) {
	s.t.Helper()
	conn := services.Connect(s.t, s.source)
	testkit.Must(conn.Exec(s.t.Context(), "begin; "+statements))
	return func() { testkit.Must(conn.Exec(s.t.Context(), "commit")) }
}

func (s *site) command(words ...string) *services.Command {
	env := []string{"LAKELOAD_HASH_KEY=key", "SHOP_DB=" + s.source}
	if s.target != "" {
		env = append(env, "LAKELOAD_TARGET="+s.target, "LAKELOAD_STAGING=staging")
	}
	return services.LoaderCommand(s.t, s.folder, env, words...)
}

// loader runs another command, which must succeed.
func (s *site) loader(words string) string {
	s.t.Helper()
	c := s.command(strings.Fields(words)...)
	if c.Wait() != 0 {
		s.t.Fatalf("loader %s: %s%s", words, &c.Out, &c.ErrOut)
	}
	return c.Out.String()
}

func (s *site) mirroring(flags string) *services.Command {
	return s.command(slices.Concat([]string{"mirror", s.source, "--into", "m", "--json"}, s.flags, strings.Fields(flags))...)
}

// report has the JSON that users' scripts rely on.
type report struct {
	Status  string
	Removed []string
	Tables  []struct {
		Table, Status, Method string
		Verified              bool
		Rows                  struct{ Inserted, Updated, Deleted int }
	}
}

// of sums a table's result up, like "committed by log +1 ~0 -2".
func (r report) of(table string) string {
	for _, t := range r.Tables {
		if t.Table == "m."+table && t.Status == "committed" {
			return "committed by " + t.Method + " +" + strconv.Itoa(t.Rows.Inserted) + " ~" + strconv.Itoa(t.Rows.Updated) + " -" + strconv.Itoa(t.Rows.Deleted)
		} else if t.Table == "m."+table {
			return strings.TrimSuffix(t.Status+" by "+t.Method, " by ")
		}
	}
	return "not listed"
}

func (s *site) ends(c *services.Command, exit int, mentions ...string) (r report) {
	s.t.Helper()
	got := c.Wait()
	text := c.Out.String() + c.ErrOut.String()
	if got != exit || strings.Contains(text, services.PostgresPassword) || slices.ContainsFunc(mentions, func(m string) bool { return !strings.Contains(text, m) }) {
		s.t.Fatalf("%q: exit status %d, want %d and a mention of %q, and no password:\n%s", c.Args[3:], got, exit, mentions, text)
	}
	testkit.Check(s.t, json.Unmarshal(c.Out.Bytes(), &r))
	return r
}

func (s *site) run(flags string, exit int, mentions ...string) report {
	s.t.Helper()
	return s.ends(s.mirroring(flags), exit, mentions...)
}

// mirror runs once, and requires every table to equal the source then.
func (s *site) mirror(flags string, mentions ...string) report {
	s.t.Helper()
	r := s.run(flags, 0, mentions...)
	s.wantRows(s.value("select oracle.dump()"))
	return r
}

// reader defines read, which gives a mirrored table's rows as PyIceberg or psycopg2 has them.
const reader = `
import datetime, decimal, psycopg2

def parse(text):
    return json.loads(text, parse_float=decimal.Decimal)

def read(name):
    if not args[0]:
        return catalog.load_table("m." + name).scan().to_arrow().to_pylist()
    connection = psycopg2.connect(args[0])
    try:
        cursor = connection.cursor()
        cursor.execute(f"select coalesce(jsonb_agg(whole), '[]')::text from m.{name} whole")
        return parse(cursor.fetchone()[0])
    finally:
        connection.close()

def spell(value):
    if isinstance(value, list):
        return "[" + ",".join(map(spell, value)) + "]"
    if isinstance(value, (int, decimal.Decimal)) and not isinstance(value, bool):
        return format(decimal.Decimal(value).normalize(), "f")
    return value.isoformat() if isinstance(value, datetime.date) else str(value)
`

func (s *site) python(code string, args ...any) string {
	s.t.Helper()
	script := pyiceberg.Script{Code: reader + code, Args: append([]any{s.target}, args...)}
	if s.target == "" {
		script.Catalog = pyiceberg.Lake(filepath.Join(s.folder, "lake"))
	}
	return script.Run(s.t)
}

// wantRows takes a dump. A table may have more columns, which the source has dropped, and rows that are marked as gone.
func (s *site) wantRows(dump string) {
	s.t.Helper()
	differences := s.python(`
for name, rows in parse(args[1]).items():
    found = [row for row in read(name) if not row.get("gone")]
    columns = list(rows[0]) if rows else []
    want, got = (sorted([(row.get(c, "missing") is None, spell(row.get(c, "missing"))) for c in columns] for row in side) for side in (rows, found))
    if want != got:
        only = lambda one, other: [[text[:20] for _, text in row] for row in one if row not in other][:3]
        print(name, columns, "has", len(got), "rows for", len(want), "and lacks", only(want, got), "for", only(got, want))
`, dump)
	if differences != "" {
		s.t.Fatal(differences)
	}
}

// rows spells some columns of a table, in order of the text.
func (s *site) rows(table, columns string) string {
	s.t.Helper()
	return s.python(`print("; ".join(sorted(" ".join(spell(row[c]) for c in args[2].split(",")) for row in read(args[1]))))`, table, columns)
}

// kill ends a run, and spares the next one its wait for the claim.
func (s *site) kill(c *services.Command) {
	c.Kill()
	store, err := statemachine.Open(s.t.Context(), filepath.Join(s.folder, "lake", "state.db"), statemachine.Options{})
	if err == nil { // It may have died before it made one.
		defer store.Close()
		testkit.Check(s.t, store.ShiftClock(s.t.Context(), 30*time.Second))
	}
}

const slotName = `(select slot_name from pg_replication_slots where database = current_database())`

func (s *site) slotPosition() string {
	return s.value(`select confirmed_flush_lsn from pg_replication_slots where database = current_database()`)
}

// as returns the source's address for a new user, who has only the rights that the statements give ROLE.
func (s *site) as(statements string) (role, address string) {
	role = "user_" + s.value("select current_database()")
	s.sql("create role "+role+" login password '"+services.PostgresPassword+"'", strings.ReplaceAll(statements, "ROLE", role))
	return role, strings.Replace(s.source, "//test:", "//"+role+":", 1)
}
