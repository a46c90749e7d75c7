package metadata

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// Schema is a schema as table metadata spells it.
type Schema struct {
	ID int

	raw json.RawMessage
}

// object is a JSON object whose values are left as they were.
type object = map[string]json.RawMessage

// UnmarshalJSON keeps the text, and leaves the columns until they are asked for.
func (s *Schema) UnmarshalJSON(data []byte) error {
	var read struct {
		ID int `json:"schema-id"`
	}
	err := json.Unmarshal(data, &read)
	*s = Schema{ID: read.ID, raw: slices.Clone(data)}
	return err
}

// MarshalJSON gives the text.
func (s *Schema) MarshalJSON() ([]byte, error) { return s.raw, nil }

// Columns returns the schema in our own terms.
func (s *Schema) Columns() (schema.Schema, error) {
	parsed, err := parseType(s.raw, nil)
	if err == nil && parsed.Kind != schema.Struct {
		err = errors.New("it is not a struct")
	}
	if err != nil {
		return nil, fault.New(fault.Unsupported, "cannot use the table's schema: %w", err)
	}
	return parsed.Fields, nil
}

type typeJSON struct {
	Type            string            `json:"type"`
	Fields          []json.RawMessage `json:"fields"`
	ElementID       int               `json:"element-id"`
	Element         json.RawMessage   `json:"element"`
	ElementRequired bool              `json:"element-required"`
	KeyID           int               `json:"key-id"`
	Key             json.RawMessage   `json:"key"`
	ValueID         int               `json:"value-id"`
	Value           json.RawMessage   `json:"value"`
	ValueRequired   bool              `json:"value-required"`
}

type fieldJSON struct {
	ID       int             `json:"id"`
	Name     string          `json:"name"`
	Required bool            `json:"required"`
	Type     json.RawMessage `json:"type"`
	Doc      string          `json:"doc"`
}

// parseType also puts the text of each struct field in texts, by id, unless that is nil.
func parseType(raw json.RawMessage, texts map[int]json.RawMessage) (schema.Type, error) {
	if len(raw) > 0 && raw[0] == '"' {
		var name string
		if err := json.Unmarshal(raw, &name); err != nil {
			return schema.Type{}, err
		}
		return parsePrimitive(name)
	}
	kind, parts, err := parseNested(raw, texts)
	parsed := schema.Type{Kind: kind}
	for _, part := range parts {
		field := schema.Field{ID: part.ID, Name: part.Name, Required: part.Required, Doc: part.Doc}
		if field.Type, err = parseType(part.Type, texts); err != nil {
			return parsed, fmt.Errorf("%s: %w", part.Name, err)
		}
		parsed.Fields = append(parsed.Fields, field)
	}
	return parsed, err
}

func parseNested(raw json.RawMessage, texts map[int]json.RawMessage) (schema.Kind, []fieldJSON, error) {
	var read typeJSON
	if err := json.Unmarshal(raw, &read); err != nil {
		return 0, nil, err
	}
	switch read.Type {
	case "list":
		return schema.List, []fieldJSON{{ID: read.ElementID, Name: "element", Required: read.ElementRequired, Type: read.Element}}, nil
	case "map":
		return schema.Map, []fieldJSON{
			{ID: read.KeyID, Name: "key", Required: true, Type: read.Key},
			{ID: read.ValueID, Name: "value", Required: read.ValueRequired, Type: read.Value},
		}, nil
	case "struct":
		parts := make([]fieldJSON, len(read.Fields))
		for i, text := range read.Fields {
			if err := json.Unmarshal(text, &parts[i]); err != nil {
				return 0, nil, err
			}
			if texts != nil {
				texts[parts[i].ID] = text
			}
		}
		return schema.Struct, parts, nil
	default:
		return 0, nil, fmt.Errorf("%q is not a type of format v2", read.Type)
	}
}

func parsePrimitive(name string) (schema.Type, error) {
	var parsed schema.Type
	var err error
	switch compact := strings.ReplaceAll(strings.ToLower(name), " ", ""); {
	case strings.HasPrefix(compact, "decimal("):
		parsed.Kind = schema.Decimal
		_, err = fmt.Sscanf(compact, "decimal(%d,%d)", &parsed.Precision, &parsed.Scale)
	case strings.HasPrefix(compact, "fixed["):
		parsed.Kind = schema.Fixed
		_, err = fmt.Sscanf(compact, "fixed[%d]", &parsed.Length)
	default:
		err = parsed.Kind.UnmarshalText([]byte(compact))
	}
	if err != nil || parsed.Kind.Nested() || (schema.Schema{{Name: name, Type: parsed}}).Validate() != nil {
		return parsed, fmt.Errorf("%q is not a type of format v2", name)
	}
	return parsed, nil
}

// NewSchema spells columns for table metadata. What an earlier schema, which may be nil, says beyond them carries over:
// its identifier fields, say, or a column's default.
func NewSchema(id int, columns schema.Schema, earlier *Schema) (*Schema, error) {
	texts, whole := map[int]json.RawMessage{}, map[string]any{}
	if earlier != nil {
		if _, err := parseType(earlier.raw, texts); err != nil {
			return nil, err
		}
		whole = membersOf(earlier.raw)
	}
	maps.Copy(whole, spellType(schema.StructOf(columns...), texts).(map[string]any))
	whole["schema-id"] = id
	raw, err := json.Marshal(whole)
	return &Schema{ID: id, raw: raw}, err
}

// Renumbered returns the schema with other ids for its identifier fields, to be the earlier one of NewSchema.
func (s *Schema) Renumbered(newIDs map[int]int) *Schema {
	identifiers := s.Identifiers()
	if len(identifiers) == 0 {
		return s
	}
	for i, id := range identifiers {
		identifiers[i] = cmp.Or(newIDs[id], id)
	}
	whole := membersOf(s.raw)
	whole["identifier-field-ids"] = identifiers
	raw, _ := json.Marshal(whole) // It has only numbers, and text that was parsed as JSON.
	return &Schema{ID: s.ID, raw: raw}
}

// membersOf takes apart an object that was parsed before. No text gives no members.
func membersOf(text json.RawMessage) map[string]any {
	var read object
	members := map[string]any{}
	if json.Unmarshal(text, &read) == nil {
		for name, value := range read {
			members[name] = value
		}
	}
	return members
}

func spellType(t schema.Type, texts map[int]json.RawMessage) any {
	switch t.Kind {
	case schema.List:
		element := t.Fields[0]
		return map[string]any{"type": "list", "element-id": element.ID, "element": spellType(element.Type, texts), "element-required": element.Required}
	case schema.Map:
		key, value := t.Fields[0], t.Fields[1]
		return map[string]any{"type": "map", "key-id": key.ID, "key": spellType(key.Type, texts),
			"value-id": value.ID, "value": spellType(value.Type, texts), "value-required": value.Required}
	case schema.Struct:
		fields := make([]any, len(t.Fields))
		for i, field := range t.Fields {
			spelled := membersOf(texts[field.ID])
			maps.Copy(spelled, map[string]any{"id": field.ID, "name": field.Name, "required": field.Required, "type": spellType(field.Type, texts)})
			if field.Doc != "" {
				spelled["doc"] = field.Doc
			}
			fields[i] = spelled
		}
		return map[string]any{"type": "struct", "fields": fields}
	case schema.Decimal:
		return fmt.Sprintf("decimal(%d, %d)", t.Precision, t.Scale)
	default:
		return t.String()
	}
}

// EveryColumn returns the current columns, followed by the last form of each that was dropped or lost a field.
// An old partition spec or an equality delete file may still name one of those.
func (t *Table) EveryColumn() (schema.Schema, error) {
	columns, err := t.CurrentSchema().Columns()
	if err != nil || len(t.Schemas) == 1 {
		return columns, err
	}
	known := map[int]bool{}
	columns.Walk(func(_ string, field *schema.Field) { known[field.ID] = true })
	for _, older := range slices.Backward(t.Schemas) {
		olderColumns, err := older.Columns()
		if err != nil {
			return nil, err
		}
		columns = append(columns, dropped(olderColumns, known)...)
	}
	return columns, nil
}

func dropped(fields schema.Schema, known map[int]bool) (gone schema.Schema) {
	for _, field := range fields {
		switch {
		case !known[field.ID]:
			gone = append(gone, field)
			schema.Schema{field}.Walk(func(_ string, part *schema.Field) { known[part.ID] = true })
		case field.Type.Kind == schema.Struct:
			gone = append(gone, dropped(field.Type.Fields, known)...)
		}
	}
	return gone
}
