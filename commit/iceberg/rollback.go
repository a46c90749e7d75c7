package iceberg

import (
	"context"
	"errors"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

const rollbackAction = "rollback"

// Rollback commits an empty snapshot whose parent is the one to return to.
//
// Moving main back would do for the rows, but could let a commit in flight land on its old head; a new sequence number
// stops that. And a child of the head that added the old files again would break other engines' expiry, which deletes
// the files that an expired ancestor removed. Tokens stay, so a stream whose outcome is not recorded yet still finds its own.
func (l *lake) Rollback(ctx context.Context, name, streamID string) (rolledBack commit.RolledBack, err error) {
	first, err := l.load(ctx, name)
	if err != nil {
		return rolledBack, err
	}
	producer, sent := newActionProducer(rollbackAction), false
	// unanswered is the sequence number of the latest commit that may yet turn out to have applied, or 0.
	var unanswered int64
	err = l.persistOn(ctx, first, func(t *table) error {
		if t.Properties[undonePrefix+streamID] == formatID(producer.snapshotID) {
			return nil
		}
		if t.LastSequence >= unanswered {
			unanswered = 0
		}
		undone, err := t.commitsSince(streamID)
		if err != nil {
			return err
		}
		d := producer.actionDraft(t, rollbackAction)
		rolledBack = d.undo(undone)
		if err := d.carryAll(ctx); err != nil {
			return err
		}
		commit, err := d.finish(ctx)
		if err != nil {
			return err
		}
		sent = true
		if err = l.catalog.Commit(ctx, commit); errors.Is(err, fault.Unavailable) && !errors.Is(err, catalog.ErrConflict) {
			unanswered = d.snapshot.Sequence
		}
		return err
	})
	const hint = "see whether loader table history shows the rollback"
	switch {
	case err == nil:
		return rolledBack, nil
	case unanswered != 0:
		return commit.RolledBack{}, errUnknown(err, hint)
	default:
		return commit.RolledBack{}, unknownIf(sent, err, hint)
	}
}

// commitsSince returns main's snapshots from the newest back to a stream's, if the one before that is still there.
func (t *table) commitsSince(streamID string) (commits []*metadata.Snapshot, err error) {
	refuse := func(code fault.Code, reason string) ([]*metadata.Snapshot, error) {
		return nil, fault.New(code, "cannot roll back to before stream %s: %s", streamID, reason).At(t.place()).
			WithHint("see what is left with: loader table history %s", shell.Join(t.name.String()))
	}
	if t.undone(streamID) {
		return refuse(fault.Refused, "it is undone already")
	}
	oldest := t.snapshotOf(streamID)
	switch {
	case oldest == nil:
		return refuse(fault.NotFound, "the table has no snapshot of it; it did not commit here, or its snapshot has expired")
	case t.lost(oldest.ID, oldest.Sequence):
		return refuse(fault.Refused, "another engine has rolled the table back past it")
	case t.Parent(oldest) == nil && oldest.Summary[summaryFirst] == "":
		return refuse(fault.Refused, "the snapshot before it has expired")
	}
	for ancestor := range t.Ancestry(t.Head()) {
		if commits = append(commits, ancestor); ancestor == oldest {
			return commits, nil
		}
	}
	return refuse(fault.Refused, "snapshots after it have expired")
}

// undo makes the draft a child of the last commit's parent, with the checkpoints of that time.
func (d *draft) undo(commits []*metadata.Snapshot) commit.RolledBack {
	rolledBack := commit.RolledBack{SnapshotID: formatID(d.snapshot.ID), Streams: []string{}}
	headers := map[string]string{}
	for _, commit := range commits {
		if stream := commit.Summary[summaryStream]; stream != "" {
			rolledBack.Streams = append(rolledBack.Streams, stream)
			d.set[undonePrefix+stream] = rolledBack.SnapshotID
		} else if commit.Summary[summaryAction] == "" {
			rolledBack.Others++
		}
		if name, changed := commit.Summary[summaryCheckpoint]; changed {
			headers[checkpointPrefix+name] = commit.Summary[summaryBefore]
		}
	}
	slices.Reverse(rolledBack.Streams)
	for property, header := range headers {
		if header != "" {
			d.set[property] = header
		} else if _, exists := d.table.Properties[property]; exists {
			d.unset = append(d.unset, property)
		}
	}
	if d.parent = d.table.Parent(commits[len(commits)-1]); d.parent != nil {
		// Expiry leaves the head alone, so no requirement notices if it takes the parent. Tagging it for a moment does.
		d.updates = []metadata.Update{
			metadata.SetRef(d.producer.folder, metadata.Ref{SnapshotID: d.parent.ID, Type: metadata.Tag}), metadata.RemoveRef(d.producer.folder),
		}
	}
	return rolledBack
}
