package datahub_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/datahub/datahubtest"
	"github.com/lakeload/lakeload/internal/testkit"
)

var everyType = datahub.Schema{
	{Name: "a", Type: datahub.TinyInt, NotNull: true}, {Name: "b", Type: datahub.SmallInt}, {Name: "c", Type: datahub.Integer},
	{Name: "d", Type: datahub.BigInt}, {Name: "e", Type: datahub.Float}, {Name: "f", Type: datahub.Double}, {Name: "g", Type: datahub.Decimal},
	{Name: "h", Type: datahub.Boolean}, {Name: "i", Type: datahub.Timestamp}, {Name: "j", Type: datahub.String}, {Name: "k", Type: datahub.JSON},
}

func nulls() []any { return append([]any{int64(0)}, make([]any, len(everyType)-1)...) }

func TestEveryValueSurvivesEveryEncoding(t *testing.T) {
	want := [][]any{
		{int64(-128), int64(32767), int64(math.MinInt32), int64(math.MinInt64), float32(0.1), 0.1, "-1.50e3", true, time.UnixMicro(-1).UTC(), "", `{"a": 1}`},
		{int64(127), nil, nil, int64(math.MaxInt64), float32(math.MaxFloat32), 5e-324, "0", false, nil, strings.Repeat("ü<\x00", 500), "null"},
		nulls(),
	}
	for _, encoding := range encodings {
		f := start(t, encoding, datahub.TopicConfig{Schema: everyType})
		for i, codec := range []datahub.Compression{datahub.CompressionNone, datahub.CompressionLZ4, datahub.CompressionZlib, datahub.CompressionZstd} {
			project := f.connect(func(c *datahub.Config) { c.Encoding, c.Compression = encoding, codec }).Project("shop")
			f.topic = project.Topic("orders")
			testkit.Check(f, f.topic.PutShard(f.ctx, "0", datahub.Record{Values: want[0], Attributes: map[string]string{"k": ""}}, datahub.Record{Values: want[1]}, datahub.Record{Values: want[2]}))
			got := f.stored("0")[3*i:]
			if !reflect.DeepEqual(values(got), want) || fmt.Sprint(got[0].Attributes) != "map[k:]" {
				t.Errorf("%s, %s: %v", encoding, codec, got)
			}
			f.topic = project.Topic("blobs_" + string(codec))
			testkit.Check(f, f.topic.Create(f.ctx, datahub.TopicConfig{}))
			testkit.Check(f, f.topic.PutShard(f.ctx, "0", datahub.Record{Data: []byte{0, 255}}, datahub.Record{}))
			got = f.stored("0")
			f.equal([]any{got[0].Data, got[1].Data, got[1].Data != nil}, "[[0 255] [] true]")
		}
	}
}

func TestARecordThatDoesNotFitIsNeverSent(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: everyType})
	producer := f.producer(datahub.ProducerConfig{})
	f.server.Intercept(func(r datahubtest.Request) (none datahubtest.Fault) {
		if r.Action == "pub" {
			t.Error("a write was sent")
		}
		return none
	})
	bad := []datahub.Record{
		{}, {Values: nulls()[:3]}, {Values: append(nulls(), 1)}, {Values: nulls(), Data: []byte("x")}, {Values: nulls(), HashKey: "12"},
		{Values: nulls(), Key: "k", Shard: "0"}, {Values: nulls(), SchemaVersion: 2}, {Values: nulls(), Attributes: map[string]string{"k": "\xff"}},
		{Values: nulls(), Attributes: map[string]string{"k": strings.Repeat("x", 4<<20)}},
	}
	for field, misfits := range [][]any{
		{nil, 128, "1", 1.0}, {-32769}, {1 << 31}, {uint64(1 << 63)}, {1e39, math.NaN()}, {math.Inf(1), 1}, {"1,5", "", 1.5},
		{1, "true"}, {5, time.Unix(1<<50, 0)}, {"\xff", strings.Repeat("x", 2<<20+1), []byte("x")}, {"{"},
	} {
		for _, misfit := range misfits {
			bad = append(bad, datahub.Record{Values: nulls()})
			bad[len(bad)-1].Values[field] = misfit
		}
	}
	for _, record := range bad {
		testkit.WantError(f, f.topic.Put(f.ctx, datahub.Record{Values: nulls()}, record), datahub.ErrMalformedRecord)
		testkit.WantError(f, producer.Send(f.ctx, datahub.Record{Values: nulls()}, record), datahub.ErrMalformedRecord)
		testkit.WantError(f, producer.SendAsync(f.ctx, record, nil), datahub.ErrMalformedRecord)
	}
	testkit.Check(f, producer.Close(f.ctx))
}

func TestErrorsHaveKindsAndRequestIDs(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters})
	stranger := f.connect(func(c *datahub.Config) { c.Credentials.AccessKey = "other" })
	_, tooYoung := f.topic.SplitShard(f.ctx, "0", "")
	for kind, err := range map[error]error{
		datahub.ErrUnauthorized:     stranger.Project("shop").Delete(f.ctx),
		datahub.ErrNotFound:         f.client.Project("shop").Topic("none").Delete(f.ctx),
		datahub.ErrAlreadyExists:    f.client.Project("SHOP").Create(f.ctx, ""),
		datahub.ErrInvalidParameter: f.topic.Update(f.ctx, datahub.TopicUpdate{TTLDays: new(8)}),
		datahub.ErrLimitExceeded:    tooYoung,
	} {
		testkit.WantError(f, err, kind)
		if reported, ok := errors.AsType[*datahub.Error](err); !ok || reported.RequestID == "" || !strings.Contains(err.Error(), reported.RequestID) {
			t.Errorf("%v has no request id", err)
		}
	}
	testkit.WantError(f, f.client.Project("shop").Topic("orders/shards").Delete(f.ctx), datahub.ErrInvalidParameter)
	testkit.WantError(f, f.topic.Subscription("..").Delete(f.ctx), datahub.ErrInvalidParameter)
	config := datahub.Config{Credentials: datahub.Credentials{AccessID: "id", AccessKey: "hush", SecurityToken: "hush"}}
	if text := fmt.Sprintf("%v %+v %#v", config, config, config); strings.Contains(text, "hush") {
		t.Errorf("a secret is printed: %s", text)
	}
}

func TestManagement(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters, Shards: 3, TTLDays: 2, Comment: "first"})
	project := f.client.Project("shop")
	testkit.Check(f, project.SetComment(f.ctx, "ours"))
	about, err := project.Info(f.ctx)
	testkit.Check(f, err)
	projects, err := f.client.Projects(f.ctx)
	testkit.Check(f, err)
	topics, err := project.Topics(f.ctx)
	testkit.Check(f, err)
	testkit.Check(f, f.topic.Update(f.ctx, datahub.TopicUpdate{TTLDays: new(7)}))
	info, err := f.topic.Info(f.ctx)
	testkit.Check(f, err)
	f.equal([]any{about.Comment, projects, topics, info.TTLDays, info.Comment, info.Shards}, "[ours [shop] [orders] 7 first 3]")

	subscription := f.subscribe()
	for range 100 {
		f.subscribe()
	}
	testkit.Check(f, subscription.SetComment(f.ctx, "mine"))
	testkit.Check(f, subscription.SetOnline(f.ctx, false))
	all, err := f.topic.Subscriptions(f.ctx)
	testkit.Check(f, err)
	f.equal([]any{len(all), all[0].ID == subscription.ID(), all[0].Comment, all[0].Online, all[1].Online}, "[101 true mine false true]")
	testkit.Check(f, subscription.Delete(f.ctx))
	testkit.WantError(f, subscription.Delete(f.ctx), datahub.ErrNotFound)

	if project.Delete(f.ctx) == nil {
		t.Error("a project with a topic was deleted")
	}
	testkit.Check(f, f.topic.Delete(f.ctx))
	testkit.Check(f, project.Delete(f.ctx))
}

func TestShardRules(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters, Shards: 3})
	f.split("0")
	f.merge("4", "1")
	shards, err := f.topic.Shards(f.ctx)
	testkit.Check(f, err)
	f.equal(shards[5], "{5 ACTIVE 2"+strings.Repeat("A", 31)+" "+strings.Repeat("A", 32)+" [4 1]}")
	_, err = f.topic.MergeShards(f.ctx, "3", "2")
	testkit.WantError(f, err, datahub.ErrInvalidParameter)
	_, err = f.topic.SplitShard(f.ctx, "0", "")
	testkit.WantError(f, err, datahub.ErrShardSealed)
	partial, _ := errors.AsType[*datahub.PutError](f.topic.Put(f.ctx, counter("a", 0), datahub.Record{Shard: "0", Values: []any{"b", 0}}))
	f.equal([]any{len(partial.Failed), partial.Failed[0].Index, errors.Is(partial, datahub.ErrShardSealed)}, "[1 1 true]")

	f = start(t, "", datahub.TopicConfig{Shards: 2, ExtendMode: true})
	f.server.Advance(time.Minute)
	_, splitErr := f.topic.SplitShard(f.ctx, "0", "")
	_, mergeErr := f.topic.MergeShards(f.ctx, "0", "1")
	if splitErr == nil || mergeErr == nil {
		t.Errorf("in extension mode: %v, %v", splitErr, mergeErr)
	}
	testkit.Check(f, f.topic.ExtendShards(f.ctx, 4))
	testkit.WantError(f, f.topic.ExtendShards(f.ctx, 3), datahub.ErrInvalidParameter)
	testkit.WantError(f, f.topic.ExtendShards(f.ctx, 257), datahub.ErrLimitExceeded)
}

func TestOffsetsAreFenced(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{})
	subscription := f.subscribe()
	first, err := subscription.OpenOffsets(f.ctx, "0")
	testkit.Check(f, err)
	f.equal([]any{first["0"].Sequence, first["0"].Time.IsZero(), first["0"].Version, first["0"].Session}, "[-1 true 0 1]")
	second, err := subscription.OpenOffsets(f.ctx, "0")
	testkit.Check(f, err)
	testkit.WantError(f, subscription.CommitOffsets(f.ctx, first), datahub.ErrOffsetChanged)
	testkit.Check(f, subscription.CommitOffsets(f.ctx, second))
	testkit.Check(f, subscription.ResetOffsets(f.ctx, first))
	testkit.WantError(f, subscription.CommitOffsets(f.ctx, second), datahub.ErrOffsetChanged)
}

func TestOlderRecordsAreNullInAnAppendedField(t *testing.T) {
	for _, encoding := range encodings {
		f := start(t, encoding, datahub.TopicConfig{Schema: counters})
		f.put("0", 0, 1)
		other := f.client.Project("shop").Topic("orders")
		testkit.Check(f, other.AppendField(f.ctx, "note", datahub.String))
		testkit.Check(f, other.PutShard(f.ctx, "0", datahub.Record{Values: []any{"k", 1, "new"}}))
		f.equal(values(f.stored("0")), "[[k 0 <nil>] [k 1 new]]")
	}
}

func TestSchemaRegistry(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters})
	testkit.Check(f, f.server.EnableSchemaRegistry("shop", "orders"))
	flags := datahub.Schema{{Name: "on", Type: datahub.Boolean}}
	version, err := f.topic.RegisterSchema(f.ctx, flags)
	testkit.Check(f, err)
	found, err := f.topic.SchemaVersion(f.ctx, flags)
	testkit.Check(f, err)
	all, err := f.topic.RegisteredSchemas(f.ctx)
	testkit.Check(f, err)
	testkit.Check(f, f.producer(datahub.ProducerConfig{}).Send(f.ctx, counter("k", 0), datahub.Record{SchemaVersion: version, Values: []any{true}}))
	records := f.stored("0")
	f.equal([]any{version, found, len(all), values(records), records[1].SchemaVersion}, "[1 1 2 [[k 0] [true]] 1]")
	testkit.Check(f, f.topic.DeleteSchema(f.ctx, version))
	_, err = f.topic.RegisteredSchema(f.ctx, version)
	testkit.WantError(f, err, datahub.ErrNotFound)
}

func TestADamagedResponseIsAnErrorAndThenRetried(t *testing.T) {
	for _, encoding := range encodings {
		f := start(t, encoding, datahub.TopicConfig{Schema: counters})
		f.put("0", 0, 2)
		var reads atomic.Int64
		f.server.Intercept(func(r datahubtest.Request) datahubtest.Fault {
			return datahubtest.Fault{Damage: r.Action == "sub" && reads.Add(1) <= 10}
		})
		reader := f.topic.NewShardReader("0", 0)
		_, err := reader.Next(f.ctx)
		testkit.WantError(f, err, datahub.ErrDamaged)
		records, err := reader.Next(f.ctx)
		testkit.Check(f, err)
		f.equal(values(records), "[[k 0] [k 1]]")
	}
}

func TestShardReaderReportsGapsAndEnds(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters, TTLDays: 1})
	_, found, err := f.topic.LastRecord(f.ctx, "0")
	f.equal([]any{found, err}, "[false <nil>]")
	f.put("0", 0, 2)
	reader := f.topic.NewShardReader("0", 2)
	records, err := reader.Next(f.ctx)
	f.equal([]any{len(records), err}, "[0 <nil>]")
	_, err = f.topic.NewShardReader("0", 3).Next(f.ctx)
	testkit.WantError(f, err, datahub.ErrInvalidCursor)

	f.put("0", 2, 5)
	f.server.Advance(25 * time.Hour)
	f.put("0", 5, 6)
	f.split("0")
	_, err = reader.Next(f.ctx)
	f.equal(err, "datahub: sequences 2 to 4 of shard 0 expired before they were read")
	records, err = reader.Next(f.ctx)
	f.equal([]any{values(records), err}, "[[[k 5]] <nil>]")
	_, err = reader.Next(f.ctx)
	testkit.WantError(f, err, io.EOF)
}

func TestPrintingAClientShowsNoSecret(t *testing.T) {
	credentials := datahub.Credentials{AccessID: "me", AccessKey: "hidden-key", SecurityToken: "hidden-token"}
	client, err := datahub.NewClient(datahub.Config{Endpoint: "http://127.0.0.1", Credentials: credentials})
	if err != nil {
		t.Fatal(err)
	}
	config := datahub.Config{Credentials: credentials}
	var shown bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		fmt.Fprintf(&shown, verb+"\n", []any{credentials, &credentials, config, *client, client.Project("shop")})
	}
	if err := json.NewEncoder(&shown).Encode([]any{credentials, datahubtest.Config{Credentials: credentials}}); err != nil {
		t.Fatal(err)
	}
	for _, handler := range []slog.Handler{slog.NewTextHandler(&shown, nil), slog.NewJSONHandler(&shown, nil)} {
		slog.New(handler).Info("connecting", "as", credentials, "with", config, "all", []datahub.Credentials{credentials})
	}
	for line := range strings.Lines(shown.String()) {
		if strings.Contains(line, "hidden") || !strings.Contains(line, "me:***") {
			t.Errorf("it shows %s", line)
		}
	}
}

func TestAFirstPageOfBatchesIsSmall(t *testing.T) {
	f := start(t, datahub.EncodingBatch, datahub.TopicConfig{})
	for range 4 {
		testkit.Check(f, f.topic.PutShard(f.ctx, "0", datahub.Record{Data: make([]byte, 1<<20)}))
	}
	records, err := f.topic.NewShardReader("0", 0).Next(f.ctx)
	f.equal([]any{len(records), err}, "[2 <nil>]")
}
