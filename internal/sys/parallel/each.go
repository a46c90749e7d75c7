package parallel

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Each works through items on several goroutines, and stops at the first error.
func Each[T any](ctx context.Context, workers int, items []T, do func(context.Context, T) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(max(workers, 1), len(items)) {
		group.Go(func() error {
			for i := taken.Add(1); i <= int64(len(items)); i = taken.Add(1) {
				if err := context.Cause(groupCtx); err != nil {
					return err
				}
				if err := do(groupCtx, items[i-1]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
