package kafka

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// noEpoch is what a broker gives where it knows none.
const noEpoch = -1

// supportsEpochs reports whether the cluster lets a consumer ask where an epoch ends, as Kafka does from 2.3 on.
func (t *Topic) supportsEpochs(ctx context.Context) (bool, error) {
	response, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, t.client)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(response.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
		return api.ApiKey == kmsg.OffsetForLeaderEpoch.Int16() && api.MaxVersion >= 3
	}), nil
}

// leaderEpoch returns noEpoch unless the cluster can be asked about it.
func (t *Topic) leaderEpoch(partition int32) int32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if leader, found := t.leaders[partition]; found && t.hasEpochs {
		return leader.epoch
	}
	return noEpoch
}

// EpochBefore implements topic.Replicated. The leader's own epoch will not do: if it has written nothing, even a clean
// successor need not know of it.
func (t *Topic) EpochBefore(ctx context.Context, partition int32, offset int64) (int32, error) {
	epoch := t.leaderEpoch(partition)
	for epoch > 0 {
		earlier, end, err := t.epochEnd(ctx, partition, epoch-1)
		if err != nil || earlier < 0 {
			return noEpoch, err
		}
		if end < offset {
			break
		}
		epoch = min(earlier, epoch-1)
	}
	return epoch, nil
}

// Diverges implements topic.Replicated.
func (t *Topic) Diverges(ctx context.Context, partition int32, offset int64, epoch int32) (at int64, diverges bool, err error) {
	switch current := t.leaderEpoch(partition); {
	case current == noEpoch, current == epoch:
		return 0, false, nil
	case current < epoch:
		// Epochs go back only if the cluster was restored, and then nothing says how much of the log is the same.
		return offset, true, nil
	}
	known, end, err := t.epochEnd(ctx, partition, epoch)
	if err != nil || known < 0 {
		return 0, false, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// A replica that was filled from a compacted log knows only the epochs that still had messages.
	return min(end, offset), end < offset || known < epoch && t.policy == "delete", nil
}

// epochEnd returns the latest epoch up to the given one that the partition's log knows, and the offset after it.
func (t *Topic) epochEnd(ctx context.Context, partition, epoch int32) (known int32, end int64, err error) {
	err = t.withLeader(ctx, partition, func(ctx context.Context, leader leader) error {
		request := kmsg.NewPtrOffsetForLeaderEpochRequest()
		request.ReplicaID = -1
		request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: t.address.topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{
			{Partition: partition, CurrentLeaderEpoch: leader.epoch, LeaderEpoch: epoch},
		}}}
		response, err := request.RequestWith(ctx, t.client.Broker(int(leader.broker)))
		if err != nil {
			return err
		}
		if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return errIncomplete
		}
		answer := response.Topics[0].Partitions[0]
		known, end = answer.LeaderEpoch, answer.EndOffset
		return kerr.ErrorForCode(answer.ErrorCode)
	})
	return known, end, err
}
