// Package jsonkeys checks the types whose JSON is a stored format.
package jsonkeys

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

var wellNamed = regexp.MustCompile(`^([a-z]+(_[a-z0-9]+)*|-)$`)

// Explicit fails unless every field, at any depth, names its key. Renaming a field then cannot change what is stored.
func Explicit(t testing.TB, values ...any) {
	t.Helper()
	seen := map[reflect.Type]bool{}
	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		if seen[typ] || typ.Implements(reflect.TypeFor[json.Marshaler]()) {
			return
		}
		seen[typ] = true
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			check(typ.Elem())
		case reflect.Struct:
			for field := range typ.Fields() {
				key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				if !field.Anonymous && field.IsExported() && !wellNamed.MatchString(key) {
					t.Errorf("%s.%s has the key %q", typ, field.Name, key)
				}
				if key != "-" && (field.Anonymous || field.IsExported()) {
					check(field.Type)
				}
			}
		default:
		}
	}
	for _, value := range values {
		check(reflect.TypeOf(value))
	}
}
