package mirror

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestNoGapInTheLogLosesARow(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--capture log")
	s.sql("create table t (id serial primary key); create table idle (id int primary key); insert into t default values")
	s.mirror("")
	name := s.value(slotName)
	rollBack := func(commit int) {
		streams := s.python(`print(*[s.summary["lakeload.stream-id"] for s in catalog.load_table("m.t").snapshots() if s.summary["lakeload.stream-id"]])`)
		all := strings.Fields(streams)
		s.loader("table rollback m.t --before " + all[(commit+len(all))%len(all)])
	}
	sql := func(statements ...string) func() { return func() { s.sql(statements...) } }
	for _, gap := range []struct {
		what string
		make func()
	}{
		{"an advanced slot", sql("select pg_replication_slot_advance('" + name + "', pg_current_wal_lsn())")},
		{"a dropped slot", sql("select pg_drop_replication_slot('" + name + "')")},
		{"a slot made again", sql("select pg_drop_replication_slot('"+name+"')", "select pg_create_logical_replication_slot('"+name+"', 'pgoutput')")},
		{"a dropped publication", sql("drop publication "+name, "insert into t default values")},
		{"a while out of the publication", sql("alter publication "+name+" drop table t", "insert into t default values", "alter publication "+name+" add table t")},
		{"a while without inserts", sql("alter publication "+name+" set (publish = 'update')", "insert into t default values",
			"alter publication "+name+" set (publish = 'insert, update, delete')")},
		{"a while skipped", func() { testkit.Equal(t, "the table", s.run("--skip-table t", 0).of("t"), "skipped") }},
		{"a run by scan", func() { s.run("--capture scan", 0, "remove it with --stop") }},
		{"a rollback", func() { rollBack(-1) }},
		{"a rollback of the first copy", func() { rollBack(0) }},
	} {
		s.sql("insert into t default values")
		gap.make()
		s.sql("insert into t default values")
		if result := s.mirror("").of("t"); !strings.HasPrefix(result, "committed by compare") {
			t.Fatalf("after %s the table is %s", gap.what, result)
		}
	}
}

func TestRenamesThatTheLogDoesNotShow(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--capture log")
	s.sql(`create table pair (a int, b int, v text, primary key (a, b)); insert into pair values (1, 2, 'old'), (3, 4, 'old');
		create type e as enum ('x', 'y'); create table labelled (k e primary key, v text); insert into labelled values ('x', 'old'), ('y', 'old');
		create view before as select; create table named (id int primary key, v regclass[], c "char"); insert into named values (1, '{before}', '\201')`)
	s.mirror("")
	const swap = `alter table pair rename a to z; alter table pair rename b to a; alter table pair rename z to b;
		alter type e rename value 'x' to 'z'; alter type e rename value 'y' to 'x'; alter type e rename value 'z' to 'y'`
	s.sql(swap, "update pair set v = 'new' where b = 1; delete from pair where b = 3; update labelled set v = 'new' where k = 'x'", swap, "alter view before rename to after")
	s.mirror("")
}

func TestALogThatCannotBeDecodedIsLeftBehind(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--capture log --exclude note")
	name := s.value("current_database()") + "_legacy"
	s.sql("create database " + name + " encoding 'WIN1252' locale 'C' template template0")
	s.source = strings.Replace(s.source, "?", "_legacy?", 1)
	s.conn = services.Connect(t, s.source)
	s.sql(`create table t (id int primary key, v int, note text); insert into t values (1, 1, convert_from('\x81', 'WIN1252'))`)
	s.run("", 0)
	s.sql("update t set v = 2")
	s.run("", 0, "could not decode")
	testkit.Equal(t, "the row", s.rows("t", "v"), "2")
}

func TestATableThatKeepsFailingLetsTheSlotGo(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--capture log")
	s.sql("create table t (id int primary key, a int[]); create table other (id int primary key); insert into other values (1)")
	s.mirror("")
	position := s.slotPosition()
	s.sql("insert into t values (1, '{{1}}'); insert into other values (2)")
	s.run("", 4)
	testkit.Equal(t, "the slot after one failure", s.slotPosition(), position)
	s.sql("update t set a = '{1}'; delete from other where id = 2")
	r := s.mirror("")
	testkit.Equal(t, "the tables", r.of("t")+", "+r.of("other"), "committed by log +1 ~0 -0, committed by log +0 ~0 -1")

	s.sql("insert into t values (2, '{{2}}'), (3, null)")
	position = s.slotPosition()
	s.run("", 4)
	if s.run("", 4); s.slotPosition() == position {
		t.Error("the slot stays after two failures")
	}
	s.sql("delete from t where id = 2")
	testkit.Equal(t, "the mended table", s.mirror("").of("t"), "committed by compare +1 ~0 -0")
}

func TestTheApplicationsStatementsKeepWorking(t *testing.T) {
	t.Parallel()
	s := siteOn(t, services.Postgres18(t, services.Logical...), "--capture log")
	s.sql(`create table bare (v int); create table deferred (v int primary key deferrable); create unlogged table quick (v int primary key);
		create table generated (v int, twice int generated always as (v * 2) stored); alter table generated replica identity full;
		create table whole (v int); alter table whole replica identity full;
		create table keyed (v int primary key, dropped int); create table computed (v int primary key, virtual int generated always as (v + 1) virtual)`)
	tables := strings.Fields("bare deferred quick generated whole keyed computed")
	write := func() {
		for _, table := range tables {
			s.sql("insert into "+table+" (v) values (1)", "update "+table+" set v = v + 10", "delete from "+table+" where v > 25")
		}
	}
	write()
	s.mirror("")
	testkit.Equal(t, "an idle table without a key", s.mirror("").of("whole"), "no_changes by log")
	s.sql("alter table whole add twice int generated always as (v * 2) stored; alter table keyed drop dropped")
	write()
	s.mirror("")
	s.sql("alter table computed alter virtual set expression as (v + 3)")
	s.mirror("")
	s.sql("alter table keyed drop constraint keyed_pkey")
	s.run("--exclude typo", 1)
	write()
	s.mirror("")
}

// The steps share a server of their own, since each leaves a transaction open or changes the whole server.
func TestOpenTransactionsAndTheServersOwnTroubles(t *testing.T) {
	t.Parallel()
	server := services.PrivatePostgres(t, services.Logical...)
	s := siteOn(t, server, "--capture log")
	s.sql("create table t (id int primary key); insert into t values (1)")

	commit := s.begin("insert into t values (2)")
	s.run("--commit-timeout 300ms", 1, "must wait for the open transactions", "of user test in database")
	const leftBehind = "(select count(*) from pg_publication) + (select count(*) from pg_replication_slots)"
	testkit.Equal(t, "what the failed run has left", s.value(leftBehind), "0")
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		c := s.mirroring("")
		c.Start()
		testkit.Eventually(t, "the slot is being made", func() bool { return s.value(leftBehind) == "2" })
		testkit.Check(t, c.Process.Signal(signal))
		if c.Wait(); signal == os.Kill {
			s.kill(c)
			s.run("--stop", 0)
		}
		testkit.Equal(t, "what is left after "+signal.String(), s.value(leftBehind), "0")
	}
	commit()
	s.mirror("")

	commit = s.begin("insert into t values (3)")
	s.sql("insert into t values (4)")
	testkit.Equal(t, "beside an open transaction", s.mirror("").of("t"), "committed by log +1 ~0 -0")
	commit()
	testkit.Equal(t, "after it", s.mirror("").of("t"), "committed by log +1 ~0 -0")

	// What it wrote before the table was published is not in the log.
	s.sql("create table later (id int primary key)")
	commit = s.begin("insert into later values (1)")
	s.mirror("")
	commit()
	s.mirror("")
	testkit.Equal(t, "a table that was published later", s.mirror("").of("later"), "no_changes by log")

	// This commit is in the log, but no snapshot sees it while it waits for a standby.
	s.sql("set synchronous_commit = local", "alter system set synchronous_standby_names = 'absent'", "select pg_reload_conf()")
	waiting, done := services.Connect(t, s.source), make(chan error)
	testkit.Eventually(t, "the setting holds", func() bool { return s.value("current_setting('synchronous_standby_names')") != "" })
	s.sql("checkpoint") // The checkpointer tells the others of it.
	go func() {
		_, err := waiting.Exec(t.Context(), "insert into t values (5)")
		done <- err
	}()
	testkit.Eventually(t, "the commit waits", func() bool {
		return s.value("select count(*) from pg_stat_activity where wait_event = 'SyncRep'") == "1"
	})
	s.sql("insert into t values (6)")
	testkit.Equal(t, "beside a commit that waits", s.mirror("").of("t"), "committed by log +1 ~0 -0")
	s.sql("alter system reset synchronous_standby_names", "select pg_reload_conf()")
	testkit.Check(t, <-done)
	testkit.Equal(t, "after that", s.mirror("").of("t"), "committed by log +1 ~0 -0")

	history := s.loader("table history m.t")
	services.Query(t, server.URL, "select count(pg_logical_emit_message(false, 'noise', repeat('x', 1 << 20))) from generate_series(1, 200)")
	s.sql("checkpoint")
	testkit.Equal(t, "beside a busy database", s.mirror("").Status, "no_changes")
	testkit.Equal(t, "the table's history", s.loader("table history m.t"), history)
	testkit.Equal(t, "whether the slot keeps little", s.value("select pg_current_wal_lsn() - restart_lsn < 1e6 from pg_replication_slots"), "true")

	s.sql("insert into t values (7)", "alter system set max_slot_wal_keep_size = 0", "select pg_reload_conf()")
	testkit.Eventually(t, "the slot is lost", func() bool {
		s.sql("select pg_logical_emit_message(true, 'noise', '')", "select pg_switch_wal()", "checkpoint")
		return s.value("select wal_status from pg_replication_slots") == "lost"
	})
	s.sql("alter system reset max_slot_wal_keep_size", "select pg_reload_conf()")
	s.mirror("", "has removed log")

	s.sql("insert into t values (8)")
	server.NewTimeline(t)
	s.conn = services.Connect(t, s.source)
	testkit.Equal(t, "after a failover", s.mirror("").of("t"), "committed by compare +1 ~0 -0")
}

func TestAllThatIsMissingIsListedWithSQLThatMendsIt(t *testing.T) {
	t.Parallel()
	server := services.PrivatePostgres(t)
	s := siteOn(t, server, "--capture log")
	s.sql("create table t (id int primary key); insert into t values (1); create schema sales; create table sales.leads (id int)")
	admin := s.source
	_, s.source = s.as("grant select on t to ROLE")
	c := s.mirroring("")
	s.ends(c, 1, "wal_level = logical", "REPLICATION;", "GRANT CREATE ON DATABASE", "ALTER TABLE public.t OWNER TO", "GRANT SELECT ON sales.leads")
	testkit.Equal(t, "the publications", s.value("select count(*) from pg_publication"), "0")
	for line := range strings.Lines(c.ErrOut.String()) {
		if _, statements, found := strings.Cut(line, ": "); found && strings.HasPrefix(line, "  ") {
			s.sql(statements)
		}
	}
	server.Restart(t)
	s.conn = services.Connect(t, admin)
	s.mirror("")
	s.sql("create table others (id int primary key); insert into others values (1); grant select on others to public")
	s.mirror("", "must be owner")

	s.sql("alter table t add shown boolean default true, enable row level security, force row level security; create policy p on t using (shown)")
	s.run("--allow-row-security", 0)
	s.sql("update t set shown = false")
	s.run("--allow-row-security", 0)
	testkit.Equal(t, "the rows that a policy hides", s.rows("t", "id"), "")
}

func TestRivalRuns(t *testing.T) {
	t.Parallel()
	s := siteOn(t, services.PrivatePostgres(t, services.Logical...), "--capture log")
	s.sql("create table t (id int primary key); create table calm (id int); create table busy (id int primary key); insert into t values (1); insert into busy values (1)")
	s.mirror("")
	waitsForItsLocks := func() bool {
		return s.value("select count(*) from pg_stat_activity where application_name = 'lakeload' and query = 'ROLLBACK'") != "0"
	}
	commit := s.begin("truncate busy; insert into busy values (2); insert into t values (2)")
	first := s.mirroring("")
	first.Start()
	testkit.Eventually(t, "the first run waits", waitsForItsLocks)
	s.run("", 3, "another run")
	// The run holds no lock while it waits, so this cannot deadlock with it.
	s.sql("alter table calm add v int")

	// A second scheduler with a state store of its own loads newer rows than the first will find in its checkpoints.
	s.sql("insert into t values (3)")
	elsewhere := "--state " + filepath.Join(s.folder, "other.db") + " --commit-timeout 100ms"
	s.run(elsewhere, 4, "kept it locked")
	commit()
	s.ends(first, 3, "another process has loaded")
	s.mirror("")
}
