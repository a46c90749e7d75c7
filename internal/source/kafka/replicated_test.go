package kafka

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/topic"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
)

// replica is a broker with one partition, whose log can be copied and put back.
type replica struct {
	*kfake.Cluster
	t          *testing.T
	folder     string
	checkpoint *commit.Checkpoint
	notes      []string
}

func newReplica(t *testing.T) *replica {
	t.Parallel()
	r := &replica{t: t, folder: t.TempDir()}
	r.start()
	return r
}

func (r *replica) start() {
	var err error
	r.Cluster, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"), kfake.DataDir(r.folder))
	testkit.Check(r.t, err)
	r.t.Cleanup(r.Close)
}

// fallBehind returns the function that makes the log as it is now the leader's, as an unclean election does.
func (r *replica) fallBehind() (takeOver func()) {
	r.Close()
	behind := r.t.TempDir()
	testkit.Check(r.t, os.CopyFS(behind, os.DirFS(r.folder)))
	r.start()
	return func() {
		r.Close()
		r.folder = behind
		r.start()
	}
}

func (r *replica) elect(times int) {
	for range times {
		testkit.Check(r.t, r.MoveTopicPartition("t", 0, 0))
	}
}

// put sends each letter as a message.
func (r *replica) put(letters string) {
	producer := compressingProducer(r.t, r.Cluster)
	defer producer.Close()
	for _, letter := range letters {
		testkit.Check(r.t, producer.ProduceSync(r.t.Context(), kgo.KeyStringRecord(string(letter), string(letter))).FirstErr())
	}
}

// load returns the letters of a snapshot and moves the checkpoint, or returns its error. meanwhile follows the reading.
func (r *replica) load(onGap string, meanwhile func()) string {
	address, err := ParseAddress("kafka://" + r.ListenAddrs()[0] + "/t")
	testkit.Check(r.t, err)
	env := source.Env{Limits: resource.New(0, 2, ""), Note: func(note string) { r.notes = append(r.notes, note) }, Advance: func(int64) {}}
	opened, err := Open(address, env.Limits)
	testkit.Check(r.t, err)
	snapshot, err := topic.Open(opened, topic.Options{Format: "raw", OnGap: onGap}, env)
	testkit.Check(r.t, err)
	defer snapshot.Close()
	plan, err := snapshot.Plan(r.t.Context(), r.checkpoint)
	if err != nil {
		return err.Error()
	}
	_, err = source.Resolve(r.t.Context(), snapshot, source.Request{Grow: true})
	testkit.Check(r.t, err)
	var letters []byte
	for slot := range plan.Slots {
		testkit.Check(r.t, snapshot.Read(r.t.Context(), slot, func(batch *rows.Batch) error {
			for row := range batch.Len {
				letters = append(letters, batch.Columns[0].Bytes(row)...)
			}
			return nil
		}))
	}
	meanwhile()
	change, err := snapshot.Position(r.t.Context())
	if err != nil {
		return err.Error()
	}
	r.checkpoint = &commit.Checkpoint{Value: change.Value}
	return string(letters)
}

func (r *replica) loads(onGap, letters, position string) {
	r.t.Helper()
	if got := r.load(onGap, func() {}); got != letters || !strings.HasSuffix(string(r.checkpoint.Value), position+"}") {
		r.t.Fatalf("loaded %q up to %s, want %q up to %s", got, r.checkpoint.Value, letters, position)
	}
}

func (r *replica) refuses(text string, meanwhile func()) {
	r.t.Helper()
	if got := r.load("", meanwhile); !strings.Contains(got, text) {
		r.t.Fatalf("got %q, want an error with %q", got, text)
	}
}

func TestCleanElectionsAreNoGap(t *testing.T) {
	r := newReplica(t)
	r.put("ab")
	r.loads("", "ab", `"offsets":{"0":2},"epochs":{"0":0}`)
	r.elect(2)
	r.loads("", "", `"offsets":{"0":2},"epochs":{"0":0}`)
	r.put("c")
	if got := r.load("", func() { r.elect(1); r.put("d") }); got != "c" {
		t.Fatalf("got %q", got)
	}
	r.loads("", "d", `"offsets":{"0":4},"epochs":{"0":3}`)
}

func TestALogThatWasCutShortAndGrewAgainIsAGap(t *testing.T) {
	r := newReplica(t)
	r.put("ab")
	takeOver := r.fallBehind()
	r.put("cd")
	r.loads("", "abcd", `"offsets":{"0":4},"epochs":{"0":0}`)
	takeOver()
	r.elect(1)
	r.put("xyz")
	r.refuses("loaded up to offset 4, but a new leader cut it back to 2", func() {})
	r.loads("skip", "xyz", `"offsets":{"0":5},"epochs":{"0":1}`)
	r.loads("", "", `"offsets":{"0":5},"epochs":{"0":1}`)
}

func TestALongerLogThatMissedAnEpochIsAGap(t *testing.T) {
	r := newReplica(t)
	r.put("a")
	takeOver := r.fallBehind()
	r.elect(1)
	r.put("b")
	r.loads("", "ab", `"offsets":{"0":2},"epochs":{"0":1}`)
	takeOver()
	r.put("xy")
	r.refuses("a new leader cut it back", func() {})
	r.elect(2)
	r.put("z")
	r.refuses("a new leader cut it back", func() {})
}

// answerEpoch makes the broker say, once, that the epoch in question ends at an offset.
func (r *replica) answerEpoch(known int32, end int64) {
	r.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{LeaderEpoch: known, EndOffset: end}}}}
		return response, nil, true
	})
}

func TestALogThatIsCutShortUnderALoadFailsIt(t *testing.T) {
	r := newReplica(t)
	r.put("abc")
	r.refuses("cut the partition short while it was being loaded", func() {
		r.elect(1)
		r.answerEpoch(0, 2)
	})
}

func TestTheEpochIsThatOfTheLastMessageAndNotOfItsLeader(t *testing.T) {
	r := newReplica(t)
	r.elect(1)
	r.put("ab")
	r.elect(2)
	r.answerEpoch(1, 2) // Unlike Kafka, kfake knows an epoch only once it has a message.
	r.loads("", "ab", `"offsets":{"0":2},"epochs":{"0":1}`)
}

func TestOffsetsThatGiveNothingAreLeftToTheNextLoad(t *testing.T) {
	r := newReplica(t)
	_, err := kadm.NewClient(compressingProducer(t, r.Cluster)).AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, "t")
	testkit.Check(t, err)
	r.put("abcdefg")
	var silent atomic.Bool
	silent.Store(true)
	r.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.KeepControl()
		// One batch at a time, so that a read does not see past its end.
		wanted := &request.(*kmsg.FetchRequest).Topics[0].Partitions[0]
		if wanted.PartitionMaxBytes = 1; wanted.FetchOffset < 2 || !silent.Load() {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 7, LastStableOffset: 7}}}}
		return response, nil, true
	})
	r.loads("", "ab", `"offsets":{"0":2},"epochs":{"0":0}`)
	r.loads("", "", `"offsets":{"0":2},"epochs":{"0":0}`)
	if notes := fmt.Sprint(r.notes); !strings.Contains(notes, "offsets 2 to 6 give nothing") {
		t.Errorf("the notes are %s", notes)
	}
	silent.Store(false)
	r.loads("", "cdefg", `"offsets":{"0":7},"epochs":{"0":0}`)
}
