package iceberg

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
	"github.com/lakeload/lakeload/internal/sys/versioned"
	"github.com/lakeload/lakeload/staging"
)

// Trace follows a table that was renamed.
func (l *lake) Trace(ctx context.Context, streamID string, spec *commit.Spec) (result *commit.Result, err error) {
	err = persist(ctx, func() error {
		t, _, err := l.tableOf(ctx, spec)
		if t == nil {
			return err
		}
		if result, err = t.trace(streamID, spec); result == nil && err == nil {
			err = l.conflictIfChanged(ctx, t, t.checkUnlisted(ctx, streamID, spec))
		}
		return err
	})
	return result, err
}

// tableOf returns the table that a stream has committed to if it has, under whatever name, or nil.
// vanished says that the table's metadata is still there, though no table of the catalog has it.
func (l *lake) tableOf(ctx context.Context, spec *commit.Spec) (t *table, vanished bool, err error) {
	if t, err = l.find(ctx, spec.Table.Name); err != nil || t != nil && t.UUID == spec.Table.UUID {
		return t, false, err
	}
	if !spec.Create {
		t = nil
	}
	// Reading every table is slow, and a first load that never committed has left nothing to look for.
	storage, err := l.Storage(ctx, &spec.Table)
	if err != nil {
		return nil, false, err
	}
	described := metadata.Table{Location: spec.Table.Location, Properties: spec.Table.Properties}
	err = storage.List(ctx, described.MetadataFolder(), func(info staging.Info) error {
		vanished = vanished || isMetadataFile(info.Location)
		return nil
	})
	// A writer may have no right to list, and then has none to clean up either.
	if err != nil && !errors.Is(err, fault.Denied) {
		return nil, false, err
	}
	if !vanished {
		return t, false, nil
	}
	names, err := l.Tables(ctx)
	if err != nil {
		return nil, false, err
	}
	for _, name := range names {
		switch other, err := l.find(ctx, name); {
		case errors.Is(err, fault.Unsupported), errors.Is(err, fault.Denied), errors.Is(err, fault.Usage):
		case err != nil:
			return nil, false, err
		case other != nil && other.UUID == spec.Table.UUID:
			return other, false, nil
		}
	}
	return t, !spec.Create, nil
}

// startOf returns a sequence number that is below that of the stream's commit.
func startOf(spec *commit.Spec) int64 {
	if spec.Table.Head == nil {
		return 0
	}
	return spec.Table.Head.Sequence
}

// findCommit is the one function that says whether a stream's commit is in this reading of the table. It returns the result
// that the commit's snapshot, token or receipt holds, or nil. The commit may be that of another retry of the same origin,
// which a restored store has forgotten.
func (t *table) findCommit(streamID, origin string) (result *commit.Result, err error) {
	receipts, err := t.receipts(origin)
	if err != nil {
		return nil, err
	}
	by := streamID
	at := slices.IndexFunc(receipts, func(r receipt) bool { return r.origin == origin || r.stream == origin })
	if at >= 0 {
		by = receipts[at].stream
	} else if i := slices.IndexFunc(t.Snapshots, func(s *metadata.Snapshot) bool { return originOf(s.Summary) == origin }); i >= 0 {
		by = t.Snapshots[i].Summary[summaryStream]
	}
	token, found := t.Properties[tokenPrefix+by]
	if snapshot := t.snapshotOf(by); snapshot != nil {
		token, found = snapshot.Summary[summaryResult], true
	}
	switch {
	case found:
		result = new(commit.Result)
		if err := versioned.Unmarshal([]byte(token), result, "the record of stream "+by+"'s commit"); err != nil {
			return nil, fault.From(err).At(t.place())
		}
	case at >= 0:
		result, err = receipts[at].result(t)
	}
	if result != nil && by != streamID {
		result.CommittedBy = by
	}
	return result, err
}

// trace is findCommit for callers that rely on a nil result: it gives Untraceable if the commit's records may have been dropped.
func (t *table) trace(streamID string, spec *commit.Spec) (*commit.Result, error) {
	origin := spec.Origin()
	if result, err := t.findCommit(streamID, origin); result != nil || err != nil {
		return result, err
	}
	h, err := t.horizon()
	if err != nil || !h.hides(origin) || t.hasEverySnapshot(startOf(spec), h.Sequence) {
		return nil, err
	}
	return nil, t.errUntraceable("the table has had so many commits since stream %s began that it can no longer tell whether that applied", streamID)
}

func (t *table) errUntraceable(format, streamID string) error {
	return fault.New(fault.Untraceable, format+", and the state store may be older than the table", streamID).At(t.place()).
		WithHint("look for its rows with `loader scan %s`, and load the input again only if they are missing", shell.Join(t.name.String()))
}

// hasEverySnapshot reports whether none has expired of those after one sequence number, up to another.
func (t *table) hasEverySnapshot(after, upTo int64) bool {
	missing := upTo - after
	for _, snapshot := range t.Snapshots {
		if after < snapshot.Sequence && snapshot.Sequence <= upTo {
			missing--
		}
	}
	return missing <= 0
}

// checkUnlisted covers a stream that is older than the table's receipts. An earlier release may have committed it,
// and left no trace but its files.
func (t *table) checkUnlisted(ctx context.Context, streamID string, spec *commit.Spec) error {
	h, err := t.horizon()
	start := startOf(spec)
	if err != nil || t.Head() == nil || t.LastSequence <= start || h.Began != 0 && h.Began <= start+1 {
		return err
	}
	manifests, err := manifest.ReadList(ctx, t.Storage, t.Head())
	if err != nil {
		return err
	}
	folder := "/" + spec.Origin() + "/"
	manifests = slices.DeleteFunc(manifests, func(m manifest.File) bool { return m.Sequence <= start })
	return t.readLocations(ctx, manifests, func(location string) error {
		if strings.Contains(location, folder) {
			return t.errUntraceable("the table lists files of stream %s but has no record of its commit", streamID)
		}
		return nil
	})
}

// checkLabel refuses a label that a commit of the current state has. The state store normally says so long before,
// but not if it is new or restored, or knows the catalog by another address.
func (t *table) checkLabel(job *commit.Job) error {
	if job.Label == "" {
		return nil
	}
	for ancestor := range t.Ancestry(t.Head()) {
		if ancestor.Summary[summaryLabel] == job.Label {
			return commit.ErrLabelCommitted(t.name.String(), job.Label, ancestor.Summary[summaryStream])
		}
	}
	digest := labelDigest(job.Label)
	receipts, err := t.receipts(digest)
	for _, r := range receipts {
		if r.label == digest && !t.undone(r.stream) && !t.lost(r.snapshotID, r.sequence) {
			return commit.ErrLabelCommitted(t.name.String(), job.Label, r.stream)
		}
	}
	return err
}

func (l *lake) CommitStatus(ctx context.Context, name, streamID string, result commit.Result) (commit.Status, error) {
	t, err := l.find(ctx, name)
	if err != nil || t == nil || t.UUID != result.TableUUID {
		return commit.InEffect, err
	}
	committer := result.Committer(streamID)
	if t.undone(committer) {
		return commit.Undone, nil
	}
	id, err := strconv.ParseInt(result.SnapshotID, 10, 64)
	if err != nil {
		return commit.InEffect, fault.New(fault.Internal, "the result of stream %s names no snapshot", streamID)
	}
	if t.lost(id, result.Sequence) {
		return commit.Lost, nil
	}
	if found, err := t.findCommit(committer, committer); err != nil || found != nil && found.SnapshotID == result.SnapshotID {
		return commit.InEffect, err
	}
	// The table has no record of the commit. If it should still have the receipt, the catalog was restored from a backup.
	// Every commit from the horizon's Began on wrote one, as did any whose result has Since.
	h, err := t.horizon()
	covered := h.Began != 0 && h.Began <= result.Sequence
	if covered && result.Sequence > h.Sequence || !covered && result.Since != 0 {
		return commit.Lost, err
	}
	return commit.Expired, err
}
