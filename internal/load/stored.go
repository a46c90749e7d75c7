package load

import (
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
)

// This file turns the columns that are read into those that are stored.

// hidden returns the paths of the fields that are read only to be tested.
func (r columnRules) hidden(columns schema.Schema) (paths []string) {
	for _, rule := range r.named {
		if rule.Use != schema.Tested && rule.Use != schema.Marker || isAdded(r.added, rule.Text) {
			continue
		}
		field, path := r.lookup(columns, rule.Text)
		if matched, stored := r.choice.Matched(rule); field != nil && (matched && !stored || !matched && field.ID == 0 && field.AwaitsType()) {
			paths = append(paths, path)
		}
	}
	return paths
}

// withoutPaths takes out the fields at some paths, and the structs that they leave empty. It keeps those that are known.
func withoutPaths(fields schema.Schema, paths []string, known schema.Schema) (rest schema.Schema) {
	for _, field := range fields {
		var inside []string
		for _, path := range paths {
			if inner, found := strings.CutPrefix(path, field.Name+"."); found {
				inside = append(inside, inner)
			}
		}
		var knownParts schema.Schema
		at := known.Index(field.Name)
		if at >= 0 {
			knownParts = known[at].Type.Fields
		}
		if field.Type.Fields != nil && inside != nil {
			field.Type.Fields = withoutPaths(field.Type.Fields, inside, knownParts)
		}
		if emptied := field.Type.Kind == schema.Struct && len(field.Type.Fields) == 0; at >= 0 || !emptied && !slices.Contains(paths, field.Name) {
			rest = append(rest, field)
		}
	}
	return rest
}

// stored returns the columns that the table is to have.
func (r columnRules) stored(request source.Request, columns schema.Schema) (stored schema.Schema, err error) {
	if stored = request.Stored(columns); r.choice == nil {
		return stored, nil
	}
	stored = withoutPaths(stored, r.hidden(columns), request.Known).Clone()
	if !request.Grow {
		// What is new here was let in for a condition's sake, or is an added column.
		expected, known := r.prepared(request).Transient, map[string]bool{}
		stored = slices.DeleteFunc(stored, func(f schema.Field) bool { return slices.Contains(expected, f.Name) && f.AwaitsType() })
		request.Known.Walk(func(path string, _ *schema.Field) { known[path] = true })
		stored.Walk(func(path string, _ *schema.Field) {
			if err == nil && !known[path] && !isAdded(r.added, path) && !awaited(request.Known, path) {
				err = schema.UnknownColumn(path)
			}
		})
	}
	if err == nil && len(stored) == 0 && r.private {
		err = fault.New(fault.Usage, "--select and --exclude leave no column to load").WithHint("exclude fewer, or select more")
	}
	if err != nil {
		return nil, err
	}
	return stored, r.markHashed(stored)
}

// awaited reports whether a path leads into a known field that takes its first type, and its parts with it.
func awaited(known schema.Schema, path string) (found bool) {
	known.Walk(func(parent string, field *schema.Field) {
		found = found || field.AwaitsType() && strings.HasPrefix(path, parent+".")
	})
	return found
}

// storing says how a stored field is made from those that are read.
type storing struct {
	to schema.Type
	// from is its position among its siblings that are read, or -1.
	from   int
	hashed bool
	// parts is nil if the field's parts are stored as they are read.
	parts []storing
}

// planStoring also reports whether any field differs from how it is read.
func planStoring(read, stored schema.Schema, prefix string, hidden []string) (plan []storing, differs bool) {
	positions := make(map[string]int, len(read))
	for i, field := range read {
		positions[field.Name] = i + 1
	}
	for i, field := range stored {
		s := storing{to: field.Type, from: positions[field.Name] - 1, hashed: field.Origin.Hashed != ""}
		if slices.Contains(hidden, prefix+field.Name) {
			s.from = -1
		}
		if s.from >= 0 && field.Type.Kind.Nested() {
			if parts, differ := planStoring(read[s.from].Type.Fields, field.Type.Fields, prefix+field.Name+".", hidden); differ {
				s.parts = parts
			}
		}
		plan, differs = append(plan, s), differs || s.from != i || s.hashed || s.parts != nil
	}
	return plan, differs || len(read) != len(stored)
}

// of returns nil if the input lacks the field.
func (s storing) of(read []*rows.Column, key hashKey) *rows.Column {
	switch {
	case s.from < 0 || read[s.from] == nil:
		return nil
	case s.hashed:
		return key.hash(read[s.from])
	case s.parts == nil:
		return read[s.from]
	}
	view := *read[s.from]
	view.Type, view.Children = s.to, make([]*rows.Column, len(s.parts))
	for i, part := range s.parts {
		if view.Children[i] = part.of(read[s.from].Children, key); view.Children[i] == nil {
			view.Children[i] = rows.Nulls(part.to, read[s.from].Children[0].Len)
		}
	}
	return &view
}
