package commit

import (
	"context"
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// ValueChecker is a Target whose columns refuse some values of their schema types.
type ValueChecker interface {
	// CheckValues does no I/O.
	CheckValues(spec *Spec) ValueCheck
}

// ValueCheck lists each value of a stream's batch that the target would refuse, under its top-level column.
// Unless it is to be thorough it leaves to the commit those that would cost a round trip. It is safe for concurrent use.
type ValueCheck func(ctx context.Context, batch *rows.Batch, thorough bool) ([]rows.BadRow, error)

// InputSchema is what a stream's input may have: its columns, followed by those that the table generates.
func (s *Spec) InputSchema() schema.Schema { return slices.Concat(s.Schema, s.Table.Generated) }

// Writable returns some columns without those that the table generates.
func (t *Table) Writable(columns schema.Schema) schema.Schema {
	return slices.DeleteFunc(slices.Clone(columns), func(column schema.Field) bool { return t.Generated.Index(column.Name) >= 0 })
}
