package source

import (
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
)

// Request tells Discover what is settled already.
type Request struct {
	// Known are the columns of the table or of --schema. Their types win over the input's.
	Known schema.Schema
	// Grow lets the input add columns and widen known ones: the table is new, or --evolve was given.
	// Without it, a column that Known lacks is an error.
	Grow bool
	schema.Mapping
	// Whole asks for the answer that reading all of the input gives, and not a sample's.
	Whole bool
	// TruncateNanos cuts times to microseconds. Without it a value with more digits is a bad row.
	TruncateNanos bool
}

// Expected returns the known columns, followed by the transient ones, which have no type yet.
func (r Request) Expected() schema.Schema {
	expected := slices.Clip(r.Known)
	for _, name := range r.Transient {
		expected = append(expected, schema.Field{Name: name})
	}
	return expected
}

// Stored returns those of the discovered columns that the table gets.
func (r Request) Stored(columns schema.Schema) schema.Schema {
	return slices.DeleteFunc(slices.Clone(columns), func(column schema.Field) bool { return slices.Contains(r.Transient, column.Name) })
}

// Merge returns the columns to load, given the input's own names and types: Known, followed by any new ones.
// Types that are still Unknown stay so, for later input to settle; the last step of Discover is schema.Settle.
func (r Request) Merge(input schema.Schema) (schema.Schema, error) {
	return r.Naming.Merge(r.Known, input, schema.Growth{Allowed: r.Grow, Types: r.Types})
}
