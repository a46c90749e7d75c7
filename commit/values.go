package commit

import (
	"context"

	"github.com/lakeload/lakeload/internal/data/rows"
)

// ValueChecker is a Target whose columns refuse some values of their schema types.
type ValueChecker interface {
	// CheckValues does no I/O.
	CheckValues(spec *Spec) ValueCheck
}

// ValueCheck lists each value of a stream's batch that the target would refuse, under its top-level column.
// Unless it is to be thorough it leaves to the commit those that would cost a round trip. It is safe for concurrent use.
type ValueCheck func(ctx context.Context, batch *rows.Batch, thorough bool) ([]rows.BadRow, error)
