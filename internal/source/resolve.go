package source

import (
	"context"
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// Resolve finds the columns that a planned source is read into, and binds the source to them. The source reports the
// input's columns, the request's mapping gives them their names and chosen types, and the table's columns take them in.
// The answer is the same for the same plan and request.
func Resolve(ctx context.Context, from Source, request Request) (schema.Schema, error) {
	request.Known = request.AsDocuments(request.Known)
	request.NoteDotted(request.Known)
	inputs, err := from.Discover(ctx, request)
	if err != nil {
		return nil, err
	}
	// A reader that forgot to ask would store what is to be left out.
	if request.Choice != nil && !request.Choice.SawNames() && slices.ContainsFunc(inputs, func(in schema.Input) bool { return len(in.Columns) > 0 && !in.Derived }) {
		return nil, fault.New(fault.Internal, "the source has not applied the choice of columns")
	}
	if len(request.Naming.Renames)+len(request.Types) > 0 {
		named := slices.Clone(request.Known)
		for _, input := range inputs {
			named = append(named, input.Columns...)
		}
		if request.NoteDotted(named) {
			return Resolve(ctx, from, request)
		}
	}
	merged, err := request.Merge(inputs...)
	if err != nil {
		return nil, err
	}
	values := map[string]*schema.Values{}
	for _, conflict := range merged.Conflicts {
		if conflict.Unmeasured {
			values[conflict.Path] = new(schema.Values)
		}
	}
	for path, grows := range merged.Unmeasured {
		// If the type may well stay, a value that does not fit asks for the whole input.
		if grows || request.Whole {
			values[path] = new(schema.Values)
		}
	}
	if measurer, can := from.(Measurer); can && len(values) > 0 {
		if err := measurer.Measure(ctx, request, merged.Columns.Settle(), values); err != nil {
			return nil, err
		}
		if merged, err = request.Mapping.Merge(request.Expected(), request.Grow, inputs, values, request.Table); err != nil {
			return nil, err
		}
	}
	merged.Columns = merged.Columns.Settle()
	if known := request.Known.Clone(); keepGuesses(known, merged.Columns) {
		// A sample cannot show that the old types will do.
		if !request.Whole {
			return nil, ErrGuessWrong
		}
		request.Known = known
		return Resolve(ctx, from, request)
	}
	known, err := request.withoutFilled(merged.Columns)
	if err != nil {
		return nil, err
	}
	if known != nil {
		request.Known = known
		return Resolve(ctx, from, request)
	}
	if merged.Columns = request.AsDocuments(merged.Columns); request.Merged != nil {
		request.Merged(inputs, merged)
	}
	if err := request.markEpochs(merged.Columns); err != nil {
		return nil, err
	}
	if err := from.Bind(ctx, request, merged); err != nil {
		return nil, err
	}
	merged.Columns.Remember(inputs)
	if follower, follows := from.(Follower); follows {
		follower.Record(merged.Columns)
	}
	return merged.Columns, nil
}

// keepGuesses is for fields that have a type, but are marked Untyped to be guessed anew. One for which the input has no value keeps
// its type, and one that nests as before keeps its parts and their ids. It reports whether it changed any of the known fields.
func keepGuesses(known, merged schema.Schema) (changed bool) {
	for i := range known {
		field, now := &known[i], schema.Field{}
		if at := merged.Index(field.Name); at >= 0 {
			now = merged[at]
		}
		unseen := now.Type.Kind == schema.Unknown || now.AwaitsType()
		nests := field.Type.Kind.Nested() && field.Type.Kind == now.Type.Kind
		if field.Origin.Untyped && field.Type.Kind != schema.String && (unseen || nests) {
			field.Origin.Untyped, changed = false, true
		}
		if unseen || nests {
			changed = keepGuesses(field.Type.Fields, now.Type.Fields) || changed
		}
	}
	return changed
}

// withoutFilled looks in the table for values of the fields that are to take their first type. Any writer may have filled
// one, which is then a guessed string. It returns the known columns with that mended, or nil if there is nothing to mend.
func (r Request) withoutFilled(merged schema.Schema) (schema.Schema, error) {
	awaiting := map[int]bool{}
	r.Known.Walk(func(_ string, field *schema.Field) { awaiting[field.ID] = field.ID != 0 && field.AwaitsType() })
	var typed []schema.Field
	merged.Walk(func(_ string, field *schema.Field) {
		if awaiting[field.ID] && field.Type.Kind != schema.String {
			typed = append(typed, *field)
		}
	})
	if len(typed) == 0 {
		return nil, nil
	}
	filled, err := r.Table.Misfits(typed)
	if len(filled) == 0 || err != nil {
		return nil, err
	}
	known := r.Known.Clone()
	known.Walk(func(_ string, field *schema.Field) {
		if slices.Contains(filled, field.ID) {
			field.Origin.Untyped, field.Origin.Fieldless = false, false
		}
	})
	return known, nil
}

// Measurer is a Source whose input can be read an extra time, so that a column's values can decide its type.
type Measurer interface {
	// Measure fills in the values, which are by path in the merged columns. It comes after Discover.
	Measure(ctx context.Context, request Request, merged schema.Schema, values map[string]*schema.Values) error
}
