package load

import (
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
)

// passGenerated lets the input have the columns that the table computes itself. They are read, and never stored.
func passGenerated(request *source.Request, generated schema.Schema) {
	for _, name := range generated.Names() {
		if request.Generated = append(request.Generated, name); !slices.Contains(request.Transient, name) {
			request.Transient = append(request.Transient, name)
		}
	}
}

// isInDocument reports whether a path leads into a column of JSON documents, which no option changes, and says so.
func (r columnRules) isInDocument(columns schema.Schema, flag, path string, note func(string)) bool {
	for dot := range path {
		if path[dot] != '.' {
			continue
		}
		if field, name, _ := r.naming.Lookup(columns, path[:dot]); field != nil && field.HoldsJSON() {
			note("column " + name + " keeps JSON documents as they are written, so " + flag + " leaves " + path + " alone")
			return true
		}
	}
	return false
}
