package staging

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/disk"
	"github.com/lakeload/lakeload/internal/sys/retry"
)

const (
	// unfinishedPrefix starts the name of a file that is still being written. Other engines skip dotfiles.
	unfinishedPrefix = ".lakeload-upload-"
	// writeBackStep is how much may be written before the disk is asked to start on it, which keeps the last fsync short.
	writeBackStep = 4 << 20
	// createAttempts bounds the race with Tidy, which may remove a new folder before its first file is there.
	createAttempts = 10
)

// unfinishedPrefixOf starts the names of one file's uploads. The file's own name might leave no room for more.
func unfinishedPrefixOf(path string) string {
	digest := sha256.Sum256([]byte(filepath.Base(path)))
	return fmt.Sprintf("%s%x-", unfinishedPrefix, digest[:8])
}

// errEnded is the error of an upload that is used after Commit or Abort.
func errEnded(location string) error {
	return fault.New(fault.Internal, "the upload has already ended").At(location)
}

// localUpload writes a temporary file beside its path, which Commit syncs and renames.
type localUpload struct {
	ctx         context.Context
	disk        disk.FS
	path        string
	file        disk.File // nil once the upload has ended
	size        int64
	writtenBack int64
	err         error // the first failure, which sticks
}

func (l local) Create(ctx context.Context, location string) (Upload, error) {
	path, err := localPath(location)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	folder := filepath.Dir(path)
	temporary := filepath.Join(folder, unfinishedPrefixOf(path)+rand.Text())
	var file disk.File
	err = retry.Policy{Tries: createAttempts}.Do(ctx, func() (err error) {
		if err = disk.MakeFolder(l.disk, folder); err != nil {
			return localError("make the folder", folder, err)
		}
		if file, err = l.disk.Create(temporary); err != nil {
			return localError("create", path, err)
		}
		return nil
	}, func(err error) bool { return errors.Is(err, fs.ErrNotExist) })
	if err != nil {
		return nil, err
	}
	return &localUpload{ctx: ctx, disk: l.disk, path: path, file: file}, nil
}

func (u *localUpload) usable() error {
	switch {
	case u.err != nil:
		return u.err
	case u.file == nil:
		return errEnded(u.path)
	default:
		return u.ctx.Err()
	}
}

func (u *localUpload) Write(p []byte) (int, error) {
	if err := u.usable(); err != nil {
		return 0, err
	}
	n, err := u.file.Write(p)
	if err != nil {
		u.err = localError("write", u.path, err)
		return n, u.err
	}
	u.size += int64(n)
	// Stopping at a whole step leaves alone the page that the next write changes.
	if end := u.size - u.size%writeBackStep; end > u.writtenBack {
		startWriteBack(u.file.Fd(), u.writtenBack, end-u.writtenBack)
		u.writtenBack = end
	}
	return n, nil
}

func (u *localUpload) Commit() error {
	defer u.Abort()
	if err := u.usable(); err != nil {
		return err
	}
	if err := u.publish(); err != nil {
		u.err = localError("write", u.path, err)
	}
	return u.err
}

func (u *localUpload) publish() error {
	if err := u.file.Sync(); err != nil {
		return err
	}
	if err := u.file.Close(); err != nil {
		return err
	}
	if err := u.disk.Rename(u.file.Name(), u.path); err != nil {
		return err
	}
	u.file = nil
	return disk.SyncFolder(u.disk, filepath.Dir(u.path))
}

func (u *localUpload) Abort() {
	if u.file == nil {
		return
	}
	u.file.Close()
	_ = u.disk.Remove(u.file.Name()) // Tidy takes what this leaves.
	u.file = nil
}
