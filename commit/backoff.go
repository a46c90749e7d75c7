package commit

import (
	"context"
	"errors"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/stall"
)

const firstPause, longestPause = 10 * time.Millisecond, 2 * time.Second

// backoff spaces tries out, at random so that rivals for one table drift apart.
type backoff struct {
	limit time.Duration
	// spare is how many tries are made even past the limit.
	spare int
	// began is when the latest try did.
	began time.Time

	deadline time.Time
	pause    time.Duration
}

// after takes the error of a try. One that met silence has used its time up, so the limit counts from its start,
// and no further one is made that would run far past the limit.
func (b *backoff) after(err error) *backoff {
	if !stall.Is(err) {
		// Spare tries are for a limit too short for one quick exchange, not for waiting out a lock again.
		if time.Since(b.began) > longestPause {
			b.spare = 0
		}
		return b
	}
	// Any more was work that went well.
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
	b.pause = min(max(firstPause, b.pause*3/2), longestPause)
	err := sleep(ctx, min(rand.N(b.pause), left))
	b.began = time.Now()
	return err == nil
}

// passing reports whether another round may get past an error. A full disk needs a person, and each round fills it further.
func passing(err error) bool {
	full := errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
	return fault.From(err).Code == fault.Unavailable && !full
}
