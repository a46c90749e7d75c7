package schema

import (
	"fmt"
	"strings"
)

// WalkPaths is Walk that also gives each field's short path, by which Iceberg finds it too. That leaves out
// "element" and "value" where they are structs.
func (s Schema) WalkPaths(visit func(path, short string, field *Field)) {
	s.walkPaths("", "", Struct, visit)
}

func (s Schema) walkPaths(prefix, shortPrefix string, parent Kind, visit func(path, short string, field *Field)) {
	for i := range s {
		field := &s[i]
		path, short := prefix+field.Name, shortPrefix+field.Name
		visit(path, short, field)
		below := short + "."
		if field.Type.Kind == Struct && (parent == List || parent == Map && i == 1) {
			below = shortPrefix
		}
		Schema(field.Type.Fields).walkPaths(path+".", below, field.Type.Kind, visit)
	}
}

// Leaves counts the fields, at every depth, that are not nested.
func (s Schema) Leaves() (count int) {
	for _, field := range s {
		if count += Schema(field.Type.Fields).Leaves(); !field.Type.Kind.Nested() {
			count++
		}
	}
	return count
}

// Lower is the same for two names that Java or Python makes the same in lower case.
func Lower(name string) string {
	// They keep the dot of İ, and choose between the two sigmas by the place in the word.
	return strings.ReplaceAll(strings.ToLower(strings.ReplaceAll(name, "İ", "i\u0307")), "ς", "σ")
}

// AvroName escapes what Avro does not allow in a name, in Iceberg's way.
func AvroName(name string) string {
	var escaped strings.Builder
	for i, r := range name {
		switch digit := r >= '0' && r <= '9'; {
		case digit && i == 0:
			escaped.WriteString("_" + string(r))
		case digit, r == '_', r >= 'a' && r <= 'z', r >= 'A' && r <= 'Z':
			escaped.WriteRune(r)
		default:
			fmt.Fprintf(&escaped, "_x%X", r)
		}
	}
	return escaped.String()
}
