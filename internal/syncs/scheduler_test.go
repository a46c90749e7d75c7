package syncs

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

const (
	berlin    = `schedule: "30 2 * * *", timezone: Europe/Berlin, `
	oneTable  = `tables: [{table: shop.a, source: a.csv}]`
	twoTables = `tables: [{table: shop.a, source: a.csv}, {table: shop.b, source: b.csv}]`
)

func TestTwoSchedulersRunEachTimeOnceAcrossClockChanges(t *testing.T) {
	t.Parallel()
	for start, want := range map[string][]string{
		"2027-03-26 12:00": {"03-27 01:30 succeeded", "03-28 01:00 succeeded", "03-29 00:30 succeeded"},
		"2027-10-29 12:00": {"10-30 00:30 succeeded", "10-31 00:30 succeeded", "11-01 01:30 succeeded"},
	} {
		t.Run(start, func(t *testing.T) {
			r := newRig(t, berlin+oneTable)
			r.config.State = services.Postgres(t)
			r.clock.set(at(start))
			r.serve(r.process())
			r.serve(r.process())
			for range 3 * 48 {
				r.idle(2)
				r.clock.set(r.clock.Now().Add(30 * time.Minute))
			}
			r.idle(2)
			r.equal(r.history(), want)
			r.equal(r.rows("shop.a"), 3)
		})
	}
}

func TestMissedRunsAreMadeUpForOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, berlin+oneTable)
	for _, c := range []struct {
		now  string
		want []string
	}{
		{"2027-01-01 12:00", nil},
		{"2027-01-09 12:00", []string{"01-09 01:30 succeeded"}},
		{"2027-01-09 13:00", []string{"01-09 01:30 succeeded"}},
	} {
		r.clock.set(at(c.now))
		stop := r.serve(r.process())
		r.idle(1)
		stop()
		r.equal(r.history(), c.want)
	}
}

// stalled returns a runner that stands still after its nth load until released.
func (r *rig) stalled(nth int) (runner *Runner, reached chan struct{}, release func()) {
	runner, reached = r.process(), make(chan struct{})
	gate := make(chan struct{})
	runner.Watch = func() (*load.Observer, func()) {
		// It stops after the load, so the commit is made and the run has not recorded it.
		return &load.Observer{}, func() {
			if nth--; nth == 0 {
				close(reached)
				<-gate
			}
		}
	}
	return runner, reached, sync.OnceFunc(func() { close(gate) })
}

func TestARunWhoseProcessDiedIsTakenOver(t *testing.T) {
	t.Parallel()
	r := newRig(t, berlin+`tables: [{table: shop.a, source: a.csv}, {table: shop.b, source: b.csv}, {table: shop.c, source: a.csv}]`)
	r.config.State = services.Postgres(t)
	r.write("b.csv", "id\n1\n")
	dying, reached, release := r.stalled(2)
	r.serve(dying)
	t.Cleanup(release)
	r.idle(1)
	r.clock.set(at("2027-03-27 01:30"))
	<-reached

	heir := r.process()
	r.serve(heir)
	r.idle(1)
	_, err := heir.Run(t.Context(), r.sync, Request{})
	r.equal(errors.Is(err, fault.Busy), true)
	r.equal(r.history(), []string{"03-27 01:30 running"})

	testkit.Check(r.t, dying.Client.Close())
	store, err := heir.Client.Store(t.Context(), false)
	testkit.Check(r.t, err)
	testkit.Check(r.t, store.ShiftClock(t.Context(), 2*engine.RunTTL))
	r.equal(r.history(), []string{"03-27 01:30 interrupted"})
	r.write("b.csv", "id\n2\n3\n")
	r.clock.set(r.clock.Now().Add(pollInterval))
	r.idle(1)
	runs, err := heir.Runs(t.Context(), "nightly", 0)
	testkit.Check(r.t, err)
	r.equal([]any{len(runs), runs[0].Status, outcomes(runs[0])}, []any{1, Succeeded, "committed already_committed committed"})
	r.equal([]int{r.rows("shop.a"), r.rows("shop.b"), r.rows("shop.c")}, []int{1, 1, 1})
}

func TestAStoppedSchedulerLeavesItsRunToTheNextCommand(t *testing.T) {
	t.Parallel()
	r := newRig(t, twoTables)
	r.write("b.csv", "id\n1\n")
	runner, reached, release := r.stalled(1)
	scheduler := NewScheduler(runner, []*Sync{r.sync})
	started, err := scheduler.Start(t.Context(), "nightly", Request{})
	testkit.Check(r.t, err)
	<-reached
	_, err = scheduler.Start(t.Context(), "nightly", Request{})
	r.equal(errors.Is(err, fault.Busy), true)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	go func() {
		<-scheduler.halted.Done()
		release()
	}()
	testkit.Check(r.t, scheduler.Run(ctx, 0))
	_, err = scheduler.Start(t.Context(), "nightly", Request{})
	r.equal(errors.Is(err, fault.Unavailable), true)
	r.equal(r.history(), []string{"01-01 00:00 interrupted"})

	run := r.run(r.process(), Request{})
	r.equal([]any{run.ID, outcomes(run), r.rows("shop.a"), len(r.alerts)}, []any{started.ID, "committed committed", 1, 0})
}
