package statemachine

import (
	"context"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

// Lease is the right to run a submitted stream's COPY job. Expiry only lets another process take it:
// what fences the old holder is that each of its writes names its term.
type Lease struct {
	Owner string
	// Term grows each time that the lease is taken.
	Term int64
	Live bool
}

func (s *sqlStore) AcquireLease(ctx context.Context, id, owner string, ttl time.Duration) (stream Stream, acquired bool, err error) {
	err = s.change(ctx, volatile, id, func(t *tx, locked *Stream) error {
		if locked.State == Created || locked.State == Sealed {
			return forbidden(locked, "be committed yet").WithHint("seal and submit it first")
		}
		acquired = locked.State == CommitSubmitted && (!locked.Lease.Live || locked.Lease.Owner == owner)
		if acquired {
			err := t.exec(`UPDATE lakeload_streams SET lease_owner = $2, lease_term = lease_term + 1, lease_until = $3, updated_at = $4
				WHERE id = $1`, id, owner, readAt(locked)+ttl.Microseconds(), readAt(locked))
			if err != nil {
				return err
			}
		}
		stream, err = t.get(id)
		return err
	})
	return stream, acquired && err == nil, err
}

func checkTerm(stream *Stream, term int64) error {
	if stream.State == CommitSubmitted && stream.Lease.Term == term && stream.Lease.Owner != "" {
		return nil
	}
	return fault.New(fault.Fenced, "this process no longer runs the commit of stream %s, which is %s", stream.ID, stream.State)
}

func (s *sqlStore) RenewLease(ctx context.Context, id string, term int64, ttl time.Duration) error {
	return s.change(ctx, volatile, id, func(t *tx, stream *Stream) error {
		if err := checkTerm(stream, term); err != nil {
			return err
		}
		return t.exec(`UPDATE lakeload_streams SET lease_until = $2 WHERE id = $1`, id, readAt(stream)+ttl.Microseconds())
	})
}

func (s *sqlStore) ReleaseLease(ctx context.Context, id string, term int64) error {
	return s.execVolatile(ctx, `UPDATE lakeload_streams SET lease_owner = '', lease_until = 0
		WHERE id = $1 AND lease_term = $2 AND state = 'COMMIT_SUBMITTED'`, id, term)
}

func (s *sqlStore) RecordIntent(ctx context.Context, id string, term int64, tableUUID string, intent []byte) error {
	return s.change(ctx, durable, id, func(t *tx, stream *Stream) error {
		if err := checkTerm(stream, term); err != nil {
			return err
		}
		if stream.CancelRequested {
			return fault.New(fault.Cancelled, "stream %s is being cancelled", id)
		}
		rival, err := t.bind(stream, tableUUID)
		if err != nil {
			return err
		}
		if rival != "" {
			return labelTaken(stream, rival)
		}
		return t.exec(`UPDATE lakeload_streams SET intent = $2 WHERE id = $1`, id, intent)
	})
}

func (s *sqlStore) Succeed(ctx context.Context, id string, term int64, tableUUID string, result []byte) error {
	return s.end(ctx, id, term, CommitSuccess, func(t *tx, stream *Stream) (string, error) {
		if _, err := t.bind(stream, tableUUID); err != nil {
			return "", err
		}
		return "", t.exec(`UPDATE lakeload_streams SET result = $2 WHERE id = $1`, id, result)
	})
}

func (s *sqlStore) Fail(ctx context.Context, id string, term int64, failure error, mayHaveApplied bool) error {
	return s.end(ctx, id, term, CommitFailed, func(t *tx, _ *Stream) (string, error) { return t.storeFailure(id, failure, mayHaveApplied) })
}

func (t *tx) storeFailure(id string, failure error, mayHaveApplied bool) (reason string, err error) {
	explained := fault.From(failure)
	encoded, err := versioned.Marshal(explained)
	if err != nil {
		return "", fault.From(err)
	}
	return explained.Message, t.exec(`UPDATE lakeload_streams SET failure = $2, may_have_applied = $3 WHERE id = $1`, id, encoded, mayHaveApplied)
}

func (s *sqlStore) ConfirmCancel(ctx context.Context, id string, term int64) error {
	return s.end(ctx, id, term, Cancelled, func(_ *tx, stream *Stream) (string, error) {
		if !stream.CancelRequested {
			return "", fault.New(fault.WrongState, "nobody asked to cancel stream %s", id)
		}
		return stream.CancelReason, nil
	})
}

func (s *sqlStore) end(ctx context.Context, id string, term int64, final State, prepare func(*tx, *Stream) (reason string, err error)) error {
	return s.change(ctx, durable, id, func(t *tx, stream *Stream) error {
		if stream.State == final && stream.Lease.Term == term && stream.Lease.Owner != "" {
			return nil
		}
		if err := checkTerm(stream, term); err != nil {
			return err
		}
		reason, err := prepare(t, stream)
		if err != nil {
			return err
		}
		return t.move(stream, final, reason)
	})
}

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
