package datahub

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"
)

// ConsumerConfig configures a [Consumer]. The zero value is ready to use.
type ConsumerConfig struct {
	// ManualAck makes a record count as consumed only after [Consumer.Ack]. Otherwise it counts once the next Read begins, or at
	// Commit or Close.
	ManualAck bool
	// CommitInterval is how often the offsets of consumed records are stored. The default is 5 seconds.
	CommitInterval time.Duration
	// SessionTimeout is how long the group waits for a silent member before it gives its shards to others.
	// The default is a minute. Heartbeats are sent six times as often.
	SessionTimeout time.Duration
	// PollInterval is the pause after a read that found nothing. The default is half a second.
	PollInterval time.Duration
}

// Consumer reads a topic as one member of a subscription's group, which shares the shards among its members.
//
// Each record is delivered at least once. A shard's records come in order, and a shard that a split or a merge made is
// not begun until its parents are consumed to their end, by whichever member. After a crash, or a hand-over that takes
// too long, a shard is read again from its last committed offset.
//
// Order does not hold across [Topic.ExtendShards]. It moves keys between shards that stay open and have no parents, so a
// key's later record may come before an earlier one that was still unread. Where that matters, stop the producers and let
// the group catch up before you extend, or keep the record with the latest Time for each key.
//
// Call Read from one goroutine at a time. The other methods are safe for concurrent use.
type Consumer struct {
	subscription *Subscription
	config       ConsumerConfig
	// readable wakes Read. work wakes the coordinator.
	readable, work chan struct{}
	stop           context.CancelFunc
	stopped        <-chan struct{}
	goroutines     sync.WaitGroup
	// committing keeps an older offset from overtaking a newer one. It is taken before mu.
	committing sync.Mutex

	mu     sync.Mutex
	member Member
	// sessionExpiry is the earliest time at which the group may drop the member. It counts from when the last heartbeat was sent.
	sessionExpiry time.Time
	assignments   []*assignment
	// nextAssignment is the index of the shard that Read tries first.
	nextAssignment int
	// last is the shard whose latest delivery counts as consumed once Read is called again.
	last *assignment
	// backgroundErr is a failure that Read has yet to return.
	backgroundErr error
	closed        bool
}

// NewConsumer joins the group and starts a consumer, which must be closed. ctx applies only to this call.
func (s *Subscription) NewConsumer(ctx context.Context, config ConsumerConfig) (*Consumer, error) {
	if min(config.CommitInterval, config.SessionTimeout, config.PollInterval) < 0 {
		return nil, failure(ErrInvalidParameter, "a setting of the consumer is negative")
	}
	config.CommitInterval = cmp.Or(config.CommitInterval, 5*time.Second)
	config.SessionTimeout = cmp.Or(config.SessionTimeout, time.Minute)
	config.PollInterval = cmp.Or(config.PollInterval, 500*time.Millisecond)
	c := &Consumer{subscription: s, config: config, readable: make(chan struct{}, 1), work: make(chan struct{}, 1)}
	if err := c.join(ctx); err != nil {
		return nil, err
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	c.stop, c.stopped = stop, running.Done()
	c.goroutines.Go(func() { c.coordinate(running) })
	return c, nil
}

// Read waits for the next record.
//
// Records that expired before they were read give a [*GapError], and the next Read goes on after them. Any other
// failure is returned once the client's retries are used up. The consumer skips nothing for it and keeps trying, so
// Read can be called again after any error but [ErrClosed].
func (c *Consumer) Read(ctx context.Context) (Record, error) {
	for {
		if err := ctx.Err(); err != nil {
			return Record{}, err
		}
		if record, ok, err := c.next(); ok || err != nil {
			return record, err
		}
		select {
		case <-c.readable:
		case <-c.stopped:
		case <-ctx.Done():
		}
	}
}

func (c *Consumer) next() (record Record, ok bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return record, false, ErrClosed
	}
	c.consumeLast(true)
	if err, c.backgroundErr = c.backgroundErr, nil; err != nil || time.Now().After(c.sessionExpiry) {
		return record, false, err
	}
	for range c.assignments {
		c.nextAssignment %= len(c.assignments)
		a := c.assignments[c.nextAssignment]
		if a.releaseBy.IsZero() && (a.gap != nil || len(a.page) > 0) {
			if record, err = a.deliver(); err != nil || !c.config.ManualAck {
				c.last = a
			}
			if len(a.page) == 0 {
				c.nextAssignment++
			}
			return record, err == nil, err
		}
		c.nextAssignment++
	}
	return record, false, nil
}

// consumeLast counts the latest delivery as consumed. A gap counts only for a caller that chose to read on.
func (c *Consumer) consumeLast(readsOn bool) {
	if a := c.last; a != nil && len(a.delivered) > 0 {
		if i := len(a.delivered) - 1; readsOn || !a.delivered[i].gap {
			c.last = nil
			c.consume(a, i)
		}
	}
}

func (c *Consumer) consume(a *assignment, i int) {
	if a.consume(i); a.drained() && (a.ended || !a.releaseBy.IsZero()) {
		signal(c.work)
	}
}

// Records yields what Read returns, until the loop is left or ctx ends. Its last pair is then ctx's error, or
// [ErrClosed] if the consumer was closed.
func (c *Consumer) Records(ctx context.Context) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for {
			record, err := c.Read(ctx)
			if !yield(record, err) || err != nil && (ctx.Err() != nil || errors.Is(err, ErrClosed)) {
				return
			}
		}
	}
}

// Ack marks a record as consumed. Records may be acknowledged in any order: a shard's offset moves up to the first one
// that is not. With ManualAck every record needs it. It does nothing for a shard that another member holds by now.
func (c *Consumer) Ack(record Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a := c.assignmentOf(record.Shard); a != nil {
		if i, found := slices.BinarySearchFunc(a.delivered, record, func(d delivery, r Record) int {
			return cmp.Or(cmp.Compare(d.sequence, r.Sequence), cmp.Compare(d.index, r.BatchIndex))
		}); found {
			c.consume(a, i)
		}
	}
}

// Commit stores the offsets of the consumed records now. [ErrOffsetChanged] means that a shard was taken over or reset,
// so that its latest records will be delivered again.
func (c *Consumer) Commit(ctx context.Context) error {
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return ErrClosed
	}
	c.consumeLast(false)
	c.mu.Unlock()
	return c.commit(ctx)
}

// Close commits and leaves the group. Closing again is harmless.
func (c *Consumer) Close(ctx context.Context) error {
	c.mu.Lock()
	again := c.closed
	c.closed = true
	c.consumeLast(false)
	c.mu.Unlock()
	if again {
		return nil
	}
	c.stop()
	c.goroutines.Wait()
	err := c.commit(ctx)
	if c.member.ID != "" {
		if left := c.subscription.LeaveGroup(ctx, c.member); !hasCode(left, "NoSuchConsumer") {
			err = errors.Join(err, left)
		}
	}
	return err
}

// assignmentOf needs mu.
func (c *Consumer) assignmentOf(shard string) *assignment {
	if i := slices.IndexFunc(c.assignments, func(a *assignment) bool { return a.shard == shard }); i >= 0 {
		return c.assignments[i]
	}
	return nil
}

// report hands a failure to Read, and pauses the goroutine that met it.
func (c *Consumer) report(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	c.mu.Lock()
	c.backgroundErr = cmp.Or(c.backgroundErr, err)
	c.mu.Unlock()
	signal(c.readable)
	sleep(ctx, min(c.config.PollInterval, c.config.SessionTimeout/6))
}
