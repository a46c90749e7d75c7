package option

import (
	"iter"
	"reflect"

	"github.com/lakeload/lakeload/internal/fault"
)

// fields yields the fields of a struct that are tagged `option:"NAME"`, and those of the untagged structs within it.
func fields(of reflect.Value) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		for field, value := range of.Fields() {
			if name := field.Tag.Get("option"); name != "" && !yield(name, value) {
				return
			} else if name == "" && field.IsExported() && value.Kind() == reflect.Struct {
				for name, value := range fields(value) {
					if !yield(name, value) {
						return
					}
				}
			}
		}
	}
}

// Into returns a struct with the set's values in its tagged fields.
func Into[T any](s Set) (filled T) {
	s.Fill(&filled)
	return filled
}

// Fill puts the set's values into the tagged fields of a struct, and leaves the others as they are.
func (s Set) Fill(pointer any) {
	for name, field := range fields(reflect.ValueOf(pointer).Elem()) {
		if s.values[name] == nil {
			continue
		}
		if _, isShare := s.values[name].(float64); isShare != field.CanFloat() && Named(name).Type.OrShare {
			field.SetZero()
			continue
		}
		if field.Kind() == reflect.Pointer {
			field.Set(reflect.New(field.Type().Elem()))
			field = field.Elem()
		}
		field.Set(reflect.ValueOf(s.values[name]).Convert(field.Type()))
	}
}

// From returns the options in a struct's tagged fields. A zero value or an empty slice means that one is not given.
func From(structure any) (s Set, err error) {
	for name, field := range fields(reflect.ValueOf(structure)) {
		o := Named(name)
		switch value := reflect.Indirect(field); {
		case field.IsZero(), field.Kind() == reflect.Slice && field.Len() == 0:
		case o.Type.OrShare && s.Has(name):
			return Set{}, fault.New(fault.Usage, "%s and %s exclude each other", o.GoName(), o.GoShareName())
		case o.Type.OrShare && value.CanFloat():
			if s.Put(o, value.Float()) != nil {
				return Set{}, fault.New(fault.Usage, "%s must be from 0 to 1, like 0.01 for 1%%", o.GoShareName())
			}
		case value.Kind() == reflect.String:
			err = s.Add(o, value.String())
		default:
			err = s.Put(o, value.Convert(o.Type.Go).Interface())
		}
		if err != nil && o.Type.Name == Share.Name {
			return Set{}, fault.New(fault.Usage, "--%s must be from 0 to 1, like new(0.1) for 10%%", name)
		}
		if err != nil {
			return Set{}, err
		}
	}
	return s, nil
}

// Binds reports whether a struct has a field for an option.
func Binds(structure any, o *Option) bool {
	for name := range fields(reflect.ValueOf(structure)) {
		if name == o.Name {
			return true
		}
	}
	return false
}
