package connect

import (
	"bytes"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Within returns the type with which to rewrite a record, or the records in a list or a map, for a choice of their fields.
func (t *Type) Within(choice *schema.Choice) *Type {
	if t == nil || choice == nil || t.rewrite != nil {
		return t
	}
	own := *t
	if own.element = t.element.Within(choice); own.element != nil {
		own.encoded = own.element.encoded
	}
	own.fields = make(map[string]*Type, len(t.fields))
	for name, field := range t.fields {
		own.fields[name] = field.For(choice, name)
		own.encoded = own.encoded || own.fields[name] != nil && own.fields[name].encoded
	}
	return &own
}

// For is Within for one field. What is skipped is not decoded, so it cannot be refused.
func (t *Type) For(choice *schema.Choice, name string) *Type {
	switch {
	case t == nil || choice == nil:
		return t
	case choice.Hashes(name):
		return t.AsText()
	case t.rewrite != nil && !choice.Takes(name):
		return nil
	}
	if flat := choice.Flat(name); flat != nil && t.column.Kind == schema.Struct {
		return t.Within(flat)
	}
	return t.Within(choice.Inside(name))
}

// AsText returns a type that rewrites a value as the string that is hashed.
func (t *Type) AsText() *Type {
	if t == nil || t.column.Kind == schema.String && !t.column.Numeral || t.column.Kind == schema.Unknown {
		return t
	}
	return encodedAs(schema.String, func(dst, value []byte) ([]byte, error) {
		plain, err := t.Plain(nil, value)
		if err != nil {
			return nil, err
		}
		column := rows.NewColumn(t.column)
		if (scalar.Options{Naming: schema.Naming{Keep: true}}).ParseJSON(column, plain) != nil {
			// A time with nanoseconds, for one, has no other text.
			return append(dst, bytes.TrimSpace(plain)...), nil //nolint:nilerr // any text can be hashed
		}
		return jsonscan.AppendString(dst, convert.AppendHashable(nil, column, 0)), nil
	})
}
