package rows

import "github.com/lakeload/lakeload/internal/data/schema"

// Choose returns views of the chosen fields of some columns. A field of a nil column is nil.
func Choose(columns []*Column, chosen []schema.Chosen) []*Column {
	views := make([]*Column, len(chosen))
	for i, c := range chosen {
		if views[i] = columns[c.From[0]].Inner(c.From[1:]); views[i] != nil && c.Parts != nil {
			view := *views[i]
			view.Type, view.Children = c.Type, Choose(view.Children, c.Parts)
			views[i] = &view
		}
	}
	return views
}

// Inner returns a view of the field that some positions lead to through structs. It is NULL where any of those is.
func (c *Column) Inner(positions []int) *Column {
	if c == nil || len(positions) == 0 {
		return c
	}
	view := *c.Children[positions[0]]
	if view.Omitted = c.Omitted; c.HasNulls() {
		null := make([]bool, c.Len)
		for row := range null {
			null[row] = c.IsNull(row) || view.IsNull(row)
		}
		view.Null = null
	}
	return view.Inner(positions[1:])
}
