package source

import (
	"slices"
	"time"

	"github.com/lakeload/lakeload/internal/data/schema"
)

// Request is what is settled before the input is looked at: the table's columns, and the mapping onto them.
type Request struct {
	// Known are the columns of the table or of --schema. Their types win over the input's.
	Known schema.Schema
	// Grow lets the input add columns and widen known ones: the table is new, or --evolve was given.
	// Without it, a column that Known lacks is an error.
	Grow bool
	schema.Mapping
	// Table answers from the table's rows. It is nil if there is no table.
	Table schema.Stored
	// Whole asks for the answer that reading all of the input gives, and not a sample's.
	Whole bool
	// TruncateNanos cuts times to microseconds. Without it a value with more digits is a bad row.
	TruncateNanos bool
	// Epochs has the unit of each field whose numbers count time since 1970, by its name or path as in Types.
	Epochs map[string]time.Duration
	// Merged, if set, is told where the inputs' columns went.
	Merged func([]schema.Input, schema.Merged)
	// Documents says that the target keeps a nested value as one JSON document, unless it is a list of scalars.
	Documents bool
	// QuotedDocuments says that a JSON string for a JSON column holds a document's text, as Debezium sends it.
	QuotedDocuments bool
	// Generated names the transient columns that the table computes itself, which no input needs to have.
	Generated []string
	// Filled names the known columns that the load fills itself, so that no input needs to have them either.
	Filled []string
	// Choice says which of the input's fields are read. Discover reports only those, and the others' values are never looked at.
	Choice *schema.Choice
}

// Expected returns the known columns, followed by the transient ones. Those have no type yet, and nor have the known fields
// that await one.
func (r Request) Expected() schema.Schema {
	expected := r.Known.Clone()
	expected.Walk(func(_ string, field *schema.Field) {
		if r.Table != nil && field.AwaitsType() {
			field.Type = schema.Type{}
		}
	})
	for _, name := range r.Transient {
		expected = append(expected, schema.Field{Name: name})
	}
	return expected
}

// Stored returns those of the discovered columns that the table gets.
func (r Request) Stored(columns schema.Schema) schema.Schema {
	return slices.DeleteFunc(slices.Clone(columns), func(column schema.Field) bool { return slices.Contains(r.Transient, column.Name) })
}

// Merge maps inputs onto the expected columns. Those that hold only NULLs are still of kind Unknown.
func (r Request) Merge(inputs ...schema.Input) (schema.Merged, error) {
	return r.Mapping.Merge(r.Expected(), r.Grow, inputs, nil, r.Table)
}

// ChoosesTypes reports whether the input may give any column its type.
func (r Request) ChoosesTypes() bool {
	chooses := r.Grow || slices.ContainsFunc(r.Known, func(column schema.Field) bool {
		return column.WasGuessed() && column.Type.Kind == schema.Decimal && r.Compares(column)
	})
	r.Expected().Walk(func(_ string, field *schema.Field) { chooses = chooses || field.Type.Kind == schema.Unknown })
	return chooses
}

// NoColumns reports whether neither the request nor the inputs have a column.
func (r Request) NoColumns(inputs []schema.Input) bool {
	return len(r.Expected()) == 0 && !slices.ContainsFunc(inputs, func(input schema.Input) bool { return len(input.Columns) > 0 })
}
