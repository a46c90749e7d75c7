package schema

import (
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/fault"
)

// Validate reports why no table could have this schema.
func (s Schema) Validate() error {
	if len(s) == 0 {
		return fault.New(fault.SchemaMismatch, "a table needs at least one column").WithHint("give the columns with --schema")
	}
	leaves := 0
	return s.validate("", 0, &leaves)
}

func (s Schema) validate(prefix string, depth int, leaves *int) error {
	if depth > MaxDepth {
		return fault.New(fault.Limit, "column %.40q nests deeper than the limit of %d", prefix, MaxDepth)
	}
	seen := make(map[string]bool, len(s))
	for _, field := range s {
		path, t := prefix+field.Name, field.Type
		if !t.Kind.Nested() {
			*leaves++
		}
		switch {
		case *leaves > MaxColumns:
			return fault.New(fault.Limit, "there are more columns than the limit of %d", MaxColumns)
		case field.Name == "":
			return fault.New(fault.SchemaMismatch, "a column has no name")
		case !utf8.ValidString(field.Name):
			return fault.New(fault.SchemaMismatch, "the name of column %q is not valid UTF-8", path).WithHint("give it another with --rename")
		case seen[field.Name]:
			return fault.New(fault.SchemaMismatch, "two columns are named %q", path)
		case t.Kind == Unknown, t.Kind == Struct && len(t.Fields) == 0:
			return fault.New(fault.SchemaMismatch, "column %q has no type", path).WithHint("give it one with --type")
		case t.Kind == Decimal && (t.Precision < 1 || t.Precision > MaxPrecision || t.Scale < 0 || t.Scale > t.Precision):
			return fault.New(fault.SchemaMismatch, "column %q is %s, but a decimal has 1 to %d digits and no more after the point", path, t, MaxPrecision)
		case t.Kind == Fixed && t.Length < 1:
			return fault.New(fault.SchemaMismatch, "column %q is %s, but the length must be positive", path, t)
		case t.Length > MaxFixedLength:
			return fault.New(fault.Limit, "column %q is %s, which is longer than the limit of %d bytes", path, t, MaxFixedLength).WithHint("use binary")
		}
		seen[field.Name] = true
		if t.Kind.Nested() {
			if err := Schema(t.Fields).validate(path+".", depth+1, leaves); err != nil {
				return err
			}
		}
	}
	return nil
}
