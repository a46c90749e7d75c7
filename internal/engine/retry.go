package engine

import (
	"context"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/statemachine"
)

// Retry returns a new, sealed stream that adopts a failed one's files, label, options and starting checkpoint.
// Repeating it returns the same new stream or, once that has failed too, the retry of that.
func (s *Stream) Retry(ctx context.Context) (*Stream, error) {
	if err := s.checkMayChange(); err != nil {
		return nil, err
	}
	failed, err := s.store.Get(ctx, s.id)
	if err != nil {
		return nil, err
	}
	if failed.AdoptedBy != "" {
		return s.latestRetry(ctx, failed.AdoptedBy)
	}
	if failed.State == statemachine.CommitFailed {
		if err := s.checkCheckpoint(ctx); err != nil {
			return nil, err
		}
		if err := s.freeUndoneLabel(ctx); err != nil {
			return nil, err
		}
	}
	id, err := newStreamID()
	if err != nil {
		return nil, err
	}
	record, err := s.store.Retry(ctx, s.id, id)
	if err != nil {
		return nil, err
	}
	return s.client.newStream(s.backend, record)
}

// freeUndoneLabel takes the stream's label from a later commit that has been rolled back.
func (s *Stream) freeUndoneLabel(ctx context.Context) error {
	if s.label == "" {
		return nil
	}
	table := s.def.Spec.Table.Name
	found, err := s.client.tableState(ctx, table, "")
	if err != nil {
		return err
	}
	holder, err := s.store.FindLabel(ctx, s.target.Identity(), table, found.tableUUID(), s.label)
	if err == nil && holder.HoldsLabel && holder.State == statemachine.CommitSuccess {
		_, err = keepsLabel(ctx, s.backend, table, holder)
	}
	return err
}

func (s *Stream) latestRetry(ctx context.Context, adopterID string) (*Stream, error) {
	record, err := s.store.Get(ctx, adopterID)
	if err != nil {
		return nil, err
	}
	adopter, err := s.client.newStream(s.backend, record)
	if err != nil || record.State != statemachine.CommitFailed {
		return adopter, err
	}
	return adopter.Retry(ctx)
}

// checkCheckpoint fails with CheckpointMoved if the table's checkpoint is no longer the one that the stream began with.
func (s *Stream) checkCheckpoint(ctx context.Context) error {
	from := s.def.Checkpoint
	if from == nil || s.def.Spec.ReplacesTable() {
		return nil
	}
	found, err := s.client.TableState(ctx, s.def.Spec.Table.Name, from.Name)
	if err != nil {
		return err
	}
	return (&commit.CheckpointChange{Name: from.Name, From: from.Version}).CheckFrom(found.Checkpoint)
}
