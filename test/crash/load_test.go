//go:build linux

package crash

import (
	"context"
	"errors"
	"regexp"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/statemachine"
)

func TestAKilledLoadIsResumed(t *testing.T) {
	crashLoads(t, killed, (*aftermath).resume, "create|scattered|append|evolve|overwrite|upsert|-on-|iceberg/(writers|rejects)")
}

func TestAKilledLoadIsCancelled(t *testing.T) {
	crashLoads(t, killedSparingly, (*aftermath).cancel, "postgres/append|iceberg/(create|copy)")
}

func TestALoadIsResumedAfterAPowerLoss(t *testing.T) {
	crashLoads(t, powerLoss, (*aftermath).resume, "postgres/append|iceberg")
}

func TestALoadIsResumedAfterAPartialPowerLoss(t *testing.T) {
	crashLoads(t, partialLoss, (*aftermath).resume, "iceberg/(create|append|merge)")
}

// aftermath is what one crash of a load left.
type aftermath struct {
	*site
	loadCase
	told progress
	// stream is nil if the crash came before there was one.
	stream *engine.Stream
	client *engine.Client
}

// crashLoads has settle end the stream that each crash left, and say in which state.
// Without -full it takes only the cases that match quick.
func crashLoads(t *testing.T, f fate, settle func(*aftermath) statemachine.State, quick string) {
	t.Parallel()
	for _, c := range loadCases {
		if !isTaken(c.name, quick) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.crashOn(c.newSite(t), f, settle)
		})
	}
}

func (c loadCase) crashOn(s *site, f fate, settle func(*aftermath) statemachine.State) {
	a := &aftermath{site: s, loadCase: c}
	if c.before != nil {
		a.load(*c.before)
	}
	a.atEveryPoint(f, s.seams, func(ctx context.Context, client *engine.Client) error {
		a.told = progress{}
		return s.runJob(ctx, client, c.job, &a.told)
	}, func(n int, succeeded bool) { a.carryOn(n, succeeded, settle) })
}

func isTaken(name, quick string) bool { return *full || regexp.MustCompile(quick).MatchString(name) }

func (a *aftermath) carryOn(n int, succeeded bool, settle func(*aftermath) statemachine.State) {
	var state statemachine.State
	var settled *node
	a.with(func(client *engine.Client) {
		if state = a.attach(client); succeeded {
			testkit.Equal(a.t, "the state of a commit that was reported", state, statemachine.CommitSuccess)
		}
		a.wantContentOf(state)
		a.wantRejectsOf(state)
		if a.stream != nil {
			a.passTime(client, time.Minute)
		}
		if state = settle(a); state == "" {
			return
		}
		settled = a.image()
		a.collect(client)
		a.wantExactFiles()
		a.wantContentOf(state)
		a.wantRejectsOf(state)
	})
	if state == "" {
		return
	}
	a.askPyIceberg(n, a.contentOf(state))
	if a.bucket == nil {
		a.wantToOutlastPowerLoss(settled, state)
	}
}

// wantToOutlastPowerLoss fails if the second client relied on what the first wrote and never synced.
func (a *aftermath) wantToOutlastPowerLoss(settled *node, state statemachine.State) {
	testkit.Check(a.t, a.drive.restore(settled.afterPowerLoss(nil)))
	a.with(func(client *engine.Client) {
		stream, err := client.AttachStream(a.t.Context(), a.told.streamID)
		testkit.Check(a.t, err)
		a.client, a.stream = client, stream
		testkit.Equal(a.t, "the state after a later power loss", a.state(), state)
		a.wantRejectsOf(state)
		if a.isIceberg() {
			a.wantContentOf(state)
		}
	})
}

// attach finds the stream by its label, and returns its state, or "" if there is none.
func (a *aftermath) attach(client *engine.Client) statemachine.State {
	stream, err := client.AttachLabel(a.t.Context(), a.table(), a.job.label)
	if a.client, a.stream = client, stream; errors.Is(err, fault.NotFound) && a.told.streamID == "" {
		return ""
	}
	testkit.Check(a.t, err)
	if a.told.streamID != "" {
		testkit.Equal(a.t, "the stream that has the label", stream.ID(), a.told.streamID)
	}
	a.told.streamID = stream.ID()
	return a.state()
}

func (a *aftermath) state() statemachine.State {
	record, err := a.stream.Record(a.t.Context())
	testkit.Check(a.t, err)
	return record.State
}

func (a *aftermath) contentOf(state statemachine.State) content {
	if state == statemachine.CommitSuccess {
		return a.new
	}
	return a.old
}

// wantContentOf holds the table to what a state says. Only COMMIT_SUBMITTED leaves that open.
func (a *aftermath) wantContentOf(state statemachine.State) {
	a.t.Helper()
	got := a.content(a.client)
	if state == statemachine.CommitSubmitted && got != a.old {
		// On PostgreSQL the dead client's commit may have landed between two queries.
		got, state = a.content(a.client), statemachine.CommitSuccess
	}
	testkit.Equal(a.t, "the table of a stream that is "+string(state), got, a.contentOf(state))
}

// passTime moves the store's clock, by which leases and claims end.
func (s *site) passTime(client *engine.Client, by time.Duration) {
	store, err := client.Store(s.t.Context(), false)
	testkit.Check(s.t, err)
	testkit.Check(s.t, store.ShiftClock(s.t.Context(), by))
}

func (a *aftermath) resume() statemachine.State {
	status := load.Committed
	if a.stream != nil && a.state() == statemachine.CommitSuccess {
		status = load.AlreadyCommitted
	}
	again := a.finish(a.client, a.job)
	if replaced := a.startsOver() && a.stream != nil && a.state() == statemachine.Cancelled; a.stream != nil && !replaced {
		testkit.Equal(a.t, "the stream that was resumed", again.streamID, a.stream.ID())
	}
	if unfinished := a.job.rows() - a.told.finished; again.read > unfinished {
		a.t.Fatalf("%d rows were read again, though the unfinished slots had only %d", again.read, unfinished)
	}
	// An OVERWRITE or an UPSERT that applied twice would leave the same rows, but other counts.
	testkit.Equal(a.t, "counts", again.report.Rows, a.counts)
	testkit.Equal(a.t, "the status after resuming", again.report.Status, status)
	testkit.Equal(a.t, "the state after resuming", again.report.State, statemachine.CommitSuccess)
	a.told = again
	return again.report.State
}

func (a *aftermath) cancel() statemachine.State {
	if a.stream == nil {
		return ""
	}
	state, err := a.stream.Cancel(a.t.Context(), "its process died")
	// Nothing can fence a commit that creates an Iceberg table, so that one can only be finished.
	if errors.Is(err, fault.OutcomeUnknown) && a.before == nil && a.isIceberg() {
		return a.resume()
	}
	testkit.Check(a.t, err)
	if state != statemachine.CommitSuccess {
		testkit.Equal(a.t, "the state after a cancel", state, statemachine.Cancelled)
	}
	return state
}
