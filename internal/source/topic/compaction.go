package topic

import (
	"context"
	"fmt"
	"time"
)

// Compactable is a Topic from which compaction may remove messages. It removes a tombstone once State.TombstoneRetention
// has passed, counted by the broker's clock from its arrival or later, whatever time the message carries.
type Compactable interface {
	// ReadWithHoles is Read, and also tells onHole of the offsets that compaction has removed.
	ReadWithHoles(ctx context.Context, r Range, onHole func(Gap) error, emit func([]Message) error) error
}

// compaction is the part of a position that tells whether a hole behind it can have been an expired tombstone.
type compaction struct {
	// Time is when the ends were fixed. No later offset had been open to compaction by then.
	Time time.Time `json:"time"`
	// RetentionMillis is as it was then, since raising it brings no tombstone back.
	RetentionMillis int64 `json:"retention_ms"`
	// Empty has, by partition, the end of a hole that began at the position, and needs no second look.
	Empty map[int32]int64 `json:"empty,omitempty"`
}

// Below this retention no load can count on following in time, so none commits just to renew its time.
const shortestRenewed = time.Second

// watchHoles makes an upsert that goes on from a checkpoint look for lost tombstones, and a keyed load store its time.
// It returns whether that time must be stored even if nothing is read.
func (s *Source) watchHoles(ctx context.Context, from position, surveyed time.Time, empty map[int32]int64) (renew bool, err error) {
	if len(s.env.Keys) == 0 || !s.state.MayCompact && from.Compaction == nil {
		return false, nil
	}
	retention := s.state.TombstoneRetention
	if retention > 0 || len(empty) > 0 {
		s.detail.End.Compaction = &compaction{Time: surveyed.UTC().Truncate(time.Millisecond), RetentionMillis: retention.Milliseconds(), Empty: empty}
	}
	if !s.env.Upsert || from.Offsets == nil {
		return false, nil
	}
	s.detail.Watched = &from
	for _, partition := range s.state.Partitions {
		// Where only compaction removes messages, nextStarts has passed over these.
		if next := from.Offsets[partition.ID]; s.state.Compacted && next < partition.First {
			if err := s.holeCheck(ctx, partition.ID)(Gap{From: next, Next: partition.First}); err != nil {
				return false, err
			}
		}
	}
	for partition, end := range empty {
		if err := s.holeCheck(ctx, partition)(Gap{From: s.detail.End.Offsets[partition], Next: end}); err != nil {
			return false, err
		}
		renew = renew || from.Compaction == nil || from.Compaction.Empty[partition] != end
	}
	// Otherwise the time would grow old on a quiet topic, however often it is loaded.
	stale := from.Compaction == nil || time.Since(from.Compaction.Time) > s.retention()/2
	return renew || stale && retention >= shortestRenewed, nil
}

func (s *Source) retention() time.Duration {
	if then := s.detail.Watched.Compaction; then != nil {
		return time.Duration(min(s.state.TombstoneRetention.Milliseconds(), then.RetentionMillis)) * time.Millisecond
	}
	return s.state.TombstoneRetention
}

// holeCheck returns what judges the holes of a partition, in order. It is nil if they do not matter.
func (s *Source) holeCheck(ctx context.Context, partition int32) func(Gap) error {
	from, settled := s.detail.Watched, false
	if from == nil {
		return nil
	}
	return func(hole Gap) error {
		if settled {
			return nil
		}
		horizon := time.Now().Add(-s.retention())
		if then := from.Compaction; then == nil {
			// The checkpoint has no time, but all that follows a young message is young.
			young, err := s.topic.OffsetAt(ctx, partition, horizon)
			if settled = young < hole.From; err != nil || settled {
				return err
			}
		} else if then.Time.After(horizon) || hole == (Gap{From: from.Offsets[partition], Next: then.Empty[partition]}) {
			return nil
		}
		settled = true
		why := fmt.Sprintf("the topic keeps a tombstone for only %s (delete.retention.ms)", s.retention())
		if s.state.TombstoneRetention < 0 {
			why = "the broker does not tell how long it keeps a tombstone (that needs DescribeConfigs)"
		}
		return s.gap(s.partitionName(partition), hintRebuild,
			fmt.Sprintf("compaction removed offsets %d to %d before they were loaded, and %s, so deletes may be missed", hole.From, hole.Next-1, why))
	}
}
