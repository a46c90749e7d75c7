package statemachine

import (
	"context"

	"github.com/lakeload/lakeload/internal/fault"
)

func (s *sqlStore) Create(ctx context.Context, stream Stream) (stored Stream, created bool, err error) {
	if err := checkNew(&stream); err != nil {
		return Stream{}, false, err
	}
	stream.State, stream.RetryOf, stream.TableMissing = Created, "", stream.TableUUID == ""
	err = s.transact(ctx, durable, func(t *tx) error {
		var found bool
		stored, found, err = first(t, scanStream, t.selectStreams(true)+` WHERE id = $1`, stream.ID)
		if err == nil && !found {
			stored, found, err = t.holder(stream.Target, stream.Table, stream.TableUUID, stream.Label)
		}
		if err == nil && !found {
			stored, err = t.insert(&stream, "")
		}
		return err
	})
	return stored, err == nil && stored.ID == stream.ID, err
}

func checkNew(stream *Stream) error {
	switch {
	case stream.ID == "" || stream.Table == "":
		return fault.New(fault.Usage, "a stream needs an id and a table")
	case stream.Writers < 0:
		return fault.New(fault.Usage, "the number of writers cannot be negative")
	case stream.Writers > MaxSlots:
		return fault.New(fault.Limit, "%d writers are more than the limit of %d slots", stream.Writers, MaxSlots)
	case len(stream.Label) > MaxLabel:
		return fault.New(fault.Limit, "the label is longer than the limit of %d bytes", MaxLabel)
	}
	for _, text := range []string{stream.ID, stream.Table, stream.Label, stream.Fingerprint} {
		if storable(text) != text {
			return fault.New(fault.Usage, "%q holds a NUL or is not UTF-8", text)
		}
	}
	return nil
}

func (t *tx) insert(stream *Stream, reason string) (Stream, error) {
	now, _, err := first(t, scanOne[int64], `SELECT `+t.dialect.clock())
	if err != nil {
		return Stream{}, err
	}
	var byName any
	if stream.TableMissing {
		byName = labelKey(stream.Target, stream.Table, stream.Label)
	}
	var claimUntil, renewals int64
	if stream.Claim.Owner != "" {
		claimUntil, renewals = now+stream.Claim.TTL.Microseconds(), 1
	}
	err = t.exec(`INSERT INTO lakeload_streams (id, target, table_name, table_uuid, table_missing, label, holds_by_name,
		holds_by_uuid, fingerprint, writers, state, files, retry_of, claim_owner, claim_until, created_at, updated_at, claim_renewals, series, rerun_of)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, 'kept', $12, $13, $14, $15, $15, $16, $17, $18)`,
		stream.ID, stream.Target, stream.Table, stream.TableUUID, stream.TableMissing, stream.Label, byName,
		labelKey(stream.Target, stream.TableUUID, stream.Label), stream.Fingerprint, stream.Writers, string(stream.State),
		stream.RetryOf, stream.Claim.Owner, claimUntil, now, renewals, stream.Series, stream.RerunOf)
	if err == nil {
		err = t.exec(`INSERT INTO lakeload_payloads (stream_id, definition, source_position) VALUES ($1, $2, $3)`,
			stream.ID, stream.Definition, stream.Position)
	}
	if err == nil {
		err = t.record(stream.ID, "", stream.State, reason, now)
	}
	if err != nil {
		return Stream{}, err
	}
	return t.get(stream.ID)
}

func (s *sqlStore) SetPosition(ctx context.Context, id string, position []byte) error {
	return s.change(ctx, durable, id, func(t *tx, stream *Stream) error {
		if stream.State != Created {
			return forbidden(stream, "take a checkpoint")
		}
		if err := t.exec(`UPDATE lakeload_payloads SET source_position = $2 WHERE stream_id = $1`, id, position); err != nil {
			return err
		}
		return t.touch(stream)
	})
}

func (s *sqlStore) Seal(ctx context.Context, id string, check func(Stream, []Slot) error) error {
	return s.change(ctx, durable, id, func(t *tx, stream *Stream) error {
		if stream.State == Cancelled {
			return forbidden(stream, "be sealed")
		}
		if stream.State != Created {
			return nil
		}
		slots, err := t.slots(id)
		if err != nil {
			return err
		}
		if err := checkFinished(stream, slots); err != nil {
			return err
		}
		if check != nil {
			whole, err := t.get(id)
			if err != nil {
				return err
			}
			if err := check(whole, slots); err != nil {
				return fault.From(err)
			}
		}
		return t.move(stream, Sealed, "")
	})
}

func (s *sqlStore) Submit(ctx context.Context, id string, options []byte) error {
	return s.change(ctx, durable, id, func(t *tx, stream *Stream) error {
		if stream.State == Created || stream.State == Cancelled {
			return forbidden(stream, "be submitted")
		}
		if stream.State != Sealed {
			return nil
		}
		if err := t.exec(`UPDATE lakeload_streams SET commit_options = $2 WHERE id = $1`, id, options); err != nil {
			return err
		}
		return t.move(stream, CommitSubmitted, "")
	})
}

func (s *sqlStore) Cancel(ctx context.Context, id, reason string) (state State, err error) {
	err = s.change(ctx, durable, id, func(t *tx, stream *Stream) error {
		err := t.cancel(stream, reason)
		state = stream.State
		return err
	})
	return state, err
}

func (t *tx) cancel(stream *Stream, reason string) error {
	if stream.State.Final() && stream.State != CommitFailed || stream.CancelRequested {
		return nil
	}
	err := t.exec(`UPDATE lakeload_streams SET cancel_requested = TRUE, cancel_reason = $2 WHERE id = $1`, stream.ID, storable(reason))
	if err != nil || stream.State == CommitSubmitted || stream.State.Final() {
		return err
	}
	return t.move(stream, Cancelled, reason)
}
