package iceberg

import (
	"context"
	"errors"
	"slices"
	"strconv"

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
func (l *lake) Rollback(ctx context.Context, name string, to commit.Rollback) (moved commit.RolledBack, err error) {
	first, err := l.load(ctx, name)
	if err != nil {
		return moved, err
	}
	producer := newActionProducer(rollbackAction)
	err = l.commitAction(ctx, first, producer, func(t *table) (*draft, error) {
		r, err := t.routeTo(to)
		if err != nil {
			return nil, err
		}
		moved = r.describe(to.DryRun)
		after, updates, err := l.restoreShape(t, r)
		if err != nil {
			return nil, err
		}
		moved.SchemaChanges = changesByName(t.columns, after.columns)
		if to.DryRun || len(moved.Undone)+len(moved.Redone)+len(updates) == 0 {
			return nil, nil
		}
		moved.SnapshotID = formatID(producer.snapshotID)
		d := producer.newDraft(t, after, updates)
		d.snapshot.Summary[summaryAction] = rollbackAction
		d.noteChanges(moved.SchemaChanges)
		if err := d.follow(r); err != nil {
			return nil, err
		}
		return d, d.carryAll(ctx)
	})
	if err != nil {
		return commit.RolledBack{}, err
	}
	return moved, nil
}

// commitAction commits, exactly once, the draft that plan makes for a reading of the table. Without a draft it does nothing.
func (l *lake) commitAction(ctx context.Context, first *table, p *producer, plan func(*table) (*draft, error)) error {
	sent := false
	// unanswered is the sequence number of the latest commit that may yet turn out to have applied, or 0.
	var unanswered int64
	err := l.persistOn(ctx, first, func(t *table) error {
		if sent && t.hasAction(p.snapshotID) {
			return nil
		}
		if t.LastSequence >= unanswered {
			unanswered = 0
		}
		d, err := plan(t)
		if d == nil || err != nil {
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
	const hint = "see whether loader table history shows it"
	if err != nil && unanswered != 0 {
		return errUnknown(err, hint)
	}
	return unknownIf(sent, err, hint)
}

// hasAction also knows a rollback whose snapshot has expired, by the marks that it left.
func (t *table) hasAction(snapshotID int64) bool {
	return t.Snapshot(snapshotID) != nil ||
		slices.ContainsFunc(t.recordNames(undonePrefix), func(stream string) bool { return t.Properties[undonePrefix+stream] == formatID(snapshotID) })
}

// route leads from the head back to the last snapshot that it shares with another, and on to that one.
type route struct {
	// to is nil for the empty table before the first commit.
	to *metadata.Snapshot
	// undone and redone are oldest first. They leave out earlier rollbacks, each of which is in its parent's state.
	undone, redone []*metadata.Snapshot
}

func (t *table) routeTo(wanted commit.Rollback) (r route, err error) {
	if wanted.Before == "" {
		if r.to = t.snapshotNamed(wanted.Snapshot); r.to == nil {
			return r, t.refuseRollback(wanted, fault.NotFound, "the table has no such snapshot, or it has expired")
		}
	} else if r.to, err = t.snapshotBefore(wanted); err != nil {
		return r, err
	}
	undone, redone := slices.Collect(t.Ancestry(t.Head())), slices.Collect(t.Ancestry(r.to))
	slices.Reverse(undone)
	slices.Reverse(redone)
	// Expiry has cut both lines at the same snapshot, unless they no longer meet.
	if len(undone) > 0 && len(redone) > 0 && undone[0] != redone[0] && !siblings(undone[0], redone[0]) || r.to == nil && len(undone) > 0 && !isFirst(undone[0]) {
		return r, t.refuseRollback(wanted, fault.Refused, "snapshots between it and the current one have expired")
	}
	for len(undone) > 0 && len(redone) > 0 && undone[0] == redone[0] {
		undone, redone = undone[1:], redone[1:]
	}
	isRollback := func(s *metadata.Snapshot) bool { return s.Summary[summaryAction] == rollbackAction }
	r.undone, r.redone = slices.DeleteFunc(undone, isRollback), slices.DeleteFunc(redone, isRollback)
	return r, nil
}

func isFirst(s *metadata.Snapshot) bool { return s.Summary[summaryFirst] != "" }

func siblings(a, b *metadata.Snapshot) bool {
	return isFirst(a) && isFirst(b) || a.ParentID != nil && b.ParentID != nil && *a.ParentID == *b.ParentID
}

func (t *table) snapshotNamed(text string) *metadata.Snapshot {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return nil
	}
	return t.Snapshot(id)
}

// snapshotBefore returns the parent of a commit that is part of the table, or nil if that is the first.
func (t *table) snapshotBefore(wanted commit.Rollback) (*metadata.Snapshot, error) {
	oldest := t.snapshotOf(wanted.Before)
	if oldest == nil {
		oldest = t.snapshotNamed(wanted.Before)
	}
	switch {
	case t.undone(wanted.Before), oldest != nil && t.undone(oldest.Summary[summaryStream]):
		return nil, t.refuseRollback(wanted, fault.Refused, "it is undone already")
	case oldest == nil:
		return nil, t.refuseRollback(wanted, fault.NotFound, "the table has no snapshot of it; it did not commit here, or its snapshot has expired")
	case oldest.Summary[summaryStream] == "" && t.lost(oldest.ID, oldest.Sequence):
		return nil, t.refuseRollback(wanted, fault.Refused, "it is undone already")
	case t.lost(oldest.ID, oldest.Sequence):
		return nil, t.refuseRollback(wanted, fault.Refused, "another engine has rolled the table back past it")
	case oldest.Summary[summaryAction] == rollbackAction:
		return nil, t.refuseRollback(wanted, fault.Refused, "it is a rollback, which --to takes back, given the last snapshot that it undid")
	case t.Parent(oldest) == nil && !isFirst(oldest):
		return nil, t.refuseRollback(wanted, fault.Refused, "the snapshot before it has expired")
	}
	return t.Parent(oldest), nil
}

func (t *table) refuseRollback(wanted commit.Rollback, code fault.Code, reason string) error {
	where := "snapshot " + wanted.Snapshot
	if t.snapshotNamed(wanted.Before) != nil {
		where = "before snapshot " + wanted.Before
	} else if wanted.Before != "" {
		where = "before stream " + wanted.Before
	}
	return fault.New(code, "cannot roll back to %s: %s", where, reason).At(t.place()).
		WithHint("see what is left with: loader table history %s", shell.Join(t.name.String()))
}

func (r route) describe(dryRun bool) commit.RolledBack {
	moved := commit.RolledBack{DryRun: dryRun}
	moved.Undone, moved.Streams, moved.Others = describeCommits(r.undone)
	moved.Redone, moved.RedoneStreams, moved.RedoneOthers = describeCommits(r.redone)
	return moved
}

// describeCommits leaves out fences and compactions, which change nothing that a reader sees.
func describeCommits(snapshots []*metadata.Snapshot) (commits []commit.Snapshot, streams []string, others int) {
	streams = []string{}
	for _, snapshot := range snapshots {
		switch stream, action := snapshot.Summary[summaryStream], snapshot.Summary[summaryAction]; {
		case stream != "":
			streams = append(streams, stream)
		case action == "":
			others++
		case action != alterAction:
			continue
		}
		commits = append(commits, describeSnapshot(snapshot))
	}
	return commits, streams, others
}

// follow makes the draft a child of the route's end, with the labels and checkpoints of that time.
func (d *draft) follow(r route) error {
	for _, snapshot := range r.undone {
		if stream := snapshot.Summary[summaryStream]; stream != "" {
			d.set[undonePrefix+stream] = formatID(d.snapshot.ID)
		}
	}
	for _, snapshot := range r.redone {
		d.remove(undonePrefix + snapshot.Summary[summaryStream])
		d.remove(lostPrefix + formatID(snapshot.ID))
	}
	if d.parent = r.to; d.parent != nil {
		// Expiry leaves the head alone, so no requirement notices if it takes the parent. Tagging it for a moment does.
		d.updates = append(d.updates,
			metadata.SetRef(d.producer.folder, metadata.Ref{SnapshotID: d.parent.ID, Type: metadata.Tag}), metadata.RemoveRef(d.producer.folder))
	}
	return d.restoreCheckpoints(r)
}

// remove takes a property away, if the table has it.
func (d *draft) remove(property string) {
	if _, exists := d.table.Properties[property]; exists {
		d.unset = append(d.unset, property)
	}
}
