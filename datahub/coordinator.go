package datahub

import (
	"context"
	"errors"
	"slices"
	"time"
)

// coordinate is the goroutine that speaks to the group: it commits, gives shards back and takes new ones.
func (c *Consumer) coordinate(ctx context.Context) {
	var committed time.Time
	for ctx.Err() == nil {
		var commitErr error
		if time.Since(committed) >= c.config.CommitInterval || c.handingOver() {
			committed = time.Now()
			// A shard that was taken over is no failure: its new holder reads it again.
			if commitErr = c.commit(ctx); errors.Is(commitErr, ErrOffsetChanged) {
				commitErr = nil
			}
		}
		err := c.synchronize(ctx)
		if hasCode(err, "NoSuchConsumer") {
			c.forgetMember()
			continue
		}
		if err = errors.Join(commitErr, err); err != nil {
			c.report(ctx, err)
			continue
		}
		timer := time.NewTimer(c.pause())
		select {
		case <-timer.C:
		case <-c.work:
		case <-ctx.Done():
		}
		timer.Stop()
	}
}

func (c *Consumer) pause() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	pause := min(c.member.SessionTimeout/6, c.config.CommitInterval)
	if len(c.holdings) == 0 {
		return min(pause, c.config.PollInterval)
	}
	return pause
}

func (c *Consumer) handingOver() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.holdings, func(h *holding) bool { return h.ended && !h.reported || !h.releaseBy.IsZero() })
}

func (c *Consumer) join(ctx context.Context) error {
	member, err := c.subscription.JoinGroup(ctx, c.config.SessionTimeout)
	if err != nil {
		return err
	}
	if member.SessionTimeout <= 0 {
		member.SessionTimeout = c.config.SessionTimeout
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.member = member
	return nil
}

func (c *Consumer) forgetMember() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.member = Member{}
	c.drop(func(*holding) bool { return true })
}

// drop needs mu.
func (c *Consumer) drop(which func(*holding) bool) {
	c.holdings = slices.DeleteFunc(c.holdings, func(h *holding) bool {
		if !which(h) {
			return false
		}
		h.cancel()
		return true
	})
}

// commit stores the offsets that moved. It drops a holding whose offset is no longer this member's, and the next
// heartbeat opens that shard afresh if the member should still hold it.
func (c *Consumer) commit(ctx context.Context) error {
	c.committing.Lock()
	defer c.committing.Unlock()
	moved := map[*holding]Offset{}
	c.mu.Lock()
	for _, h := range c.holdings {
		if h.consumed != h.committed {
			moved[h] = h.consumed
		}
	}
	c.mu.Unlock()
	if len(moved) == 0 {
		return nil
	}
	err := c.store(ctx, moved)
	if len(moved) == 1 || !errors.Is(err, ErrOffsetChanged) {
		return err
	}
	// The service does not say which offset it refused.
	for h, offset := range moved {
		if single := c.store(ctx, map[*holding]Offset{h: offset}); single != nil && !errors.Is(single, ErrOffsetChanged) {
			return single
		}
	}
	return err
}

func (c *Consumer) store(ctx context.Context, moved map[*holding]Offset) error {
	offsets := map[string]Offset{}
	for h, offset := range moved {
		offsets[h.shard] = offset
	}
	err := c.subscription.CommitOffsets(ctx, offsets)
	c.mu.Lock()
	defer c.mu.Unlock()
	for h, offset := range moved {
		if err == nil {
			h.committed = offset
		} else if len(moved) == 1 && errors.Is(err, ErrOffsetChanged) {
			c.drop(func(other *holding) bool { return other == h })
			signal(c.work)
		}
	}
	return err
}

// synchronize gives back what is done with, sends a heartbeat and follows its answer. Only the coordinator changes
// c.member, so it reads that without mu.
func (c *Consumer) synchronize(ctx context.Context) error {
	if c.member.ID == "" {
		if err := c.join(ctx); err != nil {
			return err
		}
	}
	held, released, finished, unreported := c.inventory()
	if len(released) > 0 || len(unreported) > 0 {
		if err := c.subscription.SyncGroup(ctx, c.member, released, unreported); err != nil {
			return err
		}
		c.mu.Lock()
		for _, h := range c.holdings {
			h.reported = h.reported || slices.Contains(unreported, h.shard)
		}
		c.drop(func(h *holding) bool { return slices.Contains(released, h.shard) })
		c.mu.Unlock()
	}
	sent := time.Now()
	assigned, err := c.subscription.Heartbeat(ctx, c.member, held, finished)
	if err == nil {
		c.follow(ctx, assigned, sent)
	}
	return err
}

// inventory sorts the holdings. finished is part of held, and unreported part of finished.
func (c *Consumer) inventory() (held, released, finished, unreported []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range c.holdings {
		if !h.releaseBy.IsZero() && (h.settled() || time.Now().After(h.releaseBy)) {
			released = append(released, h.shard)
			continue
		}
		held = append(held, h.shard)
		if h.ended && h.settled() {
			if finished = append(finished, h.shard); !h.reported {
				unreported = append(unreported, h.shard)
			}
		}
	}
	return held, released, finished, unreported
}

func (c *Consumer) follow(ctx context.Context, assigned []string, sent time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trusted = sent.Add(c.member.SessionTimeout)
	for _, h := range c.holdings {
		if h.releaseBy.IsZero() && !slices.Contains(assigned, h.shard) {
			h.releaseBy = time.Now().Add(c.member.SessionTimeout)
			h.cancel()
			signal(c.work)
		}
	}
	for _, shard := range assigned {
		if c.holding(shard) == nil {
			fetching, cancel := context.WithCancel(ctx)
			h := &holding{shard: shard, cancel: cancel, emptied: make(chan struct{}, 1)}
			c.holdings = append(c.holdings, h)
			c.goroutines.Go(func() { c.fetch(fetching, h) })
		}
	}
	signal(c.readable)
}
