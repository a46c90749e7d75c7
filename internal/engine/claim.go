package engine

import (
	"context"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/lease"
	"github.com/lakeload/lakeload/internal/sys/retry"
	"github.com/lakeload/lakeload/statemachine"
)

// A claim keeps two loads of one label from fencing each other's writers in turn. Nothing that must be right depends
// on it, so it can be short: a load that stalls past claimTTL only loses its unfinished slots to its rival.
const (
	claimTTL      = 8 * time.Second
	claimRenewal  = claimTTL / 4
	claimPoll     = 100 * time.Millisecond
	claimPatience = 30 * time.Second
)

// Claim takes the stream's claim, and returns the state that the stream then has. While another holds the claim it
// calls waiting and watches: it gives Busy if the claim is renewed, and stops early if the stream is submitted or ends.
func (s *Stream) Claim(ctx context.Context, owner string, waiting func()) (statemachine.State, error) {
	first, taken, err := s.store.Claim(ctx, s.id, owner, claimTTL)
	if err == nil && !taken {
		waiting()
	}
	for deadline := time.Now().Add(claimPatience); err == nil; {
		var record statemachine.Stream
		record, err = s.store.Peek(ctx, s.id)
		switch {
		case err != nil:
		case taken || record.State != statemachine.Created && record.State != statemachine.Sealed:
			return record.State, nil
		case !record.Claim.Live:
			_, taken, err = s.store.Claim(ctx, s.id, owner, claimTTL)
		case record.Claim.Renewals != first.Renewals || time.Now().After(deadline):
			err = fault.New(fault.Busy, "another load with label %q is running, as stream %s", s.label, s.id).
				WithHint("run this one again later to learn how it ended, or stop it with: loader stream cancel %s", s.id)
		default:
			err = retry.Sleep(ctx, claimPoll)
		}
	}
	return "", err
}

// KeepClaim renews an owner's claim until release is called. The context that it returns ends, with Busy as its cause,
// if another takes the claim.
func (s *Stream) KeepClaim(ctx context.Context, owner string) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stopRenewing := lease.Keep(ctx, claimRenewal,
		func(ctx context.Context) error { return s.store.RenewClaim(ctx, s.id, owner, claimTTL) },
		func(error) { cancel(fault.New(fault.Busy, "another load has taken stream %s over", s.id)) })
	return ctx, func() {
		cancel(nil)
		stopRenewing()
		ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), claimRenewal)
		defer stop()
		// Nobody asks for the claim of a finished stream, and one that cannot be released runs out.
		if record, err := s.store.Peek(ctx, s.id); err == nil && !record.State.Final() {
			_ = s.store.ReleaseClaim(ctx, s.id, owner)
		}
	}
}
