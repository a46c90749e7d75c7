package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/internal/sys/scheme"
	"github.com/lakeload/lakeload/staging"
)

// actionGrace is the least age of an orphan that another process's maintenance or rollback may be about to commit.
const actionGrace = 24 * time.Hour

// fileKey is a file's name and that of its folder. Engines spell one location in many ways (file:/ and file:///, s3a://,
// doubled slashes, escapes, links), so files are compared by this. Two that share a key can only keep each other.
func fileKey(location string) string {
	if decoded, err := url.PathUnescape(location); err == nil {
		location = decoded
	}
	parts := strings.FieldsFunc(location, func(r rune) bool { return r == '/' || r == '\\' })
	return strings.Join(parts[max(len(parts)-2, 0):], "/")
}

// removeUnused deletes the files that only expired snapshots listed, and the old orphans.
//
// It lists, then asks which streams are live, and then reads the table. A stream that commits meanwhile is therefore
// either still protected or already in the table.
func (l *lake) removeUnused(ctx context.Context, first *table, gone expired, options commit.Maintenance) (swept commit.Swept, err error) {
	folders, cutoff := first.listedFolders(), time.Now().Add(-options.OrphanAge)
	var files []staging.Info
	for _, folder := range folders {
		if err := first.Storage.List(ctx, folder, func(info staging.Info) error { files = append(files, info); return nil }); err != nil {
			return swept, err
		}
	}
	var live map[string]string
	if options.Protected != nil {
		if live, err = options.Protected(ctx); err != nil {
			return swept, err
		}
	}
	var unused []staging.Info
	err = l.persistOn(ctx, first, func(t *table) (err error) {
		unused, err = t.unused(ctx, unprotected(unlinked(files), live), gone, cutoff)
		return err
	})
	if err == nil {
		err = removeFiles(ctx, first.Storage, unused, &swept)
	}
	// An upload may belong to a live stream, and none of those is as old as this.
	abandoned := time.Now().Add(-max(options.OrphanAge, 3*actionGrace))
	for i := 0; i < len(folders) && err == nil; i++ {
		err = first.Storage.Tidy(ctx, folders[i], abandoned)
	}
	return swept, err
}

// listedFolders are the only ones in which maintenance deletes. None is inside another.
func (t *table) listedFolders() (folders []string) {
	root := strings.TrimRight(t.Location, "/")
	for _, folder := range slices.Sorted(slices.Values([]string{root + "/data", root + "/metadata", t.DataFolder(), t.MetadataFolder()})) {
		if !slices.ContainsFunc(folders, func(outer string) bool { return isWithin(folder, outer) }) {
			folders = append(folders, folder)
		}
	}
	return folders
}

func isWithin(location, folder string) bool { return strings.HasPrefix(location+"/", folder+"/") }

// unlinked leaves out the files behind a symbolic link, and those with the same key: a link may lead out of the table's folder,
// or give a file that the table lists a second location.
func unlinked(files []staging.Info) []staging.Info {
	names := map[string]bool{}
	for _, file := range files {
		if file.Linked {
			names[path.Base(file.Location)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(files), func(file staging.Info) bool { return names[path.Base(file.Location)] })
}

// unprotected leaves out the files in a folder that is named for a live stream, or for the stream that it adopted.
func unprotected(files []staging.Info, live map[string]string) []staging.Info {
	names := map[string]bool{}
	for stream, folder := range live {
		names[stream], names[path.Base(folder)] = true, true
	}
	return slices.DeleteFunc(slices.Clone(files), func(file staging.Info) bool {
		return slices.ContainsFunc(strings.Split(file.Location, "/"), func(name string) bool { return names[name] })
	})
}

func (t *table) unused(ctx context.Context, files []staging.Info, gone expired, cutoff time.Time) ([]staging.Info, error) {
	used, err := t.usedFiles(ctx)
	if err != nil {
		return nil, err
	}
	released, err := t.releasedFiles(ctx, gone, used)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(file staging.Info) bool { return used[fileKey(file.Location)] != "" })
	foreign, err := t.foreignFolders(ctx, files)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(files, func(file staging.Info) bool {
		if location := released[fileKey(file.Location)]; location != "" && plainLocation(location) == plainLocation(file.Location) {
			return false
		}
		return !t.isOrphan(file, cutoff) || slices.ContainsFunc(foreign, func(folder string) bool { return isWithin(file.Location, folder) })
	}), nil
}

// plainLocation is stricter than fileKey: it errs towards two locations being different files.
func plainLocation(location string) string {
	return path.Clean("/" + strings.TrimPrefix(scheme.Canonical(location), "file:"))
}

// isOrphan is asked about a file that the table does not list.
func (t *table) isOrphan(file staging.Info, cutoff time.Time) bool {
	name, folder := path.Base(file.Location), path.Base(path.Dir(file.Location))
	switch {
	case !isWithin(file.Location, strings.TrimRight(t.Location, "/")):
		return false // Several tables may write to one write.data.path.
	case file.Modified.After(cutoff), strings.HasPrefix(name, "."), strings.HasPrefix(name, "_"), name == "version-hint.text":
		return false
	case isMetadataFile(name):
		// One with a later version may be a commit's that is about to land.
		version := catalog.FileVersion(name)
		return version >= 0 && version <= catalog.FileVersion(t.File)
	default:
		return !strings.HasPrefix(folder, actionFolderPrefix) || time.Since(file.Modified) > actionGrace
	}
}

func isMetadataFile(location string) bool {
	return strings.HasSuffix(location, ".metadata.json") || strings.HasSuffix(location, ".metadata.json.gz")
}

// foreignFolders returns the locations of other tables whose metadata is among the files: one that lies inside this
// table's folder, or a dropped or renamed one that shares it. No file there can be proved to be an orphan.
func (t *table) foreignFolders(ctx context.Context, files []staging.Info) ([]string, error) {
	folders := map[string]bool{}
	for _, file := range files {
		if !isMetadataFile(file.Location) {
			continue
		}
		folder := strings.TrimSuffix(file.Location[:strings.LastIndexByte(file.Location, '/')], "/metadata")
		if folders[folder] {
			continue
		}
		data, err := catalog.ReadMetadataFile(ctx, t.Storage, file.Location)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		var owner struct {
			UUID string `json:"table-uuid"`
		}
		if json.Unmarshal(data, &owner) == nil && owner.UUID != t.UUID {
			folders[folder] = true
		}
	}
	return slices.Collect(maps.Keys(folders)), nil
}
