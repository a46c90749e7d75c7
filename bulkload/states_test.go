package bulkload_test

import (
	"context"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/testkit"
)

// streamIn returns a stream in the state, whose slot 0 holds id 9.
func (l *lake) streamIn(state bulkload.State) *bulkload.Stream {
	ctx := l.t.Context()
	if state == bulkload.CommitFailed {
		return l.failed("", 9)
	}
	stream := l.fill(l.create(bulkload.StreamOptions{}), 0, 9)
	switch state {
	case bulkload.Sealed:
		testkit.Check(l.t, stream.Seal(ctx))
	case bulkload.CommitSubmitted:
		testkit.Check(l.t, stream.Seal(ctx))
		testkit.Check(l.t, stream.Submit(ctx, bulkload.CommitOptions{}))
	case bulkload.CommitSuccess:
		l.commit(stream)
	case bulkload.Cancelled:
		_, err := stream.Cancel(ctx)
		testkit.Check(l.t, err)
	default:
	}
	return stream
}

func TestEveryCallInEveryState(t *testing.T) {
	const (
		created, sealed, submitted = bulkload.Created, bulkload.Sealed, bulkload.CommitSubmitted
		success, failed, cancelled = bulkload.CommitSuccess, bulkload.CommitFailed, bulkload.Cancelled
	)
	states := [6]bulkload.State{created, sealed, submitted, success, failed, cancelled}
	wrong, gone, refused := bulkload.ErrWrongState, bulkload.ErrCancelled, error(fault.Refused)
	errorOf := func(_ any, err error) error { return err }
	for name, call := range map[string]struct {
		do     func(context.Context, *bulkload.Stream) error
		errors [6]error
		after  [6]bulkload.State
	}{
		"OpenWriter": {
			func(ctx context.Context, s *bulkload.Stream) error { return errorOf(s.OpenWriter(ctx, 1)) },
			[6]error{nil, wrong, wrong, wrong, wrong, gone}, states,
		},
		"Seal": {
			func(ctx context.Context, s *bulkload.Stream) error { return s.Seal(ctx) },
			[6]error{5: gone}, [6]bulkload.State{sealed, sealed, submitted, success, failed, cancelled},
		},
		"Submit": {
			func(ctx context.Context, s *bulkload.Stream) error { return s.Submit(ctx, bulkload.CommitOptions{}) },
			[6]error{0: wrong, 5: gone}, [6]bulkload.State{created, submitted, submitted, success, failed, cancelled},
		},
		"Wait": {
			func(ctx context.Context, s *bulkload.Stream) error { return errorOf(s.Wait(ctx)) },
			[6]error{wrong, wrong, nil, nil, refused, gone}, [6]bulkload.State{created, sealed, success, success, failed, cancelled},
		},
		"Commit": {
			func(ctx context.Context, s *bulkload.Stream) error {
				return errorOf(s.Commit(ctx, bulkload.CommitOptions{}))
			},
			[6]error{4: refused, 5: gone}, [6]bulkload.State{success, success, success, success, failed, cancelled},
		},
		"Cancel": {
			func(ctx context.Context, s *bulkload.Stream) error { return errorOf(s.Cancel(ctx)) },
			[6]error{}, [6]bulkload.State{cancelled, cancelled, cancelled, success, failed, cancelled},
		},
		"Retry": {
			func(ctx context.Context, s *bulkload.Stream) error { return errorOf(s.Retry(ctx)) },
			[6]error{wrong, wrong, wrong, wrong, nil, wrong}, states,
		},
		"Close": {func(_ context.Context, s *bulkload.Stream) error { return s.Close() }, [6]error{}, states},
	} {
		for i, state := range states {
			t.Run(name+"/"+string(state), func(t *testing.T) {
				t.Parallel()
				l := newLake(t)
				stream := l.streamIn(state)
				testkit.WantError(t, call.do(t.Context(), stream), call.errors[i])

				elsewhere, err := l.newClient().AttachStream(t.Context(), stream.ID())
				testkit.Check(t, err)
				l.wantState(elsewhere, call.after[i])
				l.wantIDs(map[bulkload.State]string{success: "9", failed: "1 2 3 4"}[call.after[i]])
				message, err := elsewhere.SQLErrorMessage(t.Context())
				if testkit.Check(t, err); strings.Contains(message, "shrink") != (call.after[i] == failed) {
					t.Fatalf("SQLErrorMessage is %q", message)
				}
			})
		}
	}
}

func TestCancelReturnsTheResultingState(t *testing.T) {
	for from, want := range map[bulkload.State]bulkload.State{
		bulkload.Created: bulkload.Cancelled, bulkload.CommitSubmitted: bulkload.Cancelled,
		bulkload.CommitSuccess: bulkload.CommitSuccess, bulkload.CommitFailed: bulkload.CommitFailed,
	} {
		if got, err := newLake(t).streamIn(from).Cancel(t.Context()); got != want || err != nil {
			t.Errorf("Cancel in %s gave %s and %v, want %s", from, got, err, want)
		}
	}
}

func TestCommitGivesTheSameResultToEveryCaller(t *testing.T) {
	l := newLake(t)
	stream := l.fill(l.create(bulkload.StreamOptions{}), 0, 1, 2)
	results := make(chan bulkload.Result)
	for range 4 {
		handle, err := l.newClient().AttachStream(t.Context(), stream.ID())
		testkit.Check(t, err)
		go func() {
			result, err := handle.Commit(t.Context(), bulkload.CommitOptions{})
			if err != nil {
				t.Error(err)
			}
			results <- result
		}()
	}
	want := l.commit(stream)
	for range 4 {
		if got := <-results; got.SnapshotID != want.SnapshotID || got.Rows != (bulkload.Counts{Read: 2, Inserted: 2}) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	l.wantIDs("1 2")
}

func TestAnEndedContextNeitherCommitsNorCancels(t *testing.T) {
	l := newLake(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()

	stream := l.streamIn(bulkload.Created)
	_, err := stream.Commit(ended, bulkload.CommitOptions{})
	testkit.WantError(t, err, context.Canceled)
	l.wantState(stream, bulkload.Created)

	stream = l.streamIn(bulkload.CommitSubmitted)
	_, err = stream.Wait(ended)
	testkit.WantError(t, err, bulkload.ErrOutcomeUnknown, stream.ID())
	l.wantState(stream, bulkload.CommitSubmitted)
	l.wantIDs("")
}

func TestACommitThatCannotReachTheStoreIsOfUnknownOutcome(t *testing.T) {
	l := newLake(t)
	stream, err := l.outside.AttachStream(t.Context(), l.streamIn(bulkload.CommitSuccess).ID())
	testkit.Check(t, err)
	store, err := l.outside.Store(t.Context(), false)
	testkit.Check(t, err)
	testkit.Check(t, store.Close())
	_, err = stream.Commit(t.Context(), option.Set{}, engine.WaitOptions{})
	testkit.WantError(t, err, bulkload.ErrOutcomeUnknown, stream.ID())
}
