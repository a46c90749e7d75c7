package kafka

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/topic"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
)

func surveyed(t *testing.T) (*kfake.Cluster, *Topic) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"))
	testkit.Check(t, err)
	t.Cleanup(cluster.Close)
	address, err := ParseAddress("kafka://" + cluster.ListenAddrs()[0] + "/t")
	testkit.Check(t, err)
	opened, err := Open(address, resource.New(resource.MinMemory, 0, ""))
	testkit.Check(t, err)
	t.Cleanup(func() { opened.Close() })
	testkit.Check(t, opened.client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: []byte("v")}).FirstErr())
	opened.surveyPatience, opened.readPatience = time.Minute, time.Minute
	_, err = opened.Describe(t.Context())
	testkit.Check(t, err)
	return cluster, opened
}

// spoil lets change make the answers to a number of fetches, which start as empty ones.
func spoil(cluster *kfake.Cluster, times int, change func(*kmsg.FetchResponse)) {
	cluster.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if times--; times > 0 {
			cluster.KeepControl()
		} else {
			cluster.DropControl()
		}
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 1, LastStableOffset: 1}}}}
		change(response)
		return response, nil, true
	})
}

func count(t *testing.T, opened *Topic) (n int) {
	t.Helper()
	testkit.Check(t, opened.Read(t.Context(), topic.Range{To: 1}, func(messages []topic.Message) error {
		n += len(messages)
		return nil
	}))
	return n
}

func TestEmptyAnswersNeverEndARead(t *testing.T) {
	for _, policy := range []string{"delete", "compact"} {
		cluster, opened := surveyed(t)
		opened.policy = policy
		spoil(cluster, 3, func(*kmsg.FetchResponse) {})
		if got := count(t, opened); got != 1 {
			t.Errorf("%s: got %d messages", policy, got)
		}
		opened.readPatience = 200 * time.Millisecond
		spoil(cluster, 1000, func(*kmsg.FetchResponse) {})
		if err := opened.Read(t.Context(), topic.Range{To: 1}, nil); !errors.Is(err, fault.Unavailable) {
			t.Errorf("%s: got %v", policy, err)
		}
	}
}

func TestAQuotaSlowsAReadAndNeitherEndsNorFailsIt(t *testing.T) {
	// Apache Kafka names no partition in a throttled answer.
	for topics := range 2 {
		cluster, opened := surveyed(t)
		opened.policy, opened.readPatience = "compact", time.Second
		spoil(cluster, 7, func(response *kmsg.FetchResponse) {
			response.ThrottleMillis, response.Topics = 10, response.Topics[:topics]
		})
		if got := count(t, opened); got != 1 {
			t.Errorf("got %d messages", got)
		}
	}
}

func TestADamagedBatchIsAnError(t *testing.T) {
	_, opened := surveyed(t)
	answer, err := opened.fetch(t.Context(), topic.Range{To: 1}, opened.fetchBytes)
	testkit.Check(t, err)
	answer.RecordBatches[len(answer.RecordBatches)-2]++
	for range 2 {
		_, _, err := opened.unpack(answer, topic.Range{To: 1}, opened.newParser())
		if err == nil || !strings.Contains(err.Error(), "offset 0: the messages from here on are damaged") {
			t.Errorf("got %v", err)
		}
		answer.RecordBatches = answer.RecordBatches[:30]
	}
}

func TestABrokerThatIsGoneIsAnError(t *testing.T) {
	cluster, opened := surveyed(t)
	cluster.Close()
	opened.surveyPatience, opened.readPatience = 200*time.Millisecond, 200*time.Millisecond
	_, surveyErr := opened.Describe(t.Context())
	readErr := opened.Read(t.Context(), topic.Range{To: 1}, nil)
	if !errors.Is(surveyErr, fault.Unavailable) || !errors.Is(readErr, fault.Unavailable) {
		t.Errorf("got %v and %v", surveyErr, readErr)
	}
}
