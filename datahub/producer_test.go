package datahub_test

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/datahub/datahubtest"
	"github.com/lakeload/lakeload/internal/testkit"
)

// onWrite gives the first writes these faults, and counts all.
func (f *fixture) onWrite(faults ...datahubtest.Fault) *atomic.Int64 {
	var writes atomic.Int64
	f.server.Intercept(func(r datahubtest.Request) (fault datahubtest.Fault) {
		if r.Action == "pub" {
			if n := int(writes.Add(1)); n <= len(faults) {
				return faults[n-1]
			}
		}
		return fault
	})
	return &writes
}

func TestProducerBatchesAndFlushes(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters})
	writes := f.onWrite()
	producer := f.producer(datahub.ProducerConfig{BatchRecords: 10, Linger: time.Hour})
	stored := 0
	for n := range 25 {
		testkit.Check(f, producer.SendAsync(f.ctx, counter("k", n), func(err error) {
			if err == nil {
				stored++
			}
		}))
	}
	testkit.Check(f, producer.Flush(f.ctx))
	f.equal([]any{writes.Load(), stored, len(f.stored("0"))}, "[3 25 25]")
	testkit.Check(f, producer.Send(f.ctx, counter("k", 25)))
	testkit.Check(f, producer.Close(f.ctx))
	testkit.WantError(f, producer.Send(f.ctx, counter("k", 26)), datahub.ErrClosed)
}

func TestProducerPlacesKeysAsTheServiceDoes(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters, Shards: 3})
	producer := f.producer(datahub.ProducerConfig{})
	for _, key := range []string{"a", "b", "e"} { // Their MD5 sums start with 0C, 92 and E1.
		testkit.Check(f, f.topic.Put(f.ctx, counter(key, 0)))
		testkit.Check(f, producer.Send(f.ctx, counter(key, 1)))
	}
	f.equal([]any{values(f.stored("0")), values(f.stored("1")), values(f.stored("2"))}, "[[[a 0] [a 1]] [[b 0] [b 1]] [[e 0] [e 1]]]")
}

func TestAPartialFailureRepeatsWhatOvertookIt(t *testing.T) {
	f := start(t, datahub.EncodingJSON, datahub.TopicConfig{Schema: counters})
	f.onWrite(datahubtest.Fault{Code: "LimitExceeded", Records: []int{0}})
	producer := f.producer(datahub.ProducerConfig{Linger: time.Hour})
	for _, record := range []datahub.Record{counter("a", 0), counter("b", 0), counter("a", 1)} {
		testkit.Check(f, producer.SendAsync(f.ctx, record, nil))
	}
	testkit.Check(f, producer.Flush(f.ctx))
	f.equal(values(f.stored("0")), "[[b 0] [a 1] [a 0] [a 1]]")
}

func TestOneRefusedRecordDoesNotFailItsBatch(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters})
	refused := datahubtest.Fault{Code: "MalformedRecord"}
	f.onWrite(refused, refused, datahubtest.Fault{}, refused)
	producer := f.producer(datahub.ProducerConfig{Linger: time.Hour})
	for n := range 3 {
		testkit.Check(f, producer.SendAsync(f.ctx, counter("k", n), nil))
	}
	testkit.WantError(f, producer.Flush(f.ctx), datahub.ErrMalformedRecord)
	f.equal(values(f.stored("0")), "[[k 0] [k 2]]")
}

func TestProducerGivesUpAsConfigured(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters})
	busy := datahubtest.Fault{Code: "LimitExceeded"}
	writes := f.onWrite(busy, busy, busy, datahubtest.Fault{Code: "NoPermission"}, datahubtest.Fault{LoseResponse: true})
	producer := f.producer(datahub.ProducerConfig{Retry: datahub.Retry{Attempts: 3}})
	testkit.WantError(f, producer.Send(f.ctx, counter("k", 0)), datahub.ErrLimitExceeded)
	f.equal(writes.Load(), "3")
	testkit.Check(f, producer.SendAsync(f.ctx, counter("k", 1), nil))
	testkit.WantError(f, producer.Flush(f.ctx), datahub.ErrUnauthorized)
	testkit.Check(f, producer.Send(f.ctx, counter("k", 2)))
	f.equal(values(f.stored("0")), "[[k 2] [k 2]]")
	f.split("0")
	testkit.WantError(f, producer.Send(f.ctx, datahub.Record{Shard: "0", Values: []any{"k", 3}}), datahub.ErrShardSealed)
	testkit.Check(f, producer.Close(f.ctx))
}

func TestProducerBoundsItsMemoryAndClosesInTime(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{})
	f.onWrite(datahubtest.Fault{Delay: time.Hour})
	producer := f.producer(datahub.ProducerConfig{BufferBytes: 3500})
	record, outcomes := datahub.Record{Data: make([]byte, 1000)}, make(chan error, 4)
	for range 3 {
		testkit.Check(f, producer.SendAsync(f.ctx, record, func(err error) { outcomes <- err }))
	}
	brief, cancel := context.WithTimeout(f.ctx, 50*time.Millisecond)
	defer cancel()
	testkit.WantError(f, producer.SendAsync(brief, record, nil), context.DeadlineExceeded)
	testkit.WantError(f, producer.Close(brief), context.DeadlineExceeded)
	f.equal(len(outcomes), "3")
	for range 3 {
		testkit.WantError(f, <-outcomes, datahub.ErrClosed)
	}
}

func TestProducerOutlivesAnAppendedField(t *testing.T) {
	for _, encoding := range encodings {
		f := start(t, encoding, datahub.TopicConfig{Schema: counters})
		producer, other := f.producer(datahub.ProducerConfig{}), f.client.Project("shop").Topic("orders")
		testkit.Check(f, producer.Send(f.ctx, counter("k", 0)))
		testkit.Check(f, other.AppendField(f.ctx, "x", datahub.String))
		testkit.Check(f, producer.Send(f.ctx, counter("k", 1)))
		testkit.Check(f, other.AppendField(f.ctx, "y", datahub.String))
		testkit.Check(f, producer.Send(f.ctx, datahub.Record{Values: []any{"k", 2, "x", "y"}}))
		f.equal(values(f.stored("0")), "[[k 0 <nil> <nil>] [k 1 <nil> <nil>] [k 2 x y]]")
	}
}

func TestProducerFollowsExtensionInOrderOfTime(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters, Shards: 2, ExtendMode: true})
	producer := f.producer(datahub.ProducerConfig{RefreshInterval: time.Nanosecond})
	for n := range 2 {
		for key := range 20 {
			testkit.Check(f, producer.SendAsync(f.ctx, counter(strconv.Itoa(key), n), nil))
		}
		testkit.Check(f, producer.Flush(f.ctx))
		testkit.Check(f, f.topic.ExtendShards(f.ctx, 3+n))
	}
	stored := map[[2]any]datahub.Record{}
	for _, shard := range []string{"0", "1", "2"} {
		for _, record := range f.stored(shard) {
			stored[[2]any(record.Values)] = record
		}
	}
	f.equal([]any{len(stored), len(f.stored("2")) > 0}, "[40 true]")
	for key := range 20 {
		if first, second := stored[[2]any{strconv.Itoa(key), int64(0)}], stored[[2]any{strconv.Itoa(key), int64(1)}]; !first.Time.Before(second.Time) {
			t.Errorf("key %d: %v is not before %v", key, first, second)
		}
	}
}

func TestProducerOutlastsWhatIsMissingForAMoment(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters})
	f.onWrite(datahubtest.Fault{Code: "NoSuchShard"}, datahubtest.Fault{Code: "ResourceNotFound"}, datahubtest.Fault{Code: "NoSuchTopic"})
	producer := f.producer(datahub.ProducerConfig{})
	testkit.Check(f, producer.Send(f.ctx, counter("k", 0)))
	f.equal(values(f.stored("0")), "[[k 0]]")
	testkit.Check(f, f.topic.Delete(f.ctx))
	testkit.WantError(f, producer.Send(f.ctx, counter("k", 1)), datahub.ErrNotFound)
}
