package source

import (
	"context"

	"github.com/lakeload/lakeload/internal/data/rows"
)

// Sifter is a Source that can leave out its broken files. Both methods come after a load has failed, and report whether
// they found any. The source must then be planned again.
type Sifter interface {
	// Sift looks for the files that cannot be read into the request's columns, whatever the others hold. Once there are
	// none, it looks for those that the failure is about.
	Sift(ctx context.Context, request Request, maxBadRows int64, failure error) (found bool, err error)
	// Try reads each file into the columns of the latest Bind, and looks for those whose rows the judge refuses.
	Try(ctx context.Context, maxBadRows int64, judge Judge) (found bool, err error)
}

// Judge counts the bad rows of a batch. It refuses one that has more than are tolerated, or cannot be loaded at all.
type Judge func(batch *rows.Batch, tolerated int64) (bad int64, err error)

// SkippedFile is one that a Sifter has left out. Its JSON is a stored format.
type SkippedFile struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// Cause is kept for the first files only.
	Cause string `json:"cause,omitempty"`
}
