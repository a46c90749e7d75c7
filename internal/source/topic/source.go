package topic

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/topic/internal/registry"
)

// Readers is how many calls of Topic.Read a load makes at once, at most.
const Readers = 4

// Source is the source.Source for a topic.
type Source struct {
	topic    Topic
	identity Identity
	options  Options
	env      source.Env
	// registry is nil unless the options name one.
	registry *registry.Client

	// readSlots limits how many slots are read at once. With few workers that is less than the plan allows, since each slot holds
	// a row group in memory.
	readSlots chan struct{}

	state   State
	detail  planDetail
	layout  Layout
	meta    schema.Schema
	batcher *batcher
	// types gives each schema one *connect.Type. Its keys are JSON schemas as strings, and *avro.Schema.
	types sync.Map
}

// planDetail is the Detail of a source.Plan. It is stored with the stream, so that a resumed load reads up to the same ends.
type planDetail struct {
	Slots []slot   `json:"slots"`
	End   position `json:"end"`
	// Watched is the position that the load starts from. It is set only if a compacted offset after it may have been a delete.
	Watched *position `json:"watched,omitempty"`
	// Beginning, if set, replaces the checkpoint's log.
	Beginning *beginning `json:"beginning,omitempty"`
}

// Open does no I/O. Closing the source closes the topic, and so does an error.
func Open(topic Topic, options Options, env source.Env) (source.Source, error) {
	s := &Source{topic: topic, identity: topic.Identify(), options: options, env: env}
	s.readSlots = make(chan struct{}, min(max(env.Limits.Workers, 2), Readers))
	err := options.Validate()
	if err == nil && options.Registry != "" {
		s.registry, err = registry.New(options.Registry)
	}
	if err != nil {
		topic.Close()
		return nil, err
	}
	return s, nil
}

// Describe implements source.Source.
func (s *Source) Describe() source.Description {
	return source.Description{Address: s.identity.Address, Checkpoint: s.identity.Name, Resumable: true}
}

// Fingerprint implements source.Source.
func (s *Source) Fingerprint(context.Context) (string, error) { return s.identity.Address, nil }

// Plan implements source.Source.
func (s *Source) Plan(ctx context.Context, from *commit.Checkpoint) (plan source.Plan, err error) {
	described := time.Now()
	if s.state, err = s.topic.Describe(ctx); err != nil {
		return plan, err
	}
	var last position
	if from != nil {
		if last, err = parsePosition(from); err != nil {
			return plan, err
		}
	}
	starts, moved, skipped, err := s.starts(ctx, last)
	if err != nil {
		return plan, err
	}
	emptyEnds, err := s.trimEmptyEnds(ctx, starts)
	if err != nil {
		return plan, err
	}
	ranges := groupByLineage(s.state.Partitions, starts)
	s.detail = planDetail{Slots: packSlots(ranges, len(s.env.Keys) > 0), End: endOf(s.state, starts), Beginning: beginningOf(last, starts, skipped)}
	if s.detail.End.Epochs, err = s.epochsOf(ctx, s.detail.End, last); err != nil {
		return plan, err
	}
	renew, err := s.watchHoles(ctx, last, described, emptyEnds)
	if err != nil {
		return plan, err
	}
	plan = source.Plan{Slots: len(s.detail.Slots), Moved: moved || renew, Parallel: Readers, Size: sizeOf(slices.Concat(ranges...))}
	plan.Detail, err = json.Marshal(s.detail)
	return plan, err
}

// starts says where each partition is read from, whether the checkpoint must be stored even if nothing is read, and whether a
// gap is skipped. from is zero if there is no checkpoint.
func (s *Source) starts(ctx context.Context, from position) (starts map[int32]int64, moved, skipped bool, err error) {
	if from.Offsets == nil {
		starts, err = s.firstStarts(ctx)
		// Otherwise the next load would start from a later "latest", or find a gap in what was skipped on purpose.
		return starts, !s.options.fromEarliest(), false, err
	}
	starts, skipped, err = s.nextStarts(ctx, from)
	unrecorded := func(p Partition) bool { return p.Closed && !slices.Contains(from.Finished, p.ID) }
	return starts, skipped || slices.ContainsFunc(s.state.Partitions, unrecorded), skipped, err
}

// Restore implements source.Source.
func (s *Source) Restore(ctx context.Context, _ *commit.Checkpoint, plan source.Plan) error {
	s.detail = planDetail{}
	if err := json.Unmarshal(plan.Detail, &s.detail); err != nil {
		return err
	}
	return s.refreshState(ctx)
}

func (s *Source) refreshState(ctx context.Context) (err error) {
	if s.state, err = s.topic.Describe(ctx); err == nil && recreated(s.detail.End.TopicID, s.state.ID) {
		return Recreated(s.identity)
	}
	return err
}

// Recreated is the error for a topic that was replaced in the middle of a load, whose plan then means nothing.
func Recreated(topic Identity) error {
	return fault.New(fault.BadInput, "the topic was deleted and made again while it was being loaded").
		At("topic " + topic.Name).WithHint("run the load again")
}

// Position implements source.Source.
func (s *Source) Position(ctx context.Context) (commit.CheckpointChange, error) {
	if err := s.checkNotTruncated(ctx); err != nil {
		return commit.CheckpointChange{}, err
	}
	value, err := json.Marshal(s.detail.End)
	change := commit.CheckpointChange{Value: value, ClearLog: s.detail.Beginning != nil}
	if change.ClearLog && err == nil {
		change.Entry, err = json.Marshal(s.detail.Beginning)
	}
	return change, err
}

// Close implements source.Source.
func (s *Source) Close() error {
	if s.registry != nil {
		s.registry.Close()
	}
	return s.topic.Close()
}

// fetch reads a range. It reports offsets that retention removed to onGap, and those that compaction removed to onHole, and goes
// on after them. Either function may be nil.
func (s *Source) fetch(ctx context.Context, r Range, onGap, onHole func(Gap) error, emit func([]Message) error) (err error) {
	if s.state.Compacted {
		onGap = onHole
	}
	for r.From < r.To {
		if log, isReplicated := s.topic.(Replicated); isReplicated && onHole != nil {
			err = log.ReadWithHoles(ctx, r, onHole, emit)
		} else {
			err = s.topic.Read(ctx, r, emit)
		}
		gap, isGap := errors.AsType[Gap](err)
		if !isGap {
			return err
		}
		if gap.Next = min(gap.Next, r.To); gap.Next <= r.From {
			return fault.New(fault.Unavailable, "the server has no offset %d, and names no later one", r.From).At(s.partitionName(r.Partition))
		}
		if onGap != nil {
			if err := onGap(gap); err != nil {
				return err
			}
		}
		r.From = gap.Next
	}
	return nil
}

// partition returns an empty Partition if the topic no longer lists the id.
func (s *Source) partition(id int32) Partition {
	if i := slices.IndexFunc(s.state.Partitions, func(p Partition) bool { return p.ID == id }); i >= 0 {
		return s.state.Partitions[i]
	}
	return Partition{ID: id}
}

func (s *Source) name() string { return "topic " + s.identity.Name }

func (s *Source) partitionName(partition int32) string {
	return fmt.Sprintf("%s, %s %d", s.name(), s.identity.Unit, partition)
}

func (s *Source) place(partition int32, message *Message) string {
	return fmt.Sprintf("%s, offset %d", s.partitionName(partition), message.Offset)
}

// locate names the message in a fault that has no place yet.
func (s *Source) locate(err error, partition int32, message *Message) error {
	if known, ok := errors.AsType[*fault.Error](err); ok && known.Location == "" {
		return known.At(s.place(partition, message))
	}
	return err
}
