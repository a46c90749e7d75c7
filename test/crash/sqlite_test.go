//go:build linux

package crash

import (
	"path/filepath"
	"strings"
	"sync"
	"unsafe"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

// SQLite is watched from below, in its file layer (https://sqlite.org/vfs.html). There a transaction starts and ends
// with a lock, and a sync happens only if SQLite's own settings ask for one.

// Pointers are uintptrs here, as in all of the translated C.
type (
	openMethod = func(tls *libc.TLS, vfs, name, file uintptr, flags int32, outFlags uintptr) int32
	lockMethod = func(tls *libc.TLS, file uintptr, first, count, flags int32) int32
)

var (
	realOpen openMethod
	// watchedMethods has a copy of each of SQLite's tables of methods, by the original's address.
	watchedMethods sync.Map

	// running has the process that now uses each drive, by its root, and openers the one that opened each file.
	running, openers sync.Map
)

func reinterpret[To, From any](value From) To { return *(*To)(unsafe.Pointer(&value)) }

func watchSQLite() {
	tls := libc.NewTLS()
	defer tls.Close()
	vfs := reinterpret[*sqlite3.Tsqlite3_vfs](sqlite3.Xsqlite3_vfs_find(tls, 0))
	realOpen, vfs.FxOpen = reinterpret[openMethod](vfs.FxOpen), reinterpret[uintptr](watchedOpen)
}

func watchedOpen(tls *libc.TLS, vfs, name, file uintptr, flags int32, outFlags uintptr) int32 {
	code := realOpen(tls, vfs, name, file, flags, outFlags)
	if code != sqlite3.SQLITE_OK || name == 0 {
		return code
	}
	running.Range(func(root, opener any) bool {
		if strings.HasPrefix(libc.GoString(name), root.(string)+"/") {
			opened := reinterpret[*sqlite3.TunixFile](file)
			opened.FpMethod = watched(opened.FpMethod)
			openers.Store(file, opener)
		}
		return true
	})
	return code
}

// methods starts with what SQLite reads.
type methods struct {
	sqlite3.Tsqlite3_io_methods
	realLock lockMethod
}

func watched(original uintptr) uintptr {
	made := &methods{Tsqlite3_io_methods: *reinterpret[*sqlite3.Tsqlite3_io_methods](original)}
	made.realLock = reinterpret[lockMethod](made.FxShmLock)
	made.FxShmLock, made.FxSync = reinterpret[uintptr](watchedLock), reinterpret[uintptr](watchedSync)
	kept, _ := watchedMethods.LoadOrStore(original, made)
	return reinterpret[uintptr](kept.(*methods))
}

func describe(file uintptr) (opener *process, opened *sqlite3.TunixFile, path string) {
	found, _ := openers.Load(file)
	opened = reinterpret[*sqlite3.TunixFile](file)
	return found.(*process), opened, libc.GoString(opened.FzPath)
}

// watchedLock puts points around the shared lock that every transaction holds, and after the lock of one that writes.
func watchedLock(tls *libc.TLS, file uintptr, first, count, flags int32) int32 {
	const writeLock = 0
	opener, opened, path := describe(file)
	if flags == sqlite3.SQLITE_SHM_LOCK|sqlite3.SQLITE_SHM_SHARED && !opener.pass("before", "a transaction on "+path, idle) {
		return sqlite3.SQLITE_IOERR_SHMLOCK
	}
	code := reinterpret[*methods](opened.FpMethod).realLock(tls, file, first, count, flags)
	switch {
	case flags == sqlite3.SQLITE_SHM_UNLOCK|sqlite3.SQLITE_SHM_SHARED:
		opener.pass("after", "a transaction on "+path, idle)
	case flags&sqlite3.SQLITE_SHM_UNLOCK != 0 && first == writeLock:
		opener.pass("after", "a write to "+path, changed)
	}
	return code
}

// watchedSync syncs what SQLite would: the file, and the first time for a new log also its folder.
func watchedSync(_ *libc.TLS, file uintptr, _ int32) int32 {
	opener, opened, path := describe(file)
	paths := []string{path}
	if opened.FctrlFlags&sqlite3.UNIXFILE_DIRSYNC != 0 {
		paths = append(paths, filepath.Dir(path))
		opened.FctrlFlags &^= sqlite3.UNIXFILE_DIRSYNC
	}
	if opener.sync(durable, paths...) != nil {
		return sqlite3.SQLITE_IOERR_FSYNC
	}
	return sqlite3.SQLITE_OK
}
