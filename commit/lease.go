package commit

import (
	"context"
	"errors"
	"time"

	"github.com/lakeload/lakeload/internal/sys/lease"
	"github.com/lakeload/lakeload/internal/sys/retry"
	"github.com/lakeload/lakeload/internal/sys/stall"
	"github.com/lakeload/lakeload/statemachine"
)

const (
	watchInterval = 200 * time.Millisecond
	lingerTime    = 3 * time.Second
)

var (
	errLeaseLost       = errors.New("another process took over the commit")
	errCancelRequested = errors.New("the stream is being cancelled")
)

// awaitLease returns once the lease is worth asking for again.
func (j *copyJob) awaitLease(ctx context.Context) error {
	start, reported := time.Now(), false
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, watchInterval) {
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
		stream, err := j.Store.Peek(ctx, j.StreamID)
		if err != nil || !stream.Lease.Live {
			return err
		}
		waited := time.Since(start)
		if j.TimeLimit > 0 && waited > j.TimeLimit {
			return errors.New("another process holds the lease on its commit")
		}
		if !reported && waited > time.Second {
			j.report("waiting for the process that holds the lease on the commit")
			reported = true
		}
	}
}

// hold works under a lease that was just taken. A nil error means that the stream has ended.
func (j *copyJob) hold(ctx context.Context, stream *statemachine.Stream) error {
	// Losing the lease stops everything. A cancel stops only planning and sending, since the rest gets its proof.
	leased, loseLease := context.WithCancelCause(stall.Within(ctx, j.TimeLimit))
	wanted, requestCancel := context.WithCancelCause(leased)
	if stream.CancelRequested {
		requestCancel(errCancelRequested)
	}
	stopRenewing := lease.Keep(leased, watchInterval, j.renewer(stream.Lease.Term, requestCancel), func(error) { loseLease(errLeaseLost) })

	err := (&term{copyJob: j, stream: stream}).run(leased, wanted)
	if err != nil && leased.Err() != nil {
		err = context.Cause(leased)
	}
	requestCancel(nil)
	loseLease(nil)
	stopRenewing()

	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lingerTime)
		defer cancel()
		// If this fails, the lease expires.
		_ = j.Store.ReleaseLease(ctx, j.StreamID, stream.Lease.Term)
	}
	return err
}

// renewer returns a step that watches the cancel flag, and renews the lease when that is due. While the store cannot be
// reached the job goes on, which is safe because it cannot send without recording an intent.
func (j *copyJob) renewer(term int64, requestCancel context.CancelCauseFunc) func(context.Context) error {
	renewed := time.Now()
	return func(ctx context.Context) error {
		stream, err := j.Store.Peek(ctx, j.StreamID)
		if err != nil {
			return err
		}
		if stream.CancelRequested {
			requestCancel(errCancelRequested)
		}
		if stream.Lease.Term == term && stream.Lease.Live && time.Since(renewed) < leaseTTL/4 {
			return nil
		}
		if err = j.Store.RenewLease(ctx, j.StreamID, term, leaseTTL); err == nil {
			renewed = time.Now()
		}
		return err
	}
}

// linger returns a context that ends a little after ctx does, to record what is already decided.
func linger(ctx context.Context) (context.Context, context.CancelFunc) {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		_ = retry.Sleep(lingering, lingerTime)
		cancel()
	})
	return lingering, func() {
		stop()
		cancel()
	}
}
