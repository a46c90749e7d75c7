package statemachine

import (
	"context"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
)

func (s *sqlStore) Expire(ctx context.Context, target string, idle time.Duration) ([]string, error) {
	isIdle := func(stream *Stream) bool {
		return (stream.State == Created || stream.State == Sealed) && stream.ReadAt.Sub(stream.UpdatedAt) >= idle
	}
	open, err := s.List(ctx, Filter{Target: target, States: []State{Created, Sealed}})
	if err != nil {
		return nil, err
	}
	var expired []string
	for i := range open {
		if !isIdle(&open[i]) {
			continue
		}
		cancelled := false
		err := s.change(ctx, durable, open[i].ID, func(t *tx, stream *Stream) error {
			if !isIdle(stream) {
				cancelled = cancelled && stream.State == Cancelled
				return nil
			}
			cancelled = true
			return t.cancel(stream, "it was idle for "+idle.String())
		})
		if err != nil {
			return expired, err
		}
		if cancelled {
			expired = append(expired, open[i].ID)
		}
	}
	return expired, nil
}

func (s *sqlStore) Retry(ctx context.Context, failedID, newID string) (retry Stream, err error) {
	err = s.change(ctx, durable, failedID, func(t *tx, failed *Stream) error {
		if failed.AdoptedBy == newID && newID != "" {
			retry, err = t.get(newID)
			return err
		}
		if err := t.checkRetry(failed); err != nil {
			return err
		}
		retry, err = t.adopt(failedID, newID)
		return err
	})
	return retry, err
}

func (t *tx) checkRetry(failed *Stream) error {
	switch {
	case failed.State != CommitFailed:
		return fault.New(fault.WrongState, "stream %s is %s, and only a failed stream can be retried", failed.ID, failed.State)
	case failed.MayHaveApplied:
		return fault.New(fault.WrongState, "the commit of stream %s may have applied, so a retry could double its rows", failed.ID).
			WithHint("check the table, and load the input again if its rows are missing")
	case failed.Files == FilesAdopted:
		return fault.New(fault.WrongState, "stream %s was already retried as stream %s", failed.ID, failed.AdoptedBy).
			WithHint("commit or retry that one")
	case failed.Files != FilesKept:
		return fault.New(fault.WrongState, "gc has taken the files of stream %s", failed.ID).WithHint("load the input again")
	}
	rival, held, err := t.holder(failed.Target, failed.Table, failed.TableUUID, failed.Label)
	if held {
		return labelTaken(failed, rival.ID)
	}
	return err
}

func (t *tx) adopt(failedID, newID string) (Stream, error) {
	retry, err := t.get(failedID)
	if err != nil {
		return Stream{}, err
	}
	retry.ID, retry.RetryOf, retry.State, retry.Claim = newID, failedID, Sealed, Claim{}
	if retry.TableMissing {
		retry.TableUUID = ""
	}
	if err := checkNew(&retry); err != nil {
		return Stream{}, err
	}
	for _, statement := range []string{
		`UPDATE lakeload_streams SET files = 'adopted', adopted_by = $2 WHERE id = $1`,
		`UPDATE lakeload_files SET stream_id = $2 WHERE stream_id = $1`,
		`INSERT INTO lakeload_slots (stream_id, slot, attempt, opened_at, finished_at, files, summary)
			SELECT $2, slot, attempt, opened_at, finished_at, files, summary FROM lakeload_slots WHERE stream_id = $1`,
	} {
		if err := t.exec(statement, failedID, newID); err != nil {
			return Stream{}, err
		}
	}
	return t.insert(&retry, "retry of "+failedID)
}

func (s *sqlStore) BeginCollect(ctx context.Context, id string, failedAge time.Duration) (begun bool, err error) {
	err = s.change(ctx, durable, id, func(t *tx, stream *Stream) error {
		recentFailure := stream.State == CommitFailed && stream.ReadAt.Sub(stream.UpdatedAt) < failedAge
		begun = stream.Files == FilesCollecting ||
			stream.Files == FilesKept && stream.State.Final() && !stream.MayHaveApplied && !recentFailure
		if !begun {
			return nil
		}
		return t.exec(`UPDATE lakeload_streams SET files = 'collecting' WHERE id = $1`, id)
	})
	return begun && err == nil, err
}

func (s *sqlStore) FinishCollect(ctx context.Context, id string) error {
	return s.change(ctx, volatile, id, func(t *tx, stream *Stream) error {
		if stream.Files != FilesCollecting && stream.Files != FilesCollected {
			return fault.New(fault.WrongState, "the files of stream %s are %s, not being collected", id, stream.Files)
		}
		if err := t.exec(`DELETE FROM lakeload_files WHERE stream_id = $1`, id); err != nil {
			return err
		}
		return t.exec(`UPDATE lakeload_streams SET files = 'collected' WHERE id = $1`, id)
	})
}
