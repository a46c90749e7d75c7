package decode

import (
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// logicalKind numbers the members of Parquet's LogicalType union.
type logicalKind int

const (
	logicalNone      logicalKind = 0
	logicalString    logicalKind = 1
	logicalMap       logicalKind = 2
	logicalList      logicalKind = 3
	logicalEnum      logicalKind = 4
	logicalDecimal   logicalKind = 5
	logicalDate      logicalKind = 6
	logicalTime      logicalKind = 7
	logicalTimestamp logicalKind = 8
	logicalInterval  logicalKind = 9
	logicalInteger   logicalKind = 10
	logicalNull      logicalKind = 11
	logicalJSON      logicalKind = 12
	logicalUUID      logicalKind = 14
	logicalFloat16   logicalKind = 15
)

const (
	unitMillis = iota + 1
	unitMicros
	unitNanos
)

// annotation says what a physical value means, whether the file gives a logical type or only the older converted type.
type annotation struct {
	kind             logicalKind
	precision, scale int
	unit             int
	utc              bool
	bits             int
	unsigned         bool
	// converted marks a timestamp that has only a converted type, which cannot say that it has no zone.
	converted bool
}

func parseLogicalType(t *thrift) annotation {
	var a annotation
	t.fields(func(member int) {
		a.kind = logicalKind(member)
		t.fields(func(id int) {
			temporal := a.kind == logicalTime || a.kind == logicalTimestamp
			switch {
			case a.kind == logicalDecimal && id == 1:
				a.scale = t.int()
			case a.kind == logicalDecimal && id == 2:
				a.precision = t.int()
			case temporal && id == 1:
				a.utc = t.bool()
			case temporal && id == 2:
				a.unit = parseUnion(t)
			case a.kind == logicalInteger && id == 1:
				a.bits = t.int()
			case a.kind == logicalInteger && id == 2:
				a.unsigned = !t.bool()
			}
		})
	})
	return a
}

// convertedTypes has the meaning of each ConvertedType that changes how a value is read.
var convertedTypes = map[int]annotation{
	0:  {kind: logicalString},
	1:  {kind: logicalMap},
	2:  {kind: logicalMap},
	3:  {kind: logicalList},
	4:  {kind: logicalEnum},
	5:  {kind: logicalDecimal},
	6:  {kind: logicalDate},
	7:  {kind: logicalTime, unit: unitMillis},
	8:  {kind: logicalTime, unit: unitMicros},
	9:  {kind: logicalTimestamp, unit: unitMillis, utc: true, converted: true},
	10: {kind: logicalTimestamp, unit: unitMicros, utc: true, converted: true},
	11: {kind: logicalInteger, bits: 8, unsigned: true},
	12: {kind: logicalInteger, bits: 16, unsigned: true},
	13: {kind: logicalInteger, bits: 32, unsigned: true},
	14: {kind: logicalInteger, bits: 64, unsigned: true},
	19: {kind: logicalJSON},
	21: {kind: logicalInterval},
}

// maxTextPrecision bounds the decimals that are too wide for a table and are read as text.
const maxTextPrecision = 1000

// leafType is how a leaf's values are stored, and what they mean.
type leafType struct {
	physical   physicalType
	annotation annotation
	// stored is the type of a column of physical values: binary, or fixed with their width.
	stored schema.Type
	// exact is the type that holds the values.
	exact schema.Type
	// refusal says why the values cannot be read, which matters only if they are picked.
	refusal error
}

func leafTypeOf(e element, path string) (*leafType, error) {
	t := &leafType{physical: e.physical, annotation: e.annotation}
	switch e.physical {
	case physicalBoolean:
		t.stored, t.exact = schema.FixedOf(1), schema.Of(schema.Boolean)
	case physicalInt32:
		t.stored, t.exact = schema.FixedOf(4), schema.Of(schema.Int)
	case physicalInt64:
		t.stored, t.exact = schema.FixedOf(8), schema.Of(schema.Long)
	case physicalInt96:
		t.stored, t.exact = schema.FixedOf(12), schema.Of(schema.Timestamp)
	case physicalFloat:
		t.stored, t.exact = schema.FixedOf(4), schema.Of(schema.Float)
	case physicalDouble:
		t.stored, t.exact = schema.FixedOf(8), schema.Of(schema.Double)
	case physicalBytes:
		t.stored, t.exact = schema.Of(schema.Binary), schema.Of(schema.Binary)
	case physicalFixed:
		if e.length < 1 || e.length > 64<<20 {
			return nil, damaged("column %q has values of %d bytes", path, e.length)
		}
		t.stored, t.exact = schema.FixedOf(e.length), schema.FixedOf(e.length)
	default:
		return nil, damaged("column %q has no type", path)
	}
	if physical := t.exact; !t.annotate() {
		t.annotation, t.exact = annotation{}, physical
		t.refusal = fault.New(fault.BadInput, "column %q has a logical type that its physical Parquet type cannot have", path).
			WithHint("export the file again")
	}
	return t, nil
}

// annotate sets the exact type, and reports whether the annotation suits the physical type.
func (t *leafType) annotate() bool {
	a := t.annotation
	is := func(kind schema.Kind, suits bool) bool {
		t.exact = schema.Of(kind)
		return suits
	}
	knownUnit := a.unit >= unitMillis && a.unit <= unitNanos
	switch a.kind {
	case logicalString, logicalEnum, logicalJSON:
		return is(schema.String, t.physical == physicalBytes)
	case logicalDecimal:
		return t.annotateDecimal()
	case logicalDate:
		return is(schema.Date, t.physical == physicalInt32)
	case logicalTime:
		return is(schema.Time, a.unit == unitMillis && t.physical == physicalInt32 || knownUnit && t.physical == physicalInt64)
	case logicalTimestamp:
		if a.utc {
			return is(schema.Timestamptz, knownUnit && t.physical == physicalInt64)
		}
		return is(schema.Timestamp, knownUnit && t.physical == physicalInt64)
	case logicalInteger:
		if a.unsigned && t.physical == physicalInt64 {
			t.exact = schema.DecimalOf(20, 0)
		} else if a.unsigned && a.bits >= 32 {
			t.exact = schema.Of(schema.Long)
		}
		return t.physical == physicalInt32 || t.physical == physicalInt64
	case logicalNull:
		return is(schema.Unknown, true)
	case logicalUUID:
		return is(schema.UUID, t.physical == physicalFixed && t.stored.Length == 16)
	case logicalFloat16:
		return is(schema.Float, t.physical == physicalFixed && t.stored.Length == 2)
	default:
		return true
	}
}

func (t *leafType) annotateDecimal() bool {
	a := t.annotation
	integer := t.physical == physicalInt32 || t.physical == physicalInt64
	if t.exact = schema.DecimalOf(a.precision, a.scale); a.precision > schema.MaxPrecision {
		t.exact = schema.NumeralString()
	}
	return a.precision >= 1 && a.precision <= maxTextPrecision && a.scale >= 0 && a.scale <= a.precision &&
		(integer && a.precision <= schema.MaxPrecision || t.physical == physicalBytes || t.physical == physicalFixed)
}

// zoneless reports whether the file cannot say if a timestamp is an instant or a reading of a clock.
func (t *leafType) zoneless() bool { return t.physical == physicalInt96 || t.annotation.converted }

// readsAs reports whether the values can be given as a wanted type: the exact one, a wider one, or one with the same bytes.
func (t *leafType) readsAs(want schema.Type) bool {
	have := t.exact
	either := func(a, b schema.Kind) bool {
		return have.Kind == a && want.Kind == b || have.Kind == b && want.Kind == a
	}
	return have.Equal(want) || have.WidensTo(want) || either(schema.Timestamp, schema.Timestamptz) ||
		either(schema.String, schema.Binary) || either(schema.UUID, schema.Fixed) && rows.Width(have) == rows.Width(want)
}
