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
//  1. A key has one queue, and a queue has one request in flight.
//  2. A record that must be sent again goes to the front of its queue.
//  3. Keys change queues only while no request is in flight, and all waiting records are then queued again in the
//     order in which they were sent.
type dispatcher struct {
	*Producer
	format      *format
	partitioner partitioner
	queues      map[string]*shardQueue
	results     chan result
	inFlight    int
	// unrouted holds records while the partitioner is stale, which it is from refreshAt on.
	unrouted  []*pending
	refreshAt time.Time
}

// shardQueue is the records that wait for one shard.
type shardQueue struct {
	shard   string
	records []*pending
	busy    bool
	// resume is when a pause after a failure ends.
	resume time.Time
}

type result struct {
	queue *shardQueue
	batch []*pending
	err   error
}

func (d *dispatcher) run(ctx context.Context) {
	defer close(d.done)
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for ctx.Err() == nil {
		timer.Reset(d.step(ctx))
		select {
		case outcome := <-d.results:
			d.handleResult(outcome)
		case <-d.wake:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	for d.inFlight > 0 {
		d.handleResult(<-d.results)
	}
	late, _ := d.take()
	for _, record := range append(d.takeQueued(), late...) {
		d.finish(record, ErrClosed)
	}
}

// step sends what can be sent, and returns how long to wait before the next step.
func (d *dispatcher) step(ctx context.Context) time.Duration {
	arrived, flushing := d.take()
	d.unrouted = append(d.unrouted, arrived...)
	if !time.Now().Before(d.refreshAt) {
		if d.inFlight > 0 {
			return time.Hour
		}
		if d.unrouted = d.takeQueued(); len(d.unrouted) == 0 {
			return time.Hour
		}
		if !d.refresh(ctx) {
			return 0
		}
	}
	for _, record := range d.unrouted {
		shard := d.partitioner.shardOf(record)
		if d.queues[shard] == nil {
			d.queues[shard] = &shardQueue{shard: shard}
		}
		d.queues[shard].records = append(d.queues[shard].records, record)
	}
	d.unrouted = nil
	now, idle := time.Now(), time.Hour
	for _, q := range d.queues {
		if q.busy || len(q.records) == 0 {
			continue
		}
		n, wait := d.batchSize(q.records), q.resume.Sub(now)
		if n == len(q.records) && n < d.config.BatchRecords && !flushing {
			wait = max(wait, slices.MinFunc(q.records, func(a, b *pending) int { return a.due.Compare(b.due) }).due.Sub(now))
		}
		if wait > 0 {
			idle = min(idle, wait)
		} else {
			d.sendBatch(ctx, q, n)
		}
	}
	return idle
}

// takeQueued empties the queues, and returns all waiting records in the order in which they were sent.
func (d *dispatcher) takeQueued() []*pending {
	records := d.unrouted
	for _, q := range d.queues {
		records, q.records = append(records, q.records...), nil
	}
	d.unrouted = nil
	slices.SortFunc(records, func(a, b *pending) int { return cmp.Compare(a.number, b.number) })
	return records
}

// refresh reads the topic's schema and shards again. A failure counts against each waiting record.
func (d *dispatcher) refresh(ctx context.Context) bool {
	var shards []Shard
	var fresh partitioner
	_, f, err := d.topic.describe(ctx)
	if err == nil {
		shards, err = d.topic.Shards(ctx)
	}
	if err == nil {
		fresh, err = newPartitioner(shards, f.extendMode)
	}
	if err == nil {
		if f.extendMode && len(d.partitioner.byID) > 0 && len(fresh.byID) != len(d.partitioner.byID) {
			// Added shards have no parents. Only the time, in milliseconds, orders the records of a key that moves.
			sleep(ctx, 2*time.Millisecond)
		}
		d.format, d.partitioner, d.refreshAt = f, fresh, time.Now().Add(d.config.RefreshInterval)
		return true
	}
	if ctx.Err() == nil {
		d.unrouted = slices.DeleteFunc(d.unrouted, func(record *pending) bool { return !d.mayRetry(record, err, transient(err)) })
	}
	if len(d.unrouted) > 0 {
		sleep(ctx, d.config.Retry.delay(d.unrouted[0].failures))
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

func (d *dispatcher) sendBatch(ctx context.Context, q *shardQueue, n int) {
	batch, f := slices.Clone(q.records[:n]), d.format
	clear(q.records[:n])
	q.records, q.busy = q.records[n:], true
	d.inFlight++
	go func() { d.results <- result{q, batch, d.topic.putPending(ctx, f, q.shard, batch)} }()
}

func (t *Topic) putPending(ctx context.Context, f *format, shard string, batch []*pending) error {
	schema, err := t.fields(ctx, f, batch[0].version)
	if err != nil {
		return err
	}
	records := make([]wire.Record, len(batch))
	for i, record := range batch {
		records[i] = wire.Record{Attributes: record.Attributes, Values: record.Values}
		if record.checked == f {
			continue
		}
		// The schema may have changed since the record was accepted.
		records[i].Values = append(slices.Clip(record.Values), make([]wire.Value, max(len(schema)-len(record.Values), 0))...)
		if err := schema.Check(records[i].Values); err != nil {
			return failure(ErrMalformedRecord, "%w", err)
		}
	}
	return t.putToShard(ctx, f, shard, batch[0].version, records)
}

// handleResult reports the outcome of each record of a request, or queues it again.
func (d *dispatcher) handleResult(outcome result) {
	d.inFlight--
	outcome.queue.busy = false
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
		case err == nil, d.shouldResend(record, err, !isPartial && len(errs) > 1):
			overtaken[key] = true
			again = append(again, record)
		}
	}
	if len(again) > 0 {
		outcome.queue.records = append(again, outcome.queue.records...)
		if failures := again[0].failures; failures > 0 {
			outcome.queue.resume = time.Now().Add(d.config.Retry.delay(failures))
		}
	}
}

// shouldResend reports whether to send a record again after an error, and otherwise fails the record. shared says that the error
// was for a whole batch, so another record may be its cause.
func (d *dispatcher) shouldResend(record *pending, err error, shared bool) bool {
	malformed := errors.Is(err, ErrMalformedRecord)
	switch {
	case errors.Is(err, context.Canceled):
		d.finish(record, ErrClosed)
		return false
	case errors.Is(err, ErrShardSealed) && record.Shard == "", errors.Is(err, ErrNotFound):
		// A split or a merge can cause any "not found" code. If the topic itself is gone, the refresh fails.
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
