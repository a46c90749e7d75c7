package commit

import (
	"context"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/disk"
	"github.com/lakeload/lakeload/internal/sys/retry"
	"github.com/lakeload/lakeload/internal/sys/stall"
)

const longestPause = 2 * time.Second

var roundPauses = retry.Policy{First: 10 * time.Millisecond, Max: longestPause, Growth: 1.5, Jitter: 1}

// backoff decides whether the COPY job has time for another round.
type backoff struct {
	limit time.Duration
	// spare is how many tries are made even past the limit.
	spare int
	// began is when the latest try did.
	began time.Time

	deadline time.Time
	failures int
}

// after takes the error of a try. If the try waited on a silent link, that wait counts against the limit, and there is
// another try only if half as much time is left.
func (b *backoff) after(err error) *backoff {
	if !stall.Is(err) {
		// Spare tries are for a limit too short for one quick exchange, not for waiting out a lock again.
		if time.Since(b.began) > longestPause {
			b.spare = 0
		}
		return b
	}
	// A silence lasts a minute at most, so the rest of a longer try was useful work.
	lost := min(time.Since(b.began), time.Minute)
	if b.deadline.IsZero() {
		b.deadline = time.Now().Add(b.limit - lost)
	}
	if b.spare = 0; time.Until(b.deadline) < lost/2 {
		b.deadline = time.Now()
	}
	return b
}

// wait pauses before another try, and reports whether to make one.
func (b *backoff) wait(ctx context.Context) bool {
	if b.deadline.IsZero() {
		b.deadline = time.Now().Add(b.limit)
	}
	left := time.Until(b.deadline)
	if b.spare--; left <= 0 && b.spare < 0 {
		return false
	}
	b.failures++
	err := retry.Sleep(ctx, min(roundPauses.Pause(b.failures), left))
	b.began = time.Now()
	return err == nil
}

// passing reports whether another round may get past an error. A full disk needs a person, and each round fills it further.
func passing(err error) bool {
	return fault.From(err).Code == fault.Unavailable && !disk.IsFull(err)
}
