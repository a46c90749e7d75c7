// Package disk is the local file system as a lake uses it, and the rules that make folders durable.
// It is an interface so that a test can stop a process at any call, and cut the power there.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// FS returns the errors that package os does.
type FS interface {
	// Create makes a file that does not exist yet.
	Create(path string) (File, error)
	// Open opens a file or a folder, to read or sync it.
	Open(path string) (File, error)
	Stat(path string) (fs.FileInfo, error)
	ReadDir(path string) ([]fs.DirEntry, error)
	Mkdir(path string) error
	Rename(from, to string) error
	Remove(path string) error
	// Rmdir fails on anything but an empty folder, which Remove does not: it also takes a link to one.
	Rmdir(path string) error
}

// File is the part of os.File that a lake needs.
type File interface {
	io.WriteCloser
	io.ReaderAt
	Name() string
	Fd() uintptr
	Stat() (fs.FileInfo, error)
	Readdirnames(n int) ([]string, error)
	Sync() error
}

// OrOS returns the operating system's FS in place of nil.
func OrOS(given FS) FS {
	if given == nil {
		return system{}
	}
	return given
}

// IsFull reports whether a write failed for lack of space, or at a quota or a limit on the size of files.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

type system struct{}

func (system) Create(path string) (File, error) {
	return asFile(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666))
}

func (system) Open(path string) (File, error)             { return asFile(os.Open(path)) }
func (system) Stat(path string) (fs.FileInfo, error)      { return os.Stat(path) }
func (system) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }
func (system) Mkdir(path string) error                    { return os.Mkdir(path, 0o777) }
func (system) Rename(from, to string) error               { return os.Rename(from, to) }
func (system) Remove(path string) error                   { return os.Remove(path) }
func (system) Rmdir(path string) error                    { return syscall.Rmdir(path) }

func asFile(file *os.File, err error) (File, error) {
	if err != nil {
		return nil, err
	}
	return file, nil
}
