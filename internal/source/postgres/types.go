package postgres

import (
	"cmp"
	"strings"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
)

// native returns the Native for a column that has the source's type.
func (s *Source) native(index int) string {
	if name := s.identities[index].Type; s.to.NativeTypes && name != pgcopy.TypeFor(s.columns[index].Type).Declared {
		return name
	}
	return ""
}

func nativeOf(column *schema.Field) string {
	return cmp.Or(column.NativeBase, column.Native, pgcopy.TypeFor(column.Type).Declared)
}

// unqualified drops a type's schema, which the target's search path may hide.
func unqualified(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// isText tells a string from a PostgreSQL column that only travels as one.
func isText(field *schema.Field) bool {
	native := nativeOf(field)
	return field.Type.Kind == schema.String && (native == "text" || strings.HasPrefix(native, "character"))
}

// isNumeric reports whether a field is a PostgreSQL table's plain numeric.
func isNumeric(field *schema.Field) bool { return nativeOf(field) == "numeric" }

func castExists(from, to schema.Type) bool {
	_, err := convert.NewCast("", from, to, convert.Options{})
	return err == nil
}

func isZoned(a, b schema.Type) bool {
	from, to := leafType(a).Kind, leafType(b).Kind
	return a.Kind.Nested() == b.Kind.Nested() &&
		(from == schema.Timestamp && to == schema.Timestamptz || from == schema.Timestamptz && to == schema.Timestamp)
}

// holds reports whether every value of one type converts exactly to another.
func holds(to, from schema.Type) bool {
	if to.Kind == schema.List && from.Kind == schema.List {
		return holds(to.Fields[0].Type, from.Fields[0].Type)
	}
	whole := map[schema.Kind]int{schema.Int: 10, schema.Long: 19, schema.Decimal: from.Precision - from.Scale}
	switch digits, isExact := whole[from.Kind]; to.Kind {
	case schema.String:
		return from.Kind != schema.Binary && from.Kind != schema.Fixed
	case schema.Decimal:
		return isExact && to.Scale >= from.Scale && to.Precision-to.Scale >= digits
	default:
		return to.Equal(from) || from.WidensTo(to) || from.Kind == schema.Int && to.Kind == schema.Double || from.Kind == schema.Date && to.Kind == schema.Timestamp
	}
}

// leafOf returns a list's element, and any other field as it is.
func leafOf(field *schema.Field) *schema.Field {
	if field.Type.Kind == schema.List {
		return &field.Type.Fields[0]
	}
	return field
}

func leafType(t schema.Type) schema.Type { return leafOf(&schema.Field{Type: t}).Type }

func withLeaf(t, leaf schema.Type) schema.Type {
	changed := schema.Schema{{Type: t}}.Clone()
	leafOf(&changed[0]).Type = leaf
	return changed[0].Type
}
