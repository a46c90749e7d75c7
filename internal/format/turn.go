package format

import (
	"context"
	"sync/atomic"
)

// turn keeps a file's batches behind those of the files before it. Until its turn a file may use an allowance of memory,
// so a small one has its first batch ready by then, and a large one waits.
type turn struct {
	// ready is closed when every earlier file has been handed over, and done when this one has.
	ready, done chan struct{}
	allowance   int64
	spent       atomic.Int64
}

func (t *turn) wait(ctx context.Context) error {
	select {
	case <-t.ready:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// reserve waits for the file's turn if the bytes take it past its allowance. Any goroutine may call it.
func (t *turn) reserve(ctx context.Context, bytes int64) error {
	if t.spent.Add(bytes) <= t.allowance {
		return nil
	}
	return t.wait(ctx)
}

// finish lets a file's error take effect in its turn, so the first fault in the input is the one reported.
func (t *turn) finish(ctx context.Context, readErr error) error {
	if err := t.wait(ctx); err != nil {
		return err
	}
	if readErr == nil {
		close(t.done)
	}
	return readErr
}
