package kafka

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/topic"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
)

func compressingProducer(t *testing.T, cluster *kfake.Cluster, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("t"),
		kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(32<<20), kgo.ProducerLinger(0))...)
	testkit.Check(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestAnAnswerThatGrowsAThousandTimesIsUnpackedInParts(t *testing.T) {
	const size = 900 << 10
	cluster, opened := surveyed(t)
	producer := compressingProducer(t, cluster, kgo.TransactionalID("p"))
	var want, got []int64
	// The first transactions are aborted, so that a whole part gives nothing.
	for _, commit := range []bool{false, false, false, false, true, true, false, true, true, true, false, false, true, true, true, true} {
		testkit.Check(t, producer.BeginTransaction())
		record, err := producer.ProduceSync(t.Context(), kgo.SliceRecord(make([]byte, size))).First()
		testkit.Check(t, err)
		testkit.Check(t, producer.EndTransaction(t.Context(), kgo.TransactionEndTry(commit)))
		if commit {
			want = append(want, record.Offset)
		}
	}
	testkit.Check(t, opened.Read(t.Context(), topic.Range{From: 1, To: slices.Max(want) + 2}, func(messages []topic.Message) error {
		if int64(len(messages)-1)*size > opened.unpackBytes {
			t.Errorf("%d messages are held at once", len(messages))
		}
		for _, message := range messages {
			got = append(got, message.Offset)
		}
		return nil
	}))
	if !slices.Equal(got, want) {
		t.Errorf("got offsets %v, want %v", got, want)
	}
}

func TestABatchThatOutgrowsTheMemoryIsRefused(t *testing.T) {
	cluster, opened := surveyed(t)
	testkit.Check(t, compressingProducer(t, cluster).ProduceSync(t.Context(), kgo.SliceRecord(make([]byte, resource.MinMemory/4))).FirstErr())
	if err := opened.Read(t.Context(), topic.Range{To: 2}, func([]topic.Message) error { return nil }); !errors.Is(err, fault.Limit) {
		t.Errorf("got %v", err)
	}
}
