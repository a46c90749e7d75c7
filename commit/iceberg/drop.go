package iceberg

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/staging"
)

// Drop chooses the files to purge while the table is still there, and deletes them once it is gone.
func (l *lake) Drop(ctx context.Context, found *commit.Table, purge bool) (swept commit.Swept, err error) {
	// dropped is the reading for which the catalog was last asked, and files are that reading's.
	var dropped *table
	var files []staging.Info
	err = persist(ctx, func() error {
		t, err := l.loadSame(ctx, found)
		if dropped != nil && errors.Is(err, fault.NotFound) {
			// It may have been renamed instead.
			left, err := l.unshared(ctx, dropped, files)
			if err == nil {
				files = left
			}
			return err
		}
		if err == nil && purge {
			files, err = l.ownFiles(ctx, t)
		}
		if err == nil {
			files, err = l.unshared(ctx, t, files)
		}
		if err != nil {
			return l.conflictIfChanged(ctx, t, err)
		}
		dropped = t
		return l.catalog.Drop(ctx, t.name, t.Table)
	})
	if err != nil || !purge {
		return swept, unknownIf(dropped != nil, err, "see whether loader table list still shows the table")
	}
	if err = removeFiles(ctx, dropped.Storage, files, &swept); err == nil {
		// Only empty folders go, since an unfinished upload may be another table's.
		err = dropped.Storage.Tidy(ctx, dropped.Location, time.Time{})
	}
	if err != nil {
		return swept, fault.New(fault.From(err).Code, "table %s is dropped, but not all its files are deleted: %s", found.Name, fault.From(err).Message).
			WithHint("what is left lies in %s", dropped.Location)
	}
	return swept, nil
}

// ownFiles returns the files in the table's folders that it lists, or that were written for it.
func (l *lake) ownFiles(ctx context.Context, t *table) ([]staging.Info, error) {
	if !t.Flag(metadata.GCEnabled, true) {
		return nil, fault.New(fault.Refused, "its property %s is false, which says that it may share its files with other tables", metadata.GCEnabled).
			At(t.place()).WithHint("drop it without --purge")
	}
	var files []staging.Info
	for _, folder := range t.listedFolders() {
		if err := t.Storage.List(ctx, folder, func(info staging.Info) error { files = append(files, info); return nil }); err != nil {
			return nil, err
		}
	}
	used, err := t.usedFiles(ctx)
	if err != nil {
		return nil, err
	}
	listed := func(file staging.Info) bool {
		location := used[fileKey(file.Location)]
		return location != "" && plainLocation(location) == plainLocation(file.Location)
	}
	files = unlinked(files)
	foreign, err := t.foreignFolders(ctx, slices.DeleteFunc(slices.Clone(files), listed))
	// Engines give a table a name mapping when they register files that were written for no table.
	_, adopts := t.Properties[metadata.NameMappingProperty]
	return slices.DeleteFunc(files, func(file staging.Info) bool {
		inside := isWithin(file.Location, strings.TrimRight(t.Location, "/"))
		if listed(file) {
			return !inside && adopts && !t.inProducerFolder(file.Location) && !isWithin(file.Location, t.MetadataFolder())
		}
		shared := slices.ContainsFunc(foreign, func(folder string) bool { return isWithin(file.Location, folder) })
		return !inside || shared || !t.inProducerFolder(file.Location) && (!isMetadataFile(file.Location) || !isWithin(file.Location, t.MetadataFolder()))
	}), err
}

// inProducerFolder reports whether a file lies in the folder of a stream or an action.
func (t *table) inProducerFolder(location string) bool {
	return slices.ContainsFunc([]string{t.DataFolder(), t.MetadataFolder()}, func(parent string) bool {
		below, within := strings.CutPrefix(path.Dir(plainLocation(location)), plainLocation(parent)+"/")
		folder, _, _ := strings.Cut(below, "/")
		return within && (uuid.Validate(folder) == nil || strings.HasPrefix(folder, actionFolderPrefix))
	})
}

// unshared leaves out those of a table's files that another table of the catalog lists.
func (l *lake) unshared(ctx context.Context, t *table, files []staging.Info) ([]staging.Info, error) {
	if len(files) == 0 {
		return nil, nil
	}
	names, err := l.Tables(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		switch other, err := l.find(ctx, name); {
		case errors.Is(err, fault.Unsupported), errors.Is(err, fault.Denied), errors.Is(err, fault.Usage):
		case err != nil:
			return nil, err
		case other == nil, name == t.name.String() && other.UUID == t.UUID:
		case other.UUID == t.UUID:
			return nil, nil // It is the same table under a second name.
		case other.mayList(t):
			used, err := other.usedFiles(ctx)
			if err != nil {
				return nil, err
			}
			files = slices.DeleteFunc(files, func(file staging.Info) bool { return used[fileKey(file.Location)] != "" })
		}
	}
	return files, nil
}

// mayList spares a purge from reading the manifests of tables that show no sign of having others' files.
func (t *table) mayList(owner *table) bool {
	if _, adopts := t.Properties[metadata.NameMappingProperty]; adopts || !t.Flag(metadata.GCEnabled, true) {
		return true
	}
	return slices.ContainsFunc(t.listedFolders(), func(ours string) bool {
		return slices.ContainsFunc(owner.listedFolders(), func(theirs string) bool {
			return isWithin(plainLocation(ours), plainLocation(theirs)) || isWithin(plainLocation(theirs), plainLocation(ours))
		})
	})
}
