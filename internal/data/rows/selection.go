package rows

import (
	"slices"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Selection says what a scan of a table reads. The zero value is all of the table as it is now.
type Selection struct {
	SnapshotID string
	// Columns, if not empty, are the field ids of the only top-level columns to read. They come in the table's order.
	Columns []int
	// Narrow takes the place of Columns for a caller that must see the table's columns first. It returns some of them, in
	// their order and perhaps without some fields of their structs.
	Narrow func(columns schema.Schema) (schema.Schema, error)
	// Skip, if set, is asked after Narrow whether a file need not be read.
	Skip func(file *datafile.Live) bool
	// AsMirrored has a PostgreSQL table give its infinities as a commit.Spec that is Mirrored has them, and text forms in UTC.
	AsMirrored bool
}

// Of returns the columns to read.
func (s Selection) Of(columns schema.Schema) (schema.Schema, error) {
	if s.Narrow != nil {
		return s.Narrow(columns)
	}
	return slices.DeleteFunc(slices.Clone(columns), func(column schema.Field) bool {
		return len(s.Columns) > 0 && !slices.Contains(s.Columns, column.ID)
	}), nil
}
