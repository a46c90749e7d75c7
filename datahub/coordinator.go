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
		select {
		case <-time.After(c.heartbeatInterval()):
		case <-c.work:
		case <-ctx.Done():
		}
	}
}

func (c *Consumer) heartbeatInterval() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	pause := min(c.member.SessionTimeout/6, c.config.CommitInterval)
	if len(c.assignments) == 0 {
		return min(pause, c.config.PollInterval)
	}
	return pause
}

func (c *Consumer) handingOver() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.assignments, func(a *assignment) bool { return a.ended && !a.reported || !a.releaseBy.IsZero() })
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
	c.drop(func(*assignment) bool { return true })
}

// drop needs mu.
func (c *Consumer) drop(which func(*assignment) bool) {
	c.assignments = slices.DeleteFunc(c.assignments, func(a *assignment) bool {
		if !which(a) {
			return false
		}
		a.cancel()
		return true
	})
}

// commit stores the offsets that moved. It drops a shard whose offset was reset or opened by another member. If the shard is
// still assigned to this member, the next heartbeat opens it again.
func (c *Consumer) commit(ctx context.Context) error {
	c.committing.Lock()
	defer c.committing.Unlock()
	moved := map[*assignment]Offset{}
	c.mu.Lock()
	for _, a := range c.assignments {
		if a.consumed != a.committed {
			moved[a] = a.consumed
		}
	}
	c.mu.Unlock()
	if len(moved) == 0 {
		return nil
	}
	err := c.commitOffsets(ctx, moved)
	if len(moved) == 1 || !errors.Is(err, ErrOffsetChanged) {
		return err
	}
	// The service does not say which offset it refused.
	for a, offset := range moved {
		if single := c.commitOffsets(ctx, map[*assignment]Offset{a: offset}); single != nil && !errors.Is(single, ErrOffsetChanged) {
			return single
		}
	}
	return err
}

func (c *Consumer) commitOffsets(ctx context.Context, moved map[*assignment]Offset) error {
	offsets := map[string]Offset{}
	for a, offset := range moved {
		offsets[a.shard] = offset
	}
	err := c.subscription.CommitOffsets(ctx, offsets)
	c.mu.Lock()
	defer c.mu.Unlock()
	for a, offset := range moved {
		if err == nil {
			a.committed = offset
		} else if len(moved) == 1 && errors.Is(err, ErrOffsetChanged) {
			c.drop(func(other *assignment) bool { return other == a })
			signal(c.work)
		}
	}
	return err
}

// synchronize releases the shards that are revoked or finished, sends a heartbeat and applies the assignment in the answer. Only
// the coordinator changes c.member, so it reads c.member without mu.
func (c *Consumer) synchronize(ctx context.Context) error {
	if c.member.ID == "" {
		if err := c.join(ctx); err != nil {
			return err
		}
	}
	held, released, finished, unreported := c.classifyShards()
	if len(released) > 0 || len(unreported) > 0 {
		if err := c.subscription.SyncGroup(ctx, c.member, released, unreported); err != nil {
			return err
		}
		c.mu.Lock()
		for _, a := range c.assignments {
			a.reported = a.reported || slices.Contains(unreported, a.shard)
		}
		c.drop(func(a *assignment) bool { return slices.Contains(released, a.shard) })
		c.mu.Unlock()
	}
	sent := time.Now()
	assigned, err := c.subscription.Heartbeat(ctx, c.member, held, finished)
	if err == nil {
		c.applyAssignment(ctx, assigned, sent)
	}
	return err
}

// classifyShards lists the shards by state. finished is a subset of held, and unreported a subset of finished.
func (c *Consumer) classifyShards() (held, released, finished, unreported []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range c.assignments {
		if !a.releaseBy.IsZero() && (a.fullyCommitted() || time.Now().After(a.releaseBy)) {
			released = append(released, a.shard)
			continue
		}
		held = append(held, a.shard)
		if a.ended && a.fullyCommitted() {
			if finished = append(finished, a.shard); !a.reported {
				unreported = append(unreported, a.shard)
			}
		}
	}
	return held, released, finished, unreported
}

func (c *Consumer) applyAssignment(ctx context.Context, assigned []string, sent time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sessionExpiry = sent.Add(c.member.SessionTimeout)
	for _, a := range c.assignments {
		if a.releaseBy.IsZero() && !slices.Contains(assigned, a.shard) {
			a.releaseBy = time.Now().Add(c.member.SessionTimeout)
			a.cancel()
			signal(c.work)
		}
	}
	for _, shard := range assigned {
		if c.assignmentOf(shard) == nil {
			fetching, cancel := context.WithCancel(ctx)
			a := &assignment{shard: shard, cancel: cancel, emptied: make(chan struct{}, 1)}
			c.assignments = append(c.assignments, a)
			c.goroutines.Go(func() { c.fetch(fetching, a) })
		}
	}
	signal(c.readable)
}
