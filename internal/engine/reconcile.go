package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
	"github.com/lakeload/lakeload/statemachine"
)

// The table outranks the store, since either may have been restored from a backup. So the table is asked before
// anything relies on the store's word that a stream has not applied, or that it has.

// reconcile returns a stream's record, corrected if the table has its commit. If the table can no longer tell,
// the stream fails as one that may have applied, and the error is Untraceable. A submitted stream is left to its job.
func reconcile(ctx context.Context, back backend, record statemachine.Stream, spec *commit.Spec) (statemachine.Stream, error) {
	if !record.Correctable() {
		return record, nil
	}
	var finding statemachine.Finding
	switch result, err := back.target.Trace(ctx, record.ID, spec); {
	case errors.Is(err, fault.Untraceable):
		finding.Doubt = err
	case result == nil:
		return record, err
	default:
		finding.TableUUID = result.TableUUID
		if finding.Result, err = versioned.Marshal(result); err != nil {
			return record, err
		}
	}
	if err := back.store.Correct(ctx, record.ID, finding); err != nil {
		return record, err
	}
	corrected, err := back.store.Get(ctx, record.ID)
	switch {
	case err != nil:
		return record, err
	case corrected.MayHaveApplied:
		return corrected, corrected.Failure
	}
	return corrected, nil
}

// reconcileAll corrects every stream whose files gc has yet to take.
func reconcileAll(ctx context.Context, back backend) error {
	records, err := back.store.List(ctx, statemachine.Filter{Target: back.target.Identity(), Uncollected: true, States: []statemachine.State{
		statemachine.Created, statemachine.Sealed, statemachine.CommitFailed, statemachine.Cancelled,
	}})
	errs := []error{err}
	for _, record := range records {
		if ctx.Err() != nil {
			break
		}
		spec, err := specOf(ctx, back.store, record.ID)
		if err == nil {
			_, err = reconcile(ctx, back, record, spec)
		}
		if err != nil && !errors.Is(err, fault.Untraceable) {
			errs = append(errs, fmt.Errorf("stream %s: %w", record.ID, err))
		}
	}
	return errors.Join(errs...)
}

// catchUp reconciles the stream, once for the handle.
func (s *Stream) catchUp(ctx context.Context) error {
	if s.current.Load() {
		return nil
	}
	record, err := s.store.Get(ctx, s.id)
	if err == nil {
		_, err = reconcile(ctx, s.backend, record, s.def.Spec)
	}
	s.current.Store(err == nil && record.State != statemachine.CommitSubmitted)
	return err
}

// optionalReadTime bounds a reading of the table that the caller can do without.
const optionalReadTime = 5 * time.Second

// checkNotApplied comes before a slot is opened. A restored store would give out an attempt's number again,
// and with it the names of files that the table may list.
func (s *Stream) checkNotApplied(ctx context.Context) error {
	if s.client.driver.AdoptsFiles {
		return s.catchUp(ctx)
	}
	// This table lists no files, and a writer need not be able to reach it.
	ctx, cancel := context.WithTimeout(ctx, optionalReadTime)
	defer cancel()
	if s.catchUp(ctx) != nil {
		s.current.Store(true)
	}
	return nil
}

// afterFailure returns the record to report after a commit was refused. The table may show that it had applied already.
func (s *Stream) afterFailure(ctx context.Context, record statemachine.Stream) statemachine.Stream {
	if s.current.Load() {
		return record
	}
	ctx, cancel := context.WithTimeout(ctx, optionalReadTime)
	defer cancel()
	// An error can be ignored, since the job of any retry asks the table again.
	record, _ = reconcile(ctx, s.backend, record, s.def.Spec)
	return record
}

// explainCancel makes the outcome of a cancel unknown if the table could not confirm that the stream never committed.
func (s *Stream) explainCancel(state statemachine.State, unconfirmed error) error {
	if unconfirmed == nil || errors.Is(unconfirmed, fault.Untraceable) || state == statemachine.CommitSuccess {
		return unconfirmed
	}
	return fault.New(fault.OutcomeUnknown, "stream %s can no longer commit, but its table did not confirm that it never has: %w", s.id, unconfirmed).
		WithHint("once the table can be read, run: loader stream cancel %s", s.id)
}

// checkNotLost keeps a repeated commit from reporting rows that the table has lost.
func (s *Stream) checkNotLost(ctx context.Context) error {
	if s.current.Load() || s.checkMayChange() != nil {
		return nil
	}
	record, err := s.store.Peek(ctx, s.id)
	if err != nil || record.State != statemachine.CommitSuccess {
		return nil // The commit's own steps deal with both.
	}
	switch status, err := commitStatus(ctx, s.backend, record.Table, record); {
	case err != nil:
		return s.errOutcomeUnknown(err)
	case status == commit.Lost:
		return fault.New(fault.Refused, "stream %s committed, but table %s has since been rolled back past that commit, by another engine or a restore", s.id, record.Table).
			WithHint("its rows are gone, unless something has loaded them since; to load them again, start a new stream with another label")
	}
	return nil
}

// commitStatus says what became of a stream's commit. For one that the table has forgotten, it looks for a later commit
// that took the same place in the table's sequence, which only the restore of a catalog allows.
func commitStatus(ctx context.Context, back backend, table string, record statemachine.Stream) (commit.Status, error) {
	result, err := decode[commit.Result](record.ID, record.Result)
	if err != nil {
		return commit.InEffect, err
	}
	status, err := back.target.CommitStatus(ctx, table, record.ID, *result)
	if err != nil || status != commit.Expired {
		return status, err
	}
	others, err := back.store.List(ctx, statemachine.Filter{Target: record.Target, Table: table, States: []statemachine.State{statemachine.CommitSuccess}})
	for _, other := range others {
		if other.TableUUID != result.TableUUID || !other.UpdatedAt.After(record.UpdatedAt) {
			continue
		}
		later, err := decode[commit.Result](other.ID, other.Result)
		if err != nil {
			return commit.InEffect, err
		}
		if later.SnapshotID != result.SnapshotID && cmp.Or(later.Since, later.Sequence) <= result.Sequence && result.Sequence <= later.Sequence {
			return commit.Lost, nil
		}
	}
	return commit.InEffect, err
}
