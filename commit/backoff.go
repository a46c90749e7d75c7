package commit

import (
	"context"
	"errors"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
)

const firstPause, longestPause = 10 * time.Millisecond, 2 * time.Second

// backoff spaces tries out, at random so that rivals for one table drift apart.
type backoff struct {
	limit time.Duration
	// spare is how many tries are made even past the limit.
	spare int

	deadline time.Time
	pause    time.Duration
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
	return sleep(ctx, min(rand.N(b.pause), left)) == nil
}

// passing reports whether another round may get past an error. A full disk needs a person, and each round fills it further.
func passing(err error) bool {
	full := errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
	return fault.From(err).Code == fault.Unavailable && !full
}
