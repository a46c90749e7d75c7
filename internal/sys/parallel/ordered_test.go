package parallel_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/lakeload/lakeload/internal/sys/parallel"
)

type submitter = func(func() (int, error)) error

// count submits n tasks, or goes on until it is stopped if n is negative.
func count(n int, task func(i int) (int, error)) func(context.Context, submitter) error {
	return func(_ context.Context, submit submitter) error {
		for i := 0; i != n; i++ {
			if err := submit(func() (int, error) { return task(i) }); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestResultsKeepTheirOrderWithinTheWindow(t *testing.T) {
	const window = 4
	var started atomic.Int64
	secondDone, next := make(chan struct{}), 0
	err := parallel.Ordered(t.Context(), 3, window, count(500, func(i int) (int, error) {
		started.Add(1)
		switch i {
		case 0:
			<-secondDone
		case 1:
			close(secondDone)
		}
		return i, nil
	}), func(got int) error {
		if ahead := int(started.Load()) - next; got != next || ahead > window {
			t.Errorf("result %d came in place %d, with %d tasks not handed over", got, next, ahead)
		}
		next++
		return nil
	})
	if err != nil || next != 500 {
		t.Fatalf("got %d results: %v", next, err)
	}
}

func TestTheFirstErrorInOrderWins(t *testing.T) {
	early, late, lateFailed := errors.New("early"), errors.New("late"), make(chan struct{})
	var got []int
	err := parallel.Ordered(t.Context(), 2, 4, count(-1, func(i int) (int, error) {
		switch i {
		case 2:
			<-lateFailed
			return 0, early
		case 3:
			close(lateFailed)
			return 0, late
		}
		return i, nil
	}), func(i int) error { got = append(got, i); return nil })
	if !errors.Is(err, early) || !slices.Equal(got, []int{0, 1}) {
		t.Fatalf("got %v and %v", got, err)
	}
}

func TestTheProducersErrorComesAfterItsResults(t *testing.T) {
	broken, consumed := errors.New("broken"), 0
	err := parallel.Ordered(t.Context(), 2, 8, func(ctx context.Context, submit submitter) error {
		return errors.Join(count(5, func(i int) (int, error) { return i, nil })(ctx, submit), broken)
	}, func(int) error { consumed++; return nil })
	if !errors.Is(err, broken) || consumed != 5 {
		t.Fatalf("got %d results and %v", consumed, err)
	}
}

func TestAnEndlessProducerIsStopped(t *testing.T) {
	enough, endless := errors.New("enough"), count(-1, func(i int) (int, error) { return i, nil })
	if err := parallel.Ordered(t.Context(), 2, 2, endless, func(int) error { return enough }); !errors.Is(err, enough) {
		t.Errorf("after the consumer's error: %v", err)
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	if err := parallel.Ordered(ctx, 0, 0, endless, func(int) error { cancel(enough); return nil }); !errors.Is(err, enough) {
		t.Errorf("after cancelling: %v", err)
	}
}
