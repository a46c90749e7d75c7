package source

import "github.com/lakeload/lakeload/internal/data/schema"

// AsDocuments returns the columns with those that nest turned into JSON documents, if the target keeps them so. The first
// load then stores what later ones do, which find such a column in the table. A stream's own nested columns stay.
func (r Request) AsDocuments(columns schema.Schema) schema.Schema {
	if !r.Documents {
		return columns
	}
	columns = columns.Clone()
	for i, column := range columns {
		if isFixed := i < len(r.Known) && r.Known[i].ID != 0 && r.Known[i].Type.NeedsDocument(); column.Type.NeedsDocument() && !isFixed {
			columns[i] = column.AsDocument()
		}
	}
	return columns
}
