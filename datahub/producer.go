package datahub

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/lakeload/lakeload/datahub/internal/wire"
)

// ProducerConfig configures a [Producer]. The zero value is ready to use.
type ProducerConfig struct {
	// BatchRecords and BatchBytes bound one request. The defaults are 1,000 and 1 MiB, and the most 10,000 and 4 MiB.
	BatchRecords, BatchBytes int
	// Linger is how long a record of SendAsync waits for its batch to fill. With the default, 0, a batch is what
	// gathered while the shard's last request was in flight.
	Linger time.Duration
	// BufferBytes bounds the records that are neither stored nor failed. Sending blocks while it is used up.
	// The default is 64 MiB.
	BufferBytes int
	// Retry applies to each record. What it leaves zero is taken from the client.
	Retry Retry
	// RefreshInterval is how often a busy producer looks for added shards. The default is a minute.
	// It notices a split or a merge at once.
	RefreshInterval time.Duration
}

// Producer writes records to a topic in batches, to all shards at once. It is safe for concurrent use.
//
// Records with one key are stored in the order in which they were sent, also when shards are split, merged or added.
// A write carries nothing by which the service could tell a repeat, so a retry can store records twice. A record
// that fails for good does not hold back the ones after it.
//
// In the JSON encoding the service may refuse a record and store a later one of the same request. If the two have one
// key, both are sent again, so that the key's last record is still the last to be stored.
type Producer struct {
	topic  *Topic
	config ProducerConfig
	// fields is how many fields the topic had at the start. Records of that width stay valid when more are appended.
	fields int
	buffer *semaphore.Weighted
	wake   chan struct{}
	stop   context.CancelFunc
	done   chan struct{}

	mu         sync.Mutex
	inbox      []*pending
	sent       uint64
	unfinished int
	flushes    []*flush
	// failure is the first error since the last Flush among the records that have no callback.
	failure error
	closed  bool
}

// pending is a record from when it is accepted until its outcome is reported.
type pending struct {
	wire.Record
	version, size int
	// checked is the format that the record was found to fit.
	checked *format
	// number gives the order of sending.
	number   uint64
	due      time.Time
	callback func(error)
	failures int
	// alone makes the record a batch of its own, to find out which record made a batch fail.
	alone bool
	// rechecked says that the service called the record malformed once, and the schema was then read again.
	rechecked bool
}

// flush waits for the records up to a number.
type flush struct {
	through    uint64
	unfinished int
	done       chan struct{}
}

// NewProducer looks the topic up and starts a producer, which must be closed. ctx applies only to this call.
func (t *Topic) NewProducer(ctx context.Context, config ProducerConfig) (*Producer, error) {
	if !config.Retry.valid() || config.BatchRecords > wire.MaxRecords || config.BatchBytes > wire.MaxBody ||
		min(config.BatchRecords, config.BatchBytes, config.BufferBytes) < 0 || min(config.Linger, config.RefreshInterval) < 0 {
		return nil, failure(ErrInvalidParameter, "a setting of the producer is negative or past the service's limit")
	}
	config.BatchRecords = cmp.Or(config.BatchRecords, 1000)
	config.BatchBytes = min(cmp.Or(config.BatchBytes, 1<<20), maxRecordSize)
	config.BufferBytes = cmp.Or(config.BufferBytes, 64<<20)
	config.RefreshInterval = cmp.Or(config.RefreshInterval, time.Minute)
	config.Retry = config.Retry.or(t.client.config.Retry)
	_, f, err := t.describe(ctx)
	if err != nil {
		return nil, err
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	p := &Producer{
		topic: t, config: config, fields: len(f.schema), buffer: semaphore.NewWeighted(int64(config.BufferBytes)),
		wake: make(chan struct{}, 1), stop: stop, done: make(chan struct{}),
	}
	d := &dispatcher{Producer: p, format: f, queues: map[string]*shardQueue{}, results: make(chan result)}
	go d.run(running)
	return p, nil
}

// Send stores records and waits for that. If one does not fit the schema, none is sent. Otherwise the error is that of
// the first record that failed, and others may be stored. If ctx ends first, the records may still be stored.
func (p *Producer) Send(ctx context.Context, records ...Record) error {
	prepared := make([]*pending, len(records))
	for i := range records {
		var err error
		if prepared[i], err = p.prepare(ctx, &records[i]); err != nil {
			return err
		}
	}
	outcomes := make(chan error, len(records))
	for _, record := range prepared {
		record.callback = func(err error) { outcomes <- err }
		if err := p.accept(ctx, record); err != nil {
			return err
		}
	}
	var first error
	for range records {
		select {
		case err := <-outcomes:
			first = cmp.Or(first, err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return first
}

// SendAsync checks and copies a record, and returns once it is in the buffer. ctx bounds only that.
//
// Unless SendAsync returns an error, callback is called exactly once: with nil when the record is stored, or with the
// reason why it was given up. Callbacks run one at a time and hold up the producer, so they must be quick and must not
// call it. If callback is nil, Flush or Close reports a failure.
func (p *Producer) SendAsync(ctx context.Context, record Record, callback func(error)) error {
	prepared, err := p.prepare(ctx, &record)
	if err != nil {
		return err
	}
	prepared.callback = callback
	if p.config.Linger > 0 {
		prepared.due = time.Now().Add(p.config.Linger)
	}
	return p.accept(ctx, prepared)
}

func (p *Producer) prepare(ctx context.Context, record *Record) (*pending, error) {
	f, err := p.topic.format(ctx, nil)
	if err == nil && f.schema != nil && !f.versioned() && len(record.Values) > len(f.schema) {
		f, err = p.topic.format(ctx, f)
	}
	if err != nil {
		return nil, err
	}
	schema, err := p.topic.fieldsToWrite(ctx, f, record.SchemaVersion)
	if err != nil {
		return nil, err
	}
	minValues := min(p.fields, len(schema))
	if f.versioned() {
		minValues = len(schema)
	}
	encoded, err := record.encode(schema, minValues)
	if err != nil {
		return nil, failure(ErrMalformedRecord, "%w", err)
	}
	return &pending{Record: encoded, version: record.SchemaVersion, size: encoded.Size(), checked: f}, nil
}

// weight is capped at the buffer's size, so that a larger record is admitted once the buffer is empty.
func (p *Producer) weight(record *pending) int64 {
	return int64(min(record.size, p.config.BufferBytes))
}

func (p *Producer) accept(ctx context.Context, record *pending) error {
	if err := p.buffer.Acquire(ctx, p.weight(record)); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		p.buffer.Release(p.weight(record))
		return ErrClosed
	}
	p.sent++
	p.unfinished++
	record.number = p.sent
	p.inbox = append(p.inbox, record)
	signal(p.wake)
	return nil
}

// take empties the inbox, and says whether someone waits for a flush.
func (p *Producer) take() (records []*pending, flushing bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	records, p.inbox = p.inbox, nil
	return records, len(p.flushes) > 0
}

// finish reports a record's outcome. Only the dispatcher calls it.
func (p *Producer) finish(record *pending, err error) {
	if record.callback != nil {
		record.callback(err)
	}
	p.buffer.Release(p.weight(record))
	p.mu.Lock()
	defer p.mu.Unlock()
	if record.callback == nil {
		p.failure = cmp.Or(p.failure, err)
	}
	p.unfinished--
	waiting := p.flushes[:0]
	for _, f := range p.flushes {
		if record.number <= f.through {
			f.unfinished--
		}
		if f.unfinished == 0 {
			close(f.done)
		} else {
			waiting = append(waiting, f)
		}
	}
	p.flushes = waiting
}

// Flush waits until each record that was sent before it is stored or given up, and its callback has returned.
// It returns the first failure since the last Flush among the records that have no callback.
func (p *Producer) Flush(ctx context.Context) error {
	p.mu.Lock()
	f := &flush{through: p.sent, unfinished: p.unfinished, done: make(chan struct{})}
	if f.unfinished > 0 {
		p.flushes = append(p.flushes, f)
		p.mu.Unlock()
		signal(p.wake)
		select {
		case <-f.done:
		case <-ctx.Done():
			return ctx.Err()
		}
		p.mu.Lock()
	}
	defer p.mu.Unlock()
	err := p.failure
	p.failure = nil
	return err
}

// Close flushes and stops the producer. If ctx ends first, the remaining records fail with [ErrClosed], though those in
// flight may have been stored. Closing again is harmless.
func (p *Producer) Close(ctx context.Context) error {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	err := p.Flush(ctx)
	p.stop()
	<-p.done
	return errors.Join(err, p.Flush(ctx))
}
