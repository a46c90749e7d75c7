package statemachine

import (
	"context"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
)

// Claim says that one load is at work on a stream, so that a second does not fence its writers.
// It saves work; nothing that must be right depends on it.
type Claim struct {
	Owner string
	// Renewals grows whenever the claim is taken or renewed, which shows a waiting rival that its owner is alive.
	Renewals int64
	Live     bool
	// TTL tells Create for how long to take the claim. It is zero in a record that was read.
	TTL time.Duration
}

func (s *sqlStore) Claim(ctx context.Context, id, owner string, ttl time.Duration) (claim Claim, taken bool, err error) {
	err = s.change(ctx, volatile, id, func(t *tx, stream *Stream) error {
		claim = stream.Claim
		if taken = !claim.Live || claim.Owner == owner; !taken {
			return nil
		}
		claim = Claim{Owner: owner, Renewals: claim.Renewals + 1, Live: true}
		return t.extendClaim(stream, owner, ttl)
	})
	return claim, taken && err == nil, err
}

func (s *sqlStore) RenewClaim(ctx context.Context, id, owner string, ttl time.Duration) error {
	return s.change(ctx, volatile, id, func(t *tx, stream *Stream) error {
		if stream.Claim.Owner != owner {
			return fault.New(fault.Fenced, "another load took over stream %s", id)
		}
		return t.extendClaim(stream, owner, ttl)
	})
}

func (t *tx) extendClaim(stream *Stream, owner string, ttl time.Duration) error {
	err := t.exec(`UPDATE lakeload_streams SET claim_owner = $2, claim_renewals = claim_renewals + 1, claim_until = $3 WHERE id = $1`,
		stream.ID, owner, readAt(stream)+ttl.Microseconds())
	if err != nil || stream.State.Final() {
		return err
	}
	return t.touch(stream)
}

func (s *sqlStore) ReleaseClaim(ctx context.Context, id, owner string) error {
	return s.execVolatile(ctx, `UPDATE lakeload_streams SET claim_owner = '', claim_until = 0 WHERE id = $1 AND claim_owner = $2`, id, owner)
}
