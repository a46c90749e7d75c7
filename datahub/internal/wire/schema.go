package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// Field is a field of a TUPLE topic.
type Field struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	NotNull bool   `json:"notnull"`
	Comment string `json:"comment,omitempty"`
}

// Schema is nil for a BLOB topic.
type Schema []Field

type schemaDocument struct {
	Fields Schema `json:"fields"`
}

// ParseSchema reads the value of RecordSchema. It keeps types that it does not know, in upper case like the others.
func ParseSchema(text string) (Schema, error) {
	if text == "" {
		return nil, nil
	}
	var document schemaDocument
	if err := json.Unmarshal([]byte(text), &document); err != nil || len(document.Fields) == 0 {
		return nil, damaged("the schema is not a list of fields")
	}
	for i := range document.Fields {
		document.Fields[i].Type = strings.ToUpper(document.Fields[i].Type)
	}
	return document.Fields, nil
}

// String returns the value of RecordSchema.
func (s Schema) String() string {
	if len(s) == 0 {
		return ""
	}
	text, _ := json.Marshal(schemaDocument{s}) // Strings and booleans cannot fail.
	return string(text)
}

// Validate says why no topic could have this schema.
func (s Schema) Validate() error {
	types := []string{"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL", "BOOLEAN", "TIMESTAMP", "STRING", "JSON"}
	seen := map[string]bool{}
	for _, field := range s {
		name := strings.ToLower(field.Name)
		switch err := errors.Join(CheckName("field", field.Name, 1, 128), CheckComment(field.Comment)); {
		case err != nil:
			return err
		case name == "system_time":
			return errors.New("a field cannot be named system_time")
		case seen[name]:
			return fmt.Errorf("two fields are named %s", name)
		case !slices.Contains(types, field.Type):
			return fmt.Errorf("field %s has the unknown type %q", field.Name, field.Type)
		}
		seen[name] = true
	}
	return nil
}

// CheckName checks the name of a project, a topic or a field.
func CheckName(what, name string, shortest, longest int) error {
	valid := len(name) >= shortest && len(name) <= longest
	for i, r := range name {
		valid = valid && ('a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || i > 0 && (r == '_' || '0' <= r && r <= '9'))
	}
	if !valid {
		return fmt.Errorf("the %s name %q is not %d to %d letters, digits and underscores with a letter first", what, name, shortest, longest)
	}
	return nil
}

// CheckComment checks any comment.
func CheckComment(comment string) error {
	if len(comment) > 1024 {
		return errors.New("a comment is longer than 1024 bytes")
	}
	return nil
}

// Value is a value in the text that the JSON and protobuf forms use. The zero value is NULL.
type Value struct {
	Text  string
	Valid bool
}

// Text returns a value that is not NULL.
func Text(text string) Value { return Value{Text: text, Valid: true} }

var decimalPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$`)
})

// Parse returns the Go value that text spells: an int64, float32, float64, bool, time.Time or string.
func Parse(fieldType, text string) (value any, err error) {
	valid := true
	switch fieldType {
	case "TINYINT":
		value, err = strconv.ParseInt(text, 10, 8)
	case "SMALLINT":
		value, err = strconv.ParseInt(text, 10, 16)
	case "INTEGER":
		value, err = strconv.ParseInt(text, 10, 32)
	case "BIGINT":
		value, err = strconv.ParseInt(text, 10, 64)
	case "TIMESTAMP":
		var micros int64
		micros, err = strconv.ParseInt(text, 10, 64)
		value = time.UnixMicro(micros).UTC()
	case "FLOAT":
		var wide float64
		wide, err = strconv.ParseFloat(text, 32)
		value = float32(wide)
	case "DOUBLE":
		value, err = strconv.ParseFloat(text, 64)
	case "BOOLEAN":
		value, err = strconv.ParseBool(text)
	case "DECIMAL":
		value, valid = text, decimalPattern().MatchString(text)
	default:
		value, valid = text, utf8.ValidString(text)
	}
	if err != nil || !valid {
		return nil, fmt.Errorf("%.40q is not a %s", text, fieldType)
	}
	return value, nil
}

// Check says why the service would refuse a record with these values.
func (s Schema) Check(values []Value) error {
	if s == nil {
		if len(values) != 1 || !values[0].Valid {
			return errors.New("a BLOB record is one string of bytes")
		}
		return nil
	}
	if len(values) != len(s) {
		return fmt.Errorf("the record has %d values and the topic %d fields", len(values), len(s))
	}
	for i, field := range s {
		if err := field.check(values[i]); err != nil {
			return fmt.Errorf("field %s: %w", field.Name, err)
		}
	}
	return nil
}

func (f Field) check(value Value) error {
	switch {
	case !value.Valid && f.NotNull:
		return errors.New("it cannot be NULL")
	case !value.Valid:
		return nil
	case len(value.Text) > MaxString:
		return errors.New("the value is longer than 2 MiB")
	case f.Type == "JSON" && !json.Valid([]byte(value.Text)):
		return fmt.Errorf("%.40q is not JSON", value.Text)
	}
	_, err := Parse(f.Type, value.Text)
	return err
}
