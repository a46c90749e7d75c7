package convert

import (
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// Choose is Choice.Choose, but refuses two fields that flattening gives one name.
func Choose(choice *schema.Choice, fields schema.Schema) ([]schema.Chosen, error) {
	chosen := choice.Choose(fields)
	if !slices.ContainsFunc(chosen, func(c schema.Chosen) bool { return len(c.From) > 1 }) {
		return chosen, nil
	}
	taken := make(map[string][]int, len(chosen))
	for _, c := range chosen {
		if first, clash := taken[c.Name]; clash && len(first)+len(c.From) > 2 {
			other, nested := first, c.From
			if len(nested) == 1 {
				other, nested = nested, other
			}
			path := pathOf(fields, nested)
			return nil, fault.New(fault.SchemaMismatch, "with --flatten, %q and %q would both be column %q", pathOf(fields, other), path, c.Name).
				WithHint("give one another name, as with --rename %s", shell.Join(path+"="+c.Name+"_2"))
		}
		taken[c.Name] = c.From
	}
	return chosen, nil
}

// MarkHashed returns the columns with a mark on each field that the choice hashes, which its table may not have yet.
func (o Options) MarkHashed(columns schema.Schema) schema.Schema {
	for i, path := range o.Choice.Texts(schema.Hashed) {
		if i == 0 {
			columns = columns.Clone()
		}
		if field, _, _ := o.Naming.Lookup(columns, path); field != nil {
			field.Origin.Hashed = "soon"
		}
	}
	return columns
}

// partCast is NewCast, but gives a field that is hashed the text for that.
func partCast(path string, from schema.Type, to schema.Field, options Options) (Cast, error) {
	if to.Origin.Hashed != "" && to.Type.Kind == schema.String && (from.Kind == schema.Binary || from.Kind == schema.Fixed || from.Numeral || isNumber(from)) {
		return HashableCast(path, from), nil
	}
	return NewCast(path, from, to.Type, options)
}

func pathOf(fields schema.Schema, positions []int) string {
	names := make([]string, len(positions))
	for i, position := range positions {
		names[i], fields = fields[position].Name, fields[position].Type.Fields
	}
	return strings.Join(names, ".")
}

// masked returns the fields with no type for those that are not chosen, so that they are read as NULLs.
func masked(fields schema.Schema, chosen []schema.Chosen) schema.Schema {
	kept := make(schema.Schema, len(fields))
	for _, c := range chosen {
		from, to := fields, kept
		for _, position := range c.From[:len(c.From)-1] {
			inner := from[position].Type.Fields
			if to[position].Type.Kind == schema.Unknown {
				to[position] = schema.Field{Name: from[position].Name, Type: schema.StructOf(make(schema.Schema, len(inner))...)}
			}
			from, to = inner, to[position].Type.Fields
		}
		last := c.From[len(c.From)-1]
		if to[last] = from[last]; c.Parts != nil {
			to[last].Type.Fields = masked(from[last].Type.Fields, c.Parts)
		}
	}
	return kept
}
