package source

import (
	"context"

	"github.com/lakeload/lakeload/internal/data/schema"
)

// Resolve finds the columns that a planned source is read into, and binds the source to them. The source reports the
// input's columns, the request's mapping gives them their names and chosen types, and the table's columns take them in.
// The answer is the same for the same plan and request.
func Resolve(ctx context.Context, from Source, request Request) (schema.Schema, error) {
	inputs, err := from.Discover(ctx, request)
	if err != nil {
		return nil, err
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
	if measurer, can := from.(Measurer); can && len(values) > 0 {
		if err := measurer.Measure(ctx, request, merged.Columns.Settle(), values); err != nil {
			return nil, err
		}
		if merged, err = request.Mapping.Merge(request.Expected(), request.Grow, inputs, values); err != nil {
			return nil, err
		}
	}
	merged.Columns = merged.Columns.Settle()
	if request.Merged != nil {
		request.Merged(inputs, merged)
	}
	return merged.Columns, from.Bind(ctx, request, merged)
}

// Measurer is a Source whose input can be read an extra time, so that a column's values can decide its type.
type Measurer interface {
	// Measure fills in the values, which are by path in the merged columns. It comes after Discover.
	Measure(ctx context.Context, request Request, merged schema.Schema, values map[string]*schema.Values) error
}
