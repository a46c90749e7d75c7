package datahub

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"
)

// assignment is the state of one shard that the group has assigned to a consumer. The consumer's mu guards it.
type assignment struct {
	shard  string
	cancel context.CancelFunc
	// emptied wakes the fetching goroutine, which holds the next page back until the current one is delivered.
	emptied chan struct{}

	// batches says that a sequence can hold several records.
	batches bool

	page []Record
	gap  *GapError
	// delivered starts with the first delivery that is not consumed.
	delivered []delivery
	// consumed and committed are equal when there is nothing to commit.
	consumed, committed Offset
	// ended says that the shard is sealed and all of it was delivered. reported says that the group has been told so.
	ended, reported bool
	// releaseBy is set once the group wants the shard back. Until then deliveries can still be consumed.
	releaseBy time.Time
}

type delivery struct {
	sequence      int64
	index         int
	time          time.Time
	gap, consumed bool
	// endsBatch marks the last row of a batch.
	endsBatch bool
}

// wholeBatch is an index that covers every row of a batch. Once a batch has expired, only this index shows that none of
// its rows was lost.
const wholeBatch = 1<<31 - 1

func (a *assignment) deliver() (record Record, err error) {
	if a.gap != nil {
		a.delivered = append(a.delivered, delivery{sequence: a.gap.Next - 1, index: wholeBatch, gap: true})
		err, a.gap = a.gap, nil
	} else {
		record, a.page = a.page[0], a.page[1:]
		endsBatch := a.batches && (len(a.page) == 0 || a.page[0].Sequence != record.Sequence)
		a.delivered = append(a.delivered, delivery{sequence: record.Sequence, index: record.BatchIndex, time: record.Time, endsBatch: endsBatch})
	}
	if len(a.page) == 0 {
		a.page = nil
		signal(a.emptied)
	}
	return record, err
}

func (a *assignment) consume(i int) {
	a.delivered[i].consumed = true
	for len(a.delivered) > 0 && a.delivered[0].consumed {
		d := a.delivered[0]
		a.consumed.Sequence, a.consumed.BatchIndex = d.sequence, d.index
		if len(a.delivered) == 1 {
			a.delivered = a.delivered[:0] // The next delivery takes this one's place, and so allocates nothing.
		} else {
			a.delivered = a.delivered[1:]
		}
		if d.endsBatch {
			a.consumed.BatchIndex = wholeBatch
		}
		if !d.gap {
			a.consumed.Time = d.time
		}
	}
}

func (a *assignment) drained() bool { return len(a.delivered) == 0 }

// fullyCommitted reports whether all that was delivered is consumed and committed.
func (a *assignment) fullyCommitted() bool { return a.drained() && a.consumed == a.committed }

// fetch reads a shard's pages until the shard or ctx ends.
func (c *Consumer) fetch(ctx context.Context, a *assignment) {
	var reader *ShardReader
	var start Offset
	for reader == nil && ctx.Err() == nil {
		var err error
		if reader, start, err = c.open(ctx, a); err != nil {
			c.report(ctx, err)
		} else if reader == nil {
			sleep(ctx, c.config.PollInterval)
		}
	}
	for ctx.Err() == nil {
		records, err := reader.Next(ctx)
		gap, isGap := errors.AsType[*GapError](err)
		switch {
		case isGap:
			// The reader starts at the last consumed record. Its expiry loses nothing, unless its batch may have had more rows.
			if !a.batches || start.BatchIndex == wholeBatch {
				gap.From = max(gap.From, start.Sequence+1)
			}
			if gap.From < gap.Next {
				c.offer(ctx, a, func() { a.gap = gap })
			}
		case err == io.EOF: //nolint:errorlint // A connection that was cut wraps io.EOF too.
			c.offer(ctx, a, func() { a.ended = true })
			signal(c.work)
			return
		case err != nil:
			c.report(ctx, err)
		case len(records) == 0:
			sleep(ctx, c.config.PollInterval)
		default:
			for len(records) > 0 && start.covers(&records[0]) {
				records = records[1:]
			}
			c.offer(ctx, a, func() { a.page = records })
		}
	}
}

// offer waits until the shard's page and gap are delivered, and then calls change under mu.
func (c *Consumer) offer(ctx context.Context, a *assignment, change func()) {
	for ctx.Err() == nil {
		c.mu.Lock()
		if len(a.page) == 0 && a.gap == nil {
			change()
			c.mu.Unlock()
			signal(c.readable)
			return
		}
		c.mu.Unlock()
		select {
		case <-a.emptied:
		case <-ctx.Done():
		}
	}
}

// open returns a reader at the shard's committed offset, or nil while an ancestor is not consumed.
func (c *Consumer) open(ctx context.Context, a *assignment) (*ShardReader, Offset, error) {
	ready, continues, err := c.ancestorsConsumed(ctx, a.shard)
	if err != nil || !ready {
		return nil, Offset{}, err
	}
	f, err := c.subscription.topic.format(ctx, nil)
	if err != nil {
		return nil, Offset{}, err
	}
	offsets, err := c.subscription.OpenOffsets(ctx, a.shard)
	if err != nil {
		return nil, Offset{}, err
	}
	opened, found := offsets[a.shard]
	if !found {
		return nil, Offset{}, failure(ErrDamaged, "the service opened no offset for shard %s", a.shard)
	}
	start, from := opened, opened.Sequence
	if from < 0 && continues && opened.Time.IsZero() {
		// An older record of an ancestor was read, so nothing of this shard had expired then. Whatever it lacks now is lost.
		from = 0
	} else if from < 0 {
		if from, err = c.firstSequence(ctx, a.shard, opened.Time); err != nil {
			return nil, Offset{}, err
		}
		if from > 0 {
			// Committing the start shows a later reader what expired meanwhile.
			start.Sequence, start.BatchIndex = from-1, wholeBatch
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	a.consumed, a.committed, a.batches = start, opened, f.encoding == EncodingBatch
	return c.subscription.topic.NewShardReader(a.shard, from), start, nil
}

// firstSequence says where to begin a shard that has no committed sequence. Records that expired before the subscription existed
// are no gap. Once the subscription is older than the TTL, any expired record may be one.
func (c *Consumer) firstSequence(ctx context.Context, shard string, resetTo time.Time) (int64, error) {
	topic := c.subscription.topic
	oldest, err := topic.Cursor(ctx, shard, Oldest())
	switch {
	case errors.Is(err, ErrShardSealed):
		return 0, nil
	case err != nil:
		return 0, err
	case !resetTo.IsZero():
		// If the service refuses the time, read from the oldest record. Offset.covers then skips those before the time.
		if at, err := topic.Cursor(ctx, shard, AtTime(resetTo)); err == nil {
			return max(at.Sequence, oldest.Sequence), nil
		}
		return -1, nil
	case oldest.Sequence == 0:
		return 0, nil
	}
	subscription, err := c.subscription.Info(ctx)
	if err != nil {
		return 0, err
	}
	info, err := topic.Info(ctx)
	if err != nil || time.Since(subscription.Created) > time.Duration(info.TTLDays)*24*time.Hour {
		return 0, err
	}
	return oldest.Sequence, nil
}

// ancestorsConsumed checks the committed offsets, since the service may assign a child before its parents are consumed. It looks
// past a parent that has no records, since an empty parent proves nothing about its own parents. continues says that a record of
// an ancestor was consumed.
func (c *Consumer) ancestorsConsumed(ctx context.Context, id string) (ready, continues bool, err error) {
	shards, err := c.subscription.topic.Shards(ctx)
	shard, listed := findShard(shards, id)
	if err != nil || len(shard.Parents) == 0 {
		return listed, false, err
	}
	offsets, err := c.subscription.Offsets(ctx)
	if err != nil {
		return false, false, err
	}
	ancestors := slices.Clone(shard.Parents)
	for i := 0; i < len(ancestors); i++ {
		ancestor, listed := findShard(shards, ancestors[i])
		if !listed {
			continue
		}
		if ancestor.State != ShardClosed {
			return false, false, nil
		}
		last, found, err := c.subscription.topic.LastRecord(ctx, ancestor.ID)
		if offset, known := offsets[ancestor.ID]; err != nil || found && (!known || !offset.covers(&last)) {
			return false, false, err
		}
		continues = continues || offsets[ancestor.ID].Sequence >= 0 && !offsets[ancestor.ID].Time.IsZero()
		for _, parent := range ancestor.Parents {
			if !found && !slices.Contains(ancestors, parent) {
				ancestors = append(ancestors, parent)
			}
		}
	}
	return true, continues, nil
}
