package topic

import (
	"context"
	"fmt"
	"time"
)

// compaction is the part of a position that tells whether a hole after it may have been an expired tombstone.
type compaction struct {
	// Time is when the load fixed its ends. Compaction could not have reached any later offset by then.
	Time time.Time `json:"time"`
	// RetentionMillis is the tombstone retention at Time. Raising it later brings no tombstone back.
	RetentionMillis int64 `json:"retention_ms"`
	// Empty has, by partition, the end of a hole that starts at the position and was already checked.
	Empty map[int32]int64 `json:"empty,omitempty"`
}

// With a retention below shortestRenewed no load can count on coming in time, so none commits only to renew compaction.Time.
const shortestRenewed = time.Second

// watchHoles records compaction.Time for a keyed load. For an upsert that goes on from a checkpoint it also turns on the check
// for expired tombstones. It reports whether the checkpoint must be stored even if nothing is read.
func (s *Source) watchHoles(ctx context.Context, from position, described time.Time, emptyEnds map[int32]int64) (renew bool, err error) {
	if len(s.env.Keys) == 0 || !s.state.MayCompact && from.Compaction == nil {
		return false, nil
	}
	retention := s.state.TombstoneRetention
	if retention > 0 || len(emptyEnds) > 0 {
		s.detail.End.Compaction = &compaction{Time: described.UTC().Truncate(time.Millisecond), RetentionMillis: retention.Milliseconds(), Empty: emptyEnds}
	}
	if !s.env.Upsert || from.Offsets == nil {
		return false, nil
	}
	s.detail.Watched = &from
	for _, partition := range s.state.Partitions {
		// If only compaction removes messages, nextStarts has skipped these offsets without a check.
		if next := from.Offsets[partition.ID]; s.state.Compacted && next < partition.First {
			if err := s.holeCheck(ctx, partition.ID)(Gap{From: next, Next: partition.First}); err != nil {
				return false, err
			}
		}
	}
	for partition, end := range emptyEnds {
		if err := s.holeCheck(ctx, partition)(Gap{From: s.detail.End.Offsets[partition], Next: end}); err != nil {
			return false, err
		}
		renew = renew || from.Compaction == nil || from.Compaction.Empty[partition] != end
	}
	// Without renewal, the time would grow old on a quiet topic, however often it is loaded.
	stale := from.Compaction == nil || time.Since(from.Compaction.Time) > s.retention()/2
	return renew || stale && retention >= shortestRenewed, nil
}

func (s *Source) retention() time.Duration {
	if then := s.detail.Watched.Compaction; then != nil {
		return time.Duration(min(s.state.TombstoneRetention.Milliseconds(), then.RetentionMillis)) * time.Millisecond
	}
	return s.state.TombstoneRetention
}

// holeCheck returns a function that refuses a hole which may hide an expired tombstone. It must be given a partition's holes in
// order. It is nil if holes do not matter to this load.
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
			// The checkpoint has no time. But if a message before the hole is within the retention, so is all that follows.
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
