package topic

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
)

// beginning says which messages a table has, together with its position. It is the one entry of a checkpoint's log, and
// is left out if the table has all from offset 0 on.
type beginning struct {
	// Offsets has, by partition, the first offset that was read, unless that is 0.
	Offsets map[int32]int64 `json:"offsets,omitempty"`
	// Broken says that a load went past a gap, so the topic no longer has what came before it.
	Broken bool `json:"broken,omitempty"`
}

// beginningOf returns what a load from a position must record, or nil. skipped says that it goes past a gap.
func beginningOf(from position, starts map[int32]int64, skipped bool) *beginning {
	if from.Offsets != nil {
		if skipped {
			return &beginning{Broken: true}
		}
		return nil
	}
	offsets := maps.Clone(starts)
	if maps.DeleteFunc(offsets, func(_ int32, offset int64) bool { return offset == 0 }); len(offsets) == 0 {
		return nil
	}
	return &beginning{Offsets: offsets}
}

// CheckRetained returns a Refused fault if the topic has lost messages that were loaded under a checkpoint.
// mayCompact says that those which compaction replaced do not count.
func (s *Source) CheckRetained(ctx context.Context, checkpoint *commit.Checkpoint, mayCompact bool) (err error) {
	if s.state, err = s.topic.Describe(ctx); err != nil {
		return err
	}
	loaded, err := parsePosition(checkpoint)
	if err != nil {
		// The table may have any of the messages.
		loaded = endOf(s.state, nil)
	}
	var began beginning
	if len(checkpoint.Log) > 0 && json.Unmarshal(checkpoint.Log[len(checkpoint.Log)-1], &began) != nil {
		began = beginning{}
	}
	switch {
	case recreated(loaded.TopicID, s.state.ID):
		return errLost(s.name(), "it was deleted and made again")
	case began.Broken:
		return errLost(s.name(), "a load has skipped a gap in it")
	}
	diverged, err := s.divergences(ctx, loaded)
	for _, id := range slices.Sorted(maps.Keys(loaded.Offsets)) {
		if _, found := diverged[id]; found && err == nil {
			err = errLost(s.partitionName(id), "a new leader cut it back")
		} else if err == nil {
			err = s.checkRange(ctx, Range{Partition: id, From: began.Offsets[id], To: loaded.Offsets[id]}, mayCompact)
		}
	}
	return err
}

func (s *Source) checkRange(ctx context.Context, loaded Range, mayCompact bool) error {
	partition, place := s.partition(loaded.Partition), s.partitionName(loaded.Partition)
	gone := func(gap Gap) error {
		return errLost(place, fmt.Sprintf("offsets %d to %d are gone", gap.From, min(gap.Next, loaded.To)-1))
	}
	switch {
	case loaded.From >= loaded.To:
		return nil
	case partition.End < loaded.To:
		return gone(Gap{From: max(partition.End, loaded.From), Next: loaded.To})
	case mayCompact && s.state.Compacted:
		return nil
	case partition.First > loaded.From:
		return gone(Gap{From: loaded.From, Next: partition.First})
	case mayCompact || !s.state.MayCompact:
		return nil
	}
	// Only reading shows the holes that compaction has left.
	return s.fetch(ctx, loaded, gone, gone, func([]Message) error { return nil })
}

func errLost(place, why string) error {
	return fault.New(fault.Refused, "%s has lost messages that the table holds (%s), and a full refresh would remove their rows", place, why)
}
