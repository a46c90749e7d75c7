package datahub

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"
)

// holding is a shard that a consumer holds. The consumer's mu guards it.
type holding struct {
	shard  string
	cancel context.CancelFunc
	// emptied wakes the goroutine that fetches, which waits with the next page until this one is delivered.
	emptied chan struct{}

	// batches says that a sequence can hold several records.
	batches bool

	page []Record
	gap  *GapError
	// delivered starts with the first delivery that is not consumed.
	delivered []delivery
	// consumed and committed are equal when there is nothing to commit.
	consumed, committed Offset
	// ended says that the shard is sealed and all of it was delivered, and reported that the group knows.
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

func (h *holding) deliver() (record Record, err error) {
	if h.gap != nil {
		h.delivered = append(h.delivered, delivery{sequence: h.gap.Next - 1, index: wholeBatch, gap: true})
		err, h.gap = h.gap, nil
	} else {
		record, h.page = h.page[0], h.page[1:]
		endsBatch := h.batches && (len(h.page) == 0 || h.page[0].Sequence != record.Sequence)
		h.delivered = append(h.delivered, delivery{sequence: record.Sequence, index: record.BatchIndex, time: record.Time, endsBatch: endsBatch})
	}
	if len(h.page) == 0 {
		h.page = nil
		signal(h.emptied)
	}
	return record, err
}

func (h *holding) consume(i int) {
	h.delivered[i].consumed = true
	for len(h.delivered) > 0 && h.delivered[0].consumed {
		d := h.delivered[0]
		h.consumed.Sequence, h.consumed.BatchIndex = d.sequence, d.index
		if len(h.delivered) == 1 {
			h.delivered = h.delivered[:0] // The next delivery takes this one's place, and so allocates nothing.
		} else {
			h.delivered = h.delivered[1:]
		}
		if d.endsBatch {
			h.consumed.BatchIndex = wholeBatch
		}
		if !d.gap {
			h.consumed.Time = d.time
		}
	}
}

func (h *holding) drained() bool { return len(h.delivered) == 0 }

// settled says that the service knows of all that was delivered.
func (h *holding) settled() bool { return h.drained() && h.consumed == h.committed }

// fetch feeds a holding until its shard ends or ctx does.
func (c *Consumer) fetch(ctx context.Context, h *holding) {
	var reader *ShardReader
	var start Offset
	for reader == nil && ctx.Err() == nil {
		var err error
		if reader, start, err = c.open(ctx, h); err != nil {
			c.report(ctx, err)
		} else if reader == nil {
			_ = sleep(ctx, c.config.PollInterval)
		}
	}
	for ctx.Err() == nil {
		records, err := reader.Next(ctx)
		gap, isGap := errors.AsType[*GapError](err)
		switch {
		case isGap:
			// The reader starts at the last consumed record, whose loss is none unless its batch may have had more.
			if !h.batches || start.BatchIndex == wholeBatch {
				gap.From = max(gap.From, start.Sequence+1)
			}
			if gap.From < gap.Next {
				c.offer(ctx, h, func() { h.gap = gap })
			}
		case err == io.EOF: //nolint:errorlint // A connection that was cut wraps io.EOF too.
			c.offer(ctx, h, func() { h.ended = true })
			signal(c.work)
			return
		case err != nil:
			c.report(ctx, err)
		case len(records) == 0:
			_ = sleep(ctx, c.config.PollInterval)
		default:
			for len(records) > 0 && start.covers(&records[0]) {
				records = records[1:]
			}
			c.offer(ctx, h, func() { h.page = records })
		}
	}
}

// offer changes a holding once all that it had was delivered.
func (c *Consumer) offer(ctx context.Context, h *holding, change func()) {
	for ctx.Err() == nil {
		c.mu.Lock()
		if len(h.page) == 0 && h.gap == nil {
			change()
			c.mu.Unlock()
			signal(c.readable)
			return
		}
		c.mu.Unlock()
		select {
		case <-h.emptied:
		case <-ctx.Done():
		}
	}
}

// open returns a reader at the shard's committed offset, or nil while an ancestor is not consumed.
func (c *Consumer) open(ctx context.Context, h *holding) (*ShardReader, Offset, error) {
	ready, continues, err := c.ancestorsConsumed(ctx, h.shard)
	if err != nil || !ready {
		return nil, Offset{}, err
	}
	f, err := c.subscription.topic.format(ctx, nil)
	if err != nil {
		return nil, Offset{}, err
	}
	offsets, err := c.subscription.OpenOffsets(ctx, h.shard)
	if err != nil {
		return nil, Offset{}, err
	}
	opened, found := offsets[h.shard]
	if !found {
		return nil, Offset{}, failure(ErrDamaged, "the service opened no offset for shard %s", h.shard)
	}
	start, from := opened, opened.Sequence
	if from < 0 && continues && opened.Time.IsZero() {
		// The shard was whole when an ancestor's older record was read, so whatever it lacks now is lost.
		from = 0
	} else if from < 0 {
		if from, err = c.firstSequence(ctx, h.shard, opened.Time); err != nil {
			return nil, Offset{}, err
		}
		if from > 0 {
			// Committing the start shows a later reader what expired meanwhile.
			start.Sequence, start.BatchIndex = from-1, wholeBatch
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	h.consumed, h.committed, h.batches = start, opened, f.encoding == EncodingBatch
	return c.subscription.topic.NewShardReader(h.shard, from), start, nil
}

// firstSequence says where to begin a shard that has no committed sequence. Records that expired before the
// subscription existed are not its loss. Once it is older than the TTL, any might be.
func (c *Consumer) firstSequence(ctx context.Context, shard string, resetTo time.Time) (int64, error) {
	topic := c.subscription.topic
	oldest, err := topic.Cursor(ctx, shard, Oldest())
	switch {
	case errors.Is(err, ErrShardSealed):
		return 0, nil
	case err != nil:
		return 0, err
	case !resetTo.IsZero():
		// Where the service refuses the time, the offset's own covers passes over the earlier records.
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

// ancestorsConsumed goes by the committed offsets, since the service need not hold a child back for its parents.
// It looks past a parent that has no records, since the consumption of that one proves nothing about its own parents.
// continues says that a record of an ancestor was consumed.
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
