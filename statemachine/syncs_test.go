package statemachine_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/statemachine"
)

var midnight = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// begin returns the id and the owner of the run that is then open.
var nightly = statemachine.SyncName{Lake: "lake", Name: "nightly"}

func (h harness) begin(id, owner string, scheduled time.Time) string {
	h.t.Helper()
	open, err := h.BeginSyncRun(h.t.Context(), statemachine.SyncRun{ID: id, Sync: nightly, Owner: owner, Detail: []byte(id)}, scheduled, ttl)
	testkit.Check(h.t, err)
	return open.ID + " " + open.Owner
}

func TestASyncHasOneRunAtATime(t *testing.T) {
	eachDialect(t, func(t *testing.T, address string) {
		h, ctx, manual := open(t, address), t.Context(), time.Time{}
		h.equal(h.begin("", "a", manual), " ")
		h.equal(h.begin("1", "a", manual), "1 a")
		h.equal(h.begin("1", "a", manual), "1 a")
		h.equal(h.begin("2", "b", manual), "1 a")
		testkit.Check(h.t, h.SaveSyncRun(ctx, statemachine.SyncRun{ID: "1", Owner: "a", Detail: []byte("half")}, ttl))
		testkit.Check(h.t, h.SaveSyncRun(ctx, statemachine.SyncRun{ID: "1", Owner: "a"}, ttl))
		testkit.Check(h.t, h.ShiftClock(ctx, 2*ttl))
		h.equal(h.begin("2", "b", manual), "1 b")
		testkit.WantError(h.t, h.SaveSyncRun(ctx, statemachine.SyncRun{ID: "1", Owner: "a", Ended: true}, 0), fault.Fenced)
		testkit.Check(h.t, h.SaveSyncRun(ctx, statemachine.SyncRun{ID: "1", Owner: "b"}, 0))
		h.equal(h.begin("", "c", manual), "1 c")
		for range 2 {
			testkit.Check(h.t, h.SaveSyncRun(ctx, statemachine.SyncRun{ID: "1", Owner: "c", Ended: true}, 0))
		}
		testkit.WantError(h.t, h.SaveSyncRun(ctx, statemachine.SyncRun{ID: "1", Owner: "c"}, ttl), fault.Fenced)
		h.equal(h.begin("2", "b", manual), "2 b")

		list := func(name, id string, limit int) (text string) {
			runs, err := h.SyncRuns(ctx, statemachine.SyncName{Lake: nightly.Lake, Name: name}, id, limit)
			testkit.Check(h.t, err)
			for _, run := range runs {
				text += fmt.Sprintf("%s:%v ", run.Detail, run.Live)
			}
			return text
		}
		h.equal([]string{list("", "", 0), list("nightly", "", 1), list("", "1", 0), list("other", "", 0)}, []string{"2:true half:false ", "2:true ", "half:false ", ""})
		testkit.Check(h.t, h.PruneSyncRuns(ctx, nightly, ttl))
		h.equal(list("", "", 0), "2:true half:false ")
		testkit.Check(h.t, h.ShiftClock(ctx, 3*ttl))
		testkit.Check(h.t, h.PruneSyncRuns(ctx, nightly, ttl))
		h.equal(list("", "", 0), "2:false ")
	})
}

func TestAScheduledTimeGoesToOneScheduler(t *testing.T) {
	eachDialect(t, func(t *testing.T, address string) {
		h, ctx, due := open(t, address), t.Context(), midnight.Add(time.Hour)
		served := func(schedule string, now time.Time) time.Time {
			served, err := h.ScheduleSync(ctx, nightly, schedule, now)
			testkit.Check(h.t, err)
			return served
		}
		h.equal(served("@hourly", midnight), midnight)
		h.equal(h.begin("past", "a", midnight), " ")
		var winners atomic.Int32
		var racing sync.WaitGroup
		for i := range 6 {
			rival, run := open(t, address), statemachine.SyncRun{ID: fmt.Sprint(i), Sync: nightly, Owner: fmt.Sprint(i)}
			racing.Go(func() {
				got, err := rival.BeginSyncRun(ctx, run, due, ttl)
				if run.Ended = true; err == nil && got.Owner == run.Owner {
					winners.Add(1)
					err = rival.SaveSyncRun(ctx, run, 0)
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		racing.Wait()
		h.equal(winners.Load(), int32(1))
		later := due.Add(48 * time.Hour)
		h.equal(served("@hourly", later), due)
		h.equal(served("@daily", later), later)
	})
}
