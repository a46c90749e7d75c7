package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/postgres"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/proxy"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/statemachine"
)

func (h *harness) await(query string) {
	h.Helper()
	testkit.Eventually(h, query, func() (met bool) {
		testkit.Check(h, h.conn.QueryRow(h.Context(), "SELECT EXISTS ("+query+")").Scan(&met))
		return met
	})
}

func TestAViolationNamesTheRowAndARetrySucceeds(t *testing.T) {
	h := newHarness(t, `CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (4, 'in the way')`)
	s := h.begin(commit.Append, "public.t", "").write("1|a", "2|b").write("3|c", "4|d", "5|e")
	s.fails(fault.Refused, "t_pkey", "Key (id)=(4) already exists", `the row is (id=4, v="d")`)
	h.holds("t", `(4,"in the way")`)
	h.holds("(SELECT outcome FROM lakeload.ledger)", "(aborted)")

	h.exec("DELETE FROM t")
	_, err := h.store.Retry(t.Context(), s.id, "again")
	testkit.Check(h, err)
	testkit.Check(h, h.store.Submit(t.Context(), "again", nil))
	if counts, failure := h.run(commit.Submission{Store: h.store, Target: h.target, StreamID: "again", Spec: &s.spec}); counts.Inserted != 5 {
		t.Fatalf("got %+v, %v", counts, failure)
	}
	history, err := h.target.History(t.Context(), "public.t")
	if err != nil || len(history) != 1 || history[0].StreamID != "again" || history[0].Label != "label-"+s.id || history[0].Counts.Inserted != 5 {
		t.Fatalf("the history is %+v, %v", history, err)
	}
	swept, err := h.target.Sweep(t.Context(), commit.Leftovers{StreamID: s.id, Spec: &s.spec})
	if _, gone := os.Stat(s.spec.Folder); err != nil || swept.Files != 2 || gone == nil {
		t.Fatalf("swept %+v, %v", swept, err)
	}
}

func TestTheGuardRunsAgainUnderTheLock(t *testing.T) {
	h := newHarness(t, `CREATE TABLE t (id int); INSERT INTO t VALUES (1)`)
	job := h.begin(commit.Overwrite, "public.t", "").write("2").submit()
	job.Guard = func(ctx context.Context, _ *statemachine.Stream) error {
		var locked bool
		err := h.conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 't'::regclass AND mode = 'ShareRowExclusiveLock')`).Scan(&locked)
		if locked {
			return fault.New(fault.Overtaken, "too late")
		}
		return err
	}
	if _, failure := h.run(job); failure == nil || failure.Code != fault.Overtaken {
		t.Fatalf("got %v", failure)
	}
	h.holds("t", "(1)")
}

func TestAFailedLoadLeavesNoTable(t *testing.T) {
	h := newHarness(t, "")
	h.begin(commit.Append, "shop.t", "v string").write("\x00").fails(fault.Refused)
	s := h.begin(commit.Append, "shop.t", "v string").write("a")
	testkit.Check(h, os.RemoveAll(s.spec.Folder))
	s.fails(fault.Refused, "staged file is missing")
	h.holds("(SELECT FROM pg_namespace WHERE nspname = 'shop')")
}

func TestTheLedgerDecides(t *testing.T) {
	h := newHarness(t, "CREATE TABLE t (id int); INSERT INTO t VALUES (1)")
	ctx, s := t.Context(), h.begin(commit.Overwrite, "public.t", "")
	session := h.target.Begin(&commit.Job{StreamID: s.id, Spec: &s.spec, Options: commit.Options{AllowEmpty: true},
		Files: func(context.Context) iter.Seq2[datafile.File, error] { return func(func(datafile.File, error) bool) {} }})
	load := func() commit.View {
		view, err := session.Load(ctx)
		testkit.Check(h, err)
		return view
	}
	fenced, err := load().Plan(ctx)
	testkit.Check(h, err)
	if load().Fate(fenced.Intent()) != commit.Pending {
		t.Fatal("a commit that was not fenced is not pending")
	}
	testkit.Check(h, load().Fence(ctx, fenced.Intent()))
	if _, err := fenced.Send(ctx); !errors.Is(err, fault.Unavailable) || load().Fate(fenced.Intent()) != commit.Dead {
		t.Fatalf("a fenced commit: got %v", err)
	}
	h.holds("t", "(1)")

	later, err := load().Plan(ctx)
	testkit.Check(h, err)
	testkit.Check(h, load().Fence(ctx, fenced.Intent()))
	result, err := later.Send(ctx)
	testkit.Check(h, err)
	h.exec("INSERT INTO t VALUES (2)")
	if _, err := later.Send(ctx); !errors.Is(err, fault.Unavailable) {
		t.Fatalf("a repeated commit: got %v", err)
	}
	h.holds("t", "(2)")
	testkit.Check(h, load().Fence(ctx, later.Intent()))
	if h.exec("DROP TABLE t"); !reflect.DeepEqual(load().Applied(), result) {
		t.Fatalf("the ledger has %+v, want %+v", load().Applied(), result)
	}
}

// The trigger stalls the COPY for as long as the test holds an advisory lock.
const stalling = `CREATE TABLE t (id int); INSERT INTO t VALUES (0); SELECT pg_advisory_lock(1);
	CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN SET LOCAL lock_timeout = 0; PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
	CREATE TRIGGER stall BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = 2) EXECUTE FUNCTION stall()`

const stalled = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory' AND query LIKE 'COPY%'"

func (s *stream) start() <-chan statemachine.State {
	job, ended := s.submit(), make(chan statemachine.State, 1)
	go func() {
		record, err := commit.Run(s.Context(), job)
		if err != nil || record.Failure != nil {
			s.Errorf("the commit: %v, %v", err, record.Failure)
		}
		ended <- record.State
	}()
	return ended
}

func TestCancelStopsARunningCopy(t *testing.T) {
	h := newHarness(t, stalling)
	s := h.begin(commit.Overwrite, "public.t", "").write("1", "2")
	ended := s.start()
	h.await(stalled)
	h.holds("t", "(0)")
	if _, err := h.connect().Exec(t.Context(), "SET lock_timeout = 20; INSERT INTO t VALUES (9)"); err == nil {
		t.Error("an OVERWRITE let another writer in")
	}
	_, err := h.store.Cancel(t.Context(), s.id, "")
	testkit.Check(h, err)
	if state := <-ended; state != statemachine.Cancelled {
		t.Fatalf("the stream is %s", state)
	}
	h.holds("t", "(0)")
}

func TestALostConnectionIsRetried(t *testing.T) {
	h := newHarness(t, stalling)
	ended := h.begin(commit.Append, "public.t", "").write("1", "2").start()
	h.await(stalled)
	h.exec(strings.Replace(stalled, "SELECT", "SELECT pg_terminate_backend(pid)", 1) + "; SELECT pg_advisory_unlock(1)")
	<-ended
	h.holds("t", "(0)", "(1)", "(2)")
}

func TestCreatorsRaceBehindAPooler(t *testing.T) {
	h := harnessAt(t, services.PgBouncer(t, services.Postgres(t)), "")
	var streams []*stream
	var want []string
	for i := range 6 {
		s := h.begin(commit.Upsert, fmt.Sprint("shop.t", i%2), "id int").key("id").write("0", fmt.Sprint(i+1))
		streams, want = append(streams, s), append(want, fmt.Sprintf("(%d)", i+1))
	}
	var racers sync.WaitGroup
	for _, s := range streams {
		ended := s.start()
		racers.Go(func() { <-ended })
	}
	racers.Wait()
	h.holds("(TABLE shop.t0 UNION ALL TABLE shop.t1)", append(want, "(0)", "(0)")...)
}

func TestCheckpoints(t *testing.T) {
	h := newHarness(t, "CREATE TABLE t (id int)")
	change := func(row string, c commit.CheckpointChange) *stream {
		s := h.begin(commit.Append, "public.t", "").write(row)
		c.Name, c.Source, s.checkpoint = "files", "drop", &c
		return s
	}
	expect := func(table string, want ...commit.Checkpoint) {
		t.Helper()
		if got, err := h.target.Checkpoints(t.Context(), table); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("got %v, %v, want %v", got, err, want)
		}
	}
	one := commit.Counts{Inserted: 1}
	expect("public.t")
	first := change("1", commit.CheckpointChange{Value: []byte(`{"b":1,"a":"\u0000"}`), Entry: []byte{0}})
	first.commits(one)
	expect("public.t", commit.Checkpoint{Name: "files", Source: "drop", Value: []byte(`{"b":1,"a":"\u0000"}`), Log: [][]byte{{0}}, Version: first.id})
	change("9", commit.CheckpointChange{Value: []byte(`9`)}).fails(fault.CheckpointMoved)
	second := change("2", commit.CheckpointChange{From: first.id, Value: []byte(`2`), Entry: []byte{1}})
	second.commits(one)

	h.exec("ALTER TABLE t RENAME TO old; CREATE TABLE t (id int)")
	expect("public.old", commit.Checkpoint{Name: "files", Source: "drop", Value: []byte(`2`), Log: [][]byte{{0}, {1}}, Version: second.id})
	expect("public.t")
	h.exec("DROP TABLE t; ALTER TABLE old RENAME TO t; DELETE FROM lakeload.checkpoint_log WHERE number = 1")
	if _, err := h.target.Checkpoints(t.Context(), "public.t"); err == nil {
		t.Fatal("a log with a missing entry was read")
	}
	third := change("3", commit.CheckpointChange{From: second.id, Value: []byte(`3`), ClearLog: true, Entry: []byte{2}})
	third.commits(one)
	expect("public.t", commit.Checkpoint{Name: "files", Source: "drop", Value: []byte(`3`), Log: [][]byte{{2}}, Version: third.id})
	change("4", commit.CheckpointChange{From: third.id}).commits(one)
	expect("public.t")
	h.holds("t", "(1)", "(2)", "(3)", "(4)")
}

func TestWrongCredentialsNameTheSettingAndNoSecret(t *testing.T) {
	_, host, _ := strings.Cut(services.Postgres(t), "@")
	h := open(t, postgres.Config{Address: "postgres://nobody:hunter2@" + host})
	_, err := h.target.Tables(t.Context())
	if !errors.Is(err, fault.Denied) || !strings.Contains(err.Error(), "--target") || strings.Contains(err.Error()+h.target.Identity(), "hunter2") {
		t.Fatalf("got %v", err)
	}
}

// The connection breaks at each step of a commit in turn, before or after the server gets it.
func TestEveryBreakInTheConnection(t *testing.T) {
	url := services.Postgres(t)
	flaky := proxy.NewTCP(t, url, nil)
	h := open(t, postgres.Config{Address: flaky.URL, Staging: t.TempDir()})
	h.url = url
	h.conn = h.connect()
	h.exec("CREATE TABLE t (id int)")
	var want []string
	for _, action := range []proxy.Action{proxy.CutBefore, proxy.CutAfter} {
		for _, text := range []string{"LOCK TABLE", "FROM STDIN", "PGCOPY", "commit\x00"} {
			for nth := 1; ; nth++ {
				job := h.begin(commit.Append, "public.t", "").write(fmt.Sprint(len(want))).submit()
				want = append(want, fmt.Sprintf("(%d)", len(want)))
				before := flaky.Faults.Load()
				flaky.SetRule(proxy.At(text, nth, action))
				counts, failure := h.run(job)
				if flaky.SetRule(nil); counts.Inserted != 1 {
					t.Fatalf("a break at %q number %d: got %+v, %v", text, nth, counts, failure)
				}
				if flaky.Faults.Load() == before {
					break
				}
			}
		}
	}
	if h.holds("t", want...); flaky.Faults.Load() < 8 {
		t.Fatalf("there were only %d breaks", flaky.Faults.Load())
	}
}
