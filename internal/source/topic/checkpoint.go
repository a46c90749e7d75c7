package topic

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
)

// position is a checkpoint's value, which users read and edit.
type position struct {
	TopicID string `json:"topic_id,omitempty"`
	// Offsets has, by partition, the next offset to read.
	Offsets map[int32]int64 `json:"offsets"`
	// Epochs has, by partition, the leader epoch of the last offset that was read, where it is known.
	Epochs map[int32]int32 `json:"epochs,omitempty"`
	// Finished are the closed partitions that were read to their end, and so may vanish without loss.
	Finished []int32 `json:"finished,omitempty"`
	// Compaction is set by a keyed load of a topic that may be compacted.
	Compaction *compaction `json:"compaction,omitempty"`
}

// The hints for a gap. hintSkip is safe only if it is known what was loaded; otherwise going on could repeat or miss messages.
const (
	hintSkip    = "to go on with what is there, use --on-gap skip"
	hintRestart = "start again in a new table, or with --mode overwrite, which leaves in this one only what the topic holds now"
	hintRebuild = "load once with --mode overwrite and the same --key, which leaves in the table only what the topic holds now"
)

func parsePosition(checkpoint *commit.Checkpoint) (position, error) {
	var at position
	decoder := json.NewDecoder(bytes.NewReader(checkpoint.Value))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&at)
	if err == nil && at.Offsets == nil {
		err = errors.New("it has no offsets")
	}
	// The decoder above reads null as 0, and takes "0" and "00" for one partition. Either would load messages again.
	var written struct{ Offsets map[string]*int64 }
	if err == nil && (json.Unmarshal(checkpoint.Value, &written) != nil || len(written.Offsets) != len(at.Offsets)) {
		err = errors.New("it names a partition twice, or goes on after its end")
	}
	for _, offset := range written.Offsets {
		if offset == nil || *offset < 0 {
			err = errors.New("an offset is null or negative")
		}
	}
	for partition, epoch := range at.Epochs {
		if _, found := at.Offsets[partition]; !found || epoch < 0 {
			err = errors.New("an epoch is negative, or its partition has no offset")
		}
	}
	if err != nil {
		return at, fault.New(fault.BadInput, "checkpoint %q is no position in a topic: %v", checkpoint.Name, err).
			WithHint(`set it to the offsets that the table has reached, in the form {"offsets":{"0":12,"1":7}}; or %s`, hintRestart)
	}
	return at, nil
}

// endOf returns the position after everything that is to be read.
func endOf(state State, starts map[int32]int64) position {
	end := position{TopicID: state.ID, Offsets: map[int32]int64{}}
	for _, partition := range state.Partitions {
		end.Offsets[partition.ID] = max(partition.End, starts[partition.ID])
		if partition.Closed {
			end.Finished = append(end.Finished, partition.ID)
		}
	}
	slices.Sort(end.Finished)
	return end
}

// firstStarts says where each partition is read from when there is no checkpoint.
func (s *Source) firstStarts(ctx context.Context) (map[int32]int64, error) {
	at, err := s.options.fromTime()
	if err != nil {
		return nil, err
	}
	starts := map[int32]int64{}
	for _, partition := range s.state.Partitions {
		start := partition.First
		if s.options.From == "latest" {
			start = partition.End
		} else if !at.IsZero() && partition.First < partition.End {
			if start, err = s.topic.OffsetAt(ctx, partition.ID, at); err != nil {
				return nil, err
			}
		}
		starts[partition.ID] = min(max(start, partition.First), partition.End)
	}
	return starts, nil
}

// nextStarts says where each partition is read from after a checkpoint, and whether that skips a gap. It deletes from from.Epochs
// the epochs that the log no longer has.
func (s *Source) nextStarts(ctx context.Context, from position) (starts map[int32]int64, skipped bool, err error) {
	starts = map[int32]int64{}
	for _, partition := range s.state.Partitions {
		starts[partition.ID] = partition.First
	}
	if recreated(from.TopicID, s.state.ID) {
		clear(from.Epochs)
		return starts, true, s.gap(s.name(), hintSkip, "the topic was deleted and made again since the last load, and what it got in between is lost")
	}
	diverged, err := s.divergences(ctx, from)
	if err != nil {
		return nil, false, err
	}
	gap := func(partition int32, hint, format string, args ...any) {
		// --on-gap skip skips every gap, so an error with another hint takes precedence over one with hintSkip.
		if skipped = true; err == nil || hint != hintSkip {
			err = s.gap(s.partitionName(partition), hint, fmt.Sprintf(format, args...))
		}
	}
	for _, id := range s.deletedUnread(from, starts) {
		gap(id, hintSkip, "it is gone, and the checkpoint does not show that it was read to its end")
	}
	for _, partition := range s.state.Partitions {
		at, diverges := diverged[partition.ID]
		switch next := from.Offsets[partition.ID]; {
		case diverges:
			gap(partition.ID, hintRestart, "it was loaded up to offset %d, but a new leader cut it back to %d or less, so the table has messages that the topic has lost", next, at)
			starts[partition.ID] = max(min(at, partition.End), partition.First)
			delete(from.Epochs, partition.ID)
		case partition.Drained:
			starts[partition.ID] = next
			if partition.Closed && !slices.Contains(from.Finished, partition.ID) && (next > 0 || s.mayHaveExpired(partition)) {
				gap(partition.ID, hintSkip, "it is sealed and holds nothing, and the service does not say whether records from offset %d on expired unread", next)
			}
		case next > partition.End:
			gap(partition.ID, hintRestart, "the checkpoint is at offset %d, past the end at %d, so messages were lost or the topic was made again", next, partition.End)
			if from.TopicID != "" && s.state.ID != "" {
				// It is the same log, cut short, so what it still has was loaded before.
				starts[partition.ID] = partition.End
			}
		case next >= partition.First:
			starts[partition.ID] = next
		case !s.state.Compacted:
			skipped, err = true, cmp.Or(err, s.expired(partition.ID, Gap{From: next, Next: partition.First}))
		}
	}
	return starts, skipped, err
}

// mayHaveExpired reports whether retention may have removed messages of a partition. It cannot have if the topic is too young, or
// if an ancestor, whose messages are older, still has some.
func (s *Source) mayHaveExpired(partition Partition) bool {
	for ancestors, i := slices.Clone(partition.Parents), 0; i < len(ancestors); i++ {
		ancestor := s.partition(ancestors[i])
		if ancestor.First < ancestor.End {
			return false
		}
		for _, parent := range ancestor.Parents {
			if !slices.Contains(ancestors, parent) {
				ancestors = append(ancestors, parent)
			}
		}
	}
	return !s.state.Young
}

func recreated(then, now string) bool { return then != "" && now != "" && then != now }

// deletedUnread returns the partitions that are no longer listed and may have held unread messages. They are known from the
// checkpoint or, if they were created and deleted since, as the parents of listed partitions.
func (s *Source) deletedUnread(from position, listed map[int32]int64) []int32 {
	known := slices.Collect(maps.Keys(from.Offsets))
	for _, partition := range s.state.Partitions {
		if _, seen := from.Offsets[partition.ID]; !seen {
			known = append(known, partition.Parents...)
		}
	}
	slices.Sort(known)
	return slices.DeleteFunc(slices.Compact(known), func(id int32) bool {
		_, isListed := listed[id]
		return isListed || slices.Contains(from.Finished, id)
	})
}

// expired handles a gap of known offsets, and counts them as skipped.
func (s *Source) expired(partition int32, gap Gap) error {
	place, what := s.partitionName(partition), fmt.Sprintf("retention removed offsets %d to %d before they were loaded", gap.From, gap.Next-1)
	err := s.gap(place, hintSkip, what)
	if err == nil && s.env.Skip != nil {
		s.env.Skip(place+": "+what, gap.Next-gap.From)
	}
	return err
}

// gap returns the error for a gap. With --on-gap skip it only tells the user.
func (s *Source) gap(place, hint, what string) error {
	if s.options.OnGap != "skip" {
		return fault.New(fault.BadInput, "%s", what).At(place).WithHint("%s", hint)
	}
	s.env.Note(place + ": " + what + "; going on with what is there")
	return nil
}
