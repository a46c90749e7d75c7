package statemachine_test

import (
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/statestore"
)

func TestTheTableCorrectsTheStore(t *testing.T) {
	eachDialect(t, func(t *testing.T, address string) {
		h, ctx := open(t, address), t.Context()
		const succeeded, failed = statestore.CommitSuccess, statestore.CommitFailed
		for from, want := range map[statestore.State]struct{ ifApplied, inDoubt statestore.State }{
			statestore.Created:         {succeeded, failed},
			statestore.Sealed:          {succeeded, failed},
			statestore.CommitSubmitted: {statestore.CommitSubmitted, statestore.CommitSubmitted},
			failed:                     {succeeded, failed},
			statestore.Cancelled:       {succeeded, statestore.Cancelled},
			succeeded:                  {succeeded, succeeded},
		} {
			id := h.create("applied "+string(from), "uuid", string(from))
			h.drive(id, from)
			h.ok(h.Correct(ctx, id, statestore.Finding{TableUUID: "uuid", Result: []byte("result")}))
			stream := h.get(id)
			h.equal([]any{stream.State, stream.Failure == nil, stream.Result != nil}, []any{want.ifApplied, true, want.ifApplied == succeeded})
			h.equal(h.create("rival of "+id, "uuid", string(from)), id)

			id = h.create("doubted "+string(from), "uuid", "")
			h.drive(id, from)
			h.ok(h.Correct(ctx, id, statestore.Finding{Doubt: fault.New(fault.Untraceable, "forgotten")}))
			stream = h.get(id)
			h.equal([]any{stream.State, stream.MayHaveApplied}, []any{want.inDoubt, want.inDoubt == failed})
		}
	})
}
