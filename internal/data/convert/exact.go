package convert

import "github.com/lakeload/lakeload/internal/data/schema"

// NewExactCast is NewRetype for an input's rows: each value that would change makes a bad row.
func NewExactCast(path string, from, to schema.Type) Cast { return exactCast(path, from, to) }
