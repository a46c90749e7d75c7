package datahub

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lakeload/lakeload/datahub/internal/wire"
)

// dispatcher is the goroutine behind a Producer. Three rules keep each key's order:
//
//  1. A key has one lane, and a lane has one request in flight.
//  2. What must be sent again goes to the front of its lane.
//  3. Keys change lanes only while no request is in flight, and all waiting records are then dealt out again in the
//     order of their sending.
type dispatcher struct {
	*Producer
	format  *format
	routes  routes
	lanes   map[string]*lane
	results chan result
	flying  int
	// unrouted holds records while the routes are stale, which they are from refreshAt on.
	unrouted  []*pending
	refreshAt time.Time
}

// lane is the queue of one shard.
type lane struct {
	shard string
	queue []*pending
	busy  bool
	// resume is when a pause after a failure ends.
	resume time.Time
}

type result struct {
	lane  *lane
	batch []*pending
	err   error
}

func newDispatcher(p *Producer, f *format) *dispatcher {
	return &dispatcher{Producer: p, format: f, lanes: map[string]*lane{}, results: make(chan result)}
}

func (d *dispatcher) run(ctx context.Context) {
	defer close(d.done)
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for ctx.Err() == nil {
		timer.Reset(d.step(ctx))
		select {
		case outcome := <-d.results:
			d.settle(outcome)
		case <-d.wake:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	for d.flying > 0 {
		d.settle(<-d.results)
	}
	late, _ := d.take()
	for _, record := range append(d.recall(), late...) {
		d.finish(record, ErrClosed)
	}
}

// step sends what can be sent, and returns how long there is nothing more to do.
func (d *dispatcher) step(ctx context.Context) time.Duration {
	arrived, flushing := d.take()
	d.unrouted = append(d.unrouted, arrived...)
	if !time.Now().Before(d.refreshAt) {
		if d.flying > 0 {
			return time.Hour
		}
		if d.unrouted = d.recall(); len(d.unrouted) == 0 {
			return time.Hour
		}
		if !d.refresh(ctx) {
			return 0
		}
	}
	for _, record := range d.unrouted {
		shard := d.routes.shardOf(record)
		if d.lanes[shard] == nil {
			d.lanes[shard] = &lane{shard: shard}
		}
		d.lanes[shard].queue = append(d.lanes[shard].queue, record)
	}
	d.unrouted = nil
	now, idle := time.Now(), time.Hour
	for _, l := range d.lanes {
		if l.busy || len(l.queue) == 0 {
			continue
		}
		n, wait := d.batchSize(l.queue), l.resume.Sub(now)
		if n == len(l.queue) && n < d.config.BatchRecords && !flushing {
			wait = max(wait, slices.MinFunc(l.queue, func(a, b *pending) int { return a.due.Compare(b.due) }).due.Sub(now))
		}
		if wait > 0 {
			idle = min(idle, wait)
		} else {
			d.launch(ctx, l, n)
		}
	}
	return idle
}

// recall takes back all waiting records, in the order of their sending.
func (d *dispatcher) recall() []*pending {
	records := d.unrouted
	for _, l := range d.lanes {
		records, l.queue = append(records, l.queue...), nil
	}
	d.unrouted = nil
	slices.SortFunc(records, func(a, b *pending) int { return cmp.Compare(a.number, b.number) })
	return records
}

// refresh reads the topic's schema and shards again. A failure counts against each waiting record.
func (d *dispatcher) refresh(ctx context.Context) bool {
	var shards []Shard
	var fresh routes
	_, f, err := d.topic.describe(ctx)
	if err == nil {
		shards, err = d.topic.Shards(ctx)
	}
	if err == nil {
		fresh, err = newRoutes(shards, f.extendMode)
	}
	if err == nil {
		if f.extendMode && len(d.routes.byID) > 0 && len(fresh.byID) != len(d.routes.byID) {
			// Added shards have no parents. Only the time, in milliseconds, orders the records of a key that moves.
			_ = sleep(ctx, 2*time.Millisecond)
		}
		d.format, d.routes, d.refreshAt = f, fresh, time.Now().Add(d.config.RefreshInterval)
		return true
	}
	if ctx.Err() == nil {
		d.unrouted = slices.DeleteFunc(d.unrouted, func(record *pending) bool { return !d.mayRetry(record, err, transient(err)) })
	}
	if len(d.unrouted) > 0 {
		_ = sleep(ctx, d.config.Retry.delay(d.unrouted[0].failures))
	}
	return false
}

func (d *dispatcher) batchSize(queue []*pending) int {
	n, size := 1, queue[0].size
	for ; n < min(len(queue), d.config.BatchRecords) && !queue[0].alone; n++ {
		if size += queue[n].size; size > d.config.BatchBytes || queue[n].alone || queue[n].version != queue[0].version {
			break
		}
	}
	return n
}

func (d *dispatcher) launch(ctx context.Context, l *lane, n int) {
	batch, f := slices.Clone(l.queue[:n]), d.format
	clear(l.queue[:n])
	l.queue, l.busy = l.queue[n:], true
	d.flying++
	go func() { d.results <- result{l, batch, d.topic.putPending(ctx, f, l.shard, batch)} }()
}

// putPending has the shard take all of a batch or none, which keeps its order. Only the JSON form cannot ask for that.
func (t *Topic) putPending(ctx context.Context, f *format, shard string, batch []*pending) error {
	schema, err := t.fields(ctx, f, batch[0].version)
	if err != nil {
		return err
	}
	records := make([]wire.Record, len(batch))
	for i, record := range batch {
		records[i] = wire.Record{Attributes: record.Attributes, Values: record.Values}
		if f.encoding == EncodingJSON {
			records[i].Shard = shard
		}
		if record.checked == f {
			continue
		}
		// The schema may have changed since the record was accepted.
		records[i].Values = append(slices.Clip(record.Values), make([]wire.Value, max(len(schema)-len(record.Values), 0))...)
		if err := schema.Check(records[i].Values); err != nil {
			return failure(ErrMalformedRecord, "%w", err)
		}
	}
	if f.encoding == EncodingJSON {
		return t.putEach(ctx, f, records)
	}
	return t.putTogether(ctx, f, shard, batch[0].version, records)
}

// settle reports the outcome of each record of a request, or queues it again.
func (d *dispatcher) settle(outcome result) {
	d.flying--
	outcome.lane.busy = false
	errs := make([]error, len(outcome.batch))
	partial, isPartial := errors.AsType[*PutError](outcome.err)
	if isPartial {
		for _, failed := range partial.Failed {
			errs[failed.Index] = failed.Err
		}
	}
	var again []*pending
	overtaken := map[string]bool{}
	for i, record := range outcome.batch {
		err, key := errs[i], record.PartitionKey+record.HashKey+record.Shard
		if !isPartial {
			err = outcome.err
		}
		switch {
		case err == nil && (key == "" || !overtaken[key]):
			d.finish(record, nil)
		case err == nil, d.judge(record, err, !isPartial && len(errs) > 1):
			overtaken[key] = true
			again = append(again, record)
		}
	}
	if len(again) > 0 {
		outcome.lane.queue = append(again, outcome.lane.queue...)
		if failures := again[0].failures; failures > 0 {
			outcome.lane.resume = time.Now().Add(d.config.Retry.delay(failures))
		}
	}
}

// judge says whether to send a record again after an error, and otherwise fails it. shared says that the error was
// for a whole batch, of which other records may be the cause.
func (d *dispatcher) judge(record *pending, err error, shared bool) bool {
	malformed := errors.Is(err, ErrMalformedRecord)
	switch {
	case errors.Is(err, context.Canceled):
		d.finish(record, ErrClosed)
		return false
	case errors.Is(err, ErrShardSealed) && record.Shard == "", errors.Is(err, ErrNotFound):
		// Any of the codes for something missing can follow a split or a merge. If the topic is gone, the refresh fails.
		d.refreshAt = time.Time{}
		return d.mayRetry(record, err, true)
	case malformed && !record.rechecked:
		// A field may have been appended.
		record.rechecked, d.refreshAt = true, time.Time{}
		return true
	case shared && (malformed || errors.Is(err, errRequestTooLarge)):
		record.alone = true
		return true
	}
	return d.mayRetry(record, err, transient(err))
}

func (d *dispatcher) mayRetry(record *pending, err error, retryable bool) bool {
	if record.failures++; retryable && record.failures < d.config.Retry.Attempts {
		return true
	}
	d.finish(record, err)
	return false
}
