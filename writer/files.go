package writer

import (
	"context"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/staging"
)

// FilesConfig says where and how Files writes.
type FilesConfig struct {
	Storage staging.Storage
	// Prefix starts each file's location, which goes on with "-00001.parquet", "-00002.parquet" and so on.
	Prefix string
	// Schema has field ids.
	Schema schema.Schema
	// Partition splits the rows. To write delete files, or the files of one known partition, leave it empty
	// and set Content, SpecID and Partition on the result.
	Partition partition.Spec
	// Properties are the table's.
	Properties map[string]string
	// Limits may be nil, for the defaults.
	Limits *resource.Limits
}

// Files writes rows as table files, keeping their order within each partition. It trusts that they fit the schema.
//
// It is not safe for concurrent use. The first error sticks, and frees all that Abort does.
type Files interface {
	// Write adds a batch, of which it keeps nothing. A nil column is written as NULLs.
	Write(ctx context.Context, batch *rows.Batch) error
	// Finish makes the files durable and returns them in the order of their names. No rows make no file.
	// It can be called again, with the same result.
	Finish(ctx context.Context) ([]datafile.File, error)
	// Abort discards the uploads under way. Files that are complete stay in storage, for gc to find.
	// It does nothing after Finish, so it can be deferred.
	Abort()
}
