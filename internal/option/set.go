package option

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

// Set holds the options that were given, each checked against its type. It tells a given false from none.
// The zero value is empty. A copy is independent of its original.
type Set struct {
	// A nil value hides a default.
	values map[string]any
}

func (s Set) with(name string, value any) Set {
	values := make(map[string]any, len(s.values)+1)
	maps.Copy(values, s.values)
	values[name] = value
	return Set{values}
}

// Add gives an option a value as a user wrote it. A list gains items, and any other value is replaced.
func (s *Set) Add(o *Option, text string) error {
	if text == "" && !o.Is(MayBeEmpty) {
		return ErrEmpty(o.Name)
	}
	value, err := o.Type.parse(text)
	switch {
	case err != nil && o.Type.Go == Columns.Go:
		mistake := fault.From(err).About(o.Name)
		mistake.Code, mistake.Location = fault.Usage, "--"+o.Name+strings.TrimPrefix(mistake.Location, "schema")
		return mistake
	case err != nil:
		return o.errInvalid()
	case o.Type.IsList():
		earlier, _ := s.values[o.Name].([]string)
		value = slices.Concat(earlier, value.([]string))
	case o.Is(AddsUp) && s.Has(o.Name):
		return fault.New(fault.Usage, "--%s is given twice", o.Name).WithHint("give it once, and join the conditions with and")
	}
	return s.Put(o, value)
}

// Put gives an option a value of its type's Go type.
func (s *Set) Put(o *Option, value any) error {
	if items, isList := value.([]string); isList && (len(items) == 0 || slices.Contains(items, "") && !o.Is(MayBeEmpty)) {
		return ErrEmpty(o.Name)
	}
	if !o.Type.valid(value) {
		return o.errInvalid()
	}
	*s = s.with(o.Name, value)
	return nil
}

// ErrEmpty refuses an empty value. Its usual cause is an unset shell variable, and to take it for "not given" would
// switch guards off.
func ErrEmpty(name string) error {
	return fault.New(fault.Usage, "--%s is empty", name).WithHint("give it a value, or leave it out")
}

func (o *Option) errInvalid() error {
	return fault.New(fault.Usage, "--%s must be %s", o.Name, o.Type.Want)
}

// With returns the set with a text that the program itself gives an option. An empty text is none.
func (s Set) With(name, text string) Set {
	if text == "" {
		return s.Without(name)
	}
	return s.with(Named(name).Name, text)
}

// Without returns the set with no value for an option, even once it is laid over defaults that have one.
func (s Set) Without(name string) Set { return s.with(Named(name).Name, nil) }

// Over returns the set with the defaults for all that it does not mention. This is the only merge of options.
func (s Set) Over(defaults Set) Set {
	values := map[string]any{}
	maps.Copy(values, defaults.values)
	maps.Copy(values, s.values)
	for name, value := range s.values {
		own, isList := value.([]string)
		if o := Find(name); isList && o != nil && o.Is(AddsUp) {
			values[name] = append(slices.DeleteFunc(slices.Clone(defaults.List(name)), func(item string) bool {
				return slices.ContainsFunc(own, func(other string) bool { return subjectOf(name, item) == subjectOf(name, other) })
			}), own...)
		}
	}
	return Set{values}
}

// subjectOf is the same for two items of a list of which one replaces the other.
func subjectOf(option, item string) string {
	if column, _, _ := strings.Cut(item, "="); option == "add" {
		return column
	}
	return item
}

// Mentions reports whether the option was given, or switched off.
func (s Set) Mentions(o *Option) bool {
	_, found := s.values[o.Name]
	return found
}

// Text returns the value of an option of type Text or OneOf, or "".
func (s Set) Text(name string) string {
	text, _ := s.values[Named(name).Name].(string)
	return text
}

// List returns the items of an option of type List or Names.
func (s Set) List(name string) []string {
	items, _ := s.values[Named(name).Name].([]string)
	return items
}

// Has reports whether an option has a value that differs in effect from none.
func (s Set) Has(name string) bool {
	value := s.values[name]
	return value != nil && (Named(name).Is(ZeroCounts) || !reflect.ValueOf(value).IsZero())
}

// Where returns the options of the table that have effect and pass a test.
func (s Set) Where(test func(*Option) bool) Set {
	values := maps.Clone(s.values)
	maps.DeleteFunc(values, func(name string, _ any) bool { return Find(name) == nil || !s.Has(name) || !test(Find(name)) })
	return Set{values}
}

// Contradicts reports whether the set gives an option a value that differs in effect from another set's.
func (s Set) Contradicts(other Set, o *Option) bool {
	return s.values[o.Name] != nil && (s.Has(o.Name) || other.Has(o.Name)) && !reflect.DeepEqual(s.values[o.Name], other.values[o.Name])
}

// Check refuses an option that does not suit a kind of source, or of target.
func (s Set) Check(kind Kind) error {
	family := sources
	if kind&targets != 0 {
		family = targets
	}
	for _, o := range Of(^Stage(0)) {
		if suited := o.Suits & family; suited != 0 && suited&kind == 0 && s.Has(o.Name) {
			return fault.New(fault.Usage, "--%s is for %s, and not for %s", o.Name, suited, kind).WithHint("leave it out")
		}
	}
	return nil
}

// IsZero reports whether the set mentions no option.
func (s Set) IsZero() bool { return len(s.values) == 0 }

// MarshalJSON gives the stored form: the values by name.
func (s Set) MarshalJSON() ([]byte, error) { return json.Marshal(s.values) }

// UnmarshalJSON refuses an option that it does not know, since to ignore one could change the rows.
func (s *Set) UnmarshalJSON(text []byte) error {
	var stored map[string]json.RawMessage
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	for name, encoded := range stored {
		o := Find(name)
		if o == nil {
			return versioned.Newer("a record with the option " + name)
		}
		value := reflect.New(o.Type.Go)
		if err := json.Unmarshal(encoded, value.Interface()); err != nil {
			return err
		}
		*s = s.with(name, value.Elem().Interface())
	}
	return nil
}
