package topicadmin

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	hub "github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// FieldsOf returns the fields for a table's columns, with their descriptions and nullability. It tells note of each
// type that DataHub lacks.
func FieldsOf(columns schema.Schema, note func(string)) (fields hub.Schema) {
	exact := map[schema.Kind]hub.FieldType{
		schema.Boolean: hub.Boolean, schema.Int: hub.Integer, schema.Long: hub.BigInt, schema.Float: hub.Float, schema.Double: hub.Double,
		schema.Decimal: hub.Decimal, schema.Timestamp: hub.Timestamp, schema.Timestamptz: hub.Timestamp, schema.String: hub.String,
	}
	for _, column := range columns {
		fieldType, found := exact[column.Type.Kind]
		if !found {
			if fieldType = hub.String; column.Type.Kind.Nested() {
				fieldType = hub.JSON
			}
			note(fmt.Sprintf("DataHub has no %s, so field %s is %s", column.Type.Kind, column.Name, fieldType))
		}
		fields = append(fields, hub.Field{Name: column.Name, Type: fieldType, NotNull: column.Required, Comment: column.Doc})
	}
	return fields
}

// ParseFields reads a column list as schema.Parse does, and also the types that only DataHub has.
func ParseFields(text string, note func(string)) (hub.Schema, error) {
	own := map[string]hub.FieldType{}
	// Quoted names and comments are matched only to pass over them, and the last group does that for decimal(12,2).
	const quoted = `"[^"]*"|'[^']*'|` + "`[^`]*`"
	pattern := regexp.MustCompile(quoted + `|(?i)(^|,)\s*(\w+)\s+(tinyint|smallint|json|decimal)\b(\s*\()?`)
	text = pattern.ReplaceAllStringFunc(text, func(match string) string {
		parts := pattern.FindStringSubmatch(match)
		if parts[3] == "" || parts[4] != "" {
			return match
		}
		own[parts[2]] = hub.FieldType(strings.ToUpper(parts[3]))
		return parts[1] + " " + parts[2] + " string"
	})
	columns, err := schema.Parse(text)
	if err != nil {
		return nil, err
	}
	fields := FieldsOf(columns, note)
	for i, field := range fields {
		if fieldType, found := own[field.Name]; found && columns[i].Type.Kind == schema.String {
			fields[i].Type = fieldType
		}
	}
	return fields, nil
}

// Adjust applies --describe and --nullable.
func Adjust(fields hub.Schema, descriptions, nullable []string) error {
	for _, pair := range descriptions {
		name, text, found := strings.Cut(pair, "=")
		if !found {
			return fault.New(fault.Usage, "--describe takes COL=TEXT")
		}
		i, err := findField(fields, "--describe", name)
		if err != nil {
			return err
		}
		fields[i].Comment = text
	}
	for _, name := range nullable {
		i, err := findField(fields, "--nullable", name)
		if err != nil {
			return err
		}
		fields[i].NotNull = false
	}
	return nil
}

func findField(fields hub.Schema, flag, name string) (int, error) {
	i := slices.IndexFunc(fields, func(f hub.Field) bool { return strings.EqualFold(f.Name, strings.TrimSpace(name)) })
	if i < 0 {
		return i, fault.New(fault.Usage, "%s names %q, which is not a field of the topic", flag, name)
	}
	return i, nil
}
