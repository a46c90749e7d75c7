// Package kafka is the topic.Topic for Kafka.
//
// It sends its own fetch requests through franz-go, and uses neither that library's consumer nor a group. A consumer
// shows only messages, so it cannot tell when the offsets before a snapshot's end are all transaction markers, aborted
// or compacted away. Here each answer says how far it reached, and memory holds one answer for each read.
package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"math"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/sync/errgroup"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/topic"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/sys/tlsconfig"
)

const (
	readCommitted = 1
	// The times that ListOffsets takes for a partition's two ends.
	atEnd, atStart = -1, -2
	dialTime       = 3 * time.Second
)

// Topic is one Kafka topic.
type Topic struct {
	address Address
	client  *kgo.Client
	// fetchBytes is what a fetch asks for. A larger batch still comes whole.
	fetchBytes int32
	// unpackBytes is how much of an answer is decompressed, and decompressor refuses a single batch that is too large.
	unpackBytes  int64
	decompressor kgo.Decompressor
	// patience is how long a request is tried again. That of a read outlasts the election of a new leader.
	surveyPatience, readPatience time.Duration

	mu        sync.Mutex
	id        [16]byte
	leaders   map[int32]leader
	policy    string
	hasEpochs bool
}

var _ topic.Replicated = (*Topic)(nil)

// leader is the broker that leads a partition, which is negative if none does. Each election raises the epoch.
type leader struct{ broker, epoch int32 }

// Open makes no connection.
func Open(address Address, limits *resource.Limits) (*Topic, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(address.brokers...), kgo.ClientID("lakeload"), kgo.DialTimeout(dialTime), kgo.DisableClientMetrics(),
		// Each broker in the address gets its turn. All other retries are ours.
		kgo.RequestRetries(len(address.brokers) - 1), kgo.RetryBackoffFn(func(int) time.Duration { return 0 }),
		kgo.MaxDecompressBatchBytes(int(min(limits.Memory/4, math.MaxInt32))),
	}
	if address.tls {
		config, err := tlsconfig.FromEnvironment("KAFKA")
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if address.sasl != "" {
		mechanism, err := mechanismFor(address.sasl)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, fault.New(fault.Usage, "%w", err).At(address.String())
	}
	t := &Topic{address: address, client: client, surveyPatience: 4 * time.Second, readPatience: 20 * time.Second}
	t.decompressor, _ = client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	t.unpackBytes = limits.ReadAhead() / topic.Readers
	// Compressed messages grow several times over, and one answer is parsed while the next is on its way.
	t.fetchBytes = int32(min(max(t.unpackBytes/16, 64<<10), 4<<20))
	return t, nil
}

func mechanismFor(name string) (sasl.Mechanism, error) {
	user, password := os.Getenv("KAFKA_USERNAME"), os.Getenv("KAFKA_PASSWORD")
	switch {
	case user == "" || password == "":
		return nil, fault.New(fault.Usage, "sasl=%s needs credentials", name).WithHint("set KAFKA_USERNAME and KAFKA_PASSWORD")
	case name == "plain":
		return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
	case name == "scram-sha-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), nil
	default:
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), nil
	}
}

// Identify implements topic.Topic.
func (t *Topic) Identify() topic.Identity {
	return topic.Identity{Address: t.address.String(), Name: t.address.topic, Unit: "partition"}
}

// Close implements topic.Topic.
func (t *Topic) Close() error {
	t.client.Close()
	return nil
}

// Describe implements topic.Topic. A partition ends at its last stable offset, before any transaction that is still open.
func (t *Topic) Describe(ctx context.Context) (state topic.State, err error) {
	err = t.retry(ctx, t.surveyPatience, func(ctx context.Context, _ bool) error {
		id, leaders, err := t.describe(ctx)
		if err != nil {
			return err
		}
		hasEpochs, err := t.supportsEpochs(ctx)
		if err != nil {
			return err
		}
		t.mu.Lock()
		t.id, t.leaders, t.hasEpochs = id, leaders, hasEpochs
		t.mu.Unlock()
		if state = (topic.State{}); id != [16]byte{} {
			state.ID = base64.RawURLEncoding.EncodeToString(id[:])
		}
		state.Partitions, err = t.partitions(ctx, leaders)
		return err
	})
	if err != nil {
		return state, err
	}
	policy, retention := t.cleanupPolicy(ctx)
	state.MayCompact, state.TombstoneRetention = policy != "delete", retention
	t.mu.Lock()
	defer t.mu.Unlock()
	t.policy, state.Compacted = policy, policy == "compact"
	return state, nil
}

// describe returns the topic's id, and the leader of each partition. It never has a broker create the topic.
func (t *Topic) describe(ctx context.Context) (id [16]byte, leaders map[int32]leader, err error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &t.address.topic}}
	response, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return id, nil, err
	}
	if len(response.Topics) != 1 {
		return id, nil, errIncomplete
	}
	described := response.Topics[0]
	// From other requests the same code may mean that a partition has moved.
	if described.ErrorCode == kerr.UnknownTopicOrPartition.Code {
		return id, nil, fault.New(fault.NotFound, "there is no such topic").At(t.address.String()).WithHint("check its name")
	}
	if err := kerr.ErrorForCode(described.ErrorCode); err != nil {
		return id, nil, err
	}
	leaders = map[int32]leader{}
	for _, partition := range described.Partitions {
		leaders[partition.Partition] = leader{broker: partition.Leader, epoch: partition.LeaderEpoch}
	}
	if len(leaders) == 0 {
		return id, nil, errIncomplete
	}
	return described.TopicID, leaders, nil
}

func (t *Topic) partitions(ctx context.Context, leaders map[int32]leader) (partitions []topic.Partition, err error) {
	firsts, err := t.offsets(ctx, leaders, atStart)
	if err != nil {
		return nil, err
	}
	ends, err := t.offsets(ctx, leaders, atEnd)
	if err != nil {
		return nil, err
	}
	for id := range leaders {
		if firsts[id] < 0 || ends[id] < 0 {
			return nil, errIncomplete
		}
		partitions = append(partitions, topic.Partition{ID: id, First: firsts[id], End: max(ends[id], firsts[id])})
	}
	return partitions, nil
}

// offsets asks each leader for its partitions' offsets at a time in milliseconds. Where there is none it is negative.
// It asks them all at once: to sign in to each of a large cluster in turn would outlast a survey's patience.
func (t *Topic) offsets(ctx context.Context, leaders map[int32]leader, at int64) (map[int32]int64, error) {
	wanted := map[int32][]kmsg.ListOffsetsRequestTopicPartition{}
	for id, leader := range leaders {
		// A broker refuses a stale epoch, so the offsets are those of the epoch that we know.
		wanted[leader.broker] = append(wanted[leader.broker],
			kmsg.ListOffsetsRequestTopicPartition{Partition: id, Timestamp: at, CurrentLeaderEpoch: leader.epoch, MaxNumOffsets: 1})
	}
	var mu sync.Mutex
	var group errgroup.Group
	offsets := map[int32]int64{}
	for broker, partitions := range wanted {
		group.Go(func() error {
			listed, err := t.listOffsets(ctx, broker, partitions)
			mu.Lock()
			defer mu.Unlock()
			for _, partition := range listed {
				offsets[partition.Partition], err = partition.Offset, cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
			}
			return err
		})
	}
	return offsets, group.Wait()
}

func (t *Topic) listOffsets(ctx context.Context, broker int32, wanted []kmsg.ListOffsetsRequestTopicPartition) ([]kmsg.ListOffsetsResponseTopicPartition, error) {
	if broker < 0 {
		return nil, kerr.LeaderNotAvailable
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.Topics = readCommitted, []kmsg.ListOffsetsRequestTopic{{Topic: t.address.topic, Partitions: wanted}}
	response, err := request.RequestWith(ctx, t.client.Broker(int(broker)))
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != len(wanted) {
		return nil, errIncomplete
	}
	return response.Topics[0].Partitions, nil
}

// cleanupPolicy returns the topic's policy and how long it keeps tombstones. They are empty and negative if the broker does not
// tell, as when the user may only read. Then every hole counts as a loss.
func (t *Topic) cleanupPolicy(ctx context.Context) (policy string, retention time.Duration) {
	const policyName, retentionName = "cleanup.policy", "delete.retention.ms"
	ctx, cancel := context.WithTimeout(ctx, t.surveyPatience)
	defer cancel()
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.address.topic, ConfigNames: []string{policyName, retentionName},
	}}
	response, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return "", -1
	}
	settings := map[string]string{}
	for _, described := range response.Resources {
		for _, config := range described.Configs {
			if config.Value != nil {
				settings[config.Name] = *config.Value
			}
		}
	}
	millis, err := strconv.ParseInt(settings[retentionName], 10, 64)
	if err != nil {
		return settings[policyName], -1
	}
	return settings[policyName], time.Duration(min(millis, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}
