package datahub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	hub "github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text"
	"github.com/lakeload/lakeload/internal/source/topic"
	"github.com/lakeload/lakeload/internal/sys/retry"
)

// kafkaKey is the attribute in which the service keeps the key of a record that came through its Kafka interface.
const kafkaKey = "__kafka_key__"

// shortestTTL is the least TTL that the service allows. The topic's own TTL proves nothing, since it may have been raised.
const shortestTTL = 24 * time.Hour

// Topic implements topic.Topic. An offset is a sequence, which the rows of one batch share.
type Topic struct {
	address Address
	options text.Options
	client  *hub.Client
	handle  *hub.Topic
	created time.Time
	// patience bounds the wait for shards that are changing, and for a record that a shard is known to have.
	patience time.Duration
}

// Open does no I/O.
func Open(address Address, options text.Options) (*Topic, error) {
	client, err := address.Client()
	if err != nil {
		return nil, err
	}
	handle := client.Project(address.Project).Topic(address.Topic)
	return &Topic{address: address, options: options, client: client, handle: handle, patience: 30 * time.Second}, nil
}

// Identify implements topic.Topic.
func (t *Topic) Identify() topic.Identity {
	return topic.Identity{Address: "datahub://" + t.address.Host + "/" + t.address.Name(), Name: t.address.Topic, Unit: "shard"}
}

// Describe implements topic.Topic.
func (t *Topic) Describe(ctx context.Context) (state topic.State, err error) {
	before, err := t.handle.Info(ctx)
	if err == nil {
		state.Partitions, err = t.settledPartitions(ctx)
	}
	if err != nil {
		return state, t.address.Explain(err)
	}
	// The schema is read after the ends, so that it has every field of the records before them.
	info, err := t.handle.Info(ctx)
	if err == nil && !info.Created.Equal(before.Created) {
		return state, topic.Recreated(t.Identify())
	}
	if err == nil && info.Schema != nil {
		state.Format, err = t.tupleFormat(ctx, info)
	}
	t.created, state.ID = info.Created, info.Created.Format(time.RFC3339)
	state.Young = time.Since(info.Created) < shortestTTL
	return state, t.address.Explain(err)
}

// settledPartitions finds the shards' ends at a time when keys do not move. Otherwise a snapshot could hold a key's
// later record and leave its earlier one to the next load.
func (t *Topic) settledPartitions(ctx context.Context) ([]topic.Partition, error) {
	var partitions []topic.Partition
	var listed []hub.Shard
	for deadline := time.Now().Add(t.patience); time.Now().Before(deadline); {
		shards, err := t.handle.Shards(ctx)
		switch {
		case err != nil:
		case partitions != nil && reflect.DeepEqual(shards, listed):
			return partitions, nil
		case slices.ContainsFunc(shards, func(s hub.Shard) bool { return s.State != hub.ShardActive && s.State != hub.ShardClosed }):
			err = retry.Sleep(ctx, 200*time.Millisecond)
		default:
			listed = shards
			partitions, err = partitionsOf(ctx, t.handle, shards)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, errors.New("the shards keep changing")
}

// partitionsOf says which sequences each of the shards holds.
func partitionsOf(ctx context.Context, handle *hub.Topic, shards []hub.Shard) ([]topic.Partition, error) {
	partitions := make([]topic.Partition, len(shards))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, shard := range shards {
		group.Go(func() (err error) {
			partitions[i], err = partitionOf(ctx, handle, shard)
			return err
		})
	}
	return partitions, group.Wait()
}

func partitionOf(ctx context.Context, handle *hub.Topic, shard hub.Shard) (topic.Partition, error) {
	var ids []int32
	for _, text := range append([]string{shard.ID}, shard.Parents...) {
		id, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return topic.Partition{}, fault.New(fault.Unsupported, "the server names a shard %q", text)
		}
		ids = append(ids, int32(id))
	}
	p := topic.Partition{ID: ids[0], Parents: ids[1:], Closed: shard.State == hub.ShardClosed}
	last, found, err := handle.LastRecord(ctx, shard.ID)
	if err != nil {
		return p, err
	}
	oldest, err := handle.Cursor(ctx, shard.ID, hub.Oldest())
	if err != nil && (found || !errors.Is(err, hub.ErrShardSealed)) {
		return p, err
	}
	p.First = max(oldest.Sequence, 0)
	if p.End = p.First; found {
		p.End = max(p.First, last.Sequence+1)
	}
	p.Drained = p.End == 0
	return p, nil
}

// OffsetAt implements topic.Topic.
func (t *Topic) OffsetAt(ctx context.Context, partition int32, at time.Time) (int64, error) {
	// Records are stamped in milliseconds.
	shard, at := strconv.Itoa(int(partition)), at.Add(time.Millisecond-1).Truncate(time.Millisecond)
	last, _, err := t.handle.LastRecord(ctx, shard)
	if err != nil || last.Time.Before(at) {
		return last.Sequence + 1, t.address.Explain(err)
	}
	if at.Unix() < 0 {
		return 0, nil
	}
	cursor, err := t.handle.Cursor(ctx, shard, hub.AtTime(at))
	return cursor.Sequence, t.address.Explain(err)
}

// Read implements topic.Topic.
func (t *Topic) Read(ctx context.Context, r topic.Range, emit func([]topic.Message) error) error {
	reader := t.handle.NewShardReader(strconv.Itoa(int(r.Partition)), r.From)
	for deadline := time.Now().Add(t.patience); r.From < r.To; {
		records, err := reader.Next(ctx)
		if gap, isGap := errors.AsType[*hub.GapError](err); isGap {
			return t.unlessRecreated(ctx, topic.Gap{From: gap.From, Next: gap.Next})
		}
		switch {
		case len(records) > 0:
			r.From = records[len(records)-1].Sequence + 1
			if err := emit(messagesOf(records, r.To)); err != nil {
				return err
			}
			deadline = time.Now().Add(t.patience)
		case err == io.EOF: //nolint:errorlint // A connection that was cut wraps io.EOF too.
			return t.unlessRecreated(ctx, topic.Gap{From: r.From, Next: r.To})
		case err != nil:
			return t.unlessRecreated(ctx, t.address.Explain(err))
		case time.Now().After(deadline):
			return t.unlessRecreated(ctx, t.explainSilence(ctx, r))
		default:
			if err := t.unlessRecreated(ctx, retry.Sleep(ctx, 200*time.Millisecond)); err != nil {
				return err
			}
		}
	}
	return t.unlessRecreated(ctx, nil)
}

// explainSilence returns the error for a shard that returns nothing where it had records. That is a gap only if the shard is
// empty.
func (t *Topic) explainSilence(ctx context.Context, r topic.Range) error {
	_, found, err := t.handle.LastRecord(ctx, strconv.Itoa(int(r.Partition)))
	if err == nil && !found {
		return topic.Gap{From: r.From, Next: r.To}
	}
	return t.address.Explain(cmp.Or(err, fmt.Errorf("shard %d gives nothing at sequence %d, though it reached to %d", r.Partition, r.From, r.To)))
}

// unlessRecreated returns outcome, or an error if the topic was deleted and created again since Describe.
func (t *Topic) unlessRecreated(ctx context.Context, outcome error) error {
	if errors.Is(outcome, fault.Unavailable) {
		return outcome
	}
	info, err := t.handle.Info(ctx)
	switch {
	case err != nil:
		return t.address.Explain(err)
	case !info.Created.Equal(t.created):
		return topic.Recreated(t.Identify())
	}
	return outcome
}

func messagesOf(records []hub.Record, end int64) []topic.Message {
	messages := make([]topic.Message, 0, len(records))
	for i := 0; i < len(records) && records[i].Sequence < end; i++ {
		record := &records[i]
		message := topic.Message{Offset: record.Sequence, Time: record.Time.UnixMicro(), Value: record.Data}
		if record.Values != nil {
			message.Record = record
		}
		if key, found := record.Attributes[kafkaKey]; found {
			message.Key = []byte(key)
		}
		messages = append(messages, message)
	}
	return messages
}

// Close implements topic.Topic.
func (t *Topic) Close() error {
	t.client.CloseIdleConnections()
	return nil
}
