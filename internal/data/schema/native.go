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
