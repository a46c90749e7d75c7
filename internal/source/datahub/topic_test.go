package datahub

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lakeload/lakeload/commit"
	hub "github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/datahub/datahubtest"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/format/text"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/topic"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
)

var pairs = hub.Schema{{Name: "id", Type: hub.BigInt}, {Name: "s", Type: hub.String}}

type fixture struct {
	*testing.T
	server  *datahubtest.Server
	handle  *hub.Topic
	request source.Request
}

func start(t *testing.T) *fixture {
	t.Setenv("DATAHUB_ACCESS_ID", "test")
	t.Setenv("DATAHUB_ACCESS_KEY", "test")
	server, err := datahubtest.Start(datahubtest.Config{})
	f := &fixture{T: t, server: server, request: source.Request{Grow: true}}
	testkit.Check(f, err)
	t.Cleanup(func() { server.Close() })
	testkit.Check(f, server.Client().Project("shop").Create(t.Context(), ""))
	f.handle = server.Client().Project("shop").Topic("orders")
	testkit.Check(f, f.handle.Create(t.Context(), hub.TopicConfig{Schema: pairs, TTLDays: 1}))
	return f
}

func (f *fixture) put(version int, values ...any) {
	f.Helper()
	testkit.Check(f, f.handle.PutShard(f.Context(), "0", hub.Record{Values: values, SchemaVersion: version}))
}

func (f *fixture) recreate(fields hub.Schema) {
	f.server.Advance(time.Minute)
	testkit.Check(f, f.handle.Delete(f.Context()))
	testkit.Check(f, f.handle.Create(f.Context(), hub.TopicConfig{Schema: fields}))
}

func (f *fixture) open() *Topic {
	opened, err := Open(Address{Host: strings.TrimPrefix(f.server.URL(), "http://"), Project: "shop", Topic: "orders"}, text.Options{})
	testkit.Check(f, err)
	f.Cleanup(func() { opened.Close() })
	return opened
}

// load returns the rows of a snapshot as text. It calls meanwhile once the ends and the columns are fixed.
func (f *fixture) load(options topic.Options, meanwhile func()) (string, error) {
	env := source.Env{Limits: resource.New(0, 2, ""), Note: func(string) {}, Advance: func(int64) {}}
	snapshot, err := topic.Open(f.open(), options, env)
	testkit.Check(f, err)
	plan, err := snapshot.Plan(f.Context(), nil)
	testkit.Check(f, err)
	_, err = source.Resolve(f.Context(), snapshot, f.request)
	testkit.Check(f, err)
	meanwhile()
	var printed []byte
	for slot := 0; slot < plan.Slots && err == nil; slot++ {
		err = snapshot.Read(f.Context(), slot, func(batch *rows.Batch) error {
			for row := range batch.Len {
				for _, column := range batch.Columns {
					printed = append(scalar.AppendJSON(printed, column, row), ' ')
				}
			}
			return nil
		})
	}
	return strings.TrimSpace(string(printed)), err
}

func (f *fixture) loads(options topic.Options, meanwhile func(), want string) {
	f.Helper()
	if got, err := f.load(options, meanwhile); err != nil || got != want {
		f.Fatalf("loaded %s and %v, want %s", got, err, want)
	}
}

func (f *fixture) fails(err error, want string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		f.Fatalf("the error is %v, want one with %q", err, want)
	}
}

func TestVersionsOfARegistryAreMatchedByName(t *testing.T) {
	f := start(t)
	testkit.Check(f, f.server.EnableSchemaRegistry("shop", "orders"))
	version, err := f.handle.RegisterSchema(t.Context(), hub.Schema{{Name: "ok", Type: hub.Boolean}, {Name: "ID", Type: hub.Integer}})
	testkit.Check(f, err)
	f.put(0, 1, "a")
	f.put(version, true, 2)
	f.loads(topic.Options{}, func() {}, `1 "a" null 2 null true`)
}

func TestFromATimeInTheMiddle(t *testing.T) {
	f := start(t)
	f.put(0, 1, "a")
	f.server.Advance(time.Minute)
	f.put(0, 2, "b")
	second, _, err := f.handle.LastRecord(t.Context(), "0")
	testkit.Check(f, err)
	f.server.Advance(time.Minute)
	f.put(0, 3, "c")
	for after, want := range map[time.Duration]string{0: `2 "b" 3 "c"`, time.Microsecond: `3 "c"`, time.Hour: ""} {
		f.loads(topic.Options{From: second.Time.Add(after).Format(time.RFC3339Nano)}, func() {}, want)
	}
}

func TestExpiryDuringALoad(t *testing.T) {
	f := start(t)
	halfADay := func() { f.server.Advance(13 * time.Hour) }
	f.put(0, 1, "a")
	halfADay()
	f.put(0, 2, "b")
	_, err := f.load(topic.Options{}, halfADay)
	f.fails(err, "retention removed offsets 0 to 0")
	f.put(0, 3, "c")
	f.loads(topic.Options{OnGap: "skip"}, halfADay, `3 "c"`)
}

func TestRecreationDuringALoad(t *testing.T) {
	for name, again := range map[string]struct {
		fields hub.Schema
		record hub.Record
	}{
		"the same":     {pairs, hub.Record{Values: []any{2, "b"}}},
		"BLOB":         {nil, hub.Record{Data: []byte("x")}},
		"fewer fields": {pairs[1:], hub.Record{Values: []any{"x"}}},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			f.put(0, 1, "a")
			_, err := f.load(topic.Options{OnGap: "skip"}, func() {
				f.recreate(again.fields)
				testkit.Check(f, f.handle.PutShard(t.Context(), "0", again.record))
			})
			f.fails(err, "while it was being loaded")
		})
	}
}

func TestRecreationDuringASurvey(t *testing.T) {
	f := start(t)
	var once sync.Once
	f.server.Intercept(func(r datahubtest.Request) (none datahubtest.Fault) {
		if r.Action == "cursor" {
			once.Do(func() { f.recreate(pairs) })
		}
		return none
	})
	_, err := f.open().Describe(t.Context())
	f.fails(err, "deleted and made again")
}

func TestASealedShardThatMayHaveExpiredIsAGap(t *testing.T) {
	for age, want := range map[time.Duration]string{time.Hour: "<nil>", 25 * time.Hour: "shard 0: it is sealed and holds nothing"} {
		f := start(t)
		f.server.Advance(-age)
		f.recreate(pairs)
		f.put(0, 1, "a")
		f.server.Advance(age)
		_, err := f.handle.SplitShard(t.Context(), "0", "")
		testkit.Check(f, err)
		// The service may refuse every cursor on a sealed shard that is empty.
		f.server.Intercept(func(r datahubtest.Request) (fault datahubtest.Fault) {
			if r.Action == "cursor" && strings.HasSuffix(r.Path, "/0") {
				fault.Code = "InvalidShardOperation"
			}
			return fault
		})
		snapshot, err := topic.Open(f.open(), topic.Options{}, source.Env{Limits: resource.New(0, 2, "")})
		testkit.Check(f, err)
		_, err = snapshot.Plan(t.Context(), &commit.Checkpoint{Value: []byte(`{"offsets":{"0":0}}`)})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("after %v: got %v", age, err)
		}
	}
}

func TestASilentShardIsAGapOnlyIfItIsEmpty(t *testing.T) {
	f := start(t)
	f.put(0, 1, "a")
	opened := f.open()
	_, err := opened.Describe(t.Context())
	testkit.Check(f, err)
	opened.patience = 0
	read := func() error {
		return opened.Read(t.Context(), topic.Range{From: 1, To: 2}, func([]topic.Message) error { return nil })
	}
	f.fails(read(), "shard 0 gives nothing at sequence 1")
	f.server.Advance(25 * time.Hour)
	if err := read(); !errors.Is(err, topic.Gap{From: 1, Next: 2}) {
		t.Errorf("got %v", err)
	}
}
