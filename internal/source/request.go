package source

import (
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Request tells Discover what is settled already. The pipeline stores it with the stream, as this JSON.
type Request struct {
	// Known are the columns of the table or of --schema. Their types win over any guess.
	Known schema.Schema `json:"known,omitempty"`
	// Grow lets the input add columns and widen known ones: the table is new, or --evolve was given.
	// Without it, a column that Known lacks is an error.
	Grow bool `json:"grow,omitempty"`
	// Types settles the type of a new column, by its name in the table or in the input.
	Types map[string]schema.Type `json:"types,omitempty"`
	// Naming matches the input's names to the table's.
	Naming schema.Naming `json:"naming"`
	// Whole asks for the answer that reading all of the input gives, and not a sample's.
	Whole bool `json:"whole,omitempty"`
	// TruncateNanos cuts times to microseconds. Without it a value with more digits is a bad row.
	TruncateNanos bool `json:"truncate_nanos,omitempty"`
}

// Merge returns the columns to load, given the input's own names and types: Known, followed by any new ones.
// Types that are still Unknown stay so, for later input to settle; the last step of Discover is schema.Settle.
func (r Request) Merge(input schema.Schema) (schema.Schema, error) {
	return r.Naming.Merge(r.Known, input, schema.Growth{Allowed: r.Grow, Types: r.Types})
}
