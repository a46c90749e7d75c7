package datahub_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/datahub/datahubtest"
	"github.com/lakeload/lakeload/internal/testkit"
)

// Both sides of each comparison put as many records in a request, so that only their concurrency differs.
const (
	benchShards  = 8
	benchLatency = 10 * time.Millisecond
	writeSize    = 100
	readSize     = 1000
	requests     = 50 * benchShards
)

func (f *fixture) slowDown() {
	f.server.Intercept(func(datahubtest.Request) datahubtest.Fault { return datahubtest.Fault{Delay: benchLatency} })
}

func batchOf(size int) (records []datahub.Record) {
	for n := range size {
		records = append(records, counter(strconv.Itoa(n), n))
	}
	return records
}

func measure(b *testing.B, name string, records int, run func()) {
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			run()
		}
		b.ReportMetric(float64(b.N*records)/b.Elapsed().Seconds(), "records/s")
	})
}

func BenchmarkWrite(b *testing.B) {
	f := start(b, "", datahub.TopicConfig{Schema: counters, Shards: benchShards})
	f.slowDown()
	records := batchOf(requests * writeSize)
	measure(b, "loop", len(records), func() {
		for i := range requests {
			testkit.Check(f, f.topic.Put(f.ctx, records[i*writeSize:][:writeSize]...))
		}
	})
	measure(b, "producer", len(records), func() {
		producer := f.producer(datahub.ProducerConfig{BatchRecords: writeSize})
		for _, record := range records {
			testkit.Check(f, producer.SendAsync(f.ctx, record, nil))
		}
		testkit.Check(f, producer.Close(f.ctx))
	})
}

func BenchmarkRead(b *testing.B) {
	f := start(b, "", datahub.TopicConfig{Schema: counters, Shards: benchShards})
	records := batchOf(readSize)
	for i := range requests {
		testkit.Check(f, f.topic.PutShard(f.ctx, strconv.Itoa(i%benchShards), records...))
	}
	f.slowDown()
	measure(b, "loop", requests*readSize, func() {
		for shard := range benchShards {
			cursor, err := f.topic.Cursor(f.ctx, strconv.Itoa(shard), datahub.Oldest())
			page := datahub.Page{NextCursor: cursor.Token}
			for i := 0; i < requests/benchShards && err == nil; i++ {
				page, err = f.topic.Get(f.ctx, strconv.Itoa(shard), page.NextCursor, readSize)
			}
			testkit.Check(f, err)
		}
	})
	measure(b, "consumer", requests*readSize, func() {
		consumer := f.consumer(f.subscribe(), datahub.ConsumerConfig{})
		for range requests * readSize {
			if _, err := consumer.Read(f.ctx); err != nil {
				f.Fatal(err)
			}
		}
		testkit.Check(f, consumer.Close(f.ctx))
	})
}
