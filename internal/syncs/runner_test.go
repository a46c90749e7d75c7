package syncs

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option/settings"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/jsonkeys"
	"github.com/lakeload/lakeload/internal/testkit/proxy"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/statemachine"
)

func TestTheWebhookHearsOfFailureAndRecovery(t *testing.T) {
	t.Parallel()
	r := newRig(t, `retries: 3, tables: [{table: shop.b, source: b.csv, schema: id long}, {table: shop.a, source: a.csv}]`)
	r.write("b.csv", "id\n<!channel>\n")
	runner := r.process()
	run := r.run(runner, Request{})
	r.equal([]any{run.Status, outcomes(run), run.Tables[0].Attempts}, []any{Failed, "failed committed", 1})
	if sent := <-r.alerts; sent.Event != eventFailure || !strings.Contains(sent.Text, "&lt;!channel&gt;") || !strings.Contains(sent.Text, "--table shop.b --label "+run.ID+" --config") {
		t.Errorf("got %+v", sent)
	}
	r.run(runner, Request{Tables: []string{"shop.a"}})
	statuses, err := runner.Status(t.Context(), []*Sync{r.sync})
	testkit.Check(r.t, err)
	r.equal([]any{statuses[0].State, statuses[0].Tables[0].RunID, len(r.alerts)}, []any{StateFailing, run.ID, 0})

	r.write("b.csv", "id\n1\n")
	r.run(runner, Request{Tables: []string{"shop.b"}})
	r.run(runner, Request{})
	r.equal([]any{(<-r.alerts).Event, len(r.alerts)}, []any{eventRecovery, 0})
}

func TestTheWebhookAndTheHistoryTellOfChangedColumns(t *testing.T) {
	t.Parallel()
	r := newRig(t, `tables: [{table: shop.a, source: a.csv, evolve: true}]`)
	runner := r.process()
	for _, input := range []string{"id\n1\n", "id,note\n2,x\n", "id,note\n3,y\n"} {
		r.write("a.csv", input)
		r.run(runner, Request{})
	}
	sent := <-r.alerts
	r.equal([]any{sent.Event, sent.Status, len(r.alerts)}, []any{eventSchemaChange, Succeeded, 0})
	r.equal(sent.Text, "Lakeload: sync "+r.sync.Name+" has changed columns to follow its sources.\n• shop.a: added column note (string)")
	runs := testkit.Must(runner.Runs(t.Context(), r.sync.Name, 0))
	r.equal(runs[1].Tables[0].SchemaChanges, []schema.Change{{Kind: schema.Added, Column: "note", To: "string"}})
}

func TestAFailedWebhookKeepsItsAddressSecret(t *testing.T) {
	t.Parallel()
	r := newRig(t, twoTables)
	broken := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer broken.Close()
	r.sync.webhook = broken.URL + "/hunter2"
	run := r.run(r.process(), Request{})
	if text, _ := json.Marshal(run); run.WebhookError == "" || strings.Contains(string(text), "hunter2") {
		t.Errorf("got %s", text)
	}
}

// start runs the sync in the background.
func (r *rig) start(runner *Runner) (wait func() Run) {
	done := make(chan Run, 1)
	go func() {
		run, err := runner.Run(r.t.Context(), r.sync, Request{})
		if err != nil {
			r.t.Error(err)
		}
		done <- run
	}()
	return func() Run { return <-done }
}

func TestASourceThatIsDownIsTriedAgainAfterGrowingPauses(t *testing.T) {
	t.Parallel()
	down := proxy.NewTCP(t, services.Postgres(t), func([]byte) proxy.Action { return proxy.CutBefore })
	r := newRig(t, `retries: 3, tables: [{table: shop.a, source: "`+down.URL+`", query: SELECT 1 AS id}]`)
	wait := r.start(r.process())
	r.idle(1)
	r.clock.set(r.clock.Now().Add(firstPause))
	r.idle(1)
	down.SetRule(nil)
	r.clock.set(r.clock.Now().Add(firstPause))
	r.equal(r.clock.sleepers(), 1)
	r.clock.set(r.clock.Now().Add(3 * firstPause))
	run := wait()
	r.equal([]any{outcomes(run), run.Tables[0].Attempts, len(r.alerts)}, []any{"committed", 3, 0})
}

func TestAnUnknownOutcomeIsNeverLoadedTwice(t *testing.T) {
	t.Parallel()
	for _, retries := range []string{"0", "1"} {
		t.Run(retries, func(t *testing.T) {
			r := newRig(t, `retries: `+retries+`, tables: [{table: public.a, source: a.csv, commit-timeout: 1ms}]`)
			target := r.loseTargetAtCopy()
			runner := r.process()
			wait := r.start(runner)
			if retries == "0" {
				run := wait()
				r.equal([]any{outcomes(run), strings.HasPrefix(run.Tables[0].NextCommand, "loader stream commit ")}, []any{"unknown", true})
				wait = func() Run { return r.run(runner, Request{}) }
			} else {
				r.idle(1)
			}
			target.SetRule(nil)
			r.write("a.csv", "id\n2\n3\n")
			r.clock.set(r.clock.Now().Add(firstPause))
			r.equal([]any{wait().Status, r.rows("public.a")}, []any{Succeeded, 1})
		})
	}
}

func TestTheTimeoutStopsARun(t *testing.T) {
	t.Parallel()
	r := newRig(t, `timeout: 1h, retries: 3, tables: [{table: shop.a, source: a.csv},
		{table: shop.b, source: "`+services.Postgres(t)+`", query: "SELECT pg_sleep(600)::text AS slow"}, {table: shop.c, source: a.csv}]`)
	runner := r.process()
	runner.Watch = func() (*load.Observer, func()) {
		return &load.Observer{OnStep: func(string) {
			if tables, _ := runner.Client.Tables(t.Context()); len(tables) > 0 {
				r.clock.set(r.clock.Now().Add(time.Hour))
			}
		}}, func() {}
	}
	run := r.run(runner, Request{})
	r.equal([]any{outcomes(run), run.Tables[1].State, (<-r.alerts).Event}, []any{"committed failed failed", statemachine.Cancelled, eventFailure})
	for _, table := range run.Failures() {
		r.equal(table.Error.Message, "the sync's timeout of 1h0m0s passed before this table was loaded")
	}
}

func TestATakeoverDoesNotRestartTheTimeout(t *testing.T) {
	t.Parallel()
	for passed, want := range map[time.Duration]string{59 * time.Minute: "committed", time.Hour: "failed"} {
		r := newRig(t, `timeout: 1h, `+oneTable)
		runner := r.process()
		wanted, err := runner.newRun(r.sync, Request{}, time.Time{})
		testkit.Check(r.t, err)
		begun, _, err := runner.begin(t.Context(), r.sync, wanted)
		testkit.Check(r.t, err)
		testkit.Check(r.t, begun.lease.save(t.Context(), begun.run, 0))
		r.clock.set(r.clock.Now().Add(passed))
		taken, _, err := runner.begin(t.Context(), r.sync, Run{})
		testkit.Check(r.t, err)
		run, err := taken.execute(t.Context())
		testkit.Check(r.t, err)
		r.equal([]any{run.ID, outcomes(run), run.Finished.IsZero()}, []any{wanted.ID, want, false})
	}
}

func TestStoredKeysAreExplicit(t *testing.T) { jsonkeys.Explicit(t, Run{}) }

func TestOldRunsAreDeleted(t *testing.T) {
	t.Parallel()
	r := newRig(t, `retention: 2d, `+oneTable)
	runner := r.process()
	for _, kept := range []int{1, 2, 2} {
		r.run(runner, Request{})
		r.equal(len(r.history()), kept)
		store, err := runner.Client.Store(t.Context(), false)
		testkit.Check(r.t, err)
		testkit.Check(r.t, store.ShiftClock(t.Context(), 25*time.Hour))
	}
}

func TestTheExampleRuns(t *testing.T) {
	r, database := newRig(t, oneTable), services.Postgres(t)
	t.Setenv("SHOP_DB", database)
	t.Setenv("ALERT_URL", r.sync.webhook)
	db := services.Connect(t, database)
	_, err := db.Exec(t.Context(), `CREATE TABLE customers AS SELECT i AS customer_id, 'DE' AS country, now() AS updated_at FROM generate_series(1, 3) i`)
	testkit.Check(r.t, err)
	file, err := settings.ReadFile("../../examples/lakeload.yaml")
	testkit.Check(r.t, err)
	all, err := Parse(file)
	testkit.Check(r.t, err)
	r.sync = all[0]
	r.equal(outcomes(r.run(r.process(), Request{})), "committed committed committed")
	again := r.run(r.process(), Request{})
	r.equal([]any{outcomes(again), r.rows("shop.customers")}, []any{"no_changes committed no_changes", 3})
	if stored, _ := json.Marshal(again); strings.Contains(string(stored), services.PostgresPassword) {
		t.Errorf("the password is in %s", stored)
	}
}
