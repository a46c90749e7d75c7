package metadata

import (
	"encoding/json"
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// NameMappingProperty gives field ids to the columns of data files that have none.
const NameMappingProperty = "schema.name-mapping.default"

type mappedField struct {
	ID     *int          `json:"field-id,omitempty"`
	Names  []string      `json:"names"`
	Fields []mappedField `json:"fields,omitempty"`
}

// ExtendNameMapping returns a name mapping that also knows the columns' present names.
func ExtendNameMapping(mapping string, columns schema.Schema) (string, error) {
	var fields []mappedField
	if err := json.Unmarshal([]byte(mapping), &fields); err != nil {
		return "", fault.New(fault.Unsupported, "the table property %s is damaged: %w", NameMappingProperty, err)
	}
	current := map[string]int{}
	columns.Walk(func(path string, field *schema.Field) { current[path] = field.ID })
	fields = extendMapping(fields, columns)
	yieldPaths(fields, "", current)
	extended, err := json.Marshal(fields)
	return string(extended), err
}

func extendMapping(mapped []mappedField, columns schema.Schema) []mappedField {
	positions := make(map[int]int, len(mapped))
	for i, field := range mapped {
		if field.ID != nil {
			positions[*field.ID] = i
		}
	}
	for _, column := range columns {
		position, found := positions[column.ID]
		if !found {
			position = len(mapped)
			mapped = append(mapped, mappedField{ID: &column.ID, Names: []string{column.Name}})
		}
		mapped[position].Fields = extendMapping(mapped[position].Fields, column.Type.Fields)
	}
	return mapped
}

// yieldPaths takes from dropped and renamed fields the dotted paths that columns have now. Java allows a path one id.
func yieldPaths(mapped []mappedField, prefix string, current map[string]int) {
	for i := range mapped {
		field := &mapped[i]
		field.Names = slices.DeleteFunc(field.Names, func(name string) bool {
			id, taken := current[prefix+name]
			return taken && (field.ID == nil || *field.ID != id)
		})
		for _, name := range field.Names {
			yieldPaths(field.Fields, prefix+name+".", current)
		}
	}
}
