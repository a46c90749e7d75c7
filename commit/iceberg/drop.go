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
			return nil
		}
		if err == nil && purge {
			files, err = l.ownFiles(ctx, t)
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
	if err := l.purge(ctx, dropped, files, &swept); err != nil {
		return swept, fault.New(fault.From(err).Code, "table %s is dropped, but not all its files are deleted: %s", found.Name, fault.From(err).Message).
			WithHint("what is left lies in %s", dropped.Location)
	}
	return swept, nil
}

func (l *lake) purge(ctx context.Context, t *table, files []staging.Info, swept *commit.Swept) error {
	// A table that is gone from its name may have been renamed, just before the drop.
	others, err := l.sharingTables(ctx, t)
	if err != nil {
		return err
	}
	for _, other := range others {
		used, err := other.usedFiles(ctx)
		if err != nil {
			return err
		}
		files = slices.DeleteFunc(files, func(file staging.Info) bool { return other.UUID == t.UUID || used[fileKey(file.Location)] != "" })
	}
	if err := removeFiles(ctx, t.Storage, files, swept); err != nil {
		return err
	}
	// Only empty folders go, since an unfinished upload may be another table's.
	return t.Storage.Tidy(ctx, t.Location, time.Time{})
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

// sharingTables returns the catalog's tables that may list files in a table's folders.
func (l *lake) sharingTables(ctx context.Context, t *table) (sharing []*table, _ error) {
	names, err := l.Tables(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		switch other, err := l.find(ctx, name); {
		case errors.Is(err, fault.Unsupported), errors.Is(err, fault.Denied), errors.Is(err, fault.Usage):
		case err != nil:
			return nil, err
		case other != nil && other.mayList(t):
			sharing = append(sharing, other)
		}
	}
	return sharing, nil
}

func (t *table) mayList(owner *table) bool {
	if _, adopts := t.Properties[metadata.NameMappingProperty]; adopts || t.UUID == owner.UUID || !t.Flag(metadata.GCEnabled, true) {
		return true
	}
	return slices.ContainsFunc(t.listedFolders(), func(ours string) bool {
		return slices.ContainsFunc(owner.listedFolders(), func(theirs string) bool {
			return isWithin(plainLocation(ours), plainLocation(theirs)) || isWithin(plainLocation(theirs), plainLocation(ours))
		})
	})
}
