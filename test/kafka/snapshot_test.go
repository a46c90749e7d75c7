package kafka

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestEachLoadTakesWhatIsNew(t *testing.T) {
	onBothTargets(t, 2, func(t *testing.T, s *site) {
		s.load(load.NoChanges)
		s.putIDs(0, 5)
		s.load(load.DryRun, "--dry-run")
		wantOffsets(t, s.load(load.Committed), 3, 2)
		wantOffsets(t, s.load(load.NoChanges), 3, 2)

		_, err := s.admin().CreatePartitions(t.Context(), 1, topic)
		testkit.Check(t, err)
		s.load(load.NoChanges)
		s.partitions, s.client = 3, s.newClient()
		s.putIDs(5, 9)
		wantOffsets(t, s.load(load.Committed, "--from", "latest"), 4, 3, 2)
		s.wantIDs(9)
		s.load(load.Committed, "--mode", "overwrite")
		s.load(load.NoChanges)
		s.wantIDs(9)
	})
}

func TestAnIndependentProducerAndReader(t *testing.T) {
	s, kcat := newSite(t, 3), services.Kcat(t)
	var want []string
	for id, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		producer := exec.CommandContext(t.Context(), kcat, "-P", "-b", s.ListenAddrs()[0], "-t", topic, "-z", codec, "-K", "|", "-Z")
		note := strings.Repeat("é", 100)
		producer.Stdin = strings.NewReader(fmt.Sprintf("%[1]d|{\"id\":%[1]d,\"note\":%[2]q}\n9|{\"id\":9}\n9|\n", id, note))
		if output, err := producer.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		want = append(want, fmt.Sprintf("%d, %q", id, note))
	}
	s.load(load.Committed, "--mode", "upsert", "--key", "id")
	if got := pyiceberg.Lake(filepath.Join(s.folder, "lake")).Read(t, table).Sorted(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestItEndsAtMarkersAndBeforeOpenTransactions(t *testing.T) {
	s := newSite(t, 1)
	s.begin("first", `{"id":1}`)(kgo.TryCommit)
	s.begin("second", `{"id":2}`)(kgo.TryAbort)
	wantOffsets(t, s.load(load.Committed), 4)
	s.load(load.NoChanges)

	end := s.begin("open", `{"id":3}`)
	s.put(`{"id":4}`)
	s.load(load.NoChanges)
	s.wantRows("id", "1")
	end(kgo.TryCommit)
	wantOffsets(t, s.load(load.Committed), 7)
	s.begin("last", `{"id":5}`)(kgo.TryAbort)
	wantOffsets(t, s.load(load.Committed), 9)
	s.wantRows("id", "1", "3", "4")
}

func TestATopicWithNoRowsMakesNoTable(t *testing.T) {
	s := newSite(t, 1)
	s.begin("aborted", `{"id":1}`)(kgo.TryAbort)
	s.send(tombstone("1"))
	s.load(load.NoChanges)
	s.refuses("--schema", "--from", "latest")
	s.put(`{"id":0}`)
	wantText(t, fmt.Sprint(s.load(load.Committed).Notes), "tombstones")
	s.wantIDs(1)
}

func TestCompactionIsNoGap(t *testing.T) {
	s, upsert := newSite(t, 1), []string{"--mode", "upsert", "--key", "id"}
	s.recreate(map[string]*string{"cleanup.policy": new("compact")})
	s.send(keyed("1", `{"id":1,"v":"a"}`))
	s.load(load.Committed, upsert...)
	for _, record := range []*kgo.Record{keyed("1", `{"id":1,"v":"b"}`), keyed("2", `{"id":2,"v":"c"}`), keyed("1", `{"id":1,"v":"d"}`), keyed("2", `{"id":2,"v":"e"}`)} {
		s.send(record)
	}
	// The end of this load is compacted away after it was fixed.
	held, release := s.hold(0, 10)
	running := s.startLoad(upsert...)
	<-held
	s.send(keyed("2", `{"id":2,"v":"f"}`))
	s.send(keyed("3", `{"id":3,"v":"g"}`))
	s.Compact()
	release()
	report := running.report()
	if wantOffsets(t, report, 5); report.Rows.Read != 1 {
		t.Errorf("read %d rows, want the one that compaction left", report.Rows.Read)
	}
	s.load(load.Committed, upsert...)
	s.wantRows("id,v", "1,d", "2,f", "3,g")
}

func TestGapsStopTheLoadUnlessSkipped(t *testing.T) {
	s := newSite(t, 1)
	s.putIDs(0, 2)
	s.load(load.Committed)
	s.putIDs(2, 6)
	s.expire(4)
	s.refuses("topic orders, partition 0: retention removed offsets 2 to 3")
	skipping := s.load(load.Committed, "--on-gap", "skip")
	wantText(t, fmt.Sprint(skipping.Notes), "offsets 2 to 3")
	if skipping.Skipped != 2 {
		t.Errorf("%d messages count as skipped, want 2", skipping.Skipped)
	}

	s.recreate(nil)
	s.putIDs(10, 17)
	s.refuses("made again")
	wantOffsets(t, s.load(load.Committed, "--on-gap", "skip"), 7)
	s.wantRows("id", "0", "1", "4", "5", "10", "11", "12", "13", "14", "15", "16")
}

func TestWhatChangesUnderARunningLoad(t *testing.T) {
	for name, c := range map[string]struct {
		flags  []string
		change func(*site)
		want   string
	}{
		"retention":         {nil, func(s *site) { s.expire(2) }, "retention removed offsets 0 to 1"},
		"skipped retention": {[]string{"--on-gap", "skip"}, func(s *site) { s.expire(2) }, ""},
		"a new topic": {nil, func(s *site) {
			s.recreate(nil)
			s.putIDs(10, 20)
		}, "topic"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 1)
			s.putIDs(0, 4)
			held, release := s.hold(0, 4)
			running := s.startLoad(c.flags...)
			<-held
			c.change(s)
			release()
			if report := running.report(); c.want == "" {
				s.wantRows("id", "2", "3")
			} else {
				wantText(t, fmt.Sprint(report.Error), c.want)
			}
		})
	}
}

func TestALoadFollowsItsLeaders(t *testing.T) {
	s := newSite(t, 1)
	s.putIDs(0, 4)
	held, release := s.hold(0, 4)
	running := s.startLoad()
	<-held
	testkit.Check(t, s.MoveTopicPartition(topic, 0, 1-s.LeaderFor(topic, 0)))
	release()
	wantOffsets(t, running.report(), 4)
	s.wantIDs(4)
}

func TestFromAndTheCheckpointCommands(t *testing.T) {
	s := newSite(t, 2)
	for id, partition := range []int32{1, 0, 0, 0} {
		s.send(at(partition, id, kgo.StringRecord(fmt.Sprintf(`{"id":%d}`, id))))
	}
	wantOffsets(t, s.load(load.Committed, "--from", "latest"), 3, 1)
	s.wantRows("id")
	s.run("checkpoint", "reset", table)
	s.load(load.Committed, "--from", epoch.Add(time.Second+time.Microsecond).Format(time.RFC3339Nano))
	s.wantRows("id", "2", "3")

	s.run("checkpoint", "set", table, `{"offset":{"0":0}}`)
	s.refuses("no position in a topic")
	s.run("checkpoint", "set", table, `{"offsets":{"0":9,"1":1}}`)
	s.refuses("past the end")
	s.run("checkpoint", "set", table, `{"offsets":{"0":3,"1":0}}`)
	s.load(load.Committed)
	s.load(load.Committed, "--checkpoint", "again", "--from", epoch.Add(3*time.Second).Format(time.DateTime))
	s.wantRows("id", "0", "2", "3", "3")
}

func TestBadRowsNameTheirOffsetAndMoveNothing(t *testing.T) {
	onBothTargets(t, 1, func(t *testing.T, s *site) {
		s.put(`{"id":0}`)
		s.load(load.Committed)
		s.put(`{"id":1}`, `{"id":"two"}`, `{"id":`, "", "\xff", "\x00\x00\x00\x00\x01\x02", `{"id":2}`)
		s.refuses("topic orders, partition 0, offset 2")
		wantText(t, strings.ReplaceAll(s.run("checkpoint", "show", table), " ", ""), `"0":1}`)
		wantOffsets(t, s.load(load.Committed, "--max-bad-rows", "5", "--rejects", "bad.jsonl"), 8)
		s.wantIDs(3)
		rejects := testkit.ReadFile(t, filepath.Join(s.folder, "bad.jsonl"))
		for offset := 2; offset <= 6; offset++ {
			wantText(t, string(rejects), fmt.Sprintf(`partition 0, offset %d"`, offset))
		}
		wantText(t, string(rejects), `{\"id\":\"two\"}`)
		s.put(`{"id":123456789}`)
		s.refuses("offset 8: the message has 16 bytes", "--max-record-size", "10")
	})
}

func TestALateValueCorrectsTheGuess(t *testing.T) {
	s := newSite(t, 1)
	s.putIDs(0, 10_000)
	s.put(`{"id":0.5,"late":true}`)
	s.putIDs(10_000, 20_000)
	s.load(load.Committed)
	if lines := s.lines(); len(lines) != 20_002 || lines[0] != "id,late" || !slices.Contains(lines, "0.5,true") {
		t.Errorf("got %d lines under %s", len(lines), lines[0])
	}
}

func TestRawAndMetaColumns(t *testing.T) {
	onBothTargets(t, 2, func(t *testing.T, s *site) {
		s.send(at(1, 0, keyed("k", "\xff\x00")), at(1, 1, &kgo.Record{Value: []byte{}}))
		s.refuses("is not valid UTF-8")
		s.load(load.Committed, "--format", "raw", "--meta-columns", "--type", "_meta_key=string")
		s.wantRows("value,_meta_key,_meta_partition,_meta_offset,_meta_time",
			"/wA=,k,1,0,"+epoch.Format(time.RFC3339), `"",,1,1,`+epoch.Add(time.Second).Format(time.RFC3339))
		s.send(tombstone("k"))
		s.load(load.Committed, "--format", "raw", "--meta-columns", "--mode", "upsert", "--key", "_meta_key")
		if lines := s.lines(); len(lines) != 2 {
			t.Errorf("got %q", lines)
		}
	})
}

func TestInputOrderAndTombstones(t *testing.T) {
	onBothTargets(t, 2, func(_ *testing.T, s *site) {
		upsert := []string{"--mode", "upsert", "--key", "id"}
		s.send(
			at(0, 9, keyed("", `{"id":1,"v":5}`)), at(0, 1, keyed("", `{"id":1,"v":6}`)), at(1, 8, keyed("", `{"id":1,"v":7}`)),
			at(0, 9, keyed("", `{"id":2,"v":1}`)), at(1, 10, keyed("", `{"id":2,"v":2}`)),
			at(0, 11, keyed("", `{"id":3,"v":9}`)), at(0, 11, keyed("", `{"id":4,"v":9}`)), at(0, 11, keyed("", `{"id":5,"v":9}`)),
		)
		s.load(load.Committed, upsert...)
		s.wantRows("id,v", "1,6", "2,2", "3,9", "4,9", "5,9")
		s.send(tombstone("3"), tombstone(`{"ID":4,"other":1}`), keyed("4", `{"id":4,"v":1}`), keyed("5", `{"id":5,"v":8}`))
		s.load(load.Committed, append(upsert, "--order-by", "v")...)
		s.wantRows("id,v", "1,6", "2,2", "4,1", "5,9")
		s.send(tombstone(`"1"`))
		s.load(load.Committed, upsert...)
		s.wantRows("id,v", "2,2", "4,1", "5,9")
		s.load(load.Committed, "--mode", "overwrite", "--key", "id")
		s.wantRows("id,v", "2,2", "4,1", "5,8")
		s.send(tombstone("2"), tombstone("4"), tombstone("5"))
		s.refuses("--allow-empty", "--mode", "overwrite", "--key", "id")
		s.send(tombstone("x"))
		s.refuses(`column "id": the message deletes a row, but its key does not fit`, upsert...)
	})
}
