package iceberg

import (
	"context"
	"maps"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/lakeload/lakeload/commit/internal/iceberg/manifest"
	"github.com/lakeload/lakeload/commit/internal/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/blob"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/target"
)

// Sweep lists only the stream's own folders. Of what is there, only the stream's snapshot can have listed any.
func (l *lake) Sweep(ctx context.Context, left target.Leftovers) (target.Swept, error) {
	t, err := l.find(ctx, left.Spec.Table.Name)
	if err != nil {
		return target.Swept{}, err
	}
	storage, err := l.Storage(ctx, &left.Spec.Table)
	if err != nil {
		return target.Swept{}, err
	}
	unused, err := unusedBy(ctx, t, left)
	if err != nil {
		return target.Swept{}, err
	}
	described := metadata.Table{Location: left.Spec.Table.Location, Properties: left.Spec.Table.Properties}
	folders := map[string]blob.Storage{left.Spec.Folder: storage}
	// A retry also answers for the manifests of the failed stream whose folder it adopted.
	for _, stream := range []string{left.StreamID, path.Base(left.Spec.Folder)} {
		folders[described.MetadataFolder()+"/"+stream] = storage
	}
	if t != nil && (t.UUID == left.Spec.Table.UUID || left.Spec.Create) {
		own := author{folder: left.StreamID}
		folders[own.metadataFolder(t)], folders[own.dataFolder(t)] = t.Storage, t.Storage
	}
	var swept target.Swept
	if err := l.sweepScratch(ctx, t, left, storage, &swept); err != nil {
		return swept, err
	}
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		if err := sweepFolder(ctx, folders[folder], folder, unused, &swept); err != nil {
			return swept, err
		}
	}
	if left.Spec.Create && (t == nil || t.UUID != left.Spec.Table.UUID) {
		// The table that the stream designed never came to be, so its empty folders go too.
		err = storage.Tidy(ctx, left.Spec.Table.Location, time.Time{})
	}
	return swept, err
}

// unusedBy returns the test for a file in the stream's folders that no snapshot lists or ever listed.
func unusedBy(ctx context.Context, t *table, left target.Leftovers) (func(location string) bool, error) {
	if left.StreamID == "" || left.Spec.Folder == "" {
		return nil, fault.New(fault.Internal, "a stream without an id or a folder cannot be cleaned up")
	}
	if left.Result == nil {
		if t != nil && (t.snapshotOf(left.StreamID) != nil || t.Properties[tokenPrefix+left.StreamID] != "") {
			return nil, fault.New(fault.Refused, "stream %s is taken for failed, but the table holds its commit, so its files stay", left.StreamID).At(t.place())
		}
		return everyFile, nil
	}
	staged := make(map[string]bool, len(left.Staged))
	for _, location := range left.Staged {
		staged[fileKey(location)] = true
	}
	var snapshot *metadata.Snapshot
	if id, err := strconv.ParseInt(left.Result.SnapshotID, 10, 64); err == nil && t != nil && t.UUID == left.Result.TableUUID {
		snapshot = t.Snapshot(id)
	}
	if snapshot == nil {
		// Nothing says any more what the commit added, only what it did not.
		return func(location string) bool { return left.Result.Rewritten && staged[fileKey(location)] }, nil
	}
	if left.Result.Rewritten || left.Result.Files != len(left.Staged) {
		staged = nil
	}
	used, err := t.writtenFor(ctx, snapshot, staged)
	return func(location string) bool { return !used[fileKey(location)] }, err
}

// writtenFor returns the keys of the files that a snapshot brought into the table. If the data files are known,
// no manifest is read.
func (t *table) writtenFor(ctx context.Context, snapshot *metadata.Snapshot, known map[string]bool) (map[string]bool, error) {
	manifests, err := manifest.ReadList(ctx, t.Storage, snapshot)
	if err != nil {
		return nil, err
	}
	used := known
	if known == nil {
		used = map[string]bool{}
	}
	used[fileKey(snapshot.ManifestList)] = true
	var adding []manifest.File
	for _, m := range manifests {
		if used[fileKey(m.Location)] = true; known == nil && m.SnapshotID == snapshot.ID && m.AddedFiles > 0 {
			adding = append(adding, m)
		}
	}
	return used, t.readManifests(ctx, adding, func(_ *manifest.File, entry *manifest.Entry) error {
		used[fileKey(entry.Location)] = true
		return nil
	})
}

func sweepFolder(ctx context.Context, storage blob.Storage, folder string, unused func(string) bool, swept *target.Swept) error {
	var files []blob.Info
	err := storage.List(ctx, folder, func(info blob.Info) error {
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

func removeFiles(ctx context.Context, storage blob.Storage, files []blob.Info, swept *target.Swept) error {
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
