package iceberg

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
)

// Maintain compacts, expires and removes, in that order. Each step is whole in itself, so any may fail or be cut off.
func (l *lake) Maintain(ctx context.Context, name string, options commit.Maintenance) (done commit.Maintained, err error) {
	t, err := l.load(ctx, name)
	if err != nil {
		return done, err
	}
	if err := l.compact(ctx, t, &done); err != nil {
		return done, err
	}
	if !t.Flag(metadata.GCEnabled, true) {
		return done, nil // The table may share its files with others.
	}
	expired, err := l.expire(ctx, t, options)
	if err != nil {
		return done, err
	}
	done.SnapshotsExpired = len(expired.snapshots)
	done.Removed, err = l.removeUnused(ctx, t, expired, options)
	return done, err
}

const defaultSnapshotAge = 5 * 24 * time.Hour

// expired is what an expiry took out of the table's metadata.
type expired struct {
	snapshots  map[int64]*metadata.Snapshot
	statistics []*metadata.StatisticsFile
}

// expire commits no snapshot: it changes no row, and moves no checkpoint. It deletes no file.
func (l *lake) expire(ctx context.Context, first *table, options commit.Maintenance) (expired, error) {
	gone, now, sent := expired{snapshots: map[int64]*metadata.Snapshot{}}, time.Now().UnixMilli(), false
	err := l.persistOn(ctx, first, func(t *table) error {
		maps.DeleteFunc(gone.snapshots, func(id int64, _ *metadata.Snapshot) bool { return t.Snapshot(id) != nil })
		staleRefs, expiring := t.expiring(options, now)
		commit := catalog.Commit{Name: t.name, Base: t.Table, Requirements: t.RequireUnchanged()}
		for _, name := range slices.Sorted(maps.Keys(t.Refs)) {
			if name != metadata.Main {
				commit.Requirements = append(commit.Requirements, t.RequireRef(name))
			}
		}
		for _, name := range staleRefs {
			commit.Updates = append(commit.Updates, metadata.RemoveRef(name))
		}
		set, unset := map[string]string{}, t.unreachableLog(expiring)
		if len(expiring) > 0 {
			r, err := t.receiptLog()
			if err != nil {
				return err
			}
			revived, err := t.noteMoves(r.receipts, set)
			if err != nil {
				return err
			}
			unset = slices.Concat(unset, revived, r.changes(set))
		}
		commit.Updates = slices.Concat(commit.Updates, metadata.RemoveSnapshots(slices.Sorted(maps.Keys(expiring))), metadata.ChangeProperties(set, unset))
		if len(commit.Updates) == 0 {
			return nil
		}
		for id := range expiring {
			gone.snapshots[id] = t.Snapshot(id)
		}
		gone.statistics, sent = slices.Concat(gone.statistics, t.Statistics, t.PartitionStatistics), true
		return l.catalog.Commit(ctx, commit)
	})
	return gone, unknownIf(sent, err, "the rows are the same either way; run loader table maintain again")
}

// expiring applies the specification's retention policy, in which a ref's own settings come first.
func (t *table) expiring(options commit.Maintenance, nowMS int64) (staleRefs []string, expiring map[int64]bool) {
	maxAge := t.Number(metadata.MaxSnapshotAge, defaultSnapshotAge.Milliseconds())
	if options.KeepFor != nil {
		maxAge = options.KeepFor.Milliseconds()
	}
	keepLast := cmp.Or(options.KeepLast, int(t.Number(metadata.MinSnapshotsToKeep, 1)))
	// An age of 0 protects nothing, even a snapshot from this millisecond or from a clock that is ahead.
	younger := func(s *metadata.Snapshot, age int64) bool { return age > 0 && nowMS-s.TimestampMS < age }
	kept, onBranch := map[int64]bool{}, map[int64]bool{}
	for name, ref := range t.Refs {
		tip := t.Snapshot(ref.SnapshotID)
		if name != metadata.Main && (tip == nil || !younger(tip, orElse(ref.MaxRefAgeMS, t.Number(metadata.MaxRefAge, math.MaxInt64)))) {
			staleRefs = append(staleRefs, name)
			continue
		}
		if kept[tip.ID] = true; ref.Type != metadata.Branch {
			continue
		}
		count, keeping := 0, true
		for ancestor := range t.Ancestry(tip) {
			count++
			keeping = keeping && (count <= orElse(ref.MinSnapshotsToKeep, keepLast) || younger(ancestor, orElse(ref.MaxSnapshotAgeMS, maxAge)))
			kept[ancestor.ID], onBranch[ancestor.ID] = kept[ancestor.ID] || keeping, true
		}
	}
	expiring = map[int64]bool{}
	for _, snapshot := range t.Snapshots {
		if !kept[snapshot.ID] && (onBranch[snapshot.ID] || !younger(snapshot, maxAge)) {
			expiring[snapshot.ID] = true
		}
	}
	return staleRefs, expiring
}

func orElse[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}
