package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/topic"
)

// OffsetAt implements topic.Topic.
func (t *Topic) OffsetAt(ctx context.Context, partition int32, at time.Time) (offset int64, err error) {
	// Messages have whole milliseconds, and those before the time must be left out.
	millis := max(at.Add(time.Millisecond-time.Nanosecond).UnixMilli(), 0)
	err = t.withLeader(ctx, partition, func(ctx context.Context, by leader) error {
		offsets, err := t.offsets(ctx, map[int32]leader{partition: by}, millis)
		offset = offsets[partition]
		return err
	})
	if offset < 0 {
		offset = math.MaxInt64
	}
	return offset, err
}

// withLeader runs a request until it works, and looks the partition's leader up again after each failure.
func (t *Topic) withLeader(ctx context.Context, partition int32, request func(context.Context, leader) error) error {
	return t.retry(ctx, t.readPatience, func(ctx context.Context, again bool) error {
		if again {
			if err := t.refresh(ctx); err != nil {
				return err
			}
		}
		t.mu.Lock()
		leader, found := t.leaders[partition]
		t.mu.Unlock()
		if !found || leader.broker < 0 {
			return kerr.LeaderNotAvailable
		}
		return request(ctx, leader)
	})
}

func (t *Topic) refresh(ctx context.Context) error {
	id, leaders, err := t.describe(ctx)
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if id != t.id {
		return topic.Recreated(t.Identify())
	}
	t.leaders = leaders
	return nil
}

// Read implements topic.Topic.
func (t *Topic) Read(ctx context.Context, r topic.Range, emit func([]topic.Message) error) error {
	return t.ReadWithHoles(ctx, r, nil, emit)
}

// ReadWithHoles implements topic.Replicated.
func (t *Topic) ReadWithHoles(ctx context.Context, r topic.Range, onHole func(topic.Gap) error, emit func([]topic.Message) error) error {
	parser := t.newParser()
	for r.From < r.To {
		answer, err := t.fetch(ctx, r, parser.fetchSize(t.fetchBytes))
		if err != nil {
			return err
		}
		messages, next, err := t.unpack(answer, r, parser)
		if err == nil && onHole != nil {
			err = findHoles(answer.RecordBatches, messages, topic.Range{From: r.From, To: min(next, r.To)}, onHole)
		}
		if err == nil {
			err = emit(messages)
		}
		if err != nil {
			return err
		}
		r.From = next
	}
	return nil
}

// unpack returns the committed messages of an answer, and the offset after all that it covered.
func (t *Topic) unpack(answer *kmsg.FetchResponseTopicPartition, r topic.Range, parser *parser) ([]topic.Message, int64, error) {
	parsed, next := parser.parse(answer, r.From)
	if large, isLarge := errors.AsType[*kgo.ErrDecompressTooLarge](parsed.Err); isLarge {
		r.From = max(r.From, large.Offset)
		return nil, 0, fault.New(fault.Limit, "the batch of messages here decompresses to more than a quarter of the memory limit").
			At(t.place(r)).WithHint("raise it with --memory")
	}
	if parsed.Err == nil && next <= r.From {
		parsed.Err = errors.New("the broker sent no whole batch")
	}
	if parsed.Err != nil {
		return nil, 0, fault.New(fault.Unavailable, "the messages from here on are damaged: %w", parsed.Err).At(t.place(r))
	}
	messages := make([]topic.Message, 0, len(parsed.Records))
	for _, record := range parsed.Records {
		if record.Offset < r.To {
			messages = append(messages, topic.Message{Offset: record.Offset, Time: record.Timestamp.UnixMicro(), Key: record.Key, Value: record.Value})
		}
	}
	return messages, next, nil
}

func (t *Topic) place(r topic.Range) string {
	return fmt.Sprintf("topic %s, partition %d, offset %d", t.address.topic, r.Partition, r.From)
}
