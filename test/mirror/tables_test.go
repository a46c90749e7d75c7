package mirror

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// method is how a table with a replica identity is kept up.
func (s *site) method() string {
	if s.byLog() {
		return "log"
	}
	return "compare"
}

func TestARunCommitsOnlyTheDifference(t *testing.T) {
	everyWay(t, func(t *testing.T, s *site) {
		s.sql(`create table orders (id int primary key, v text, large text, price numeric, tags int[]);
			insert into orders select 1, 'a', string_agg(md5(g::text), ''), 1.5, '{1,NULL}' from generate_series(1, 3200) g;
			insert into orders values (7, 'stays'), (8, 'goes');
			create schema sales; create table sales.leads (region text not null, n int not null, note text, unique (region, n));
			insert into sales.leads values ('eu', 1, 'x'), ('eu', 2, 'y');
			create table clicks (page text); insert into clicks values ('/'), ('/');
			create table parent (id int primary key); create table child () inherits (parent); insert into parent values (1); insert into child values (1);
			create table lakeload_streams (id int); create view seen as select 1`)
		testkit.Equal(t, "a dry run", s.run("--dry-run", 0).of("orders"), "dry_run by copy")
		testkit.Equal(t, "the slots after it", s.value("select count(*) from pg_publication"), "0")
		first := s.run("", 0)
		testkit.Equal(t, "the tables", len(first.Tables), 5)
		s.sql("drop table lakeload_streams")
		testkit.Equal(t, "an idle run", s.mirror("").Status, "no_changes")

		s.sql("update orders set v = 'b' where id = 1", "insert into orders select 2, 'c', reverse(large), 0.12345 from orders where id = 1",
			"update orders set v = 'd' where id = 2", "update orders set id = 3 where id = 1", "delete from orders where id = 8",
			"insert into orders values (9); delete from orders where id = 9", "update sales.leads set note = null where n = 2", "insert into clicks values ('/')")
		testkit.Equal(t, "a dry run of changes", s.run("--dry-run", 0).of("sales_leads"), "dry_run by compare")
		r := s.mirror("--verify")
		testkit.Equal(t, "a primary key", r.of("orders"), "committed by "+s.method()+" +2 ~0 -2")
		testkit.Equal(t, "a unique index", r.of("sales_leads"), "committed by compare +0 ~1 -0")
		testkit.Equal(t, "no key", r.of("clicks"), "committed by compare +3 ~0 -2")
		testkit.Equal(t, "an idle table", r.of("parent"), "no_changes by "+s.method())

		for _, file := range testkit.Must(filepath.Glob(filepath.Join(s.folder, "lake", "state.db*"))) {
			testkit.Check(t, os.Remove(file))
		}
		s.sql("delete from orders where id = 2")
		testkit.Equal(t, "after the state store is lost", s.mirror("").of("orders"), "committed by "+s.method()+" +0 ~0 -1")

		if s.byLog() && s.target == "" {
			s.run("--stop --lake other", 0, "belongs to another lake")
		}
		removed := map[bool]int{true: 2}[s.byLog()]
		testkit.Equal(t, "what --stop removes", len(s.run("--stop", 0).Removed), removed)
		testkit.Equal(t, "what is left", s.value("select count(*) from pg_publication")+s.value("select count("+slotName+")"), "00")
	})
}

func TestTablesFollowTheirMigrations(t *testing.T) {
	everyWay(t, func(t *testing.T, s *site) {
		s.sql(`create type mood as enum ('sad', 'fine');
			create table t (id int primary key, a int not null, v text, m mood, twice int generated always as (a * 2) stored);
			insert into t values (1, 10, 'one', 'sad'), (2, 20, 'three', 'fine'); create table old (id int); insert into old values (1)`)
		s.mirror("")
		for _, migration := range []string{
			"update t set a = a + 1",
			"alter table t add tier text not null default 'std'; create table fresh (id int primary key); insert into fresh values (1)",
			"alter table t rename v to w; alter type mood rename value 'sad' to 'low'",
			"alter table t alter w type int using length(w)",
			"alter table t alter id type bigint using id + 100",
			"alter table t drop constraint t_pkey, add primary key (a); update t set id = 5",
			"alter table t drop constraint t_pkey; insert into t (id, a) select id, a from t",
			"truncate t; insert into t (id, a) values (1, 1); alter table t drop tier, add primary key (id)",
			"drop table t; create table t (other text primary key); insert into t values ('x')",
		} {
			s.sql(migration)
			s.mirror("")
		}
		s.sql("drop table old")
		testkit.Equal(t, "a dropped table", s.mirror("").of("old"), "dropped")
		testkit.Equal(t, "its rows", s.rows("old", "id"), "1")
	})
}

func TestMonthlyPartitionsAreOneTable(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--capture log")
	s.sql(`create table events (id int, day date, primary key (id, day)) partition by range (day);
		create table jan partition of events for values from ('2026-01-01') to ('2026-02-01'); insert into events values (1, '2026-01-05'), (2, '2026-01-06')`)
	testkit.Equal(t, "the tables", len(s.mirror("").Tables), 1)
	for _, change := range []string{
		"create table feb partition of events for values from ('2026-02-01') to ('2026-03-01'); insert into events values (3, '2026-02-01')",
		"update events set day = '2026-02-02' where id = 1",
		`create table mar (day date not null, id int not null); insert into mar values ('2026-03-01', 4);
			alter table events attach partition mar for values from ('2026-03-01') to ('2026-04-01')`,
		"update events set id = 5 where id = 4",
		"alter table events detach partition jan",
		`alter table events detach partition feb; alter table feb replica identity nothing; insert into feb values (6, '2026-02-03');
			alter table events attach partition feb for values from ('2026-02-01') to ('2026-03-01')`,
	} {
		s.sql(change)
		s.mirror("")
	}
	s.sql("delete from events")
}

func TestAHalfDetachedPartitionIsATableOfItsOwn(t *testing.T) {
	t.Parallel()
	s := siteOn(t, services.PrivatePostgres(t, services.Logical...), "--capture log --verify")
	s.sql(`create table p (id int primary key) partition by list (id); create table p1 partition of p for values in (1);
		create table p2 partition of p for values in (2, 3); insert into p values (1), (2)`)
	s.mirror("")
	commit := s.begin("select from p")
	s.sql("set lock_timeout = 50")
	_, err := s.conn.Exec(t.Context(), "alter table p detach partition p2 concurrently")
	testkit.Equal(t, "how the detach ends", pgclient.State(err), "55P03")
	commit()
	s.sql("reset lock_timeout")
	s.mirror("")
	testkit.Equal(t, "the rows", s.rows("p", "id")+" / "+s.rows("p2", "id"), "1 / 2")
	s.sql("insert into p2 values (3)", "alter table p detach partition p2 finalize")
	s.mirror("")
}

func TestInfinity(t *testing.T) {
	everyWay(t, func(t *testing.T, s *site) {
		s.sql(`create table t (id int primary key, at timestamptz, plain timestamp(0), days date[], span tstzrange);
			insert into t values (1, 'infinity', '-infinity', '{infinity,-infinity}', '[2026-01-01 00:00+01,)')`)
		s.source += "&timezone=Asia/Tokyo"
		want, mention := "9999-12-31T23:59:59.999999+00:00 0001-01-01T00:00:00 [9999-12-31,0001-01-01]", "column at has infinity"
		if s.target != "" {
			want, mention = "infinity -infinity [infinity,-infinity]", ""
		}
		s.run("--verify", 0, mention)
		s.sql("insert into t select 2, at, plain, days, span from t")
		s.run("--verify", 0, mention)
		testkit.Equal(t, "the values", s.rows("t", "at,plain,days"), want+"; "+want)
		testkit.Equal(t, "an idle run", s.run("", 0).Status, "no_changes")
		if s.target == "" && !s.byLog() {
			load := "load " + s.source + " --source-table t --table m.loaded"
			s.ends(s.command(strings.Fields(load+" --json")...), 1, "--infinity clamp")
			s.loader(load + " --infinity clamp")
			testkit.Equal(t, "a load's values", s.rows("loaded", "at,plain,days"), want+"; "+want)
		}
	})
}

func TestKeysOfEveryKind(t *testing.T) {
	everyWay(t, func(t *testing.T, s *site) {
		s.sql(`create extension citext; create type kind as enum ('a', 'b'); create domain code as char(3);
			create table mixed (k kind, c code, ip inet, u uuid, d date, b bytea, v int, primary key (k, c, ip, u, d, b));
			insert into mixed values ('a', 'x', '10.0.0.1', gen_random_uuid(), '1999-01-01', '\x00', 1), ('b', 'y', '::1', gen_random_uuid(), '2026-01-01', '', 2);
			create table loose (name citext primary key, v int); insert into loose values ('ann', 1), ('bob', 2);
			create table numbers (n numeric primary key, v int); insert into numbers values (1.0, 1), (2.5, 2);
			create table floats (f float8 primary key, v int); insert into floats values ('NaN', 1), (0, 2);
			create table long (k text primary key, v int); alter table long alter k set storage external;
			insert into long select string_agg(md5((g * n)::text), ''), n from generate_series(1, 75) g, generate_series(1, 2) n group by n;
			create table whole (id int primary key, v int); alter table whole replica identity full; insert into whole values (1, 1), (2, 2)`)
		s.run("--verify", 0)
		for _, table := range strings.Fields("mixed loose numbers floats long whole") {
			s.sql("update "+table+" set v = 3 where v = 1", "delete from "+table+" where v = 2")
		}
		s.sql("update loose set name = 'ANN'; update numbers set n = 1.00; update mixed set k = 'b'")
		r := s.run("--verify", 0)
		for _, table := range strings.Fields("mixed loose numbers floats long whole") {
			testkit.Equal(t, "the values of "+table, s.rows(table, "v"), "3")
		}
		testkit.Equal(t, "a key in another case", s.rows("loose", "name"), "ANN")
		testkit.Equal(t, "the table with many columns in its key", r.of("mixed"), "committed by "+s.method()+" +1 ~0 -2")
	})
}

func TestSoftDeletesAndGuards(t *testing.T) {
	everyWay(t, func(t *testing.T, s *site) {
		s.sql("create table t (id int primary key, v text); insert into t values (1, 'a'), (2, 'b'), (3, 'c'); create table other (id int); insert into other values (1)")
		s.mirror("")
		s.sql("delete from t where id < 3; insert into other values (2)")
		r := s.run("--max-delete 50%", 4, "--max-delete")
		testkit.Equal(t, "the other table", r.of("other"), "committed by compare +2 ~0 -1")
		s.mirror("--soft-delete gone")
		s.sql("insert into t values (1, 'a'), (9, 'never seen'); delete from t where id in (3, 9)")
		s.mirror("--soft-delete gone --verify")
		testkit.Equal(t, "the rows", s.rows("t", "id,v,gone"), "1 a False; 2 b True; 3 c True")
		s.sql("delete from t")
		s.run("--soft-delete gone --max-delete 50%", 4, "from 1 rows to 0")
		s.run("--soft-delete gone --exclude v", 4, "--drop-column v")
		s.run("", 4, "add --soft-delete gone")
		s.run("--soft-delete v --full-refresh --source-table t", 4, "give --soft-delete another name")

		s.sql("alter table other add gone text default 'own'")
		s.run("--soft-delete gone", 4, "another name, once with --full-refresh")
		s.run("--soft-delete removed --full-refresh --source-table other", 0)
		testkit.Equal(t, "the source's own column", s.rows("other", "gone,removed"), "own False; own False")
		s.sql("alter table other drop gone")
		s.loader("table drop m.other --yes")

		s.sql("truncate t, other")
		s.run("--soft-delete gone", 1, "would empty the whole mirror", "--full-refresh")
		s.sql("alter table t drop id, add id serial primary key; insert into other values (3)")
		s.run("--soft-delete gone", 4, "no longer has the key (id)")
		s.mirror("--full-refresh")
		testkit.Equal(t, "the rows after a refresh", s.rows("t", "id"), "")
	})
}

func TestATableThatIsMovedAwayKeepsItsRowsAndIsCopiedAnew(t *testing.T) {
	everyWay(t, func(t *testing.T, s *site) {
		s.sql("create table t (id int primary key, code int not null); insert into t values (1, 10), (2, 20)")
		s.mirror("--soft-delete gone")
		s.sql("delete from t where id = 2")
		s.mirror("--soft-delete gone")
		s.sql("alter table t drop id, add primary key (code)")
		const move = "table rename m.t old_m.t"
		s.run("--soft-delete gone", 4, "`loader "+move+"`")
		s.loader(move)
		testkit.Equal(t, "the next run", s.mirror("--soft-delete gone").of("t"), "committed by copy +1 ~0 -0")
		testkit.Equal(t, "the deleted row", s.loader("scan old_m.t --select id --where gone=true --format csv"), "id\n2\n")
	})
}

func TestWhatARunRefuses(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.sql(`create table good (id int primary key); insert into good values (1); create table taken (id int); create table odd (a int[]);
		insert into odd values ('{{1},{2}}'); create schema sales; create table sales.leads (id int); create table sales_leads (id int)`)
	s.loader("load " + testkit.WriteFile(t, s.folder, "own.csv", "id\n7\n") + " --table m.taken")
	s.run("--source-table god", 1, "matches no table")
	r := s.run("--full-refresh", 4, "no mirror has made it", "would both become m.sales_leads", "--type odd.a=string")
	testkit.Equal(t, "the sound table", r.of("good"), "committed by copy +1 ~0 -0")
	testkit.Equal(t, "the user's table", s.rows("taken", "id"), "7")

	s.flags = strings.Fields("--skip-table taken --type odd.a=string")
	s.run("--skip-table public.sales_*", 0)
	testkit.Equal(t, "the odd array", s.rows("odd", "a"), "{{1},{2}}")
	s.sql("drop table sales.leads")
	s.run("", 4, "is the mirror of sales.leads")

	other := newSite(t, "")
	other.sql("create table good (id int primary key); insert into good values (2)")
	other.folder = s.folder
	other.run("", 1, "another database", "--full-refresh")
	other.mirror("--full-refresh")
	testkit.Equal(t, "the run after it", other.mirror("").of("odd"), "dropped")
}

func TestTwoKeysNeverBecomeOne(t *testing.T) {
	everyWay(t, func(t *testing.T, s *site) {
		long := strings.Repeat("n", 60)
		s.sql(`create table t (id int, until date, v int, primary key (id, until)); insert into t values (1, '9999-12-31', 1);
			create schema sales; create table sales.` + long + ` (code text primary key, flag "char"); insert into sales.` + long + ` values ('7', ''), ('007', '\201');
			create table numbers (n numeric primary key); insert into numbers values (1), ('NaN')`)
		s.run("--type code=int", 4, "could become one")
		for _, change := range []string{"insert into t values (1, 'infinity', 2)", "update t set v = 3 where v = 2"} {
			s.sql(change)
			s.run("--verify", 0)
		}
		testkit.Equal(t, "the rows", s.rows("t", "v"), "1; 3")
		testkit.Equal(t, "an idle run", s.run("", 0).Status, "no_changes")
	})
}

func TestAScanNeedsOnlySelect(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.sql(`create table open (id int primary key); create table part (id int primary key, secret text); create table closed (id int); create table guarded (id int);
		insert into open values (1); insert into part values (1, 'x'); insert into guarded values (1); alter table guarded enable row level security`)
	var role string
	role, s.source = s.as("grant select on open, guarded to ROLE; grant select (id) on part to ROLE;" +
		"alter role ROLE connection limit 1; alter role ROLE set default_transaction_read_only = on")
	r := s.run("", 4, "GRANT SELECT ON public.closed TO", role, "--exclude part.secret", "row-level security")
	testkit.Equal(t, "the table that may be read", r.of("open"), "committed by copy +1 ~0 -0")
	s.sql("insert into part values (2, 'y')")
	testkit.Eventually(t, "the user has no connection", func() bool { return s.value("select count(*) from pg_stat_activity where usename = '"+role+"'") == "0" })
	s.run("--skip-table closed,guarded --exclude part.secret --verify", 0)
	testkit.Equal(t, "the columns that may be read", s.rows("part", "id"), "1; 2")
}

func TestADatabaseCanBeItsOwnTarget(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.target = s.source
	s.sql("create table t (id int primary key); insert into t values (1)")
	s.mirror("")
	testkit.Equal(t, "the tables of the second run", len(s.mirror("").Tables), 1)
}

func TestVerifyNamesWhatOthersHaveChanged(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--capture log --target")
	s.sql("create table t (id int primary key, v text); insert into t values (1, 'a'), (2, 'b'), (3, 'c')")
	s.mirror("")
	services.Query(t, s.target, "update m.t set v = 'x' where id = 2")
	testkit.Equal(t, "the status", s.run("--verify", 1, "m.t (the row with id=2)", "mirror --full-refresh").Status, "differs")
	testkit.Equal(t, "the next run", s.mirror("--verify").of("t"), "committed by compare +0 ~1 -0")
}

func TestRowsThatALoadHasAddedAreTakenOutAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--capture log --merge-mode merge-on-read")
	s.sql("create table t (id int primary key, v text); insert into t values (1, 'a'), (2, 'b')")
	s.mirror("")
	for _, rows := range []string{"9,stray", "1,a", "1,other", ",no key"} {
		s.loader("load " + testkit.WriteFile(t, s.folder, "stray.csv", "id,v\n"+rows+"\n") + " --table m.t")
		s.mirror("")
	}
	s.sql("update t set v = 'c'")
	s.mirror("")
	s.loader("table maintain m.t")
	testkit.Equal(t, "after maintenance", s.mirror("").of("t"), "no_changes by log")
}
