// Package retry repeats calls that failed, and pauses between them. Every wait ends when its context does.
package retry

import (
	"cmp"
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Policy says how often to try, and how long to pause. The zero value tries for ever, without a pause.
type Policy struct {
	// Pauses grow from First to Max, by a factor of Growth or else 2. Without Max they stay at First.
	First, Max time.Duration
	Growth     float64
	// Jitter is the largest share that is taken off a pause at random, so that rivals drift apart.
	Jitter float64
	// RetryAfter returns the pause that a server asked for in an error, which replaces the policy's own, or else 0.
	RetryAfter func(error) time.Duration

	// Tries counts the first try too. No try starts more than Limit after the first did.
	Tries uint
	Limit time.Duration
}

// Do calls try at least once, and again while it fails with a transient error and the policy allows.
// It returns the last error, or the cause of ctx if that ends where another try was due.
func (p Policy) Do(ctx context.Context, try func() error, transient func(error) bool) error {
	var last error
	pauses := &pauses{ExponentialBackOff: p.exponential()}
	// A final error passes for success here. The library's own mark for one could reach, and stop, an enclosing Do.
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		if last = try(); last == nil || !transient(last) {
			return struct{}{}, nil
		}
		if p.RetryAfter != nil {
			pauses.asked = p.RetryAfter(last)
		}
		return struct{}{}, last
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(p.Tries), backoff.WithMaxElapsedTime(p.Limit))
	return cmp.Or(err, last)
}

// Pause returns the pause after so many failures in a row, for a caller that has to do its own waiting.
func (p Policy) Pause(failures int) (pause time.Duration) {
	pauses := p.exponential()
	for range failures {
		pause = pauses.NextBackOff()
	}
	return pause
}

// exponential aims at the middle of each pause's range, since the library's jitter goes both ways.
func (p Policy) exponential() backoff.ExponentialBackOff {
	middle := func(pause time.Duration) time.Duration { return time.Duration(float64(pause) * (1 - p.Jitter/2)) }
	return backoff.ExponentialBackOff{
		InitialInterval: middle(p.First), MaxInterval: middle(max(p.First, p.Max)),
		Multiplier: cmp.Or(p.Growth, 2), RandomizationFactor: p.Jitter / (2 - p.Jitter),
	}
}

type pauses struct {
	backoff.ExponentialBackOff
	asked time.Duration
}

func (p *pauses) NextBackOff() time.Duration {
	return cmp.Or(max(p.asked, 0), p.ExponentialBackOff.NextBackOff())
}

// Sleep waits for a time. If ctx ends first, it returns the cause.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
