package schema

import (
	"maps"
	"slices"
	"strings"
)

// Mapping is what the user has said about how the input's columns become the table's.
type Mapping struct {
	Naming Naming
	// Types gives the type of a new field, by its name or dotted path in the table or in the input.
	Types map[string]Type
	// Transient names columns that the table lacks, and that are read but never stored, such as a delete marker.
	Transient []string
	// Compared names the key and order columns. No guess makes one a double, which would equate numbers that differ.
	Compared []string
}

// TypeFor returns the type that was chosen for a field. None applies once a table has numbered the field.
func (m Mapping) TypeFor(column Field, inputName string) (chosen Type, found bool) {
	if chosen, found = m.Types[column.Name]; !found {
		chosen, found = m.Types[inputName]
	}
	return chosen, found && column.ID == 0
}

// Compares reports whether a column is a key or the column to order by.
func (m Mapping) Compares(column Field) bool {
	return slices.ContainsFunc(m.Compared, func(name string) bool {
		index, _ := Naming{Keep: true}.Matcher(Schema{column}).Find(name)
		return index == 0
	})
}

// NoteDotted adds to Naming.Dotted the columns that an option names, and whose names also lead into another column.
// It reports whether there were new ones.
func (m *Mapping) NoteDotted(columns Schema) (added bool) {
	for _, column := range columns {
		for _, name := range []string{column.Name, column.Origin.InputName} {
			_, renamed := m.Naming.Renames[name]
			if _, typed := m.Types[name]; !renamed && !typed || slices.Contains(m.Naming.Dotted, name) {
				continue
			}
			for dot := strings.LastIndexByte(name, '.'); dot >= 0; dot = strings.LastIndexByte(name[:dot], '.') {
				if parent, _ := m.Naming.Matcher(columns).Find(name[:dot]); parent >= 0 {
					m.Naming.Dotted, added = append(slices.Clip(m.Naming.Dotted), name), true
					break
				}
			}
		}
	}
	return added
}

// Inside returns the mapping for the parts of a field.
func (m Mapping) Inside(field Field) Mapping {
	inner := Mapping{Naming: m.Naming.Inside(field)}
	for path, chosen := range m.Types {
		for dot := strings.LastIndexByte(path, '.'); dot >= 0 && !slices.Contains(m.Naming.Dotted, path); dot = strings.LastIndexByte(path[:dot], '.') {
			if index, _ := m.Naming.Matcher(Schema{field}).Find(path[:dot]); index == 0 {
				if inner.Types == nil {
					inner.Types = map[string]Type{}
				}
				rest := path[dot+1:]
				if inner.Types[rest] = chosen; !strings.Contains(rest, ".") {
					inner.Types[inner.Naming.NewName(rest)] = chosen
				}
			}
		}
	}
	return inner
}

// InsideItem is Inside for a list's element or a part of a map, which a path may leave out.
func (m Mapping) InsideItem(item Field) Mapping {
	if len(m.Types) > 0 {
		spelled := m.Inside(item).Types
		m.Types = maps.Clone(m.Types)
		maps.Copy(m.Types, spelled)
	}
	m.Naming = m.Naming.InPart(item.Name)
	return m
}
