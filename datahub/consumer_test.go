package datahub_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/datahub/datahubtest"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestConsumerResumesInsideABatch(t *testing.T) {
	for _, encoding := range encodings {
		f := start(t, encoding, datahub.TopicConfig{Schema: counters})
		testkit.Check(f, f.topic.PutShard(f.ctx, "0", counter("k", 0), counter("k", 1), counter("k", 2)))
		subscription := f.subscribe()
		for _, numbers := range [][]int64{{0, 1}, {2}} {
			consumer := f.consumer(subscription, brisk)
			f.read(consumer, numbers...)
			testkit.Check(f, consumer.Close(f.ctx))
			_, err := consumer.Read(f.ctx)
			testkit.WantError(f, err, datahub.ErrClosed)
		}
		consumer := f.consumer(subscription, brisk)
		f.put("0", 3, 4)
		f.read(consumer, 3)
	}
}

func TestOnlyAnUnbrokenRunOfAcksIsCommitted(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters})
	f.put("0", 0, 5)
	subscription, config := f.subscribe(), brisk
	config.ManualAck = true
	consumer := f.consumer(subscription, config)
	records := f.read(consumer, 0, 1, 2, 3)
	for _, i := range []int{3, 1, 0} {
		consumer.Ack(records[i])
	}
	testkit.Check(f, consumer.Close(f.ctx))
	f.read(f.consumer(subscription, config), 2, 3, 4)
}

// idle checks that a consumer has nothing to deliver for a while.
func (f *fixture) idle(consumer *datahub.Consumer) {
	f.Helper()
	brief, cancel := context.WithTimeout(f.ctx, 200*time.Millisecond)
	defer cancel()
	_, err := consumer.Read(brief)
	testkit.WantError(f, err, context.DeadlineExceeded)
}

func TestAChildWaitsForAllItsAncestors(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters})
	f.put("0", 0, 1)
	f.split("0")
	f.merge("1", "2")
	f.put("3", 1, 2)
	config := brisk
	config.ManualAck = true
	consumer := f.consumer(f.subscribe(), config)
	records := f.read(consumer, 0)
	f.idle(consumer)
	consumer.Ack(records[0])
	f.read(consumer, 1)
}

func TestMembersShareShardsAndTakeOver(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters, Shards: 2})
	subscription := f.subscribe()
	first, second := f.consumer(subscription, brisk), f.consumer(subscription, brisk)
	f.put("1", 0, 1)
	f.read(second, 0)
	f.put("0", 1, 2)
	f.read(first, 1)
	testkit.Check(f, second.Close(f.ctx))
	f.put("1", 2, 3)
	f.read(first, 2)
}

func TestASilentMemberLosesItsShardsAndJoinsAgain(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters})
	f.put("0", 0, 2)
	subscription, config := f.subscribe(), brisk
	_, err := subscription.JoinGroup(f.ctx, 100*time.Millisecond)
	testkit.Check(f, err)
	config.ManualAck, config.SessionTimeout = true, time.Second
	consumer := f.consumer(subscription, config)
	f.read(consumer, 0, 1)
	var once sync.Once
	f.server.Intercept(func(r datahubtest.Request) (fault datahubtest.Fault) {
		if r.Action == "heartbeat" {
			once.Do(func() { fault.Delay = 1100 * time.Millisecond })
		}
		return fault
	})
	f.read(consumer, 0, 1)
}

func TestConsumerReportsLostRecordsUntilItReadsOn(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters, TTLDays: 1})
	f.server.Advance(-25 * time.Hour)
	f.put("0", 0, 4)
	begun, neverRead, finished := f.subscribe(), f.subscribe(), f.subscribe()
	for subscription, numbers := range map[*datahub.Subscription][]int64{begun: {0}, finished: {0, 1, 2, 3}} {
		consumer := f.consumer(subscription, brisk)
		f.read(consumer, numbers...)
		testkit.Check(f, consumer.Close(f.ctx))
	}
	f.server.Advance(25 * time.Hour)
	f.put("0", 4, 5)
	for subscription, from := range map[*datahub.Subscription]int64{begun: 1, neverRead: 0} {
		var consumer *datahub.Consumer
		for again := range 2 {
			consumer = f.consumer(subscription, brisk)
			_, err := consumer.Read(f.ctx)
			if gap, ok := errors.AsType[*datahub.GapError](err); !ok || *gap != (datahub.GapError{Shard: "0", From: from, Next: 4}) {
				t.Fatalf("want a gap from %d, got %v", from, err)
			}
			if again == 0 {
				testkit.Check(f, consumer.Close(f.ctx))
			}
		}
		f.read(consumer, 4)
	}
	f.read(f.consumer(finished, brisk), 4)
	f.read(f.consumer(f.subscribe(), brisk), 4)
}

func TestConsumerFollowsAReset(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters})
	f.put("0", 0, 1)
	f.server.Advance(time.Second)
	f.put("0", 1, 3)
	subscription, config := f.subscribe(), brisk
	config.CommitInterval = time.Hour
	consumer := f.consumer(subscription, config)
	records := f.read(consumer, 0, 1, 2)
	testkit.Check(f, subscription.ResetOffsets(f.ctx, map[string]datahub.Offset{"0": {Sequence: -1, Time: records[1].Time}}))
	testkit.WantError(f, consumer.Commit(f.ctx), datahub.ErrOffsetChanged)
	f.read(consumer, 1, 2)
}

func TestConsumerReportsALastingFailureAndRecovers(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters})
	f.put("0", 0, 1)
	f.server.Intercept(func(r datahubtest.Request) datahubtest.Fault { return datahubtest.Fault{Damage: r.Action == "sub"} })
	for record, err := range f.consumer(f.subscribe(), brisk).Records(f.ctx) {
		if err == nil {
			f.equal(record.Values, "[k 0]")
			return
		}
		testkit.WantError(f, err, datahub.ErrDamaged)
		f.server.Intercept(nil)
	}
}

// unreliable makes about a fifth of the requests of producers and consumers go wrong.
func (f *fixture) unreliable(seed uint64) {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	faults := []datahubtest.Fault{
		{Code: "InternalServerError"}, {Code: "LimitExceeded"}, {LoseResponse: true}, {Damage: true}, {Delay: 5 * time.Millisecond},
	}
	f.server.Intercept(func(r datahubtest.Request) (fault datahubtest.Fault) {
		mu.Lock()
		defer mu.Unlock()
		// A member whose joining is not answered would keep its share until its session ends.
		if i := random.IntN(5 * len(faults)); i < len(faults) && r.Action != "split" && r.Action != "merge" && r.Action != "joingroup" {
			return faults[i]
		}
		return fault
	})
}

func TestEveryRecordArrivesInOrderThroughChurn(t *testing.T) {
	const keys, rounds, perRound = 20, 7, 10
	for seed, encoding := range encodings {
		t.Run(string(encoding), func(t *testing.T) {
			t.Parallel()
			f := start(t, encoding, datahub.TopicConfig{Schema: counters, Shards: 2})
			f.topic = f.connect(func(c *datahub.Config) { c.Encoding, c.Retry.Attempts = encoding, 30 }).Project("shop").Topic("orders")
			subscription, producer := f.subscribe(), f.producer(datahub.ProducerConfig{BatchRecords: 7})
			f.unreliable(uint64(seed))

			var mu sync.Mutex
			var members sync.WaitGroup
			defer members.Wait()
			running, finish := context.WithCancel(f.ctx)
			defer finish()
			seen, missing := progress{}, keys*rounds*perRound
			join := func(stayFor int) {
				consumer := f.consumer(subscription, brisk)
				members.Go(func() {
					defer consumer.Close(f.ctx)
					for record, err := range consumer.Records(running) {
						mu.Lock()
						fresh := false
						if err == nil {
							fresh, err = seen.see(record)
						}
						if fresh {
							missing--
						}
						if err != nil && running.Err() == nil {
							t.Error(err)
						}
						if missing == 0 || err != nil {
							finish()
						}
						mu.Unlock()
						if stayFor--; stayFor == 0 {
							return
						}
					}
				})
			}
			join(-1)
			for round, reshard := range [rounds]func(){
				func() { f.split("0") }, func() { f.merge("3", "1") }, func() { f.split("4") }, func() { f.merge("2", "5") },
				func() { f.merge("7", "6") }, func() { f.split("8") }, func() {},
			} {
				join(25 * (round + 1))
				for i := range keys * perRound {
					testkit.Check(f, producer.SendAsync(f.ctx, counter(strconv.Itoa(i%keys), round*perRound+i/keys), nil))
					if i == keys*perRound/2 {
						testkit.Check(f, producer.Flush(f.ctx))
					}
				}
				reshard()
			}
			testkit.Check(f, producer.Close(f.ctx))
			members.Wait()
			f.equal(missing, "0")
		})
	}
}

// meet holds back requests with an action until that many are in flight.
func (f *fixture) meet(action string, parties int64) {
	var arrived atomic.Int64
	all := make(chan struct{})
	f.server.Intercept(func(r datahubtest.Request) (none datahubtest.Fault) {
		if r.Action == action {
			if arrived.Add(1) == parties {
				close(all)
			}
			select {
			case <-all:
			case <-f.ctx.Done():
			}
		}
		return none
	})
}

func TestAllShardsAreWrittenAndReadAtOnce(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters, Shards: 8})
	f.meet("pub", 8)
	testkit.Check(f, f.producer(datahub.ProducerConfig{}).Send(f.ctx, slices.Repeat([]datahub.Record{{Values: []any{"k", 0}}}, 8)...))
	f.meet("sub", 8)
	f.read(f.consumer(f.subscribe(), brisk), make([]int64, 8)...)
}

// lost reads a gap.
func (f *fixture) lost(consumer *datahub.Consumer, want datahub.GapError) {
	f.Helper()
	record, err := consumer.Read(f.ctx)
	if gap, ok := errors.AsType[*datahub.GapError](err); !ok || *gap != want {
		f.Fatalf("read %v and %v, want %v", record.Values, err, &want)
	}
}

func TestConsumerReportsTheLostRestOfABatch(t *testing.T) {
	f := start(t, datahub.EncodingBatch, datahub.TopicConfig{Schema: counters, TTLDays: 1})
	testkit.Check(f, f.topic.PutShard(f.ctx, "0", counter("k", 0), counter("k", 1), counter("k", 2)))
	inside, after := f.subscribe(), f.subscribe()
	for subscription, numbers := range map[*datahub.Subscription][]int64{inside: {0, 1}, after: {0, 1, 2}} {
		consumer := f.consumer(subscription, brisk)
		f.read(consumer, numbers...)
		testkit.Check(f, consumer.Close(f.ctx))
	}
	f.server.Advance(25 * time.Hour)
	f.put("0", 3, 4)
	consumer := f.consumer(inside, brisk)
	f.lost(consumer, datahub.GapError{Shard: "0", From: 0, Next: 1})
	f.read(consumer, 3)
	f.read(f.consumer(after, brisk), 3)
}

func TestConsumerReportsALossBetweenAParentAndItsChild(t *testing.T) {
	f := start(t, "", datahub.TopicConfig{Schema: counters, TTLDays: 1})
	f.put("0", 0, 1)
	f.split("0")
	f.put("1", 1, 3)
	f.server.Advance(23 * time.Hour)
	subscription := f.subscribe()
	offsets, err := subscription.OpenOffsets(f.ctx, "0")
	testkit.Check(f, err)
	testkit.Check(f, subscription.CommitOffsets(f.ctx, map[string]datahub.Offset{"0": {Time: f.stored("0")[0].Time, Session: offsets["0"].Session}}))
	f.server.Advance(2 * time.Hour)
	f.put("1", 3, 4)
	consumer := f.consumer(subscription, brisk)
	f.lost(consumer, datahub.GapError{Shard: "1", From: 0, Next: 2})
	f.read(consumer, 3)
}
