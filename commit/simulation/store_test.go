package simulation

import (
	"context"
	"iter"
	"time"

	"github.com/lakeload/lakeload/statemachine"
)

// storeClient is one process's way to the state store. It lacks the calls that no simulated command makes.
//
// A call that has set out takes effect even if its caller stops waiting, so the store gets a context that never ends.
type storeClient struct {
	statemachine.Store
	server  statemachine.Store
	process *process
}

var always = context.Background()

func (c storeClient) Get(ctx context.Context, id string) (statemachine.Stream, error) {
	return ask(ctx, c.process, "get "+id, func() (statemachine.Stream, error) { return c.server.Get(always, id) })
}

func (c storeClient) Peek(ctx context.Context, id string) (statemachine.Stream, error) {
	return ask(ctx, c.process, "peek at "+id, func() (statemachine.Stream, error) { return c.server.Peek(always, id) })
}

func (c storeClient) List(ctx context.Context, filter statemachine.Filter) ([]statemachine.Stream, error) {
	return ask(ctx, c.process, "list streams", func() ([]statemachine.Stream, error) { return c.server.List(always, filter) })
}

func (c storeClient) Recorded(ctx context.Context, ids []string) ([]string, error) {
	return ask(ctx, c.process, "ask what is recorded", func() ([]string, error) { return c.server.Recorded(always, ids) })
}

func (c storeClient) StagedSince(ctx context.Context, id string) (time.Time, error) {
	return ask(ctx, c.process, "ask the age of "+id, func() (time.Time, error) { return c.server.StagedSince(always, id) })
}

func (c storeClient) Files(ctx context.Context, id string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		files, err := ask(ctx, c.process, "list the files of "+id, func() (files [][]byte, _ error) {
			for file, err := range c.server.Files(always, id) {
				if err != nil {
					return nil, err
				}
				files = append(files, file)
			}
			return files, nil
		})
		if err != nil {
			yield(nil, err)
		}
		for _, file := range files {
			if !yield(file, nil) {
				return
			}
		}
	}
}

func (c storeClient) Submit(ctx context.Context, id string, options []byte) error {
	return c.process.call(ctx, "submit "+id, func() error { return c.server.Submit(always, id, options) })
}

func (c storeClient) AcquireLease(ctx context.Context, id, owner string, ttl time.Duration) (_ statemachine.Stream, acquired bool, _ error) {
	stream, err := ask(ctx, c.process, "ask for the lease of "+id, func() (stream statemachine.Stream, err error) {
		stream, acquired, err = c.server.AcquireLease(always, id, owner, ttl)
		return stream, err
	})
	return stream, err == nil && acquired, err
}

func (c storeClient) RenewLease(ctx context.Context, id string, term int64, ttl time.Duration) error {
	return c.process.call(ctx, "renew the lease of "+id, func() error { return c.server.RenewLease(always, id, term, ttl) })
}

func (c storeClient) ReleaseLease(ctx context.Context, id string, term int64) error {
	return c.process.call(ctx, "release the lease of "+id, func() error { return c.server.ReleaseLease(always, id, term) })
}

func (c storeClient) RecordIntent(ctx context.Context, id string, term int64, tableUUID string, intent []byte) error {
	return c.process.call(ctx, "record an intent of "+id, func() error { return c.server.RecordIntent(always, id, term, tableUUID, intent) })
}

func (c storeClient) Succeed(ctx context.Context, id string, term int64, tableUUID string, result []byte) error {
	return c.process.call(ctx, "record the success of "+id, func() error { return c.server.Succeed(always, id, term, tableUUID, result) })
}

func (c storeClient) Fail(ctx context.Context, id string, term int64, failure error, mayHaveApplied bool) error {
	return c.process.call(ctx, "record the failure of "+id, func() error { return c.server.Fail(always, id, term, failure, mayHaveApplied) })
}

func (c storeClient) ConfirmCancel(ctx context.Context, id string, term int64) error {
	return c.process.call(ctx, "confirm the cancel of "+id, func() error { return c.server.ConfirmCancel(always, id, term) })
}

func (c storeClient) Correct(ctx context.Context, id string, finding statemachine.Finding) error {
	return c.process.call(ctx, "correct "+id, func() error { return c.server.Correct(always, id, finding) })
}

func (c storeClient) Expire(ctx context.Context, target string, idle time.Duration) ([]string, error) {
	return ask(ctx, c.process, "expire idle streams", func() ([]string, error) { return c.server.Expire(always, target, idle) })
}

func (c storeClient) Retry(ctx context.Context, failedID, newID string) (statemachine.Stream, error) {
	return ask(ctx, c.process, "retry "+failedID, func() (statemachine.Stream, error) { return c.server.Retry(always, failedID, newID) })
}

func (c storeClient) BeginCollect(ctx context.Context, id string, failedAge time.Duration) (bool, error) {
	return ask(ctx, c.process, "begin to collect "+id, func() (bool, error) { return c.server.BeginCollect(always, id, failedAge) })
}

func (c storeClient) FinishCollect(ctx context.Context, id string) error {
	return c.process.call(ctx, "finish collecting "+id, func() error { return c.server.FinishCollect(always, id) })
}
