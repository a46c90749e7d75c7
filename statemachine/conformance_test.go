package statemachine_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/statemachine"
)

func TestEveryStateAndCall(t *testing.T) {
	states := []statemachine.State{statemachine.Created, statemachine.Sealed, statemachine.CommitSubmitted, statemachine.CommitSuccess, statemachine.CommitFailed, statemachine.Cancelled}
	eachDialect(t, func(t *testing.T, address string) {
		h, ctx := open(t, address), t.Context()
		var id string
		var term int64
		// For each state in turn: the error's code, the new state, or a dash for neither.
		for i, c := range []struct {
			call func() error
			want string
		}{
			{func() error { return failure(h.OpenSlot(ctx, id, 1, false)) }, "- wrong_state wrong_state wrong_state wrong_state cancelled"},
			{func() error { return failure(h.OpenSlot(ctx, id, 0, false)) }, "slot_finished slot_finished slot_finished slot_finished slot_finished cancelled"},
			{func() error { return failure(h.OpenSlot(ctx, id, 0, true)) }, "- wrong_state wrong_state wrong_state wrong_state cancelled"},
			{func() error { return h.FinishSlot(ctx, id, 0, 1, nil, nil) }, "- - - - - cancelled"},
			{func() error { return h.Touch(ctx, id, 0, 1) }, "- - - - - cancelled"},
			{func() error { return h.SetPosition(ctx, id, nil) }, "- wrong_state wrong_state wrong_state wrong_state cancelled"},
			{func() error { return h.Seal(ctx, id, nil) }, "SEALED - - - - cancelled"},
			{func() error { return h.Submit(ctx, id, nil) }, "wrong_state COMMIT_SUBMITTED - - - cancelled"},
			{func() error { return failure(h.Cancel(ctx, id, "")) }, "CANCELLED CANCELLED - - - -"},
			{func() error { _, _, err := h.AcquireLease(ctx, id, "second", ttl); return err }, "wrong_state wrong_state - - - -"},
			{func() error { return h.RenewLease(ctx, id, term, ttl) }, "fenced fenced - fenced fenced fenced"},
			{func() error { return h.ReleaseLease(ctx, id, term) }, "- - - - - -"},
			{func() error { return h.RecordIntent(ctx, id, term, "uuid", nil) }, "fenced fenced - fenced fenced fenced"},
			{func() error { return h.Succeed(ctx, id, term, "uuid", nil) }, "fenced fenced COMMIT_SUCCESS - fenced fenced"},
			{func() error { return h.Fail(ctx, id, term, errors.New("no"), false) }, "fenced fenced COMMIT_FAILED fenced - fenced"},
			{func() error { return h.ConfirmCancel(ctx, id, term) }, "fenced fenced wrong_state fenced fenced fenced"},
			{func() error { return failure(h.Retry(ctx, id, id+"+")) }, "wrong_state wrong_state wrong_state wrong_state - wrong_state"},
			{func() error { return h.ReleaseLabel(ctx, id) }, "wrong_state wrong_state wrong_state - - -"},
			{func() error {
				return errors.Join(failure(h.BeginCollect(ctx, id, 0)), h.FinishCollect(ctx, id))
			}, "wrong_state wrong_state wrong_state - - -"},
		} {
			var got []string
			for _, state := range states {
				id = h.create(fmt.Sprint(i, state), "uuid", "")
				h.fill(id, 0, "file")
				term = h.drive(id, state)
				effect := ""
				if err := c.call(); err != nil {
					effect = string(fault.From(err).Code)
				}
				if after := h.get(id).State; after != state {
					effect += string(after)
				}
				got = append(got, max(effect, "-"))
			}
			if !slices.Equal(got, strings.Fields(c.want)) {
				t.Errorf("call %d: got %s, want %s", i, got, c.want)
			}
		}
	})
}

func TestConformance(t *testing.T) {
	for name, test := range map[string]func(harness){
		"slots": testSlots, "labels": testLabels, "leases": testLeases, "claims and expiry": testClaimsAndExpiry, "retry and gc": testRetryAndCollect,
	} {
		t.Run(name, func(t *testing.T) { eachDialect(t, func(t *testing.T, address string) { test(open(t, address)) }) })
	}
}

func testSlots(h harness) {
	ctx := h.t.Context()
	_, _, err := h.Create(ctx, statemachine.Stream{ID: "s", Table: "a.b", Writers: 3})
	testkit.Check(h.t, err)
	testkit.WantError(h.t, failure(h.OpenSlot(ctx, "s", 3, false)), fault.Usage)
	testkit.WantError(h.t, failure(h.OpenSlot(ctx, h.create("any", "", ""), statemachine.MaxSlots, false)), fault.Limit)
	testkit.WantError(h.t, failure(h.OpenSlot(ctx, "none\x00", 0, false)), fault.NotFound)
	old, err := h.OpenSlot(ctx, "s", 1, false)
	testkit.Check(h.t, err)
	if err := h.Seal(ctx, "s", nil); !errors.Is(err, fault.SlotUnfinished) || !strings.Contains(err.Error(), "slot 1 was opened but not finished, and slots 0, 2 were never") {
		h.t.Fatal(err)
	}
	many := make([]string, 2150)
	for i := range many {
		many[i] = fmt.Sprint(i)
	}
	h.fill("s", 2, "last")
	h.fill("s", 1, "replaced", "too")
	h.fill("s", 1, many...)
	h.fill("s", 0)
	testkit.WantError(h.t, h.FinishSlot(ctx, "s", 1, old, nil, [][]byte{{1}}), fault.Fenced)
	testkit.WantError(h.t, h.Touch(ctx, "s", 1, old), fault.Fenced)
	testkit.Check(h.t, h.FinishSlot(ctx, "s", 2, 1, nil, [][]byte{{1}}))
	testkit.WantError(h.t, h.Seal(ctx, "s", func(_ statemachine.Stream, slots []statemachine.Slot) error {
		h.equal(fmt.Sprintf("%d %d %s", slots[1].Attempt, slots[1].Files, slots[2].Summary), "3 2150 summary 2")
		return fault.New(fault.BadRow, "too many")
	}), fault.BadRow)
	h.equal(h.get("s").State, statemachine.Created)
	h.equal(h.files("s"), append(many, "last"))
}

func testLabels(h harness) {
	ctx := h.t.Context()
	h.equal(h.create("first", "", "night"), "first")
	h.equal(h.create("first", "", "night"), "first")
	h.equal(h.create("second", "", "night"), "first")
	term := h.drive("first", statemachine.CommitSubmitted)
	testkit.Check(h.t, h.RecordIntent(ctx, "first", term, "designed", nil))
	h.equal(h.create("second", "uuid", "night"), "first")
	testkit.Check(h.t, h.Succeed(ctx, "first", term, "uuid", nil))
	h.equal(h.create("second", "uuid", "night"), "first")
	h.equal(h.create("recreated table", "other", "night"), "recreated table")

	// This load saw no table just before the first one made it.
	h.equal(h.create("late", "", "night"), "late")
	term = h.drive("late", statemachine.CommitSubmitted)
	testkit.WantError(h.t, h.RecordIntent(ctx, "late", term, "uuid", []byte("intent")), fault.LabelConflict)
	h.equal(len(h.get("late").Intent), 0)
	found, err := h.FindLabel(ctx, "lake", "a.b", "uuid", "night")
	testkit.Check(h.t, err)
	h.equal(found.ID, "first")
	testkit.Check(h.t, h.Fail(ctx, "late", term, fault.LabelConflict, false))

	testkit.Check(h.t, h.ReleaseLabel(ctx, "first"))
	h.drive(h.create("cancelled", "uuid", "night"), statemachine.Cancelled)
	found, err = h.FindLabel(ctx, "lake", "a.b", "uuid", "night")
	testkit.Check(h.t, err)
	h.equal([]any{found.ID, found.HoldsLabel}, []any{"cancelled", false})
	testkit.WantError(h.t, failure(h.FindLabel(ctx, "elsewhere", "a.b", "uuid", "night")), fault.NotFound)
	listed, err := h.List(ctx, statemachine.Filter{Target: "lake", Table: "a.b", States: []statemachine.State{statemachine.CommitFailed, statemachine.CommitSuccess}, Limit: 1})
	testkit.Check(h.t, err)
	h.equal([]any{len(listed), listed[0].ID}, []any{1, "late"})
}

func testLeases(h harness) {
	ctx := h.t.Context()
	acquire := func(owner string) (int64, bool) {
		stream, acquired, err := h.AcquireLease(ctx, "s", owner, ttl)
		testkit.Check(h.t, err)
		return stream.Lease.Term, acquired
	}
	first := h.drive(h.create("s", "uuid", ""), statemachine.CommitSubmitted)
	testkit.Check(h.t, h.Submit(ctx, "s", []byte("later options")))
	testkit.Check(h.t, h.ShiftClock(ctx, ttl/2))
	testkit.Check(h.t, h.RenewLease(ctx, "s", first, ttl))
	testkit.Check(h.t, h.ShiftClock(ctx, ttl*3/4))
	h.equal(fmt.Sprint(acquire("second")), "1 false")
	testkit.Check(h.t, h.ShiftClock(ctx, ttl))
	h.equal(fmt.Sprint(acquire("second")), "2 true")
	testkit.WantError(h.t, h.RecordIntent(ctx, "s", first, "uuid", nil), fault.Fenced)
	testkit.WantError(h.t, h.Fail(ctx, "s", first, fault.Refused, false), fault.Fenced)
	testkit.Check(h.t, h.ReleaseLease(ctx, "s", first))
	h.equal(fmt.Sprint(acquire("third")), "2 false")
	testkit.Check(h.t, h.ReleaseLease(ctx, "s", 2))
	h.equal(fmt.Sprint(acquire("third")), "3 true")
	testkit.Check(h.t, h.RecordIntent(ctx, "s", 3, "uuid", []byte("one")))
	testkit.Check(h.t, failure(h.Cancel(ctx, "s", "changed my mind")))
	testkit.WantError(h.t, h.RecordIntent(ctx, "s", 3, "uuid", []byte("two")), fault.Cancelled)
	testkit.Check(h.t, h.ConfirmCancel(ctx, "s", 3))
	testkit.Check(h.t, h.ConfirmCancel(ctx, "s", 3))
	stream := h.get("s")
	h.equal(fmt.Sprintf("%s %s %s", stream.State, stream.Intent, stream.CommitOptions), "CANCELLED one options")
	history, err := h.History(ctx, "s")
	testkit.Check(h.t, err)
	h.equal(history[3:], []statemachine.Transition{{From: statemachine.CommitSubmitted, To: statemachine.Cancelled, Reason: "changed my mind", At: stream.UpdatedAt}})
	recorded, err := h.Recorded(ctx, []string{"unknown", "s", h.create("open", "", "")})
	testkit.Check(h.t, err)
	h.equal(recorded, []string{"s"})
}

func testClaimsAndExpiry(h harness) {
	ctx := h.t.Context()
	claim := func(owner string) string {
		claim, taken, err := h.Claim(ctx, "claimed", owner, ttl)
		testkit.Check(h.t, err)
		return fmt.Sprintf("%s %d %v", claim.Owner, claim.Renewals, taken)
	}
	_, _, err := h.Create(ctx, statemachine.Stream{ID: "claimed", Target: "lake", Table: "a.b", Claim: statemachine.Claim{Owner: "a", TTL: ttl}})
	testkit.Check(h.t, err)
	_, _, err = h.Create(ctx, statemachine.Stream{ID: "foreign", Target: "other", Table: "a.b"})
	testkit.Check(h.t, err)
	h.create("idle", "", "")
	h.drive(h.create("sealed", "", ""), statemachine.Sealed)
	h.drive(h.create("submitted", "", ""), statemachine.CommitSubmitted)
	testkit.Check(h.t, failure(h.OpenSlot(ctx, h.create("writing", "", ""), 0, false)))
	h.equal(claim("b"), "a 1 false")
	testkit.Check(h.t, h.RenewClaim(ctx, "claimed", "a", ttl))
	h.equal(claim("b"), "a 2 false")

	testkit.Check(h.t, h.ShiftClock(ctx, 47*time.Hour))
	h.equal(claim("b"), "b 3 true")
	testkit.WantError(h.t, h.RenewClaim(ctx, "claimed", "a", ttl), fault.Fenced)
	testkit.Check(h.t, h.ReleaseClaim(ctx, "claimed", "a"))
	h.equal(claim("c"), "b 3 false")
	testkit.Check(h.t, h.ReleaseClaim(ctx, "claimed", "b"))
	h.equal(claim("c"), "c 4 true")
	testkit.Check(h.t, h.Touch(ctx, "writing", 0, 1))
	testkit.Check(h.t, h.ShiftClock(ctx, 2*time.Hour))
	expired, err := h.Expire(ctx, "lake", 48*time.Hour)
	testkit.Check(h.t, err)
	h.equal(expired, []string{"sealed", "idle"})
}

func testRetryAndCollect(h harness) {
	ctx := h.t.Context()
	collects := func(id string) bool {
		begun, err := h.BeginCollect(ctx, id, 48*time.Hour)
		testkit.Check(h.t, err)
		return begun
	}
	h.fill(h.create("failed", "uuid", "night"), 0, "a", "b")
	testkit.Check(h.t, h.SetPosition(ctx, "failed", []byte("position")))
	h.drive("failed", statemachine.CommitFailed)
	testkit.WantError(h.t, h.get("failed").Failure, fault.Refused)
	h.equal(collects("failed"), false)
	h.create("rival", "uuid", "night")
	testkit.WantError(h.t, failure(h.Retry(ctx, "failed", "retry")), fault.LabelConflict)
	h.drive("rival", statemachine.Cancelled)

	testkit.Check(h.t, h.ShiftClock(ctx, 49*time.Hour))
	testkit.Check(h.t, failure(h.Retry(ctx, "failed", "retry")))
	retry, err := h.Retry(ctx, "failed", "retry")
	testkit.Check(h.t, err)
	h.equal(fmt.Sprintf("%s %s %s %s %s", retry.State, retry.RetryOf, retry.Definition, retry.Position, h.files("retry")), "SEALED failed def position [a b]")
	since, err := h.StagedSince(ctx, "retry")
	testkit.Check(h.t, err)
	h.equal(retry.ReadAt.Sub(since).Truncate(time.Hour), 49*time.Hour)
	testkit.WantError(h.t, failure(h.Retry(ctx, "failed", "twice")), fault.WrongState)
	h.equal([]any{collects("failed"), h.create("again", "uuid", "night")}, []any{false, "retry"})

	h.drive("retry", statemachine.CommitFailed)
	testkit.Check(h.t, h.Fail(ctx, "unsure", h.drive(h.create("unsure", "uuid", ""), statemachine.CommitSubmitted), fault.Refused, true))
	testkit.Check(h.t, h.ShiftClock(ctx, 49*time.Hour))
	testkit.WantError(h.t, failure(h.Retry(ctx, "unsure", "twice")), fault.WrongState)
	h.equal([]bool{collects("unsure"), collects("retry"), collects("retry")}, []bool{false, true, true})
	testkit.WantError(h.t, failure(h.Retry(ctx, "retry", "twice")), fault.WrongState)
	testkit.Check(h.t, h.FinishCollect(ctx, "retry"))
	var ending error
	for _, ending = range h.Files(ctx, "retry") {
	}
	testkit.WantError(h.t, ending, fault.WrongState)
	uncollected, err := h.List(ctx, statemachine.Filter{Uncollected: true})
	testkit.Check(h.t, err)
	h.equal([]any{len(uncollected), collects("retry")}, []any{2, false})
}
