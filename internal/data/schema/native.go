package schema

import (
	"cmp"
	"strings"
)

// HoldsJSON reports whether a string, or each string of a list, is the text of a JSON document.
func (f Field) HoldsJSON() bool {
	name := strings.TrimSuffix(cmp.Or(f.NativeBase, f.Native), "[]")
	return name == "jsonb" || name == "json"
}

// AsDocument returns the field as one that holds JSON documents of any shape, in PostgreSQL's jsonb.
func (f Field) AsDocument() Field {
	f.Type, f.Native, f.NativeBase = Of(String), "jsonb", ""
	f.Origin.Guessed, f.Origin.Untyped = false, false
	return f
}

// NeedsDocument reports whether PostgreSQL holds values of the type as JSON: all that nest, but for lists of scalars.
func (t Type) NeedsDocument() bool {
	return t.Kind.Nested() && (t.Kind != List || t.Fields[0].Type.Kind.Nested())
}

// TakesDocument reports whether the field stores values of a nested type as their JSON.
func (f Field) TakesDocument(from Type) bool {
	return from.Kind.Nested() && f.Type.Kind == String && f.HoldsJSON()
}
