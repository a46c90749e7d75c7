package syncs

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/proxy"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// loseTargetAtCopy loads into a database that stops answering at the first COPY.
func (r *rig) loseTargetAtCopy() *proxy.TCP {
	lost := false
	target := proxy.NewTCP(r.t, services.Postgres(r.t), func(sent []byte) proxy.Action {
		if lost = lost || strings.Contains(strings.ToUpper(string(sent)), "FROM STDIN"); lost {
			return proxy.CutAfter
		}
		return proxy.Pass
	})
	r.config.Database = target.URL
	return target
}

// leaveInDoubt makes a run whose last table, public.a, has a commit of one row with no known outcome. Then the target
// works again, and a.csv has two other rows. The sync's first table is public.b, which the run leaves out.
// meanwhile runs while the target is still down.
func leaveInDoubt(t *testing.T, label string, meanwhile ...func(*rig, *Runner)) (*rig, *Runner, Run) {
	t.Parallel()
	r := newRig(t, `tables: [{table: public.b, source: a.csv}, {table: public.a, source: a.csv, commit-timeout: 1ms}]`)
	target := r.loseTargetAtCopy()
	runner := r.process()
	run := r.run(runner, Request{Tables: []string{"public.a"}, Label: label})
	r.equal(outcomes(run), "unknown")
	for _, step := range meanwhile {
		step(r, runner)
	}
	target.SetRule(nil)
	r.write("a.csv", "id\n2\n3\n")
	return r, runner, run
}

func TestANewLabelLoadsAfterSettlingAnUnknownOutcome(t *testing.T) {
	r, runner, _ := leaveInDoubt(t, "first")
	run := r.run(runner, Request{Tables: []string{"public.a"}, Label: "second"})
	r.equal([]any{outcomes(run), r.rows("public.a")}, []any{"committed", 3})
}

func TestRunsThatCannotSettleACommitDoNotRestartTheRepeatWindow(t *testing.T) {
	request := Request{Tables: []string{"public.a"}}
	r, runner, _ := leaveInDoubt(t, "", func(r *rig, runner *Runner) {
		r.clock.set(r.clock.Now().Add(resumeWindow))
		r.equal(outcomes(r.run(runner, request)), "unknown")
	})
	r.equal([]any{outcomes(r.run(runner, request)), r.rows("public.a")}, []any{"committed", 3})
}

func TestARunThatStopsEarlyKeepsAnUnknownOutcome(t *testing.T) {
	r, runner, doubtful := leaveInDoubt(t, "")
	ctx, cancel := context.WithCancel(t.Context())
	runner.OnTable = func(Run, TableResult) { cancel() }
	stopped, err := runner.Run(ctx, r.sync, Request{})
	testkit.Check(r.t, err)
	r.equal(outcomes(stopped), "committed unknown")
	run := r.run(runner, Request{Tables: []string{"public.a"}})
	r.equal([]any{run.Tables[0].StreamID, r.rows("public.a")}, []any{doubtful.Tables[0].StreamID, 1})
}

func TestATableThatIsGivenUpAtATakeoverIsNotFailedIfItsCommitWasSent(t *testing.T) {
	for name, change := range map[string]func(*Sync, *TableResult){
		"killed again and again": func(_ *Sync, result *TableResult) { result.Attempts = maxTakeovers + 1 },
		"entry removed":          func(sync *Sync, _ *TableResult) { sync.Entries = sync.Entries[:1] },
	} {
		t.Run(name, func(t *testing.T) {
			r, runner, doubtful := leaveInDoubt(t, "same")
			wanted, err := runner.newRun(r.sync, Request{Tables: []string{"public.a"}, Label: "same"}, time.Time{})
			testkit.Check(r.t, err)
			wanted.Tables[0].Status, wanted.Tables[0].Attempts = TableRunning, 1
			change(r.sync, &wanted.Tables[0])
			taken, _, err := runner.begin(t.Context(), r.sync, wanted)
			testkit.Check(r.t, err)
			run, err := taken.execute(t.Context())
			testkit.Check(r.t, err)
			r.equal([]any{run.Tables[0].Status, run.Tables[0].StreamID}, []any{load.Unknown, doubtful.Tables[0].StreamID})
		})
	}
}

func TestATableThatIsGivenUpAtATakeoverKeepsAnEarlierRunsUnknownOutcome(t *testing.T) {
	r, runner, doubtful := leaveInDoubt(t, "")
	request := Request{Tables: []string{"public.a"}}
	wanted, err := runner.newRun(r.sync, request, time.Time{})
	testkit.Check(r.t, err)
	wanted.Tables[0].Status, wanted.Tables[0].Attempts = TableRunning, 1
	taken, _, err := runner.begin(t.Context(), r.sync, wanted)
	testkit.Check(r.t, err)
	r.sync.Timeout = time.Minute
	r.clock.set(r.clock.Now().Add(time.Minute))
	late, err := taken.execute(t.Context())
	testkit.Check(r.t, err)
	next := r.run(runner, request)
	r.equal([]any{outcomes(late), next.Tables[0].StreamID, r.rows("public.a")}, []any{"unknown", doubtful.Tables[0].StreamID, 1})
}

func TestTheCommandThatMendsATableLoadsEachRowOnce(t *testing.T) {
	for name, c := range map[string]struct {
		tables, label string
		failed, rows  int
	}{
		"two appends":             {`tables: [{table: shop.b, source: a.csv}, {table: shop.b, source: b.csv}]`, "", 1, 2},
		"an overwrite, an append": {`tables: [{table: shop.b, source: b.csv, mode: overwrite}, {table: shop.b, source: a.csv}]`, "", 2, 2},
		"the same, labelled":      {`tables: [{table: shop.b, source: b.csv, mode: overwrite}, {table: shop.b, source: a.csv}]`, "day-1", 2, 2},
		"a labelled run":          {twoTables, "day-1", 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, c.tables)
			runner := r.process()
			failures := r.run(runner, Request{Label: c.label}).Failures()
			r.equal(len(failures), c.failed)
			r.write("b.csv", "id\n2\n")
			_, rest, _ := strings.Cut(failures[0].NextCommand, " --label ")
			label, _, _ := strings.Cut(rest, " ")
			r.equal(r.run(runner, Request{Tables: []string{"shop.b"}, Label: label}).Status, Succeeded)
			if c.label != "" {
				r.run(runner, Request{Label: c.label})
			}
			r.equal(r.rows("shop.b"), c.rows)
		})
	}
}
