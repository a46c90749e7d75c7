package read

import (
	"encoding/json"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/parquet/decode"
)

// mappedField is an entry of a name mapping.
type mappedField struct {
	ID     int           `json:"field-id"`
	Names  []string      `json:"names"`
	Fields []mappedField `json:"fields"`
}

// withFieldIDs returns a file's fields with ids: its own or, if it has none, the mapping's.
func withFieldIDs(fields schema.Schema, nameMapping string) (schema.Schema, error) {
	if fields.MaxID() > 0 || len(fields) == 0 {
		return fields, nil
	}
	if nameMapping == "" {
		return nil, fault.New(fault.Unsupported, "the file has no field ids, and the table has no name mapping to supply them").
			WithHint("set the table property schema.name-mapping.default")
	}
	var mapping []mappedField
	if err := json.Unmarshal([]byte(nameMapping), &mapping); err != nil {
		return nil, fault.New(fault.BadInput, "the table property schema.name-mapping.default is malformed: %w", err)
	}
	fields = fields.Clone()
	applyMapping(fields, mapping)
	return fields, nil
}

func applyMapping(fields schema.Schema, mapping []mappedField) {
	byName := make(map[string]mappedField, len(mapping))
	for _, mapped := range mapping {
		for _, name := range mapped.Names {
			byName[name] = mapped
		}
	}
	for i := range fields {
		mapped := byName[fields[i].Name]
		fields[i].ID = mapped.ID
		applyMapping(fields[i].Type.Fields, mapped.Fields)
	}
}

// project finds the wanted columns, or the wanted fields of a struct, among a file's.
func project(wanted, stored schema.Schema, constants map[int][]byte) []decode.Pick {
	positions := make(map[int]int, len(stored))
	for i, field := range stored {
		positions[field.ID] = i
	}
	picks := make([]decode.Pick, len(wanted))
	for i, field := range wanted {
		if position, found := positions[field.ID]; found && field.ID != 0 {
			picks[i] = pick(field.Type, stored, position, constants)
		} else {
			picks[i] = decode.Pick{
				Field: decode.Absent, Type: field.Type, Constant: constants[field.ID], Parts: project(field.Type.Fields, nil, constants),
			}
		}
	}
	return picks
}

func pick(wanted schema.Type, siblings schema.Schema, position int, constants map[int][]byte) decode.Pick {
	picked, stored := decode.Pick{Field: position, Type: wanted}, siblings[position].Type
	switch {
	case wanted.Kind != stored.Kind:
	case wanted.Kind == schema.Struct:
		picked.Parts = project(wanted.Fields, stored.Fields, constants)
	default:
		// The parts of a list or a map cannot be dropped or moved, and not every writer gives them ids.
		for i, part := range wanted.Fields {
			picked.Parts = append(picked.Parts, pick(part.Type, stored.Fields, i, constants))
		}
	}
	return picked
}

// pruneTo returns the column that holds a field, without its other fields. It reports false unless the field is a primitive one,
// at the top level or inside structs.
func pruneTo(fields schema.Schema, id int) (schema.Field, bool) {
	if i := fields.IndexOfID(id); i >= 0 {
		return fields[i], !fields[i].Type.Kind.Nested()
	}
	for _, field := range fields {
		if field.Type.Kind != schema.Struct {
			continue
		}
		if inner, found := pruneTo(field.Type.Fields, id); found {
			field.Type = schema.StructOf(inner)
			return field, true
		}
	}
	return schema.Field{}, false
}
