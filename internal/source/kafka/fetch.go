package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/topic"
	"github.com/lakeload/lakeload/internal/sys/retry"
)

// How long a broker may take to find messages. Some give up a read from remote storage when that time is over.
const firstWait, longestWait = 500 * time.Millisecond, 8 * time.Second

// searchWait is short because a search gets many empty answers, and the broker holds each back for the whole wait.
const searchWait = 50 * time.Millisecond

// throttled is the error for an answer that a quota has emptied. It says how long to wait.
type throttled time.Duration

func (throttled) Error() string { return "the broker is enforcing a quota" }

// fetch returns at least one batch. An empty answer is never believed: a broker also gives one while it waits for remote
// storage or has just become the leader, and to pass over the rest of the range would lose it for good.
func (t *Topic) fetch(ctx context.Context, r topic.Range, size int32) (answer *kmsg.FetchResponseTopicPartition, err error) {
	wait := firstWait
	err = t.withThrottling(ctx, r.Partition, func(ctx context.Context, from leader) (err error) {
		if answer, err = t.fetchOnce(ctx, from, r, size, wait); err != nil || len(answer.RecordBatches) > 0 {
			return err
		}
		wait = min(2*wait, longestWait)
		return emptyFetch(r)
	})
	return answer, err
}

// emptyFetch is the error for an empty answer where there should be messages.
type emptyFetch topic.Range

func (r emptyFetch) Error() string {
	return fmt.Sprintf("partition %d gives nothing at offset %d, though it reached to %d", r.Partition, r.From, r.To)
}

// ReadableEnd implements topic.Replicated. It searches for the end of the last batch. A slow broker can make that seem too
// early, which only leaves messages to the next load.
func (t *Topic) ReadableEnd(ctx context.Context, r topic.Range) (int64, error) {
	t.mu.Lock()
	compacts := strings.Contains(t.policy, "compact")
	t.mu.Unlock()
	if !compacts {
		return r.To, nil
	}
	// The offsets before low give a batch, and those from high on gave none. The first try is the last offset.
	low, high := r.From, r.To
	for offset, wait := high-1, firstWait; low < high; offset, wait = low+(high-low)/2, searchWait {
		found, err := t.hasBatchFrom(ctx, topic.Range{Partition: r.Partition, From: offset, To: r.To}, wait)
		switch {
		case err != nil:
			return 0, err
		case found:
			low = offset + 1
		default:
			high = offset
		}
	}
	return low, nil
}

// hasBatchFrom counts a gap as a batch, since a read can get past that too.
func (t *Topic) hasBatchFrom(ctx context.Context, r topic.Range, wait time.Duration) (found bool, err error) {
	err = t.withThrottling(ctx, r.Partition, func(ctx context.Context, from leader) error {
		answer, err := t.fetchOnce(ctx, from, r, 1, wait)
		if found = isA[topic.Gap](err) || err == nil && len(answer.RecordBatches) > 0; found {
			return nil
		}
		if err == nil && answer.LastStableOffset < r.To {
			return emptyFetch(r)
		}
		return err
	})
	return found, err
}

// withThrottling is withLeader for a request that a quota may hold up for any length of time.
func (t *Topic) withThrottling(ctx context.Context, partition int32, request func(context.Context, leader) error) error {
	asked := func(err error) time.Duration {
		pause, _ := errors.AsType[throttled](err)
		return time.Duration(pause)
	}
	return retry.Policy{RetryAfter: asked}.Do(ctx, func() error { return t.withLeader(ctx, partition, request) }, isA[throttled])
}

// fetchOnce sends one fetch request.
func (t *Topic) fetchOnce(ctx context.Context, from leader, r topic.Range, size int32, wait time.Duration) (*kmsg.FetchResponseTopicPartition, error) {
	t.mu.Lock()
	id := t.id
	t.mu.Unlock()
	// Only the partition gets a size limit. An answer that kfake cuts at the request's limit lacks its aborted transactions.
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = r.Partition, r.From, size
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.MinBytes, request.IsolationLevel = int32(wait.Milliseconds()), 1, readCommitted
	request.Topics = []kmsg.FetchRequestTopic{{Topic: t.address.topic, TopicID: id, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, t.client.Broker(int(from.broker)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	var answer *kmsg.FetchResponseTopicPartition
	if len(response.Topics) == 1 && len(response.Topics[0].Partitions) == 1 {
		answer = &response.Topics[0].Partitions[0]
	}
	switch {
	case response.ThrottleMillis > 0 && (answer == nil || answer.ErrorCode == 0 && len(answer.RecordBatches) == 0):
		return nil, throttled(time.Duration(response.ThrottleMillis) * time.Millisecond)
	case answer == nil:
		return nil, errIncomplete
	case answer.ErrorCode == kerr.OffsetOutOfRange.Code:
		return nil, t.outOfRange(ctx, from, r)
	default:
		return answer, kerr.ErrorForCode(answer.ErrorCode)
	}
}

func (t *Topic) outOfRange(ctx context.Context, from leader, r topic.Range) error {
	if err := t.refresh(ctx); err != nil {
		return err
	}
	firsts, err := t.offsets(ctx, map[int32]leader{r.Partition: from}, atStart)
	if err != nil {
		return err
	}
	if first := firsts[r.Partition]; first > r.From {
		return topic.Gap{From: r.From, Next: first}
	}
	return fault.New(fault.BadInput, "the partition reached to offset %d when the load began, and now ends before this one", r.To).
		At(t.place(r)).WithHint("run the load again")
}
