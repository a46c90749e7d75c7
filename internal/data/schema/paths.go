package schema

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Lookup finds the field that a user's dotted path means, such as "o.p", "items.price" or "items.element.price", in the
// input's spelling or the table's. A name that holds a dot wins over a nested field. The field points into the columns,
// and is nil if there is none. The path that is returned is the one that Walk gives.
func (n Naming) Lookup(columns Schema, path string) (field *Field, walked string, err error) {
	matcher := n.Matcher(columns)
	literal := slices.ContainsFunc(columns, func(f Field) bool { return f.Name == path || f.Origin.InputName == path })
	for dot := strings.LastIndexByte(path, '.'); dot >= 0 && !literal; dot = strings.LastIndexByte(path[:dot], '.') {
		parent, err := matcher.Find(path[:dot])
		if err != nil {
			return nil, "", err
		}
		if parent < 0 {
			continue
		}
		if field, walked, err = n.Inside(columns[parent]).lookupInside(columns[parent].Type, path[dot+1:]); field != nil || err != nil {
			return field, columns[parent].Name + "." + walked, err
		}
	}
	index, err := matcher.Find(path)
	if index < 0 {
		return nil, "", err
	}
	return &columns[index], columns[index].Name, nil
}

// lookupInside lets a path leave out a list's "element" and a map's "value".
func (n Naming) lookupInside(parent Type, path string) (*Field, string, error) {
	if !parent.Kind.Nested() {
		return nil, "", nil
	}
	if parent.Kind == Struct {
		return n.Lookup(parent.Fields, path)
	}
	last := parent.Fields[len(parent.Fields)-1]
	head, rest, deeper := strings.Cut(path, ".")
	part := Schema(parent.Fields).Index(head)
	// The short path goes first, since a struct in a list may have a field named "element".
	if part < 0 || last.Type.Kind == Struct {
		if field, walked, err := n.InPart(last.Name).lookupInside(last.Type, path); field != nil || err != nil || part < 0 {
			return field, last.Name + "." + walked, err
		}
	}
	if !deeper {
		return &parent.Fields[part], head, nil
	}
	field, walked, err := n.InPart(head).lookupInside(parent.Fields[part].Type, rest)
	return field, head + "." + walked, err
}

// Inside returns the naming for what a column, or a struct's field, holds. It has the renames whose paths lead there.
func (n Naming) Inside(parent Field) Naming {
	inside := n.Nested()
	for from, to := range n.Renames {
		for dot := strings.LastIndexByte(from, '.'); dot >= 0 && !slices.Contains(n.Dotted, from); dot = strings.LastIndexByte(from[:dot], '.') {
			if index, _ := n.Matcher(Schema{parent}).Find(from[:dot]); index < 0 {
				continue
			}
			if inside.Renames == nil {
				inside.Renames = map[string]string{}
			}
			// The new name may be written as a path too.
			name, found := strings.CutPrefix(to, from[:dot+1])
			if !found {
				name = strings.TrimPrefix(to, parent.Name+".")
			}
			inside.Renames[from[dot+1:]] = name
		}
	}
	return inside
}

// InPart returns the naming for a list's "element" or a map's "value", which paths may leave out.
func (n Naming) InPart(name string) Naming {
	inside := Naming{Keep: n.Keep, Renames: maps.Clone(n.Renames)}
	for from, to := range n.Renames {
		if rest, found := strings.CutPrefix(from, name+"."); found {
			inside.Renames[rest] = strings.TrimPrefix(to, name+".")
		}
	}
	return inside
}

// markRenames fills in the RenamedFrom of the fields inside a type, for readers that see only the type.
func (n Naming) markRenames(parent Type) {
	if len(n.Renames) == 0 {
		return
	}
	if parent.Kind != Struct {
		for _, part := range parent.Fields {
			n.InPart(part.Name).markRenames(part.Type)
		}
		return
	}
	matcher := n.Matcher(parent.Fields)
	for from := range n.Renames {
		if index, _ := matcher.Find(from); index >= 0 {
			parent.Fields[index].RenamedFrom = append(slices.Clip(parent.Fields[index].RenamedFrom), from)
		}
	}
	for _, field := range parent.Fields {
		n.Inside(field).markRenames(field.Type)
	}
}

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
