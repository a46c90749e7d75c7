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
	case s.readSlots <- struct{}{}:
		defer func() { <-s.readSlots }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	workers := max(s.env.Limits.Workers/min(len(s.detail.Slots), cap(s.readSlots)), 1)
	window := min(workers+1, int(s.env.Limits.ReadAhead()/Readers/(2*chunkBytes)))
	return parallel.Ordered(ctx, workers, window, func(ctx context.Context, submit func(func() (*chunk, error)) error) error {
		return s.readChunks(ctx, s.detail.Slots[slot], func(c *chunk) error {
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

// readChunks reads a slot, and hands over its messages as chunks that are ready to be filled.
func (s *Source) readChunks(ctx context.Context, ranges slot, submit func(*chunk) error) error {
	latest := map[int32]int64{}
	for _, r := range ranges {
		// A child's clock starts at its ancestors' latest time. It comes after them in the slot, so it wins a tie.
		clock, done := s.ancestorsTime(r.Partition, latest), r.From
		onGap := func(gap Gap) error { return s.expired(r.Partition, gap) }
		err := s.fetch(ctx, r, onGap, s.holeCheck(ctx, r.Partition), func(messages []Message) error {
			if len(messages) > 0 {
				next := messages[len(messages)-1].Offset + 1
				s.env.Advance(next - done)
				done = next
			}
			for messages = s.dropTombstonesIfUnkeyed(messages); len(messages) > 0; {
				c := s.batcher.nextChunk(r.Partition, messages)
				clock, messages = c.setSequence(clock), messages[len(c.messages):]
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

// ancestorsTime returns the latest message time among the ancestors of a partition, and caches it in latest.
func (s *Source) ancestorsTime(id int32, latest map[int32]int64) int64 {
	if clock, known := latest[id]; known {
		return clock
	}
	latest[id] = 0
	for _, parent := range s.partition(id).Parents {
		latest[id] = max(latest[id], s.ancestorsTime(parent, latest))
	}
	return latest[id]
}

func (s *Source) dropTombstonesIfUnkeyed(messages []Message) []Message {
	if len(s.env.Keys) > 0 {
		return messages
	}
	kept := slices.DeleteFunc(messages, func(m Message) bool { return m.isTombstone() })
	if len(kept) < len(messages) {
		s.env.Note("tombstones, the messages with no value, are skipped; with --mode upsert and --key they delete their rows")
	}
	return kept
}

// nextChunk returns a chunk with the first of the messages.
func (b *batcher) nextChunk(partition int32, messages []Message) *chunk {
	count, limit := 0, min(len(messages), chunkRows, chunkValues/len(b.columns))
	for size := 0; count < limit && size < chunkBytes; count++ {
		size += len(messages[count].Key) + len(messages[count].Value)
	}
	c, _ := b.chunks.Get().(*chunk)
	c.partition, c.messages = partition, messages[:count]
	return c
}

// setSequence ranks the messages of a keyed load by the greatest time up to each, so that a timestamp that goes backwards cannot
// reorder a partition. It returns the greatest time so far.
func (c *chunk) setSequence(clock int64) int64 {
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
