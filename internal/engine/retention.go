package engine

import (
	"context"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/statemachine"
)

// unsettled are the states of a stream whose files a commit may yet use, or may have used without the store knowing.
var unsettled = []statemachine.State{statemachine.Created, statemachine.Sealed, statemachine.CommitSubmitted, statemachine.CommitFailed}

// mayCompare reports whether a stream that has not committed may yet be compared with the files of later ones.
func (d *definition) mayCompare(record statemachine.Stream) bool {
	return d.mayBeOvertaken(record) && !d.Spec.ReplacesTable() && !record.MayHaveApplied && record.ReadAt.Sub(record.UpdatedAt) < retryWindow
}

// neededForComparison reports whether a stream has committed, and an earlier one may still be compared with its files.
func neededForComparison(ctx context.Context, store statemachine.Store, id string) (bool, error) {
	record, err := store.Peek(ctx, id)
	if err != nil || record.State != statemachine.CommitSuccess || record.Files != statemachine.FilesKept {
		return false, err
	}
	open, err := store.List(ctx, statemachine.Filter{Target: record.Target, Table: record.Table, States: unsettled, Uncollected: true})
	if err != nil {
		return false, err
	}
	for _, other := range open {
		if other.RetryOf == "" && other.RerunOf == "" && other.CreatedAt.After(record.CreatedAt) && (other.Series == "" || other.Series != record.Series) {
			continue
		}
		def, err := definitionOf(ctx, store, other.ID)
		if err != nil || def.mayCompare(other) && def.Spec.Operation != commit.Append {
			return true, err
		}
		if def.mayCompare(other) {
			if spec, err := specOf(ctx, store, id); err != nil || mayRepeat(other, record, spec) {
				return true, err
			}
		}
	}
	return false, nil
}

// committedSince returns the later loads of a stream's table that have committed and still have their files, newest first.
func committedSince(ctx context.Context, store statemachine.Store, record statemachine.Stream) ([]statemachine.Stream, error) {
	origin, err := originOf(ctx, store, record)
	if err != nil {
		return nil, err
	}
	return store.List(ctx, statemachine.Filter{
		Target: origin.Target, Table: origin.Table, After: origin.ID, States: []statemachine.State{statemachine.CommitSuccess}, Uncollected: true,
	})
}

// DeleteStaged deletes a committed stream's staged copy without waiting for gc, and those of later streams that were kept for it.
func (s *Stream) DeleteStaged(ctx context.Context) error {
	if !s.client.driver.StagesCopy(s.def.Spec) {
		return nil
	}
	record, err := s.store.Peek(ctx, s.id)
	if err != nil {
		return err
	}
	later, err := committedSince(ctx, s.store, record)
	if err != nil {
		return err
	}
	for _, kept := range slices.Backward(later) {
		spec, err := specOf(ctx, s.store, kept.ID)
		if err == nil && s.client.driver.StagesCopy(spec) {
			err = collect(ctx, s.backend, kept.ID, &Collected{})
		}
		if err != nil {
			return err
		}
	}
	return s.Collect(ctx)
}
