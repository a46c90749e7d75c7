// Package lease keeps a hold on something in the state store alive: a commit's lease, a load's claim, a sync's run.
package lease

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/retry"
)

// Keep calls renew after each interval, until ctx ends or stop is called, which waits for a renewal under way.
// If renew reports Fenced, another has taken over: Keep calls lost with that error, and renews no more.
// After any other error it goes on, since the store may come back before the hold runs out.
func Keep(ctx context.Context, interval time.Duration, renew func(context.Context) error, lost func(error)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for retry.Sleep(ctx, interval) == nil {
			if err := renew(ctx); errors.Is(err, fault.Fenced) {
				lost(err)
				return
			}
		}
	})
	return func() {
		cancel()
		renewing.Wait()
	}
}
