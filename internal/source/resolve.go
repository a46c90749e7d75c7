package source

import (
	"context"
	"math"
	"strconv"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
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
	digits := map[string]*schema.Digits{}
	for _, conflict := range merged.Conflicts {
		if conflict.Unmeasured {
			digits[conflict.Path] = new(schema.Digits)
		}
	}
	if again, can := from.(Rereader); can && len(digits) > 0 {
		err := again.Reread(ctx, request, func(own schema.Schema, batch *rows.Batch) { measure(digits, "", merged.Columns, own, batch.Columns) })
		if err != nil {
			return nil, err
		}
		if merged, err = request.Mapping.Merge(request.Expected(), request.Grow, inputs, digits); err != nil {
			return nil, err
		}
	}
	merged.Columns = merged.Columns.Settle()
	return merged.Columns, from.Bind(ctx, request, merged)
}

// Rereader is a Source whose input can be read an extra time, so that the values of numbers can decide their type.
type Rereader interface {
	// Reread shows all rows after Discover. Each batch comes with columns that hold its values unaltered, as text if
	// need be, and that the request's mapping has named.
	Reread(ctx context.Context, request Request, visit func(columns schema.Schema, batch *rows.Batch)) error
}

// measure adds the values to the digits, which are by path in merged. The values are in columns of their own.
func measure(digits map[string]*schema.Digits, prefix string, merged, own schema.Schema, values []*rows.Column) {
	matcher := schema.Naming{Keep: true}.Matcher(merged)
	for i, column := range values {
		at, _ := matcher.Find(own[i].Name)
		if column == nil || at < 0 {
			continue
		}
		if path := prefix + merged[at].Name; column.Type.Kind.Nested() {
			measure(digits, path+".", merged[at].Type.Fields, own[i].Type.Fields, column.Children)
		} else if d := digits[path]; d != nil {
			measureNumbers(d, column)
		}
	}
}

func measureNumbers(d *schema.Digits, column *rows.Column) {
	var text []byte
	for row := range column.Len {
		if column.IsNull(row) {
			continue
		}
		text = scalar.AppendText(text[:0], column, row)
		n, length := scalar.ScanNumber(text)
		if length < len(text) {
			d.NonFinite = true
			continue
		}
		value, held := n.Double(text)
		if n.Form&^scalar.Negative == 0 && math.Abs(value) >= 1<<53 {
			// A double can print as a whole number that it is only near to.
			held = strconv.FormatFloat(value, 'f', 0, 64) == string(text)
		}
		d.Whole, d.Scale, d.PastDouble = max(d.Whole, n.Digits+n.Exponent), max(d.Scale, -n.Exponent), d.PastDouble || !held
	}
}
