package disk

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"syscall"
)

// MakeFolder makes sure that a folder exists and will outlast a power loss. Call it before putting anything there.
//
// That a folder exists is not enough, since its maker may have died before syncing it. But nothing is put into a
// folder before this has returned, so one that has an entry is durable, and so are all above it.
func MakeFolder(fsys FS, path string) error {
	parent := filepath.Dir(path)
	exists, empty, err := inspect(fsys, path)
	if err != nil || exists && !empty || parent == path {
		return err
	}
	if !exists {
		if err := MakeFolder(fsys, parent); err != nil {
			return err
		}
		if err := fsys.Mkdir(path); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	err = SyncFolder(fsys, parent)
	// A folder that was handed to us, such as a mounted volume, may lie in one that is closed to us.
	if exists && (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)) {
		return nil
	}
	return err
}

func inspect(fsys FS, path string) (exists, empty bool, err error) {
	// With the separator, a named pipe is refused and does not block the call.
	folder, err := fsys.Open(path + string(filepath.Separator))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, false, nil
	case errors.Is(err, fs.ErrPermission):
		return true, false, nil // Whatever comes next names the right that it lacks.
	case err != nil:
		return false, false, err
	}
	defer folder.Close()
	if _, err = folder.Readdirnames(1); errors.Is(err, io.EOF) {
		return true, true, nil
	}
	return true, false, err
}

// SyncFolder makes a folder's entries durable: what was created, renamed and removed there.
func SyncFolder(fsys FS, path string) error {
	if runtime.GOOS == "windows" {
		return nil // Windows cannot sync a folder, and NTFS journals its entries.
	}
	folder, err := fsys.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	// Some network and FUSE file systems have no such call.
	if err := folder.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}
