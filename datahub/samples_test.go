package datahub_test

import (
	"errors"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// replay returns a topic whose server answers with the vendor's sample responses.
func replay(t *testing.T, encoding datahub.Encoding, kind, sample string) (*fixture, *datahub.Topic) {
	folder := services.Public(t, "datahub")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := sample
		if strings.HasSuffix(r.URL.Path, "/orders") {
			name = "projects.success.topics." + kind + ".json"
		}
		body, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil {
			t.Error(err)
		}
		if w.Header().Set("x-datahub-request-id", "r-1"); strings.Contains(name, "invalid") {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = w.Write(body)
	}))
	t.Cleanup(server.Close)
	f := &fixture{TB: t, ctx: t.Context()}
	client, err := datahub.NewClient(datahub.Config{Endpoint: server.URL, Encoding: encoding, Credentials: datahub.Credentials{AccessID: "a", AccessKey: "b"}})
	testkit.Check(f, err)
	return f, client.Project("shop").Topic("orders")
}

func TestSampleRecords(t *testing.T) {
	at := func(micros int64) time.Time { return time.UnixMicro(micros).UTC() }
	for sample, want := range map[string]struct {
		encoding datahub.Encoding
		rows     [][]any
	}{
		"tuple.shards.0.json": {datahub.EncodingJSON, [][]any{{int64(1), "yc1", 10.01, false, at(1455869335000000)}}},
		"tuple.shards.0.bin": {datahub.EncodingProtobuf, [][]any{
			{int64(99), "yc1", 10.01, true, at(1455869335000000)},
			{int64(99), "yc1", 10.01, true, at(1455869335000000)},
			{int64(99), "yc2", 10.02, false, at(1455869335000011)},
		}},
		"tuple_batch.shards.0.bin": {datahub.EncodingBatch, [][]any{
			{int64(1), "yc1", 10.01, true, at(253402271999000000)},
			{int64(math.MinInt64), "yc1", 10.01, true, at(-62135798400000000)},
			{int64(math.MaxInt64), "yc1", 10.01, true, at(1455869335000000)},
		}},
	} {
		t.Run(sample, func(t *testing.T) {
			f, topic := replay(t, want.encoding, "tuple", "projects.get.topics."+sample)
			page, err := topic.Get(f.ctx, "0", "c", 10)
			if testkit.Check(f, err); !reflect.DeepEqual(values(page.Records), want.rows) {
				t.Errorf("got %v", values(page.Records))
			}
		})
	}
}

func TestSampleBlobs(t *testing.T) {
	f, topic := replay(t, datahub.EncodingBatch, "blob", "projects.get.topics.blob_batch.shards.0.bin")
	page, err := topic.Get(f.ctx, "0", "c", 10)
	testkit.Check(f, err)
	last := page.Records[2]
	f.equal([]any{len(page.Records), string(last.Data), last.Attributes, last.Sequence, last.BatchIndex, page.NextCursor},
		"[3 datatest-2 map[key:value] 8 2 300062f4901900000000000000080001]")

	f, topic = replay(t, datahub.EncodingJSON, "blob", "projects.get.topics.blob.shards.0.json")
	page, err = topic.Get(f.ctx, "0", "c", 10)
	testkit.Check(f, err)
	f.equal([]any{string(page.Records[0].Data[1:4]), page.Records[0].Time.UnixMilli()}, "[PNG 1526292424292]")
}

func TestSampleTopicAndShards(t *testing.T) {
	f, topic := replay(t, "", "tuple", "projects.success.topics.success.shards.json")
	info, err := topic.Info(f.ctx)
	testkit.Check(f, err)
	f.equal([]any{info.Shards, info.TTLDays, info.Comment, info.Created.Unix(), info.Schema[4]}, "[3 7 tuple 1525312823 {event_time1 TIMESTAMP false }]")
	shards, err := topic.Shards(f.ctx)
	testkit.Check(f, err)
	f.equal(shards[0], "{0 ACTIVE "+strings.Repeat("0", 32)+" "+strings.Repeat("5", 32)+" [10 11]}")
	f.equal([]any{shards[1].State, shards[2].State, shards[3].State}, "[CLOSED OPENING CLOSING]")
}

func TestSampleError(t *testing.T) {
	f, topic := replay(t, "", "tuple", "projects.get.topics.invalid_cursor.shards.0.json")
	_, err := topic.Get(f.ctx, "0", "c", 10)
	testkit.WantError(f, err, datahub.ErrInvalidCursor)
	reported, _ := errors.AsType[*datahub.Error](err)
	f.equal([]any{reported.Code, reported.Message, reported.RequestID}, "[InvalidCursor The cursor is invalid. r-1]")
}
