package source

import (
	"context"

	"github.com/lakeload/lakeload/commit"
)

// Locator is a Source that has several spellings, which only its server can tell to be the same.
type Locator interface {
	// Locate returns the name and the address to load under, given all of the table's checkpoints and the name that the
	// load would use. named says that the user chose that name.
	Locate(ctx context.Context, all []commit.Checkpoint, name string, named bool) (found, address string, err error)
}
