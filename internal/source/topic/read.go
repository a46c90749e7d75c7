package topic

import (
	"context"
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/sys/parallel"
)

// A chunk ends at whichever of these it reaches first.
const (
	chunkRows   = 8192
	chunkBytes  = 1 << 20
	chunkValues = 1 << 18
)

// Read implements source.Source.
func (s *Source) Read(ctx context.Context, slot int, emit func(*rows.Batch) error) error {
	select {
	case s.turns <- struct{}{}:
		defer func() { <-s.turns }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	workers := max(s.env.Limits.Workers/min(len(s.detail.Slots), cap(s.turns)), 1)
	window := min(workers+1, int(s.env.Limits.ReadAhead()/Readers/(2*chunkBytes)))
	return parallel.Ordered(ctx, workers, window, func(ctx context.Context, submit func(func() (*chunk, error)) error) error {
		return s.divide(ctx, s.detail.Slots[slot], func(c *chunk) error {
			return submit(func() (*chunk, error) { return c, c.fill(ctx) })
		})
	}, func(c *chunk) error {
		err := emit(&c.batch)
		for err == nil && len(c.rest) > 0 {
			c.messages = c.rest
			if err = c.fill(ctx); err == nil {
				err = emit(&c.batch)
			}
		}
		c.messages, c.rest = nil, nil
		c.chunks.Put(c)
		return err
	})
}

// divide reads a slot, and hands over its messages as chunks that are ready to be filled.
func (s *Source) divide(ctx context.Context, ranges slot, submit func(*chunk) error) error {
	latest := map[int32]int64{}
	for _, r := range ranges {
		// A child starts at its ancestors' latest time, and comes after them in the slot, so it wins a tie.
		clock, done := s.inherited(r.Partition, latest), r.From
		onGap := func(gap Gap) error { return s.expired(r.Partition, gap) }
		err := s.fetch(ctx, r, onGap, s.holeCheck(ctx, r.Partition), func(messages []Message) error {
			if len(messages) > 0 {
				next := messages[len(messages)-1].Offset + 1
				s.env.Advance(next - done)
				done = next
			}
			for messages = s.withoutUselessTombstones(messages); len(messages) > 0; {
				c := s.reading.take(r.Partition, messages)
				clock, messages = c.rank(clock), messages[len(c.messages):]
				if err := submit(c); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		latest[r.Partition] = clock
		s.env.Advance(r.To - done)
	}
	return nil
}

// inherited returns the latest time among the ancestors of a partition, and notes it in latest.
func (s *Source) inherited(id int32, latest map[int32]int64) int64 {
	if clock, known := latest[id]; known {
		return clock
	}
	latest[id] = 0
	for _, parent := range s.partition(id).Parents {
		latest[id] = max(latest[id], s.inherited(parent, latest))
	}
	return latest[id]
}

func (s *Source) withoutUselessTombstones(messages []Message) []Message {
	if len(s.env.Keys) > 0 {
		return messages
	}
	kept := slices.DeleteFunc(messages, func(m Message) bool { return m.isTombstone() })
	if len(kept) < len(messages) {
		s.env.Note("tombstones, the messages with no value, are skipped; with --mode upsert and --key they delete their rows")
	}
	return kept
}

// take returns a chunk with the first of the messages.
func (r *reading) take(partition int32, messages []Message) *chunk {
	count, limit := 0, min(len(messages), chunkRows, chunkValues/len(r.columns))
	for size := 0; count < limit && size < chunkBytes; count++ {
		size += len(messages[count].Key) + len(messages[count].Value)
	}
	c, _ := r.chunks.Get().(*chunk)
	c.partition, c.messages = partition, messages[:count]
	return c
}

// rank gives each message of a keyed load the latest time up to and including its own, and returns the last of these.
func (c *chunk) rank(clock int64) int64 {
	if len(c.source.env.Keys) == 0 {
		return clock
	}
	c.sequence = c.sequence[:0]
	for i := range c.messages {
		clock = max(clock, c.messages[i].Time)
		c.sequence = append(c.sequence, clock)
	}
	return clock
}
