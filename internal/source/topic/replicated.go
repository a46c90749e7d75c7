package topic

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lakeload/lakeload/internal/fault"
)

// Replicated is a Topic in whose log an offset alone does not name a message. A new leader may lack the newest messages
// and give their offsets to others, and compaction may leave nothing at the last offsets.
type Replicated interface {
	// EpochBefore returns the epoch of the leader that wrote the offset before the given one. It is negative if unknown.
	EpochBefore(ctx context.Context, partition int32, offset int64) (int32, error)
	// Diverges reports whether the log was truncated below offset, given the leader epoch that offset-1 had. It judges the log as
	// of the latest Describe. If it was, the old and the new log agree at most up to at.
	Diverges(ctx context.Context, partition int32, offset int64, epoch int32) (at int64, diverges bool, err error)
	// ReadableEnd returns how far Read can show the range to be complete. That is r.To, unless the last offsets give no message.
	ReadableEnd(ctx context.Context, r Range) (int64, error)
	// ReadWithHoles is Read, and also tells onHole of the offsets that compaction has removed. A tombstone stays for at least
	// State.TombstoneRetention after its arrival by the broker's clock, whatever time the message carries.
	ReadWithHoles(ctx context.Context, r Range, onHole func(Gap) error, emit func([]Message) error) error
}

// askEach calls ask for each partition of a Replicated topic, and returns the answers for which keep is true.
func askEach[T any](ctx context.Context, s *Source, ask func(context.Context, Replicated, Partition) (answer T, keep bool, err error)) (map[int32]T, error) {
	log, isReplicated := s.topic.(Replicated)
	if !isReplicated {
		return nil, nil
	}
	var mu sync.Mutex
	answers := map[int32]T{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Readers)
	for _, partition := range s.state.Partitions {
		group.Go(func() error {
			answer, keep, err := ask(ctx, log, partition)
			if keep {
				mu.Lock()
				defer mu.Unlock()
				answers[partition.ID] = answer
			}
			return err
		})
	}
	return answers, group.Wait()
}

// divergences returns, for each partition that was truncated below a position, the offset at which its log diverges.
func (s *Source) divergences(ctx context.Context, at position) (map[int32]int64, error) {
	return askEach(ctx, s, func(ctx context.Context, log Replicated, p Partition) (int64, bool, error) {
		epoch, known := at.Epochs[p.ID]
		if !known {
			return 0, false, nil
		}
		return log.Diverges(ctx, p.ID, at.Offsets[p.ID], epoch)
	})
}

// epochsOf returns the leader epochs for the new position. A partition that has not moved keeps its stored epoch, since retention
// may have removed that offset.
func (s *Source) epochsOf(ctx context.Context, end, from position) (map[int32]int32, error) {
	return askEach(ctx, s, func(ctx context.Context, log Replicated, p Partition) (int32, bool, error) {
		offset := end.Offsets[p.ID]
		if epoch, known := from.Epochs[p.ID]; known && offset == from.Offsets[p.ID] {
			return epoch, true, nil
		}
		if offset <= p.First {
			return 0, false, nil
		}
		epoch, err := log.EpochBefore(ctx, p.ID, offset)
		return epoch, epoch >= 0, err
	})
}

// checkNotTruncated makes sure that no partition was truncated during the load, so that all that was read belongs to the log that
// the new checkpoint names.
func (s *Source) checkNotTruncated(ctx context.Context) error {
	if len(s.detail.Slots) == 0 || len(s.detail.End.Epochs) == 0 {
		return nil
	}
	if err := s.refreshState(ctx); err != nil {
		return err
	}
	diverged, err := s.divergences(ctx, s.detail.End)
	if i := slices.IndexFunc(s.state.Partitions, func(p Partition) bool { _, found := diverged[p.ID]; return found }); err == nil && i >= 0 {
		return fault.New(fault.BadInput, "a new leader cut the partition short while it was being loaded").
			At(s.partitionName(s.state.Partitions[i].ID)).WithHint("run the load again")
	}
	return err
}

// readableEnds returns the ReadableEnd of each partition for which that is below its End.
func (s *Source) readableEnds(ctx context.Context, starts map[int32]int64) (map[int32]int64, error) {
	return askEach(ctx, s, func(ctx context.Context, log Replicated, p Partition) (int64, bool, error) {
		if starts[p.ID] >= p.End {
			return 0, false, nil
		}
		reach, err := log.ReadableEnd(ctx, Range{Partition: p.ID, From: starts[p.ID], To: p.End})
		return reach, reach < p.End, err
	})
}

// trimEmptyEnds leaves out each partition's last offsets if they give no message. A slow broker looks the same as compaction, so
// a load goes past such offsets only once a later message proves them empty. It returns the original ends of the partitions that
// it trimmed.
func (s *Source) trimEmptyEnds(ctx context.Context, starts map[int32]int64) (map[int32]int64, error) {
	reaches, err := s.readableEnds(ctx, starts)
	if err != nil {
		return nil, err
	}
	ends := map[int32]int64{}
	for i, partition := range s.state.Partitions {
		if reach, short := reaches[partition.ID]; short {
			s.state.Partitions[i].End, ends[partition.ID] = reach, partition.End
			s.env.Note(fmt.Sprintf("%s: offsets %d to %d give nothing, as after compaction, and are left to the next load",
				s.partitionName(partition.ID), reach, partition.End-1))
		}
	}
	return ends, nil
}
