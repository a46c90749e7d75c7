package statemachine

import (
	"context"
)

// Finding is what a table says of a stream's commit.
type Finding struct {
	// TableUUID and Result are those of a commit that applied.
	TableUUID string
	Result    []byte
	// Doubt is set instead if the table can no longer tell. A stream that could still commit, or be retried, then fails
	// as one that may have applied.
	Doubt error
}

// Correctable reports whether Correct may change the stream.
func (s *Stream) Correctable() bool {
	return s.State != CommitSubmitted && s.State != CommitSuccess && !s.MayHaveApplied && s.Files != FilesAdopted
}

// Correct bypasses the table of transitions, since it makes up for all those that a restored store has lost.
func (s *sqlStore) Correct(ctx context.Context, id string, finding Finding) error {
	return s.change(ctx, durable, id, func(t *tx, stream *Stream) error {
		switch {
		case !stream.Correctable():
			return nil
		case finding.Doubt != nil && (stream.State == Cancelled || stream.Files != FilesKept):
			return nil // A table does not keep track of a stream that can no longer commit.
		case finding.Doubt != nil:
			reason, err := t.storeFailure(id, finding.Doubt, true)
			if err != nil {
				return err
			}
			return t.enter(stream, CommitFailed, reason)
		}
		// The label is bound afresh, since a stream that failed has given it up.
		err := t.exec(`UPDATE lakeload_streams SET result = $2, failure = NULL, cancel_requested = FALSE, cancel_reason = '', holds_by_uuid = NULL
			WHERE id = $1`, id, finding.Result)
		if stream.TableUUID = ""; err == nil {
			_, err = t.bind(stream, finding.TableUUID)
		}
		if err != nil {
			return err
		}
		return t.enter(stream, CommitSuccess, "the table has its commit, of which the state store had no record")
	})
}
