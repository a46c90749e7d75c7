package topic

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
)

// shards is a topic whose partitions split and merge, which Kafka's do not. It has each message's time.
type shards struct {
	State
	times map[int32][]int64
}

func (s shards) Identify() Identity                      { return Identity{Address: "test://t", Name: "t", Unit: "shard"} }
func (s shards) Describe(context.Context) (State, error) { return s.State, nil }
func (s shards) Close() error                            { return nil }

func (s shards) OffsetAt(context.Context, int32, time.Time) (int64, error) {
	return 0, errors.ErrUnsupported
}

func (s shards) Read(_ context.Context, r Range, emit func([]Message) error) error {
	for offset := r.From; offset < r.To; offset++ {
		value := fmt.Appendf(nil, `{"id":%d}`, int64(r.Partition)*100+offset)
		if err := emit([]Message{{Offset: offset, Time: s.times[r.Partition][offset], Value: value}}); err != nil {
			return err
		}
	}
	return nil
}

func open(topic Topic, options Options, keys ...string) source.Source {
	return testkit.Must(Open(topic, options, source.Env{Limits: resource.New(0, 4, ""), Note: func(string) {}, Advance: func(int64) {}, Keys: keys}))
}

func TestAChildComesAfterItsAncestorsWhateverTheClocksSay(t *testing.T) {
	topic := shards{
		State: State{Partitions: []Partition{
			{ID: 1, End: 2, Parents: []int32{2, 4}}, {ID: 2, Parents: []int32{3}}, {ID: 3, End: 2}, {ID: 4, End: 1}, {ID: 5, End: 2, Parents: []int32{9}},
		}},
		times: map[int32][]int64{1: {1, 60}, 3: {50, 2}, 4: {7}, 5: {-1, 55}},
	}
	first, resumed := open(topic, Options{}, "id"), open(topic, Options{}, "id")
	plan := testkit.Must(first.Plan(t.Context(), nil))
	if err := resumed.Restore(t.Context(), nil, plan); err != nil {
		t.Fatal(err)
	}
	testkit.Must(source.Resolve(t.Context(), resumed, source.Request{Grow: true}))
	var got []string
	err := resumed.Read(t.Context(), 0, func(batch *rows.Batch) error {
		got = append(got, fmt.Sprint(rows.Values[int64](batch.Columns[0])[0], "@", batch.Sequence[0]))
		return nil
	})
	if want := "300@50 301@50 400@7 100@50 101@60 500@0 501@55"; err != nil || strings.Join(got, " ") != want {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAMessagesNumberCountsTime(t *testing.T) {
	from := open(shards{State: State{Partitions: []Partition{{ID: 3, End: 1}}}, times: map[int32][]int64{3: {1}}}, Options{})
	testkit.Must(from.Plan(t.Context(), nil))
	request := source.Request{Grow: true, Epochs: map[string]time.Duration{"id": time.Millisecond}}
	request.Types = map[string]schema.Type{"id": schema.Of(schema.Timestamptz)}
	testkit.Must(source.Resolve(t.Context(), from, request))
	var micros []int64
	testkit.Check(t, from.Read(t.Context(), 0, func(batch *rows.Batch) error {
		micros = append(micros, rows.Values[int64](batch.Columns[0])...)
		return nil
	}))
	testkit.Equal(t, "the times", fmt.Sprint(micros), "[300000]")
}

func TestWhichChangesOfShardsAreGaps(t *testing.T) {
	child := Partition{ID: 1, End: 1, Parents: []int32{0}}
	for name, c := range map[string]struct {
		checkpoint string
		now        []Partition
		gap, end   string
	}{
		"a parent closes":                 {`{"offsets":{"0":3}}`, []Partition{{End: 3, Closed: true}, child}, "", `{"offsets":{"0":3,"1":1},"finished":[0]}`},
		"a finished one expires":          {`{"offsets":{"0":3},"finished":[0]}`, []Partition{child}, "", `{"offsets":{"1":1}}`},
		"an open one expires":             {`{"offsets":{"0":3}}`, []Partition{child}, "shard 0: it is gone", `{"offsets":{"1":1}}`},
		"one came and went":               {`{"offsets":{}}`, []Partition{child}, "shard 0: it is gone", `{"offsets":{"1":1}}`},
		"a new one lost messages":         {`{"offsets":{}}`, []Partition{{First: 2, End: 2}}, "offsets 0 to 1", `{"offsets":{"0":2}}`},
		"one is sealed and drained":       {`{"offsets":{"0":3}}`, []Partition{{Drained: true, Closed: true}}, "from offset 3 on", `{"offsets":{"0":3},"finished":[0]}`},
		"a finished one is drained":       {`{"offsets":{"0":3},"finished":[0]}`, []Partition{{Drained: true, Closed: true}}, "", `{"offsets":{"0":3},"finished":[0]}`},
		"a new one is sealed and drained": {`{"offsets":{}}`, []Partition{{Drained: true, Closed: true}}, "from offset 0 on", `{"offsets":{"0":0},"finished":[0]}`},
		"one is younger than a message": {
			`{"offsets":{"0":3}}`, []Partition{{End: 3, Closed: true}, {ID: 1, Parents: []int32{0}, Drained: true, Closed: true}, {ID: 2, Parents: []int32{1}, Drained: true, Closed: true}},
			"", `{"offsets":{"0":3,"1":0,"2":0},"finished":[0,1,2]}`,
		},
		"one is drained": {`{"offsets":{"0":3}}`, []Partition{{Drained: true}}, "", `{"offsets":{"0":3}}`},
	} {
		topic, from := shards{State: State{Partitions: c.now}}, &commit.Checkpoint{Value: json.RawMessage(c.checkpoint)}
		if _, err := open(topic, Options{}).Plan(t.Context(), from); (err == nil) != (c.gap == "") || !strings.Contains(fmt.Sprint(err), c.gap) {
			t.Errorf("%s: got %v", name, err)
		}
		skipping := open(topic, Options{OnGap: "skip"})
		plan := testkit.Must(skipping.Plan(t.Context(), from))
		if end := testkit.Must(skipping.Position(t.Context())).Value; string(end) != c.end || c.gap != "" && !plan.Moved {
			t.Errorf("%s: ends at %s, after %+v", name, end, plan)
		}
	}
}

func TestSlotsCoverEachOffsetOnceInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 1))
	for round := range 500 {
		var want []Range
		var families [][]Range
		for id := range 1 + random.Int32N(40) {
			from := random.Int64N(1000)
			want = append(want, Range{Partition: id, From: from, To: from + 1 + random.Int64N(1<<random.IntN(26))})
			families = append(families, want[id:])
		}
		keyed := round%2 == 0
		var got []Range
		for _, r := range slices.Concat(packSlots(families, keyed)...) {
			if last := len(got) - 1; !keyed && last >= 0 && got[last].Partition == r.Partition && got[last].To == r.From {
				got[last].To = r.To
			} else {
				got = append(got, r)
			}
			if !keyed && r.To-r.From > 2*maxSlotSize {
				t.Fatalf("round %d: %v is not cut", round, r)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("round %d: got %v, want %v", round, got, want)
		}
	}
}

func TestATombstonesKeyIsNotAlteredToFitAGuess(t *testing.T) {
	known := schema.Schema{{ID: 1, Name: "id", Type: schema.Of(schema.Long), Origin: schema.Origin{Guessed: true}}}
	for key, want := range map[string]string{
		`7`: "", `"7"`: "", `{"id":-7}`: "", `007`: "id string", `{"id":"+7"}`: "id string", `2.5`: "id string", `A7`: "id ",
	} {
		loading := open(single{shards{State: State{Partitions: []Partition{{End: 1}}}}, Message{Key: []byte(key)}}, Options{}, "id")
		testkit.Must(loading.Plan(t.Context(), nil))
		testkit.Must(source.Resolve(t.Context(), loading, source.Request{Known: known}))
		got := "no row"
		testkit.Check(t, loading.Read(t.Context(), 0, func(batch *rows.Batch) error {
			if got = ""; len(batch.Bad) > 0 {
				got = batch.Bad[0].Column + " " + batch.Bad[0].Wider
			}
			return nil
		}))
		testkit.Equal(t, "the column and the wider type for "+key, got, want)
		testkit.Check(t, loading.Close())
	}
}
