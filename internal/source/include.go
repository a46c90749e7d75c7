package source

import (
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// Include returns the columns so far, changed to take one more input that has types of its own, such as a file.
// It may change merged.
func (r Request) Include(merged, input schema.Schema) (schema.Schema, error) {
	positions, err := r.Naming.Matcher(merged).Match(input.Names())
	if err != nil {
		return nil, err
	}
	for i, position := range positions {
		if position < 0 {
			continue
		}
		column := &merged[position]
		_, settled := r.Types[column.Name]
		if _, settledByInputName := r.Types[input[i].Name]; !settled && !settledByInputName {
			if err := widen(column.Name, &column.Type, typeAt(r.Known, position), input[i].Type, r.Naming.Nested()); err != nil {
				return nil, err
			}
		}
	}
	r.Known = merged
	return r.Merge(input)
}

// typeAt returns Unknown for a field that was added after those given.
func typeAt(fields schema.Schema, position int) schema.Type {
	if position >= len(fields) {
		return schema.Type{}
	}
	return fields[position].Type
}

// widen makes the parts of a type that came from earlier inputs, and are not known, hold another input's values too.
func widen(path string, merged *schema.Type, known, input schema.Type, naming schema.Naming) error {
	if merged.Kind.Nested() && merged.Kind == input.Kind {
		positions, err := naming.Matcher(merged.Fields).Match(schema.Schema(input.Fields).Names())
		for i := 0; i < len(positions) && err == nil; i++ {
			if at := positions[i]; at >= 0 {
				part := &merged.Fields[at]
				err = widen(path+"."+part.Name, &part.Type, typeAt(known.Fields, at), input.Fields[i].Type, naming)
			}
		}
		return err
	}
	if known.Kind != schema.Unknown || merged.Kind == schema.Unknown || input.Kind == schema.Unknown {
		return nil
	}
	common, found := commonType(*merged, input)
	if !found {
		return fault.New(fault.SchemaMismatch, "column %q is %s here, but %s earlier in the input, and no type holds both exactly", path, input, *merged).
			WithHint("choose its type with --type or --schema, or load the two parts separately")
	}
	*merged = common
	return nil
}

// commonType returns a type that holds every value of two others.
func commonType(a, b schema.Type) (common schema.Type, found bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Equal(b), a.WidensTo(b), a.Kind == schema.Date && b.Kind == schema.Timestamp:
		return b, true
	case a.Kind == schema.Int && (b.Kind == schema.Float || b.Kind == schema.Double):
		return schema.Of(schema.Double), true
	case wholeDigits(a) >= 0 && b.Kind == schema.Decimal:
		scale := max(a.Scale, b.Scale)
		precision := max(wholeDigits(a), wholeDigits(b)) + scale
		return schema.DecimalOf(precision, scale), precision <= schema.MaxPrecision
	case a.Kind == schema.String && b.Kind == schema.UUID:
		return a, true
	case a.Kind == schema.String && b.Kind == schema.Binary, a.Kind >= schema.UUID && b.Kind <= schema.Binary:
		return schema.Of(schema.Binary), true
	default:
		return schema.Type{}, false
	}
}

// wholeDigits returns how many digits an exact number has before its point, or -1 for any other type.
func wholeDigits(t schema.Type) int {
	switch t.Kind {
	case schema.Int:
		return 10
	case schema.Long:
		return 19
	case schema.Decimal:
		return t.Precision - t.Scale
	default:
		return -1
	}
}
