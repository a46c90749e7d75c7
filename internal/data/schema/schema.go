// Package schema describes the columns of a table, on any target, in Iceberg's types.
package schema

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Limits on any schema.
const (
	MaxColumns   = 10_000
	MaxDepth     = 64
	MaxPrecision = 38
	// MaxFixedLength bounds what even a NULL of the type takes in memory.
	MaxFixedLength = 64 << 10
)

// Kind is a type without its parameters. Its text is stored with streams.
type Kind uint8

// The kinds of Iceberg format v2. Unknown is the type of input that holds only NULLs; no table has it.
const (
	Unknown Kind = iota
	Boolean
	Int
	Long
	Float
	Double
	Decimal
	Date
	Time
	Timestamp
	Timestamptz
	String
	UUID
	Fixed
	Binary
	Struct
	List
	Map
)

var kindNames = [...]string{
	"unknown", "boolean", "int", "long", "float", "double", "decimal", "date", "time", "timestamp", "timestamptz",
	"string", "uuid", "fixed", "binary", "struct", "list", "map",
}

func (k Kind) String() string { return kindNames[k] }

// MarshalText gives the kind's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads a kind's name.
func (k *Kind) UnmarshalText(text []byte) error {
	index := slices.Index(kindNames[:], string(text))
	if index < 0 {
		return fmt.Errorf("unknown type %q", text)
	}
	*k = Kind(index)
	return nil
}

// Nested reports whether values of this kind hold other values.
func (k Kind) Nested() bool { return k >= Struct }

// Type is a column's type.
type Type struct {
	Kind      Kind `json:"kind"`
	Precision int  `json:"precision,omitempty"`
	Scale     int  `json:"scale,omitempty"`
	Length    int  `json:"length,omitempty"`
	// Exact makes a float or a double refuse text that it would round. It holds for one load, and is no part of the type.
	Exact bool `json:"-"`
	// Verbatim makes a type refuse text that says more than its value, as 007 does. Like Exact, it is no part of the type.
	Verbatim bool `json:"-"`
	// Numeral says that a typed input's string is a decimal which no type holds. It is no part of the type either.
	Numeral bool `json:"-"`
	// Epoch, unless it is 0, makes a timestamp take numbers, as counts of that unit since 1970. It too holds for one load.
	Epoch time.Duration `json:"-"`
	// Fields are a struct's fields, a list's "element", or a map's "key" and "value".
	Fields []Field `json:"fields,omitempty"`
}

// Of returns the type of a kind that has no parameters.
func Of(kind Kind) Type { return Type{Kind: kind} }

// NumeralString returns a string with Numeral set.
func NumeralString() Type { return Type{Kind: String, Numeral: true} }

// DecimalOf returns decimal(precision, scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// FixedOf returns fixed[length].
func FixedOf(length int) Type { return Type{Kind: Fixed, Length: length} }

// StructOf returns a struct of the fields.
func StructOf(fields ...Field) Type { return Type{Kind: Struct, Fields: fields} }

// ListOf returns a list of optional elements.
func ListOf(element Type) Type {
	return Type{Kind: List, Fields: []Field{{Name: "element", Type: element}}}
}

// MapOf returns a map with optional values.
func MapOf(key, value Type) Type {
	return Type{Kind: Map, Fields: []Field{{Name: "key", Type: key, Required: true}, {Name: "value", Type: value}}}
}

// Field is a column, or a part of a nested one.
type Field struct {
	// ID is the Iceberg field id, unique in the schema. It is 0 until AssignIDs gives one.
	ID       int    `json:"id"`
	Name     string `json:"name"`
	Type     Type   `json:"type"`
	Required bool   `json:"required,omitempty"`
	Doc      string `json:"doc,omitempty"`
	// HasDefault says that the target fills the column in when the input lacks it, even if it is required.
	HasDefault bool `json:"has_default,omitempty"`
	// Native is the target's own name for the type where that is not Iceberg's, such as "jsonb" or "smallint".
	// Where it names a domain, NativeBase is the type under that.
	Native     string `json:"native,omitempty"`
	NativeBase string `json:"native_base,omitempty"`
	Origin     Origin `json:"origin,omitzero"`
	// RenamedFrom has the input's names that --rename sends to a nested field. It holds for one load.
	RenamedFrom []string `json:"-"`
}

// Schema is a table's columns, in order. Treat it as immutable; Clone before changing one.
type Schema []Field

// Index returns the position of the column with exactly this name, or -1.
func (s Schema) Index(name string) int {
	return slices.IndexFunc(s, func(f Field) bool { return f.Name == name })
}

// IndexOfID returns the position of the top-level column with this id, or -1.
func (s Schema) IndexOfID(id int) int {
	return slices.IndexFunc(s, func(f Field) bool { return f.ID == id })
}

// Names lists the top-level names.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, field := range s {
		names[i] = field.Name
	}
	return names
}

// Clone returns a deep copy.
func (s Schema) Clone() Schema {
	clone := slices.Clone(s)
	for i := range clone {
		clone[i].Type.Fields = Schema(clone[i].Type.Fields).Clone()
	}
	return clone
}

// Walk visits every field at every depth, parents first, with its dotted path.
func (s Schema) Walk(visit func(path string, field *Field)) { s.walk("", visit) }

func (s Schema) walk(prefix string, visit func(string, *Field)) {
	for i := range s {
		path := prefix + s[i].Name
		visit(path, &s[i])
		Schema(s[i].Type.Fields).walk(path+".", visit)
	}
}

// MaxID returns the greatest field id.
func (s Schema) MaxID() int {
	greatest := 0
	s.Walk(func(_ string, field *Field) { greatest = max(greatest, field.ID) })
	return greatest
}

// AssignIDs returns a copy in which each field without an id has a new one above lastID.
// Siblings are numbered before their children, as Java and PyIceberg do.
func (s Schema) AssignIDs(lastID int) Schema {
	numbered := s.Clone()
	numbered.assignIDs(&lastID)
	return numbered
}

func (s Schema) assignIDs(last *int) {
	for i := range s {
		if s[i].ID == 0 {
			*last++
			s[i].ID = *last
		}
	}
	for _, field := range s {
		Schema(field.Type.Fields).assignIDs(last)
	}
}

// Equal reports whether two schemas agree in ids, names, types and nullability.
func (s Schema) Equal(other Schema) bool {
	return slices.EqualFunc(s, other, func(a, b Field) bool {
		return a.ID == b.ID && a.Name == b.Name && a.Required == b.Required && a.Type.Equal(b.Type)
	})
}

// Equal reports whether two types are the same, down to the ids of their fields.
func (t Type) Equal(other Type) bool {
	return t.Kind == other.Kind && t.Precision == other.Precision && t.Scale == other.Scale &&
		t.Length == other.Length && Schema(t.Fields).Equal(other.Fields)
}

// WidensTo reports whether Iceberg lets a column of this type become the other, wider one.
func (t Type) WidensTo(wider Type) bool {
	switch t.Kind {
	case Int:
		return wider.Kind == Long
	case Float:
		return wider.Kind == Double
	case Decimal:
		return wider.Kind == Decimal && wider.Scale == t.Scale && wider.Precision > t.Precision
	default:
		return false
	}
}

// String gives the form that Parse reads.
func (s Schema) String() string {
	parts := make([]string, len(s))
	for i, field := range s {
		parts[i] = quoteName(field.Name) + " " + field.typeText()
	}
	return strings.Join(parts, ", ")
}

func (f Field) typeText() string {
	if f.Required {
		return f.Type.String() + " not null"
	}
	return f.Type.String()
}

// String gives the form that ParseType reads.
func (t Type) String() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case Fixed:
		return fmt.Sprintf("fixed[%d]", t.Length)
	case Struct:
		return "struct<" + Schema(t.Fields).String() + ">"
	case List:
		return "list<" + t.Fields[0].typeText() + ">"
	case Map:
		return "map<" + t.Fields[0].Type.String() + ", " + t.Fields[1].typeText() + ">"
	default:
		return t.Kind.String()
	}
}

func quoteName(name string) string {
	if name != "" && !strings.ContainsFunc(name, func(r rune) bool { return !isWordRune(r) }) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}
