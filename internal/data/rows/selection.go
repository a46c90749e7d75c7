package rows

import "slices"

// Selection says what a scan of a table reads. The zero value is all of the table as it is now.
type Selection struct {
	SnapshotID string
	// Columns, if not empty, are the field ids of the only top-level columns to read. They come in the table's order.
	Columns []int
}

// Has reports whether a top-level column is read.
func (s Selection) Has(id int) bool { return len(s.Columns) == 0 || slices.Contains(s.Columns, id) }
