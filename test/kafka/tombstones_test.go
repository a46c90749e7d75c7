package kafka

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
)

var upsertByID, overwriteByID = []string{"--mode", "upsert", "--key", "id"}, []string{"--mode", "overwrite", "--key", "id"}

func (b *broker) compactAfter(retention time.Duration) {
	_, err := b.admin().AlterTopicConfigs(b.t.Context(), []kadm.AlterConfig{
		{Name: "cleanup.policy", Value: new("compact")}, {Name: "delete.retention.ms", Value: new(fmt.Sprint(retention.Milliseconds()))},
	}, topic)
	testkit.Check(b.t, err)
}

// putKeys sends each id in a batch of its own, under itself as the key.
func (b *broker) putKeys(ids ...int) {
	for _, id := range ids {
		b.send(keyed(fmt.Sprint(id), fmt.Sprintf(`{"id":%d}`, id)))
	}
}

// age makes a load's checkpoint look older.
func (s *site) age(report load.Report, by time.Duration) {
	var value map[string]any
	testkit.Check(s.t, json.Unmarshal(report.Checkpoint.Value, &value))
	compaction := value["compaction"].(map[string]any)
	then, err := time.Parse(time.RFC3339, compaction["time"].(string))
	testkit.Check(s.t, err)
	compaction["time"] = then.Add(-by)
	text, err := json.Marshal(value)
	testkit.Check(s.t, err)
	s.run("checkpoint", "set", table, string(text))
}

func TestAnExpiredTombstoneStopsAnUpsertUntilAnOverwrite(t *testing.T) {
	onBothTargets(t, 1, func(t *testing.T, s *site) {
		s.compactAfter(time.Millisecond)
		s.putKeys(1, 2, 2, 3)
		s.Compact()
		s.load(load.Committed, upsertByID...)
		s.load(load.NoChanges, upsertByID...)
		s.send(at(0, 0, tombstone("1")))
		s.putKeys(4)
		s.Compact()
		s.send(tombstone("2"))
		// This brings no tombstone back.
		s.compactAfter(time.Hour)
		stopped := s.load(load.Failed, upsertByID...).Error
		wantText(t, stopped.Error(), "topic orders, partition 0: compaction removed offsets 4 to 4")
		wantText(t, stopped.Hint, "--mode overwrite and the same --key")
		s.wantRows("id", "1", "2", "3")
		s.load(load.Committed, overwriteByID...)
		s.wantRows("id", "3", "4")
		s.putKeys(5, 5, 6)
		s.Compact()
		s.load(load.Committed, upsertByID...)
		s.wantRows("id", "3", "4", "5", "6")
	})
}

func TestWhatIsNoLostTombstone(t *testing.T) {
	s := newSite(t, 1)
	s.compactAfter(0)
	s.putKeys(1)
	s.load(load.Committed, upsertByID...)
	s.begin("kept", `{"id":2}`)(kgo.TryCommit)
	s.begin("aborted", `{"id":9}`)(kgo.TryAbort)
	s.load(load.Committed, upsertByID...)
	s.putKeys(3, 3, 4)
	s.Compact()
	s.refuses("compaction removed offsets 5 to 5", upsertByID...)
	wantText(t, fmt.Sprint(s.load(load.Committed, append(upsertByID, "--on-gap", "skip")...).Notes), "deletes may be missed")
	s.putKeys(5, 5, 6)
	s.Compact()
	s.load(load.Committed)
	s.wantRows("id", "1", "2", "3", "4", "5", "6")
}

func TestFrequentLoadsOfAQuietTopicKeepTheirTimeYoung(t *testing.T) {
	onBothTargets(t, 1, func(_ *testing.T, s *site) {
		s.compactAfter(time.Hour)
		s.putKeys(1)
		report := s.load(load.Committed, upsertByID...)
		s.load(load.NoChanges, upsertByID...)
		s.age(report, 40*time.Minute)
		s.age(s.load(load.Committed, upsertByID...), 40*time.Minute)
		s.putKeys(2, 2, 3)
		s.Compact()
		s.age(s.load(load.Committed, upsertByID...), 61*time.Minute)
		s.putKeys(4, 4, 5)
		s.Compact()
		s.refuses("for only 1h0m0s", upsertByID...)
		s.wantRows("id", "1", "2", "3")
	})
}

func TestACheckpointWithNoTimeIsAsOldAsItsMessages(t *testing.T) {
	s := newSite(t, 1)
	s.send(at(0, 0, keyed("1", `{"id":1}`)))
	s.load(load.Committed, upsertByID...)
	s.putKeys(2, 2, 3)
	s.compactAfter(30 * time.Minute)
	s.Compact()
	s.refuses("compaction removed offsets 1 to 1", upsertByID...)
	s.compactAfter(2 * time.Hour)
	s.load(load.Committed, upsertByID...)
	s.wantRows("id", "1", "2", "3")
}

func TestAHoleOfUnknownAgeStopsAnUpsert(t *testing.T) {
	s := newSite(t, 1)
	s.compactAfter(time.Hour)
	s.ControlKey(kmsg.DescribeConfigs.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		s.KeepControl()
		response := request.ResponseKind().(*kmsg.DescribeConfigsResponse)
		response.Resources = []kmsg.DescribeConfigsResponseResource{{ErrorCode: kerr.TopicAuthorizationFailed.Code}}
		return response, nil, true
	})
	s.putKeys(1)
	s.load(load.Committed, upsertByID...)
	s.load(load.NoChanges, upsertByID...)
	s.putKeys(2, 2, 3)
	s.Compact()
	s.refuses("DescribeConfigs", upsertByID...)
}

func TestATombstoneThatExpiredAtTheEndStopsAnUpsertOnce(t *testing.T) {
	s := newSite(t, 1)
	s.compactAfter(0)
	s.putKeys(1, 2)
	s.load(load.Committed, upsertByID...)
	s.send(tombstone("1"))
	// kfake never compacts its last batch, so the answers are cut before it.
	s.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		s.KeepControl()
		wanted := &request.(*kmsg.FetchRequest).Topics[0].Partitions[0]
		if wanted.PartitionMaxBytes = 1; wanted.FetchOffset != 2 {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 3, LastStableOffset: 3}}}}
		return response, nil, true
	})
	s.refuses("compaction removed offsets 2 to 2", upsertByID...)
	s.load(load.Committed, overwriteByID...)
	s.load(load.NoChanges, upsertByID...)
}

func TestACheckpointThatFitsNoLogLeadsToAnOverwrite(t *testing.T) {
	s := newSite(t, 2)
	s.putIDs(0, 4)
	s.load(load.Committed)
	for _, value := range []string{`{"offsets":{"0":2,"1":9}}`, `{"offsets":{"0":2,"1":9,"2":1}}`, `{"offset":1}`} {
		s.run("checkpoint", "set", table, value)
		wantText(t, s.load(load.Failed).Error.Hint, "--mode overwrite")
		s.load(load.Committed, "--mode", "overwrite")
		s.load(load.NoChanges)
		s.wantIDs(4)
	}
}

func TestATimeIsRenewedInEveryFormat(t *testing.T) {
	t.Parallel()
	registry := newRegistry(t)
	inAvro := register(t, registry, 1, record("Order", `{"name":"id","type":"int"}`))
	for value, flags := range map[string][]string{
		inAvro(fields{"id": 1}):               append([]string{"--registry", registry.URL(), "--meta-columns"}, upsertByID...),
		change("c", "null", `{"id":1,"v":1}`): append([]string{"--order-by", "v"}, debezium...),
		"raw":                                 {"--format", "raw", "--meta-columns", "--mode", "upsert", "--key", "_meta_key"},
	} {
		t.Run(flags[0], func(t *testing.T) {
			s := newSite(t, 1)
			s.compactAfter(time.Hour)
			s.send(keyed("1", value))
			s.age(s.load(load.Committed, flags...), 2*time.Hour)
			rows := s.lines()
			s.load(load.Committed, flags...)
			s.load(load.NoChanges, flags...)
			s.wantRows(rows...)
		})
	}
}
