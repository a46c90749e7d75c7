package datahub_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/datahub/datahubtest"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	encodings = []datahub.Encoding{datahub.EncodingJSON, datahub.EncodingProtobuf, datahub.EncodingBatch}
	// counters is the schema of most tests: each key counts up from 0.
	counters = datahub.Schema{{Name: "key", Type: datahub.String, NotNull: true}, {Name: "n", Type: datahub.BigInt}}
	brisk    = datahub.ConsumerConfig{CommitInterval: 20 * time.Millisecond, PollInterval: 10 * time.Millisecond, SessionTimeout: 30 * time.Second}
)

type fixture struct {
	testing.TB
	ctx    context.Context
	server *datahubtest.Server
	client *datahub.Client
	topic  *datahub.Topic
}

func start(t testing.TB, encoding datahub.Encoding, topic datahub.TopicConfig) *fixture {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	f := &fixture{TB: t, ctx: ctx}
	var err error
	f.server, err = datahubtest.Start(datahubtest.Config{})
	testkit.Check(f, err)
	t.Cleanup(func() { f.server.Close() })
	f.client = f.connect(func(config *datahub.Config) { config.Encoding = encoding })
	testkit.Check(f, f.client.Project("shop").Create(ctx, ""))
	f.topic = f.client.Project("shop").Topic("orders")
	testkit.Check(f, f.topic.Create(ctx, topic))
	return f
}

func (f *fixture) connect(change func(*datahub.Config)) *datahub.Client {
	config := f.server.ClientConfig()
	change(&config)
	client, err := datahub.NewClient(config)
	testkit.Check(f, err)
	f.Cleanup(client.CloseIdleConnections)
	return client
}

func (f *fixture) equal(got any, want string) {
	f.Helper()
	if fmt.Sprint(got) != want {
		f.Fatalf("got %v, want %s", got, want)
	}
}

func counter(key string, n int) datahub.Record {
	return datahub.Record{Key: key, Values: []any{key, n}}
}

// put writes the numbers from to to, each in a request of its own.
func (f *fixture) put(shard string, from, to int) {
	f.Helper()
	for n := from; n < to; n++ {
		testkit.Check(f, f.topic.PutShard(f.ctx, shard, counter("k", n)))
	}
}

func (f *fixture) stored(shard string) (all []datahub.Record) {
	f.Helper()
	for reader := f.topic.NewShardReader(shard, -1); ; {
		records, err := reader.Next(f.ctx)
		if len(records) == 0 && (err == nil || errors.Is(err, io.EOF)) {
			return all
		}
		testkit.Check(f, err)
		all = append(all, records...)
	}
}

func values(records []datahub.Record) (all [][]any) {
	for _, record := range records {
		all = append(all, record.Values)
	}
	return all
}

func (f *fixture) split(shard string) {
	f.Helper()
	f.server.Advance(5 * time.Second)
	_, err := f.topic.SplitShard(f.ctx, shard, "")
	testkit.Check(f, err)
}

func (f *fixture) merge(left, right string) {
	f.Helper()
	f.server.Advance(5 * time.Second)
	_, err := f.topic.MergeShards(f.ctx, left, right)
	testkit.Check(f, err)
}

func (f *fixture) producer(config datahub.ProducerConfig) *datahub.Producer {
	producer, err := f.topic.NewProducer(f.ctx, config)
	testkit.Check(f, err)
	f.Cleanup(func() { producer.Close(f.ctx) })
	return producer
}

func (f *fixture) subscribe() *datahub.Subscription {
	subscription, err := f.topic.CreateSubscription(f.ctx, "")
	testkit.Check(f, err)
	return subscription
}

func (f *fixture) consumer(subscription *datahub.Subscription, config datahub.ConsumerConfig) *datahub.Consumer {
	consumer, err := subscription.NewConsumer(f.ctx, config)
	testkit.Check(f, err)
	f.Cleanup(func() { consumer.Close(f.ctx) })
	return consumer
}

// read reads records, which must hold these numbers.
func (f *fixture) read(consumer *datahub.Consumer, numbers ...int64) (records []datahub.Record) {
	f.Helper()
	for _, n := range numbers {
		record, err := consumer.Read(f.ctx)
		testkit.Check(f, err)
		if records = append(records, record); record.Values[1] != n {
			f.Fatalf("read %v, want %d", record.Values, n)
		}
	}
	return records
}

// progress checks that each key counts up, with repeats of what came before but without a jump.
type progress map[string]int64

func (p progress) see(record datahub.Record) (fresh bool, err error) {
	key, n := record.Values[0].(string), record.Values[1].(int64)
	if n > p[key] {
		return false, fmt.Errorf("key %s: %d came before %d, in shard %s", key, n, p[key], record.Shard)
	}
	if fresh = n == p[key]; fresh {
		p[key]++
	}
	return fresh, nil
}
