//go:build unix

package kafka

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
)

func (s *site) finishedSlots(label string) int {
	p := s.start("stream", "status", "--label", label, "--table", table, "--json")
	p.Wait() // The stream may not be there yet.
	var status struct{ Slots []struct{ Finished bool } }
	testkit.Check(s.t, json.Unmarshal(p.Out.Bytes(), &status))
	return len(slices.DeleteFunc(status.Slots, func(slot struct{ Finished bool }) bool { return !slot.Finished }))
}

func TestAKilledLoadResumesWithItsEndsAndItsFinishedSlots(t *testing.T) {
	onBothTargets(t, 1, func(t *testing.T, s *site) {
		const count, secondSlot = 150_000, 75_000
		s.putIDs(0, count)
		// Each load fetches from a slot's start once for its sample, and once more to read it.
		var atFirst, atSecond atomic.Int32
		var released atomic.Bool
		s.onFetch(func(offset int64) *kerr.Error {
			if offset == 0 {
				atFirst.Add(1)
			}
			if offset == secondSlot && atSecond.Add(1) > 1 && !released.Load() {
				return kerr.NotLeaderForPartition
			}
			return nil
		})
		running := s.startLoad("--label", "night")
		testkit.Eventually(t, "the first slot", func() bool { return s.finishedSlots("night") > 0 })
		running.Kill()
		released.Store(true)
		atFirst.Store(0)

		s.putIDs(count, count+10)
		report := s.load(load.Committed, "--label", "night")
		wantText(t, strings.Join(report.Notes, "\n"), "resuming")
		if wantOffsets(t, report, count); atFirst.Load() != 1 {
			t.Error("the finished slot was read again")
		}
		s.load(load.AlreadyCommitted, "--label", "night")
		s.load(load.Committed)
		s.wantIDs(count + 10)
	})
}

func TestKillsAtAnyPointUnderAProducerThatKeepsWriting(t *testing.T) {
	onBothTargets(t, 3, func(t *testing.T, s *site) {
		s.putIDs(0, 1)
		began := time.Now()
		s.load(load.Committed)
		usual := time.Since(began)

		stop, sent := make(chan struct{}), make(chan int, 1)
		go func() {
			for id := 1; ; id++ {
				select {
				case <-stop:
				case <-t.Context().Done():
				case <-time.After(5 * time.Millisecond):
					if s.client.ProduceSync(t.Context(), s.idRecord(id)).FirstErr() == nil {
						continue
					}
					id = -1
				}
				sent <- id
				return
			}
		}()
		random := rand.New(rand.NewPCG(6, 6))
		for range 12 {
			running := s.startLoad()
			time.Sleep(time.Duration(random.Float64() * float64(min(usual, time.Second))))
			running.Kill()
		}
		// On PostgreSQL a dead process's last transaction may still commit, and then beats one load.
		if report := s.startLoad().report(); report.Error != nil && !errors.Is(report.Error, fault.CheckpointMoved) {
			t.Fatal(report.Error)
		}
		close(stop)
		count := <-sent
		s.putIDs(count, count+1)
		s.load(load.Committed)
		s.wantIDs(count + 1)
	})
}

func TestOfTwoLoadsFromOneCheckpointOneWins(t *testing.T) {
	onBothTargets(t, 1, func(t *testing.T, s *site) {
		// The first round races to create the table, and the second to move its checkpoint.
		for _, from := range []int{0, 10} {
			s.putIDs(from, from+5)
			held, release := s.hold(int64(from), int64(from+1))
			first := s.startLoad()
			<-held
			s.putIDs(from+5, from+10)
			testkit.Check(t, first.Process.Signal(syscall.SIGSTOP))
			release()
			s.load(load.Committed)
			testkit.Check(t, first.Process.Signal(syscall.SIGCONT))
			if report := first.report(); report.Error == nil || !errors.Is(report.Error, fault.CheckpointMoved) {
				t.Fatalf("the slower load gave %s: %v", report.Status, report.Error)
			}
			s.wantIDs(from + 10)
		}
	})
}

func TestTheCheckpointOutlivesTheStateStore(t *testing.T) {
	onBothTargets(t, 2, func(_ *testing.T, s *site) {
		s.putIDs(0, 5)
		s.load(load.Committed, "--state", filepath.Join(s.folder, "lost.db"))
		s.putIDs(5, 8)
		s.load(load.Committed, "--state", filepath.Join(s.folder, "new.db"))
		s.wantIDs(8)
	})
}

func TestTheCheckpointFollowsARollbackAndOutlivesExpiry(t *testing.T) {
	s := newSite(t, 2)
	s.putIDs(0, 4)
	s.load(load.Committed)
	s.putIDs(4, 8)
	s.load(load.Committed, "--label", "second")
	s.run("table", "rollback", table, "--before", "second")
	s.wantIDs(4)
	s.load(load.Committed, "--label", "second")
	s.wantIDs(8)

	lake := pyiceberg.Lake(filepath.Join(s.folder, "lake"))
	lake.Run(t, `
		t = catalog.load_table(args[0])
		t.append(pa.table({"id": [8]}))
		t.maintenance.expire_snapshots().by_ids([s.snapshot_id for s in t.snapshots()[:-1]]).commit()
		assert len(catalog.load_table(args[0]).snapshots()) == 1`, table)
	s.run("table", "maintain", table, "--keep-for", "0s")
	s.load(load.NoChanges)
	s.putIDs(9, 12)
	before := lake.Run(t, `print(catalog.load_table(args[0]).current_snapshot().snapshot_id)`, table)
	s.load(load.Committed)
	s.wantIDs(12)

	lake.Run(t, `catalog.load_table(args[0]).manage_snapshots().set_current_snapshot(snapshot_id=int(args[1])).commit()`, table, before)
	s.refuses("checkpoint")
}
