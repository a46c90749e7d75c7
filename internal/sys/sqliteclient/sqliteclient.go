// Package sqliteclient holds what the state store and the catalog share in using SQLite: how a file is opened, and
// what the driver's errors mean.
package sqliteclient

import (
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// Source names the file at an absolute path for the "sqlite" driver. synchronous is a value of the pragma of that name.
// SQLite's own wait for a lock cannot be interrupted, so it is short, and callers try again while IsTransient.
func Source(path string, create bool, synchronous string) string {
	mode := "rw"
	if create {
		mode = "rwc"
	}
	source := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "mode=" + mode + "&_txlock=immediate&_pragma=busy_timeout(250)&_pragma=synchronous(" + synchronous + ")&_pragma=fullfsync(1)",
	}
	return source.String()
}

// Code is the primary result code of an error, or 0 if it is not from SQLite.
func Code(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

// IsTransient reports whether another connection was in the way.
func IsTransient(err error) bool {
	code := Code(err)
	return code == sqlite3.SQLITE_BUSY || code == sqlite3.SQLITE_LOCKED || code == sqlite3.SQLITE_PROTOCOL
}

// IsMissingTable goes by the message, since SQLite has no code for it.
func IsMissingTable(err error) bool { return strings.Contains(err.Error(), "no such table") }
