package convert

import (
	"encoding/json"
	"reflect"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// fieldCast is NewCast for a field, which may take nested values as their JSON.
func fieldCast(path string, from schema.Type, to schema.Field, options Options) (Cast, error) {
	if !to.TakesDocument(from) {
		return partCast(path, from, to, options)
	}
	return func(src *rows.Column) (*rows.Column, []rows.BadRow) {
		var text []byte
		return eachValue(path, to.Type, src.Len, src.Null, func(dst *rows.Column, i int) error {
			text = scalar.AppendJSON(text[:0], src, i)
			return putBytes(dst, text)
		})
	}, nil
}

// orDocument lets a JSON column take the Go maps and slices that add would refuse.
func orDocument(to schema.Field, add appender) appender {
	if to.Type.Kind != schema.String || !to.HoldsJSON() {
		return add
	}
	return func(c *rows.Column, v reflect.Value) error {
		err := add(c, v)
		if err == nil {
			return nil
		}
		if v.Kind() == reflect.Interface {
			v = v.Elem()
		}
		if v.Kind() != reflect.Map && (v.Kind() != reflect.Slice || v.Type().Elem().Kind() == reflect.Uint8) {
			return err
		}
		if v.IsNil() {
			c.AppendNull()
			return nil
		}
		text, err := json.Marshal(v.Interface())
		if err != nil {
			return err
		}
		return putBytes(c, text)
	}
}
