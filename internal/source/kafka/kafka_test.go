package kafka

import (
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestASurveyAsksAllLeadersAtOnce(t *testing.T) {
	const brokers = 3
	cluster, err := kfake.NewCluster(kfake.NumBrokers(brokers), kfake.SeedTopics(brokers, "t"), kfake.SleepOutOfOrder())
	testkit.Check(t, err)
	t.Cleanup(cluster.Close)
	for id := range int32(brokers) {
		testkit.Check(t, cluster.MoveTopicPartition("t", id, id))
	}
	// No broker answers before each has been asked.
	var asked sync.Map
	all := make(chan struct{})
	waiting := brokers
	cluster.ControlKey(int16(kmsg.ListOffsets), func(kmsg.Request) (kmsg.Response, error, bool) {
		if _, again := asked.LoadOrStore(cluster.CurrentNode(), true); !again {
			if waiting--; waiting == 0 {
				close(all)
			}
		}
		cluster.SleepControl(func() {
			select {
			case <-all:
			case <-t.Context().Done():
			}
		})
		return nil, nil, false
	})
	address, err := ParseAddress("kafka://" + cluster.ListenAddrs()[0] + "/t")
	testkit.Check(t, err)
	opened, err := Open(address, resource.New(0, 0, ""))
	testkit.Check(t, err)
	defer opened.Close()
	if state, err := opened.Describe(t.Context()); err != nil || len(state.Partitions) != brokers {
		t.Errorf("got %+v, %v", state, err)
	}
}
