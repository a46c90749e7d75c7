// Package pgcopy maps PostgreSQL's types to a schema's, and reads and writes the binary format of COPY.
package pgcopy

import (
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakeload/lakeload/internal/data/schema"
)

const noModifier = -1

// Type is a PostgreSQL type, with any domains around it taken off.
type Type struct {
	// OID is that of the type as declared, and Base that of the type under its domains.
	OID, Base uint32
	// Name is Base's name in SQL, without a modifier. Declared is the whole type's, as in "varchar(20)".
	Name, Declared string
	// Under is Declared with the domains taken off, or empty if it has none.
	Under string
	// Modifier is the length or precision in the server's encoding, or -1.
	Modifier int32
	Enum     bool
	// Infinite says that the greatest and the least date or timestamp that it is given stand for the infinities.
	Infinite bool
	// Element is set for an array.
	Element *Type
}

type builtin struct {
	name       string
	oid, array uint32
}

var builtins = [...]builtin{
	schema.Boolean:     {"boolean", pgtype.BoolOID, pgtype.BoolArrayOID},
	schema.Int:         {"integer", pgtype.Int4OID, pgtype.Int4ArrayOID},
	schema.Long:        {"bigint", pgtype.Int8OID, pgtype.Int8ArrayOID},
	schema.Float:       {"real", pgtype.Float4OID, pgtype.Float4ArrayOID},
	schema.Double:      {"double precision", pgtype.Float8OID, pgtype.Float8ArrayOID},
	schema.Decimal:     {"numeric", pgtype.NumericOID, pgtype.NumericArrayOID},
	schema.Date:        {"date", pgtype.DateOID, pgtype.DateArrayOID},
	schema.Time:        {"time without time zone", pgtype.TimeOID, pgtype.TimeArrayOID},
	schema.Timestamp:   {"timestamp without time zone", pgtype.TimestampOID, pgtype.TimestampArrayOID},
	schema.Timestamptz: {"timestamp with time zone", pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID},
	schema.String:      {"text", pgtype.TextOID, pgtype.TextArrayOID},
	schema.UUID:        {"uuid", pgtype.UUIDOID, pgtype.UUIDArrayOID},
	schema.Fixed:       {"bytea", pgtype.ByteaOID, pgtype.ByteaArrayOID},
	schema.Binary:      {"bytea", pgtype.ByteaOID, pgtype.ByteaArrayOID},
}

func plain(name string, oid uint32) Type {
	return Type{OID: oid, Base: oid, Name: name, Declared: name, Modifier: noModifier}
}

// TypeFor returns the type of a new column: an array for a list of scalars, and jsonb for anything else that nests.
func TypeFor(t schema.Type) Type {
	if t.Kind == schema.List && !t.Fields[0].Type.Kind.Nested() {
		element := TypeFor(t.Fields[0].Type)
		array := plain(element.Name+"[]", builtins[t.Fields[0].Type.Kind].array)
		array.Declared, array.Element = element.Declared+"[]", &element
		return array
	}
	if t.Kind.Nested() {
		return plain("jsonb", pgtype.JSONBOID)
	}
	mapped := plain(builtins[t.Kind].name, builtins[t.Kind].oid)
	if t.Kind == schema.Decimal {
		mapped.Declared, mapped.Modifier = fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale), int32(t.Precision<<16|t.Scale)+4
	}
	return mapped
}

// Schema returns the type that holds this one's values. What has no closer match is a string, in its text form.
func (t Type) Schema() schema.Type {
	switch {
	case t.Element != nil:
		return schema.ListOf(t.Element.Schema())
	case t.Base == pgtype.Int2OID:
		return schema.Of(schema.Int)
	case t.Base == pgtype.ByteaOID:
		return schema.Of(schema.Binary)
	case t.Base == pgtype.NumericOID:
		if precision, scale, bounded := t.numeric(); bounded && precision <= schema.MaxPrecision && scale >= 0 && scale <= precision {
			return schema.DecimalOf(precision, scale)
		}
		return schema.Of(schema.String)
	}
	for kind, known := range builtins {
		if known.oid == t.Base {
			return schema.Of(schema.Kind(kind))
		}
	}
	return schema.Of(schema.String)
}

// numeric unpacks a numeric's modifier, in which the scale is a signed number of 11 bits.
func (t Type) numeric() (precision, scale int, bounded bool) {
	packed := int(t.Modifier) - 4
	return packed >> 16 & 0xffff, (packed&0x7ff ^ 1024) - 1024, packed >= 0
}

// textual reports whether the type's binary form is just its text.
func (t Type) textual() bool {
	switch t.Base {
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.NameOID, pgtype.QCharOID, pgtype.JSONOID:
		return true
	default:
		return t.Enum
	}
}

// Collatable reports whether the type is a built-in one that has a collation.
func (t Type) Collatable() bool {
	return t.Base == pgtype.TextOID || t.Base == pgtype.VarcharOID || t.Base == pgtype.BPCharOID
}

// GrowsTo reports whether another type is a longer varchar, or an integer for a smallint, which no schema type shows.
func (t Type) GrowsTo(to Type) bool {
	if (t.Element == nil) != (to.Element == nil) {
		return false
	}
	from, to := t.Scalar(), to.Scalar()
	return from.Base == pgtype.Int2OID && to.Base == pgtype.Int4OID || from.Base == pgtype.VarcharOID &&
		(to.Base == pgtype.TextOID || to.Base == pgtype.VarcharOID && uint32(to.Modifier) >= uint32(from.Modifier))
}

// Binary reports whether an Encoder can write the type. Others must travel as Text, for the server to cast.
func (t Type) Binary() bool {
	if t.Element != nil {
		return t.Element.Binary()
	}
	return t.textual() || t.Base == pgtype.JSONBOID || t.Base == pgtype.NumericOID || t.Schema().Kind != schema.String
}

// Text returns text, or an array of it for an array.
func (t Type) Text() Type {
	if t.Element != nil {
		return TypeFor(schema.ListOf(schema.Of(schema.String)))
	}
	return TypeFor(schema.Of(schema.String))
}

// Scalar returns an array's element, and any other type as it is.
func (t Type) Scalar() Type {
	if t.Element != nil {
		return *t.Element
	}
	return t
}

// Readable returns the SQL that gives an expression of this type in the form that a Decoder reads.
func (t Type) Readable(expression string) string {
	if scalar := t.Scalar(); scalar.Schema().Kind == schema.String && (!scalar.textual() || scalar.Base == pgtype.QCharOID) {
		return expression + "::" + t.Text().Name
	}
	return expression
}
