package staging

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/sys/disk"
)

// Delete syncs the folders, because gc forgets a stream once its files are gone, and a power loss must not bring them back.
func (l local) Delete(ctx context.Context, locations ...string) error {
	folders := map[string]bool{}
	for _, location := range locations {
		path, err := localPath(location)
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := unlessMissing("delete", path, l.disk.Remove(path)); err != nil {
			return err
		}
		folders[filepath.Dir(path)] = true
	}
	for folder := range folders {
		if err := unlessMissing("sync", folder, disk.SyncFolder(l.disk, folder)); err != nil {
			return err
		}
	}
	return nil
}

func (l local) Purge(ctx context.Context, location string) error {
	path, err := localPath(location)
	if err != nil {
		return err
	}
	folder, prefix, doomed := filepath.Dir(path), unfinishedPrefixOf(path), []string{path}
	entries, err := l.disk.ReadDir(folder)
	if err != nil {
		return unlessMissing("list", folder, err)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			doomed = append(doomed, filepath.Join(folder, entry.Name()))
		}
	}
	return l.Delete(ctx, doomed...)
}

func (l local) Tidy(ctx context.Context, folder string, before time.Time) error {
	path, err := localPath(folder)
	if err != nil {
		return err
	}
	return l.tidyFolder(ctx, path, before)
}

func (l local) tidyFolder(ctx context.Context, path string, before time.Time) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	entries, err := l.disk.ReadDir(path)
	if err != nil {
		return unlessMissing("list", path, err)
	}
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if entry.IsDir() {
			err = l.tidyFolder(ctx, child, before)
		} else if strings.HasPrefix(entry.Name(), unfinishedPrefix) {
			err = l.deleteIfOlder(ctx, child, before)
		}
		if err != nil {
			return err
		}
	}
	_ = l.disk.Rmdir(path) // Only an empty one goes.
	return nil
}

func (l local) deleteIfOlder(ctx context.Context, path string, before time.Time) error {
	info, err := l.disk.Stat(path)
	if err == nil && info.ModTime().Before(before) {
		return l.Delete(ctx, path)
	}
	return unlessMissing("delete", path, err)
}
