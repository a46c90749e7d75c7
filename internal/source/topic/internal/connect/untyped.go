package connect

import (
	"bytes"
	"errors"

	"github.com/lakeload/lakeload/internal/data/schema"
)

// Untyped infers from its column the type of a value that came with no schema. It decodes only what is unambiguous. The unit of a
// time and the scale of a decimal's bytes are unknown, so such values are left for the column to refuse. Base64 that the column
// would take for a number is refused here.
func Untyped(column schema.Type) *Type {
	switch column.Kind {
	case schema.Date:
		return &Type{column: column, encoded: true, rewrite: orUnchanged(temporal(appendDate))}
	case schema.Int, schema.Long, schema.Float, schema.Double, schema.Decimal:
		return &Type{column: column, encoded: true, rewrite: appendUntypedNumber}
	case schema.List:
		return listOf(Untyped(column.Fields[0].Type))
	case schema.Map:
		return mapOf(Untyped(column.Fields[1].Type))
	case schema.Struct:
		t := newStruct()
		for _, field := range column.Fields {
			t.addField(field.Name, Untyped(field.Type))
		}
		t.matcher = schema.Naming{}.Matcher(column.Fields)
		return t
	default:
		return &Type{column: column}
	}
}

func orUnchanged(rewrite rewriter) rewriter {
	return func(dst, value []byte) ([]byte, error) {
		if plain, err := rewrite(dst, value); err == nil {
			return plain, nil
		}
		return append(dst, value...), nil
	}
}

func appendUntypedNumber(dst, value []byte) ([]byte, error) {
	switch value[0] {
	case '{':
		return orUnchanged(appendVariableDecimal)(dst, value)
	case '"':
		if text := value[1 : len(value)-1]; len(text) > 0 && len(text)%4 == 0 && len(bytes.Trim(text, "0123456789+eE")) == 0 {
			return nil, errors.New("it could as well be a decimal's bytes in base64")
		}
	}
	return append(dst, value...), nil
}
