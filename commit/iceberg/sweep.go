package iceberg

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/staging"
)

// Sweep lists only the stream's own folders. The store may be older than the table, so its word can keep a file but never
// delete one: the table is asked for the outcome, and again about each file that is to go.
func (l *lake) Sweep(ctx context.Context, left commit.Leftovers) (swept commit.Swept, err error) {
	if left.StreamID == "" || left.Spec.Folder == "" {
		return swept, fault.New(fault.Internal, "a stream without an id or a folder cannot be cleaned up")
	}
	err = persist(ctx, func() error {
		t, vanished, err := l.tableOf(ctx, left.Spec)
		if err != nil {
			return err
		}
		return l.conflictIfChanged(ctx, t, l.sweep(ctx, t, vanished, left, &swept))
	})
	return swept, err
}

func (l *lake) sweep(ctx context.Context, t *table, vanished bool, left commit.Leftovers, swept *commit.Swept) error {
	storage, err := l.Storage(ctx, &left.Spec.Table)
	if err != nil {
		return err
	}
	test, err := newSweepFilter(ctx, t, vanished, left)
	if err != nil {
		return err
	}
	described := metadata.Table{Location: left.Spec.Table.Location, Properties: left.Spec.Table.Properties}
	folders := map[string]staging.Storage{left.Spec.Folder: storage}
	// A retry also answers for the manifests of the failed stream whose folder it adopted.
	for _, stream := range []string{left.StreamID, path.Base(left.Spec.Folder)} {
		folders[described.MetadataFolder()+"/"+stream] = storage
	}
	if t != nil {
		own := producer{folder: left.StreamID}
		folders[own.metadataFolder(t)], folders[own.dataFolder(t)] = t.Storage, t.Storage
	}
	if err := l.sweepScratch(ctx, t, left, storage, swept); err != nil {
		return err
	}
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		if err := sweepFolder(ctx, folders[folder], folder, test.unused, swept); err != nil || test.err != nil {
			return cmp.Or(err, test.err)
		}
	}
	if left.Spec.Create && (t == nil || t.UUID != left.Spec.Table.UUID) {
		// The table that the stream planned never came to be, so its empty folders go too.
		return storage.Tidy(ctx, left.Spec.Table.Location, time.Time{})
	}
	return nil
}

// sweepFilter picks the files in a stream's folders that no snapshot lists or ever listed.
type sweepFilter struct {
	// keyed are staged files that no table can take.
	keyed fileSet
	spare func(key string) bool
	// listed reads the table's manifests, which most streams never need.
	listed func() (fileSet, error)
	// err is the error of listed. Files were then kept that may be unused.
	err error
}

func newSweepFilter(ctx context.Context, t *table, vanished bool, left commit.Leftovers) (test *sweepFilter, err error) {
	staged := fileSet{}
	for _, location := range left.Staged {
		staged.add(location)
	}
	test = &sweepFilter{listed: sync.OnceValues(func() (fileSet, error) {
		if t == nil {
			return nil, nil
		}
		return t.listedSince(ctx, left.Spec.Table.Head)
	})}
	if len(left.Spec.Keys) > 0 {
		test.keyed = staged
	}
	if vanished && left.Result == nil {
		// A table that has left this catalog may live on in another.
		test.spare = everyFile
	} else {
		test.spare, err = sparedBy(ctx, t, left, staged)
	}
	return test, err
}

func (s *sweepFilter) unused(location string) bool {
	key := fileKey(location)
	if s.keyed[key] != "" || s.spare(key) {
		return s.keyed[key] != ""
	}
	var listed fileSet
	listed, s.err = s.listed()
	metadataFile, isList := metadataFileOf(location)
	return s.err == nil && listed[key] == "" && (!isList || listed[fileKey(metadataFile)] == "")
}

// sparedBy returns the test for the key of a file that the stream's commit has, or may have, brought into the table.
func sparedBy(ctx context.Context, t *table, left commit.Leftovers, staged fileSet) (func(key string) bool, error) {
	result := left.Result
	var snapshot *metadata.Snapshot
	if t != nil {
		traced, err := t.trace(left.StreamID, left.Spec)
		if err != nil && !errors.Is(err, fault.Untraceable) {
			return nil, err
		}
		if result = cmp.Or(traced, result); result != nil && t.UUID == result.TableUUID {
			snapshot = t.snapshotOf(result.Committer(left.StreamID))
		}
	}
	switch {
	case result == nil:
		return func(string) bool { return false }, nil
	case snapshot == nil:
		// Without the snapshot, the only files known to be unused are staged ones that the commit rewrote.
		return func(key string) bool { return !result.Rewritten || staged[key] == "" }, nil
	}
	used, err := t.writtenFor(ctx, snapshot)
	return func(key string) bool { return used[key] != "" }, err
}

// writtenFor returns the files that a snapshot brought into the table.
func (t *table) writtenFor(ctx context.Context, snapshot *metadata.Snapshot) (fileSet, error) {
	manifests, err := manifest.ReadList(ctx, t.Storage, snapshot)
	if err != nil {
		return nil, err
	}
	used := fileSet{}
	used.add(snapshot.ManifestList)
	var adding []manifest.File
	for _, m := range manifests {
		if used.add(m.Location); m.SnapshotID == snapshot.ID && m.AddedFiles > 0 {
			adding = append(adding, m)
		}
	}
	return used, t.readLocations(ctx, adding, func(location string) error {
		used.add(location)
		return nil
	})
}

func sweepFolder(ctx context.Context, storage staging.Storage, folder string, unused func(string) bool, swept *commit.Swept) error {
	var files []staging.Info
	err := storage.List(ctx, folder, func(info staging.Info) error {
		if unused(info.Location) {
			files = append(files, info)
		}
		return nil
	})
	if err != nil {
		return err
	}
	// The metadata files go first, since only their manifest lists lead to them.
	for _, file := range files {
		if metadataFile, found := metadataFileOf(file.Location); found {
			if err := storage.Purge(ctx, metadataFile); err != nil {
				return err
			}
		}
	}
	if err := removeFiles(ctx, storage, files, swept); err != nil {
		return err
	}
	return storage.Tidy(ctx, folder, time.Now())
}

func removeFiles(ctx context.Context, storage staging.Storage, files []staging.Info, swept *commit.Swept) error {
	locations, size := make([]string, len(files)), int64(0)
	for i, file := range files {
		locations[i], size = file.Location, size+file.Size
	}
	if err := storage.Delete(ctx, locations...); err != nil {
		return err
	}
	swept.Files, swept.Bytes = swept.Files+len(files), swept.Bytes+size
	return nil
}
