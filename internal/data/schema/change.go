package schema

import "fmt"

// The kinds of Change.
const (
	Added   = "added"
	Dropped = "dropped"
	Renamed = "renamed"
	Retyped = "retyped"
)

// Change is one thing that a commit did to a table's columns.
type Change struct {
	Kind string `json:"change"`
	// Column is the field's dotted path after the commit, or before it if it was dropped.
	Column string `json:"column"`
	// From and To are types, "required" and "optional", or for Renamed names.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

func (c Change) String() string {
	switch c.Kind {
	case Added:
		return fmt.Sprintf("added column %s (%s)", c.Column, c.To)
	case Dropped:
		return fmt.Sprintf("dropped column %s (%s)", c.Column, c.From)
	case Renamed:
		return fmt.Sprintf("renamed column %s to %s", c.From, c.To)
	default:
		return fmt.Sprintf("changed column %s from %s to %s", c.Column, c.From, c.To)
	}
}

// Diff lists what turns one schema into another. Fields are matched by id, so a retyped field must still have its old one.
func Diff(before, after Schema) []Change { return diff(before, after, "") }

func diff(before, after Schema, prefix string) (changes []Change) {
	earlier := make(map[int]Field, len(before))
	for _, field := range before {
		earlier[field.ID] = field
	}
	for _, field := range after {
		path := prefix + field.Name
		old, found := earlier[field.ID]
		if !found {
			changes = append(changes, Change{Kind: Added, Column: path, To: field.Type.String()})
			continue
		}
		delete(earlier, field.ID)
		if old.Name != field.Name {
			changes = append(changes, Change{Kind: Renamed, Column: path, From: prefix + old.Name, To: path})
		}
		switch from, to := old.Type, field.Type; {
		case from.Kind == to.Kind && to.Kind.Nested():
			changes = append(changes, diff(from.Fields, to.Fields, path+".")...)
		case !from.Equal(to):
			changes = append(changes, Change{Kind: Retyped, Column: path, From: from.String(), To: to.String()})
		}
		if old.Required && !field.Required {
			changes = append(changes, Change{Kind: Retyped, Column: path, From: "required", To: optional})
		}
	}
	for _, field := range before {
		if _, gone := earlier[field.ID]; gone {
			changes = append(changes, Change{Kind: Dropped, Column: prefix + field.Name, From: field.Type.String()})
		}
	}
	return changes
}
