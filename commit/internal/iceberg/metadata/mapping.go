package metadata

import (
	"encoding/json"
	"slices"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/schema"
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
	extended, err := json.Marshal(extendMapping(fields, columns))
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
			// As in Java, a new column takes its name from a dropped or renamed one: a name may have only one id.
			for i := range mapped {
				mapped[i].Names = slices.DeleteFunc(mapped[i].Names, func(name string) bool { return name == column.Name })
			}
			position = len(mapped)
			mapped = append(mapped, mappedField{ID: &column.ID, Names: []string{column.Name}})
		}
		mapped[position].Fields = extendMapping(mapped[position].Fields, column.Type.Fields)
	}
	return mapped
}
