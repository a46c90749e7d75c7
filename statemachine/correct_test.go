package statemachine_test

import (
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/statemachine"
)

func TestTheTableCorrectsTheStore(t *testing.T) {
	eachDialect(t, func(t *testing.T, address string) {
		h, ctx := open(t, address), t.Context()
		const succeeded, failed = statemachine.CommitSuccess, statemachine.CommitFailed
		for from, want := range map[statemachine.State]struct{ ifApplied, inDoubt statemachine.State }{
			statemachine.Created:         {succeeded, failed},
			statemachine.Sealed:          {succeeded, failed},
			statemachine.CommitSubmitted: {statemachine.CommitSubmitted, statemachine.CommitSubmitted},
			failed:                       {succeeded, failed},
			statemachine.Cancelled:       {succeeded, statemachine.Cancelled},
			succeeded:                    {succeeded, succeeded},
		} {
			id := h.create("applied "+string(from), "uuid", string(from))
			h.drive(id, from)
			testkit.Check(h.t, h.Correct(ctx, id, statemachine.Finding{TableUUID: "uuid", Result: []byte("result")}))
			stream := h.get(id)
			h.equal([]any{stream.State, stream.Failure == nil, stream.Result != nil}, []any{want.ifApplied, true, want.ifApplied == succeeded})
			h.equal(h.create("rival of "+id, "uuid", string(from)), id)

			id = h.create("doubted "+string(from), "uuid", "")
			h.drive(id, from)
			testkit.Check(h.t, h.Correct(ctx, id, statemachine.Finding{Doubt: fault.New(fault.Untraceable, "forgotten")}))
			stream = h.get(id)
			h.equal([]any{stream.State, stream.MayHaveApplied}, []any{want.inDoubt, want.inDoubt == failed})
		}
	})
}
