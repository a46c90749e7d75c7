package retry

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

var errPassing, errFinal, errStopped = errors.New("passing"), errors.New("final"), errors.New("stopped")

func isPassing(err error) bool { return errors.Is(err, errPassing) }

func TestDo(t *testing.T) {
	const s = time.Second
	askOnce := []time.Duration{7 * s, 0, -s}
	asked := func(error) (pause time.Duration) {
		pause, askOnce = askOnce[0], askOnce[1:]
		return pause
	}
	for name, c := range map[string]struct {
		policy Policy
		// answers are what the tries return. The last one repeats.
		answers []error
		timeout time.Duration
		starts  []time.Duration
		want    error
	}{
		"success":         {Policy{First: s}, []error{errPassing, nil}, time.Hour, []time.Duration{0, s}, nil},
		"a final error":   {Policy{First: s, Tries: 2}, []error{errPassing, errFinal}, time.Hour, []time.Duration{0, s}, errFinal},
		"out of tries":    {Policy{First: s, Max: 5 * s, Tries: 5}, []error{errPassing}, time.Hour, []time.Duration{0, s, 3 * s, 7 * s, 12 * s}, errPassing},
		"out of time":     {Policy{First: s, Max: time.Hour, Growth: 3, Limit: 12 * s}, []error{errPassing}, time.Hour, []time.Duration{0, s, 4 * s}, errPassing},
		"no limit":        {Policy{First: time.Hour}, []error{errPassing, nil}, 2 * time.Hour, []time.Duration{0, time.Hour}, nil},
		"a server's wish": {Policy{First: s, Max: time.Hour, RetryAfter: asked}, []error{errPassing, errPassing, errPassing, nil}, time.Hour, []time.Duration{0, 7 * s, 9 * s, 13 * s}, nil},
		"stopped":         {Policy{First: time.Hour}, []error{errPassing}, s, []time.Duration{0}, errStopped},
		"stopped before":  {Policy{}, []error{errFinal}, 0, []time.Duration{0}, errFinal},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeoutCause(t.Context(), c.timeout, errStopped)
			defer cancel()
			var starts []time.Duration
			began := time.Now()
			err := c.policy.Do(ctx, func() error {
				starts = append(starts, time.Since(began))
				return c.answers[min(len(starts), len(c.answers))-1]
			}, isPassing)
			if err != c.want || !slices.Equal(starts, c.starts) || time.Since(began) > c.timeout { //nolint:errorlint // It must not be wrapped.
				t.Errorf("%s: got %v after %s, with tries at %v", name, err, time.Since(began), starts)
			}
		})
	}
}

func TestJitterOnlyShortensAPause(t *testing.T) {
	for _, jitter := range []float64{0.5, 2.0 / 3, 1} {
		policy := Policy{First: time.Second, Max: 3 * time.Second, Jitter: jitter}
		for failures, seconds := range map[int]float64{1: 1, 2: 2, 100: 3} {
			shares := make([]float64, 1000)
			for i := range shares {
				shares[i] = 1 - policy.Pause(failures).Seconds()/seconds
			}
			const rounding = 1e-6
			if least, most := slices.Min(shares), slices.Max(shares); least < -rounding || most > jitter+rounding || most-least < jitter/2 {
				t.Errorf("a jitter of %.2f took between %.2f and %.2f off pause %d", jitter, least, most, failures)
			}
		}
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errStopped)
	if err := Sleep(ctx, time.Hour); !errors.Is(err, errStopped) {
		t.Errorf("got %v", err)
	}
}
