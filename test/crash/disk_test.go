//go:build linux

package crash

import (
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/lakeload/lakeload/internal/sys/disk"
)

// mortalDisk is the disk as a process sees it.
type mortalDisk struct{ *process }

var realDisk = disk.OrOS(nil)

func (d mortalDisk) open(verb, path string, after weight, open func(string) (disk.File, error)) (disk.File, error) {
	var file disk.File
	err := d.call(verb+path, after, func() (err error) { file, err = open(path); return err })
	if err == nil {
		return mortalFile{file, d.process}, nil
	}
	if file != nil {
		file.Close()
	}
	return nil, err
}

func (d mortalDisk) Create(path string) (disk.File, error) {
	return d.open("create ", path, changed, realDisk.Create)
}

func (d mortalDisk) Open(path string) (disk.File, error) {
	return d.open("open ", path, idle, realDisk.Open)
}

func (d mortalDisk) Stat(path string) (info fs.FileInfo, err error) {
	err = d.call("stat "+path, idle, func() (err error) { info, err = realDisk.Stat(path); return err })
	return info, err
}

func (d mortalDisk) ReadDir(path string) (entries []fs.DirEntry, err error) {
	err = d.call("list "+path, idle, func() (err error) { entries, err = realDisk.ReadDir(path); return err })
	return entries, err
}

func (d mortalDisk) Mkdir(path string) error {
	return d.call("mkdir "+path, changed, func() error { return realDisk.Mkdir(path) })
}

func (d mortalDisk) Rename(from, to string) error {
	return d.call("rename to "+to, changed, func() error { return realDisk.Rename(from, to) })
}

func (d mortalDisk) Remove(path string) error {
	return d.call("remove "+path, changed, func() error { return realDisk.Remove(path) })
}

func (d mortalDisk) Rmdir(path string) error {
	return d.call("rmdir "+path, changed, func() error { return realDisk.Rmdir(path) })
}

// mortalFile has no points in its reads, which are a part of the call that opened it.
type mortalFile struct {
	disk.File
	process *process
}

func (f mortalFile) Write(data []byte) (n int, err error) {
	err = f.process.call("write "+f.Name(), changed, func() (err error) { n, err = f.File.Write(data); return err })
	return n, err
}

func (f mortalFile) Sync() error {
	// The rejects file gets there by a link, which passes no FS and so has no point of its own.
	if strings.HasSuffix(f.Name(), filepath.Dir(rejectsFile)) {
		return f.process.sync(durable, f.Name())
	}
	return f.process.sync(unsynced, f.Name())
}
