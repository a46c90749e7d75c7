package iceberg

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/sys/parallel"
)

// fileSet holds locations by their fileKey.
type fileSet map[string]string

func (s fileSet) add(location string) { s[fileKey(location)] = location }

// usedFiles returns every file that the table's metadata leads to.
func (t *table) usedFiles(ctx context.Context) (fileSet, error) { return t.listedSince(ctx, nil) }

// listedSince is usedFiles, but may leave out the files that are older than a snapshot, if one is given.
func (t *table) listedSince(ctx context.Context, since *commit.Snapshot) (fileSet, error) {
	used, older := fileSet{}, fileSet{}
	used.add(t.File)
	for _, entry := range t.MetadataLog {
		used.add(entry.File)
	}
	for _, statistics := range slices.Concat(t.Statistics, t.PartitionStatistics) {
		used.add(statistics.Path)
	}
	snapshots := t.Snapshots
	// Its sequence number alone would not do, since a restored catalog gives numbers out again.
	if at := slices.IndexFunc(snapshots, func(s *metadata.Snapshot) bool { return since != nil && formatID(s.ID) == since.ID }); at >= 0 {
		manifests, err := manifest.ReadList(ctx, t.Storage, snapshots[at])
		if err != nil {
			return nil, err
		}
		for _, m := range manifests {
			older.add(m.Location)
		}
		snapshots = slices.DeleteFunc(slices.Clone(snapshots), func(s *metadata.Snapshot) bool { return s.Sequence <= since.Sequence })
	}
	return used, t.reach(ctx, snapshots, used, older)
}

// releasedFiles returns the files of expired snapshots. Those of manifests that are still used are left out.
func (t *table) releasedFiles(ctx context.Context, gone expired, used fileSet) (fileSet, error) {
	released := fileSet{}
	for _, statistics := range gone.statistics {
		released.add(statistics.Path)
	}
	oldestFirst := func(a, b *metadata.Snapshot) int { return cmp.Compare(a.Sequence, b.Sequence) }
	err := t.reach(ctx, slices.SortedFunc(maps.Values(gone.snapshots), oldestFirst), released, used)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil // A rival is deleting them too. What neither of us finds becomes an orphan.
	}
	return released, err
}

// reach adds the snapshots' manifest lists, manifests and live files to a set. It reads each manifest once.
func (t *table) reach(ctx context.Context, snapshots []*metadata.Snapshot, found, skip fileSet) error {
	var manifests []manifest.File
	seen := map[string]bool{}
	err := parallel.Ordered(ctx, maxReads, maxReads, func(ctx context.Context, submit func(func() ([]manifest.File, error)) error) error {
		for _, snapshot := range snapshots {
			if err := submit(func() ([]manifest.File, error) { return manifest.ReadList(ctx, t.Storage, snapshot) }); err != nil {
				return err
			}
		}
		return nil
	}, func(listed []manifest.File) error {
		for _, m := range listed {
			if !seen[m.Location] && skip[fileKey(m.Location)] == "" {
				manifests = append(manifests, m)
				found.add(m.Location)
			}
			seen[m.Location] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, snapshot := range snapshots {
		found.add(snapshot.ManifestList)
	}
	return t.readLocations(ctx, manifests, func(location string) error {
		found.add(location)
		return nil
	})
}
