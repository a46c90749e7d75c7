package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/statemachine"
)

// client is what one process has open. Its commands make the calls that package engine makes for them.
type client struct {
	*world
	process *process
	store   statemachine.Store
	catalog *catalogClient
	target  commit.Target
}

func (w *world) connect(p *process) *client {
	catalog := &catalogClient{storageClient: storageClient{w, p}}
	return &client{world: w, process: p, store: storeClient{server: w.store, process: p}, catalog: catalog, target: iceberg.New(catalog, w.limits)}
}

func (c *client) commit(ctx context.Context, id string, limit time.Duration) error {
	if err := c.store.Submit(ctx, id, nil); err != nil {
		return err
	}
	return c.runJob(ctx, commit.Submission{StreamID: id, TimeLimit: limit})
}

func (c *client) runJob(ctx context.Context, job commit.Submission) error {
	job.Store, job.Target, job.Spec = c.store, c.target, c.loadOf(job.StreamID).spec
	stream, err := commit.Run(ctx, job)
	if err == nil && !stream.State.Final() || err != nil && fault.From(err).Code != fault.OutcomeUnknown {
		c.judge.broken("the job of %s returned in state %s with the error %v", job.StreamID, stream.State, err)
	}
	return err
}

func (c *client) cancel(ctx context.Context, id string) error {
	state, err := ask(ctx, c.process, "cancel "+id, func() (statemachine.State, error) {
		c.judge.cancelling(testkit.Must(c.world.store.Peek(always, id)))
		return c.world.store.Cancel(always, id, "")
	})
	if state != statemachine.CommitSubmitted {
		return err
	}
	return c.runJob(ctx, commit.Submission{StreamID: id, TimeLimit: 2 * tick, Cancelling: true})
}

// reconcile tells the store what the table knows of a stream.
func (c *client) reconcile(ctx context.Context, stream statemachine.Stream) error {
	if !stream.Correctable() {
		return nil
	}
	result, err := c.target.Trace(ctx, stream.ID, c.loadOf(stream.ID).spec)
	switch {
	case errors.Is(err, fault.Untraceable):
		return c.store.Correct(ctx, stream.ID, statemachine.Finding{Doubt: err})
	case result != nil:
		return c.store.Correct(ctx, stream.ID, statemachine.Finding{TableUUID: result.TableUUID, Result: testkit.Must(json.Marshal(result))})
	}
	return err
}

func (c *client) retry(ctx context.Context, id string) error {
	// A retry's id is a new one, also if the store has forgotten an earlier retry.
	mark := "'"
	if c.backups.storeRestored {
		mark = "*"
	}
	retry, err := c.store.Retry(ctx, id, id+mark)
	if err != nil {
		return err
	}
	return c.commit(ctx, retry.ID, 2*tick)
}

func (c *client) rollBack(ctx context.Context, id string) error {
	c.catalog.undoes = id
	_, err := c.target.Rollback(ctx, tableName, commit.Rollback{Before: id})
	return err
}

// maintain spares nothing for its age, so only the order of its steps keeps it from files that are about to be committed.
func (c *client) maintain(ctx context.Context) error {
	protected := func(ctx context.Context) (map[string]string, error) {
		streams, err := c.store.List(ctx, statemachine.Filter{
			Uncollected: true, States: []statemachine.State{statemachine.Sealed, statemachine.CommitSubmitted, statemachine.CommitFailed},
		})
		folders := map[string]string{}
		for _, stream := range streams {
			folders[stream.ID] = c.loadOf(stream.ID).spec.Folder
		}
		return folders, err
	}
	_, err := c.target.Maintain(ctx, tableName, commit.Maintenance{KeepFor: new(time.Duration(0)), Protected: protected})
	return err
}

func (c *client) expireIdle(ctx context.Context) error {
	_, err := c.store.Expire(ctx, catalogName, 0)
	return err
}

// gc acts as if every failed stream had waited long enough for a retry. It also collects a stream that it could not reconcile.
func (c *client) gc(ctx context.Context) error {
	streams, err := c.store.List(ctx, statemachine.Filter{Uncollected: true})
	for _, stream := range streams {
		err = errors.Join(err, c.reconcile(ctx, stream), c.collect(ctx, stream.ID))
	}
	return err
}

func (c *client) collect(ctx context.Context, id string) error {
	if begun, err := c.store.BeginCollect(ctx, id, 0); !begun {
		return err
	}
	left := commit.Leftovers{StreamID: id, Spec: c.loadOf(id).spec}
	for stored, err := range c.store.Files(ctx, id) {
		if err != nil {
			return err
		}
		left.Staged = append(left.Staged, decoded[datafile.File](stored).Location)
	}
	stream, err := c.store.Get(ctx, id)
	if err != nil {
		return err
	}
	left.Result = decoded[commit.Result](stream.Result)
	if _, err := c.target.Sweep(ctx, left); err != nil {
		return err
	}
	return c.store.FinishCollect(ctx, id)
}

// decoded gives nil for nothing.
func decoded[T any](stored []byte) (value *T) {
	if len(stored) > 0 {
		must(json.Unmarshal(stored, &value))
	}
	return value
}

// must and got are for calls that no schedule can make fail.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
