// Package guess works out a column's type and spelling from its values, and then reads the values that way.
//
// Evidence only grows, and joining it does not depend on order, so blocks are examined in parallel. A Reading that
// was made from a sample checks each value against that sample's evidence, and gives up on the first one that could
// change the answer. If none could, all of them together could not either: the answer is the whole input's.
package guess

import (
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/text/spelling"
	"github.com/lakeload/lakeload/internal/source"
)

// Rules are what the user has settled for all columns.
type Rules struct {
	Scalar scalar.Options
	Mark   spelling.Mark
	Dates  spelling.DateFormat
	Nulls  []string
}

// For returns the rules with what a request adds to them.
func (r Rules) For(request source.Request) *Rules {
	r.Scalar.TruncateNanos, r.Scalar.Naming = request.TruncateNanos, request.Naming
	return &r
}

// IsNull reports whether the user named this text as NULL.
func (r *Rules) IsNull(text []byte) bool {
	for _, null := range r.Nulls {
		if string(text) == null {
			return true
		}
	}
	return false
}

// Syntax is where a value's text comes from.
type Syntax uint8

// The syntaxes.
const (
	// Field is a field of a CSV file, which may be of any type, padded, and in a regional spelling.
	Field Syntax = iota
	// Literal is a number or a boolean of JSON, or a cell that holds a number or a time of day.
	Literal
	// String is the content of a JSON string. It is never guessed to be a number or a boolean.
	String
)

// Column is what is known of a column before its values are seen.
type Column struct {
	// Path names the column in messages.
	Path string
	// InputName is what the input first calls the column.
	InputName string
	// Type is of kind Unknown if it is to be guessed.
	Type schema.Type
	// Grows lets a known type widen, or gain fields.
	Grows bool
	// WasGuessed says that an earlier load guessed the type, which is a boolean, a number or a date.
	WasGuessed bool
	// WasNested says that an earlier load guessed a struct or a list.
	WasNested bool
	// Compared says that the column is a key or the order, and so is never guessed to be a double.
	Compared bool
	// InTable says that the table has the column, and Spelling is how earlier loads wrote its values.
	InTable  bool
	Spelling schema.Spelling
	// Inner is the mapping for the column's parts.
	Inner schema.Mapping
	// replaced says that none of the table's rows will stay.
	replaced bool
}

// Root describes the rows, whose fields are the columns.
func Root(request source.Request) Column {
	return Column{Grows: request.Grow, Inner: request.Mapping, replaced: request.Table != nil && request.Table.Replaced()}
}

// Field describes a field of this column that the input calls inputName. A new one has only its name.
func (c *Column) Field(field schema.Field, inputName string) Column {
	column := c.part(field, inputName)
	column.Inner, column.Compared = c.Inner.Inside(field), c.Inner.Compares(field)
	column.Grows = column.Grows || column.Compared && column.WasGuessed && field.Type.Kind == schema.Decimal
	return column
}

// Element describes the elements of this column's arrays.
func (c *Column) Element() Column {
	field := schema.Field{Name: "element"}
	if c.Type.Kind == schema.List {
		field = c.Type.Fields[0]
	}
	column := c.part(field, field.Name)
	column.Inner = c.Inner.InsideItem(field)
	return column
}

func (c *Column) part(field schema.Field, inputName string) Column {
	column := Column{Path: field.Name, InputName: inputName, Type: field.Type, InTable: field.ID != 0, Spelling: field.Origin.Spelling, replaced: c.replaced}
	if c.Path != "" {
		column.Path = c.Path + "." + field.Name
	}
	if chosen, found := c.Inner.TypeFor(field, inputName); found {
		column.Type = chosen
		return column
	}
	kind := field.Type.Kind
	column.Grows = c.Grows || kind == schema.Unknown
	column.WasGuessed = field.WasGuessed() && (kind == schema.Boolean || isNumeric(kind) || isDated(kind))
	column.WasNested = field.WasGuessed() && kind.Nested()
	return column
}

// judgesSpelling reports whether the way that a number is written counts, so that 007 is none.
func (c *Column) judgesSpelling() bool { return c.guessed() || c.WasGuessed }

func (c *Column) isWhole() bool { return c.Type.Kind == schema.Int || c.Type.Kind == schema.Long }

func (c *Column) guessed() bool { return c.Type.Kind == schema.Unknown }

func isNumeric(kind schema.Kind) bool { return kind >= schema.Int && kind <= schema.Decimal }

func isDated(kind schema.Kind) bool {
	return kind == schema.Date || kind == schema.Timestamp || kind == schema.Timestamptz
}
