// Package parallel spreads work over cores without losing its order.
package parallel

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Ordered runs tasks on several workers and hands their results over in the order of submission.
//
// produce submits the tasks; submit blocks while window of them are not yet handed over, which bounds memory.
// consume runs on one goroutine. A task's error takes effect in its turn, so the first fault in the input is the one
// reported, whatever the number of workers. Ordered returns when all of its goroutines have.
func Ordered[T any](ctx context.Context, workers, window int,
	produce func(ctx context.Context, submit func(task func() (T, error)) error) error, consume func(T) error,
) error {
	type pending struct {
		task  func() (T, error)
		value T
		err   error
		done  chan struct{}
	}
	group, ctx := errgroup.WithContext(ctx)
	inOrder, toRun := make(chan *pending, max(window-1, 1)), make(chan *pending, max(window, 2))
	var produceErr error
	group.Go(func() error {
		defer close(inOrder)
		defer close(toRun)
		produceErr = produce(ctx, func(task func() (T, error)) error {
			next := &pending{task: task, done: make(chan struct{})}
			select {
			case inOrder <- next:
				toRun <- next
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
		return nil
	})
	for range max(workers, 1) {
		group.Go(func() error {
			for next := range toRun {
				if next.err = context.Cause(ctx); next.err == nil {
					next.value, next.err = next.task()
				}
				close(next.done)
			}
			return nil
		})
	}
	group.Go(func() error {
		for next := range inOrder {
			if <-next.done; next.err != nil {
				return next.err
			}
			if err := consume(next.value); err != nil {
				return err
			}
		}
		return produceErr
	})
	return group.Wait()
}
