package commit_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/statemachine"
)

// world is a real store and a fake target, in a bubble where sleeping takes no time.
type world struct {
	*testing.T
	commit.Submission
	table *fake
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		store, err := statemachine.Open(t.Context(), ":memory:", statemachine.Options{})
		w := &world{T: t}
		w.ok(err)
		defer store.Close()
		w.Store = store
		w.submit(0)
		test(w)
	})
}

func (w *world) ok(err error) {
	if w.Helper(); err != nil {
		w.Error(err)
	}
}

// submit starts afresh, with a new stream and a new table.
func (w *world) submit(number int) {
	ctx := w.Context()
	w.table = &fake{}
	w.Submission = commit.Submission{Store: w.Store, Target: w.table, StreamID: fmt.Sprint(number)}
	_, _, err := w.Store.Create(ctx, statemachine.Stream{ID: w.StreamID, Target: "fake", Table: "a.b", TableUUID: tableUUID})
	w.ok(err)
	attempt, err := w.Store.OpenSlot(ctx, w.StreamID, 0, false)
	w.ok(errors.Join(err, w.Store.FinishSlot(ctx, w.StreamID, 0, attempt, nil, [][]byte{[]byte("{}")}),
		w.Store.Seal(ctx, w.StreamID, nil), w.Store.Submit(ctx, w.StreamID, nil)))
}

func (w *world) cancel() {
	_, err := w.Store.Cancel(w.Context(), w.StreamID, "")
	w.ok(err)
}

func (w *world) endsAs(state statemachine.State, applied int) statemachine.Stream {
	w.Helper()
	stream, err := commit.Run(w.Context(), w.Submission)
	if err != nil || stream.State != state || w.table.applied != applied {
		w.Fatalf("got %s (%v, %v), applied %d times; want %s", stream.State, stream.Failure, err, w.table.applied, state)
	}
	return stream
}

func TestTheTimeLimitBoundsOnlyRetrying(t *testing.T) {
	inWorld(t, func(w *world) {
		tries := 0
		w.TimeLimit = time.Second
		w.table.planning = func(ctx context.Context) error {
			time.Sleep(5 * time.Second)
			if tries++; tries == 1 {
				return errUnclear
			}
			return ctx.Err()
		}
		w.endsAs(statemachine.CommitSuccess, 1)

		w.submit(1)
		w.TimeLimit, w.table.sending = time.Second, func(context.Context) error { return errUnclear }
		if stream := w.endsAs(statemachine.CommitFailed, 0); stream.Failure.Code != fault.Unavailable || w.table.sequence != 1 {
			w.Errorf("got %v, with %d fences", stream.Failure, w.table.sequence)
		}
	})
}

func TestCancelStopsARunningStep(t *testing.T) {
	inWorld(t, func(w *world) {
		stall := func(ctx context.Context) error {
			w.cancel()
			<-ctx.Done()
			return ctx.Err()
		}
		w.table.planning = stall
		w.endsAs(statemachine.Cancelled, 0)
		fences := w.table.sequence
		w.submit(1)
		w.table.sending = stall
		if w.endsAs(statemachine.Cancelled, 0); fences != 0 || w.table.sequence != 1 {
			w.Errorf("%d fences before an intent, and %d after one", fences, w.table.sequence)
		}
	})
}

func TestLeavingNeitherEndsTheStreamNorKeepsTheLease(t *testing.T) {
	inWorld(t, func(w *world) {
		ctx, leave := context.WithCancel(w.Context())
		w.table.planning = func(context.Context) error {
			leave()
			return fault.New(fault.Internal, "interrupted")
		}
		if _, err := commit.Run(ctx, w.Submission); !errors.Is(err, fault.OutcomeUnknown) || !errors.Is(err, context.Canceled) {
			w.Errorf("got %v", err)
		}
		w.table.planning, w.TimeLimit = nil, time.Nanosecond
		w.endsAs(statemachine.CommitSuccess, 1)
	})
}

func TestOldFilesAreRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(w.Store.ShiftClock(w.Context(), 59*time.Hour))
		w.endsAs(statemachine.CommitSuccess, 1)
		w.submit(1)
		w.ok(w.Store.ShiftClock(w.Context(), 61*time.Hour))
		w.endsAs(statemachine.CommitFailed, 0)
	})
}

func TestOnlyALabelledLoadIsToldToRunAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		_, _, err := w.Store.Create(w.Context(), statemachine.Stream{ID: "labelled", Target: "fake", Table: "a.b", Label: "night-7"})
		w.ok(errors.Join(err, w.Store.Seal(w.Context(), "labelled", nil), w.Store.Submit(w.Context(), "labelled", nil)))
		for id, safe := range map[string]bool{w.StreamID: false, "labelled": true} {
			ctx, leave := context.WithCancel(w.Context())
			w.StreamID, w.table.sending = id, func(context.Context) error {
				leave()
				return errUnclear
			}
			_, err := commit.Run(ctx, w.Submission)
			if hint := fault.From(err).Hint; strings.Contains(hint, "run the same load again") != safe || !strings.Contains(hint, "stream commit "+id) {
				w.Errorf("stream %s is told: %s", id, hint)
			}
		}
	})
}

func TestAFullDiskFailsTheStreamAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		tries := 0
		w.table.planning = func(context.Context) error {
			tries++
			return fault.New(fault.Unavailable, "cannot write: %w", syscall.ENOSPC).WithHint("free some space")
		}
		if stream := w.endsAs(statemachine.CommitFailed, 0); tries != 1 || stream.Failure.Hint != "free some space" {
			w.Errorf("got %v after %d tries", stream.Failure, tries)
		}
	})
}
