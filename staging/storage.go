// Package staging keeps durable objects in a local folder or on S3. Storage is the contract that each of them meets,
// and New returns one that picks between them by a location's scheme.
//
// It is a part of Lakeload's engine. Jobs that load data use package bulkload.
package staging

import (
	"context"
	"io"
	"time"

	"github.com/lakeload/lakeload/internal/sys/disk"
)

// Storage holds objects that are written once. It is safe for concurrent use.
//
// A location is an absolute path, a file:// URL or an s3:// URL. It is taken literally and never percent-decoded,
// as other Iceberg engines take it. The error for a missing object matches fs.ErrNotExist.
type Storage interface {
	// Create starts an object, which replaces any of that name once it is committed.
	Create(ctx context.Context, location string) (Upload, error)
	// Open opens an object, whose reads end when ctx does.
	Open(ctx context.Context, location string) (Object, error)
	Stat(ctx context.Context, location string) (Info, error)
	// List visits every object below a folder, at any depth, in no set order. A missing folder is empty.
	List(ctx context.Context, folder string, visit func(Info) error) error
	// Delete removes objects for good. One that is missing is no error.
	Delete(ctx context.Context, locations ...string) error
	// Purge deletes an object and its unfinished uploads, in a folder where others may be uploading.
	Purge(ctx context.Context, location string) error
	// Tidy removes what unfinished uploads left below a folder before a time, and folders that are empty.
	Tidy(ctx context.Context, folder string, before time.Time) error
}

// Upload is an object being written. Nobody can open it until Commit.
type Upload interface {
	io.Writer
	// Commit makes the object whole and durable: after a nil error it survives a power loss.
	// After another, the object is either whole or absent.
	Commit() error
	// Abort discards the upload. It does nothing after Commit, so it can be deferred.
	Abort()
}

// Object is an open object. ReadAt is safe for concurrent use.
type Object interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Info describes an object.
type Info struct {
	// Location is spelled as the caller spelled the location or folder.
	Location string
	Size     int64
	Modified time.Time
	// Version changes whenever the content does. It is the ETag on S3, and empty for a local file.
	Version string
	// Linked says that List came to a local file through a symbolic link below its folder.
	Linked bool
}

// Options overrides the local file system, and the AWS SDK's own settings for S3. The zero value overrides nothing.
type Options struct {
	Disk   disk.FS
	Region string
	// Endpoint is the URL of an S3-compatible server, which is addressed in path style.
	Endpoint string
	// Credentials is called on first use, and again shortly before its last answer expires.
	Credentials func(context.Context) (Credentials, error)
}

// Credentials sign requests to S3.
type Credentials struct {
	AccessKeyID     string
	SecretAccessKey string
	SessionToken    string
	// Expires is zero if they never do.
	Expires time.Time
}
