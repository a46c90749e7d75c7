package staging

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/disk"
)

// local keeps objects as files.
type local struct{ disk disk.FS }

// localPath takes a bare path, file:/path (as Hadoop writes it) or file:///path.
func localPath(location string) (string, error) {
	path, isURL := strings.CutPrefix(location, "file:")
	if !isURL {
		return location, nil
	}
	if rest, hasHost := strings.CutPrefix(path, "//"); hasHost {
		path = rest
		if strings.HasPrefix(rest, "localhost/") {
			path = rest[len("localhost"):]
		}
	}
	// Windows spells C:\lake as file:///C:/lake.
	if drive := strings.TrimPrefix(path, "/"); filepath.VolumeName(drive) != "" {
		path = drive
	}
	if !filepath.IsAbs(path) {
		return "", fault.New(fault.Usage, "a file URL needs an absolute path on this machine").
			At(location).WithHint("write it like file:///data/lake")
	}
	return filepath.FromSlash(path), nil
}

// localError explains a failure of the file system, and keeps it as the cause.
func localError(verb, path string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	} else if linkError, ok := errors.AsType[*os.LinkError](err); ok {
		err = linkError.Err
	}
	code, hint := fault.Unavailable, ""
	switch {
	case errors.Is(err, fs.ErrNotExist):
		code = fault.NotFound
	case disk.IsFull(err):
		hint = "the disk is full or over its limit: free some space (loader gc removes what failed loads left), or use another disk"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		code, hint = fault.Denied, "check the permissions of the file and its folders"
	case errors.Is(err, syscall.EMFILE):
		hint = "raise the limit of open files (ulimit -n)"
	}
	return fault.New(code, "cannot %s: %w", verb, err).At(path).WithHint("%s", hint)
}

func (l local) Open(ctx context.Context, location string) (Object, error) {
	// Asking first keeps a named pipe from blocking the call.
	if _, err := l.Stat(ctx, location); err != nil {
		return nil, err
	}
	path, err := localPath(location)
	if err != nil {
		return nil, err
	}
	file, err := l.disk.Open(path)
	if err != nil {
		return nil, localError("open", path, err)
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, localError("open", path, err)
	}
	return &localObject{ctx: ctx, file: file, size: info.Size()}, nil
}

func (l local) Stat(ctx context.Context, location string) (Info, error) {
	path, err := localPath(location)
	if err != nil {
		return Info{}, err
	}
	if err := ctx.Err(); err != nil {
		return Info{}, err
	}
	info, err := l.disk.Stat(path)
	switch {
	case errors.Is(err, syscall.ENOTDIR):
		return Info{}, localError("open", path, syscall.ENOENT)
	case err != nil:
		return Info{}, localError("open", path, err)
	case info.IsDir():
		// A folder is no object on S3 either.
		return Info{}, fault.New(fault.NotFound, "%w: this is a folder", fs.ErrNotExist).At(path)
	case !info.Mode().IsRegular():
		return Info{}, fault.New(fault.Unsupported, "this is not a regular file").At(path).WithHint("pass it on standard input")
	}
	return Info{Location: location, Size: info.Size(), Modified: info.ModTime()}, nil
}

func (l local) List(ctx context.Context, folder string, visit func(Info) error) error {
	path, err := localPath(folder)
	if err != nil {
		return err
	}
	return l.listFolder(ctx, path, asFolder(folder), nil, visit)
}

// listFolder follows symbolic links, except one that leads back to an ancestor.
func (l local) listFolder(ctx context.Context, path, prefix string, ancestors []fs.FileInfo, visit func(Info) error) error {
	self, err := l.disk.Stat(path)
	if err != nil {
		return unlessMissing("list", path, err)
	}
	if !self.IsDir() || slices.ContainsFunc(ancestors, func(a fs.FileInfo) bool { return os.SameFile(a, self) }) {
		return nil
	}
	entries, err := l.disk.ReadDir(path)
	if err != nil {
		return unlessMissing("list", path, err)
	}
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		child := filepath.Join(path, entry.Name())
		info, err := l.disk.Stat(child)
		visit := visit
		if entry.Type()&fs.ModeSymlink != 0 {
			visit = linked(visit)
		}
		switch {
		case err != nil:
			err = unlessMissing("list", child, err)
		case info.IsDir():
			err = l.listFolder(ctx, child, prefix+entry.Name()+"/", append(ancestors, self), visit)
		case info.Mode().IsRegular() && !strings.HasPrefix(entry.Name(), unfinishedPrefix):
			err = visit(Info{Location: prefix + entry.Name(), Size: info.Size(), Modified: info.ModTime()})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func linked(visit func(Info) error) func(Info) error {
	return func(info Info) error {
		info.Linked = true
		return visit(info)
	}
}

func unlessMissing(verb, path string, err error) error {
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return localError(verb, path, err)
}

type localObject struct {
	ctx  context.Context
	file disk.File
	size int64
}

func (o *localObject) ReadAt(p []byte, offset int64) (int, error) {
	if err := o.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := o.file.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		err = localError("read", o.file.Name(), err)
	}
	return n, err
}

func (o *localObject) Size() int64 { return o.size }

func (o *localObject) Close() error { return o.file.Close() }
