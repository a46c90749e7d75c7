package kafka

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lakeload/lakeload/internal/testkit"
)

const topic = "orders"

type broker struct {
	*kfake.Cluster
	t          *testing.T
	address    string
	partitions int32
	client     *kgo.Client
	// clientOptions are what a client needs to get in.
	clientOptions []kgo.Opt
}

func newBroker(t *testing.T, partitions int32) *broker {
	return newGuardedBroker(t, partitions, nil, kfake.NumBrokers(2))
}

func newGuardedBroker(t *testing.T, partitions int32, clientOptions []kgo.Opt, options ...kfake.Opt) *broker {
	cluster, err := kfake.NewCluster(append(options, kfake.SeedTopics(partitions, topic))...)
	testkit.Check(t, err)
	t.Cleanup(cluster.Close)
	b := &broker{Cluster: cluster, t: t, address: "kafka://" + cluster.ListenAddrs()[0] + "/" + topic, partitions: partitions, clientOptions: clientOptions}
	b.client = b.newClient()
	return b
}

func (b *broker) newClient(options ...kgo.Opt) *kgo.Client {
	options = append(options, kgo.SeedBrokers(b.ListenAddrs()...), kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	client, err := kgo.NewClient(append(options, b.clientOptions...)...)
	testkit.Check(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

func (b *broker) admin() *kadm.Client { return kadm.NewClient(b.client) }

func (b *broker) send(records ...*kgo.Record) {
	b.t.Helper()
	testkit.Check(b.t, b.client.ProduceSync(b.t.Context(), records...).FirstErr())
}

// put sends values to the first partition.
func (b *broker) put(values ...string) {
	b.t.Helper()
	for _, value := range values {
		b.send(&kgo.Record{Value: append([]byte{}, value...)})
	}
}

func (b *broker) idRecord(id int) *kgo.Record {
	return &kgo.Record{Partition: int32(id) % b.partitions, Value: fmt.Appendf(nil, `{"id":%d}`, id)}
}

// putIDs sends {"id":N} for a range of numbers, to each partition in turn.
func (b *broker) putIDs(from, to int) {
	b.t.Helper()
	var records []*kgo.Record
	for id := from; id < to; id++ {
		records = append(records, b.idRecord(id))
	}
	b.send(records...)
}

func keyed(key, value string) *kgo.Record { return kgo.KeyStringRecord(key, value) }

func tombstone(key string) *kgo.Record { return &kgo.Record{Key: []byte(key)} }

var epoch = time.Now().Add(-time.Hour).Truncate(time.Second).UTC()

func at(partition int32, second int, record *kgo.Record) *kgo.Record {
	record.Partition, record.Timestamp = partition, epoch.Add(time.Duration(second)*time.Second)
	return record
}

// begin sends a value in a transaction, and returns the function that ends it.
func (b *broker) begin(name, value string) (end func(kgo.TransactionEndTry)) {
	client := b.newClient(kgo.TransactionalID(name), kgo.TransactionTimeout(10*time.Minute))
	testkit.Check(b.t, client.BeginTransaction())
	testkit.Check(b.t, client.ProduceSync(b.t.Context(), kgo.StringRecord(value)).FirstErr())
	return func(how kgo.TransactionEndTry) { testkit.Check(b.t, client.EndTransaction(b.t.Context(), how)) }
}

// expire removes the first partition's messages before an offset, as retention does.
func (b *broker) expire(before int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, before, -1)
	responses, err := b.admin().DeleteRecords(b.t.Context(), offsets)
	testkit.Check(b.t, err)
	testkit.Check(b.t, responses.Error())
}

func (b *broker) recreate(settings map[string]*string) {
	_, err := b.admin().DeleteTopic(b.t.Context(), topic)
	testkit.Check(b.t, err)
	_, err = b.admin().CreateTopic(b.t.Context(), b.partitions, 1, settings, topic)
	testkit.Check(b.t, err)
	b.client = b.newClient()
}

// onFetch answers each fetch with the error that decide returns for its offset, or lets it through if that is nil.
func (b *broker) onFetch(decide func(offset int64) *kerr.Error) {
	b.ControlKey(int16(kmsg.Fetch), func(raw kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		request := raw.(*kmsg.FetchRequest)
		wanted := request.Topics[0]
		refusal := decide(wanted.Partitions[0].FetchOffset)
		if refusal == nil {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: wanted.Topic, TopicID: wanted.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{
			{Partition: wanted.Partitions[0].Partition, ErrorCode: refusal.Code},
		}}}
		return response, nil, true
	})
}

// hold makes fetches from an offset up to another wait, by telling them to try again. held gets a value when one does.
func (b *broker) hold(from, to int64) (held <-chan struct{}, release func()) {
	signal, released := make(chan struct{}, 1), make(chan struct{})
	b.onFetch(func(offset int64) *kerr.Error {
		select {
		case <-released:
			return nil
		default:
		}
		if offset < from || offset >= to {
			return nil
		}
		select {
		case signal <- struct{}{}:
		default:
		}
		return kerr.NotLeaderForPartition
	})
	return signal, func() { close(released) }
}
