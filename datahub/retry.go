package datahub

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Retry says how often to try after [ErrUnavailable], [ErrLimitExceeded] or [ErrDamaged]. The pause between tries
// doubles from MinDelay to MaxDelay, with jitter.
type Retry struct {
	// Attempts counts the first try too, so 1 means no retry. The default is 8.
	Attempts int
	// MinDelay is 100 ms by default, and MaxDelay 5 s.
	MinDelay, MaxDelay time.Duration
}

func (r Retry) or(fallback Retry) Retry {
	return Retry{cmp.Or(r.Attempts, fallback.Attempts), cmp.Or(r.MinDelay, fallback.MinDelay), cmp.Or(r.MaxDelay, fallback.MaxDelay)}
}

func (r Retry) valid() bool { return r.Attempts >= 0 && r.MinDelay >= 0 && r.MaxDelay >= 0 }

// backOff gives pauses between the half and the whole of each step, which is three quarters of it, give or take a third.
func (r Retry) backOff() backoff.BackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: min(r.MinDelay, r.MaxDelay) / 4 * 3, MaxInterval: r.MaxDelay / 4 * 3, Multiplier: 2, RandomizationFactor: 1.0 / 3,
	}
}

// delay returns the pause after so many failed tries.
func (r Retry) delay(failures int) (delay time.Duration) {
	pauses := r.backOff()
	for range max(failures, 1) {
		delay = pauses.NextBackOff()
	}
	return delay
}

// transient reports whether the same request could succeed later.
func transient(err error) bool {
	// A shard can be missing for a moment after a split or a merge.
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrLimitExceeded) || errors.Is(err, ErrDamaged) || hasCode(err, "NoSuchShard")
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// signal wakes the goroutine that waits on a channel with room for one.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
