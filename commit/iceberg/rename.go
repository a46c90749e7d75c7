package iceberg

import (
	"context"
	"errors"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/staging"
)

// Rename moves no file. Labels and checkpoints lie in the table's properties, so they go with it.
func (l *lake) Rename(ctx context.Context, found *commit.Table, newName string) error {
	to, err := parseName(newName)
	if err != nil {
		return err
	}
	sent := false
	err = persist(ctx, func() error {
		switch there, err := l.find(ctx, newName); {
		case err != nil:
			return err
		case there != nil && sent && there.UUID == found.UUID:
			return nil
		case there != nil:
			return catalog.ErrTaken(to)
		}
		t, err := l.loadSame(ctx, found)
		if err != nil {
			return err
		}
		sent = true
		return l.catalog.Rename(ctx, t.name, to, t.Table)
	})
	return unknownIf(sent, err, "see which name loader table list shows")
}

// loadSame reads a table again, and refuses another that has taken its name.
func (l *lake) loadSame(ctx context.Context, found *commit.Table) (*table, error) {
	t, err := l.load(ctx, found.Name)
	if err == nil && t.UUID != found.UUID {
		return nil, fault.New(fault.NotFound, "the table was dropped and created again meanwhile").At(t.place())
	}
	return t, err
}

var errOccupied = errors.New("the folder has a table's metadata")

// place gives a new table a folder of its own. Many REST catalogs choose the folder by the name alone, and a table that
// was renamed or dropped may still have its files there.
func (l *lake) place(ctx context.Context, name catalog.Name, draft catalog.Draft) (catalog.Draft, error) {
	placed, err := l.catalog.Place(ctx, name, draft)
	suffix := "-" + placed.UUID[max(len(placed.UUID)-12, 0):]
	if err != nil || strings.HasSuffix(placed.Location, suffix) {
		return placed, err
	}
	storage, err := l.catalog.Storage(ctx, name, placed)
	if err != nil {
		return placed, err
	}
	described := metadata.Table{Location: placed.Location, Properties: placed.Properties}
	err = storage.List(ctx, described.MetadataFolder(), func(info staging.Info) error {
		if isMetadataFile(info.Location) {
			return errOccupied
		}
		return nil
	})
	// A writer may have no right to list, or to choose a location. Clean-up knows a shared folder by the other table's metadata.
	if !errors.Is(err, errOccupied) {
		return placed, nil
	}
	draft.Location = strings.TrimRight(placed.Location, "/") + suffix
	apart, err := l.catalog.Place(ctx, name, draft)
	if err != nil && !errors.Is(err, fault.Unavailable) {
		return placed, nil
	}
	return apart, err
}
