package schema

import (
	"slices"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// Stored answers from a table's rows, by field id. Each answer may cost a scan, so it is asked only before a type changes.
type Stored interface {
	// Replaced reports that no row will stay, so that any change of type goes.
	Replaced() bool
	// Digits sums up a field's numbers.
	Digits(id int) (Digits, error)
	// Misfits returns the ids of those fields that hold a value which would not convert exactly to the type that they are
	// given. For a field that is Untyped in the table, that is any value.
	Misfits(retyped []Field) ([]int, error)
}

// WasGuessed reports whether a table has the field, with a type that was guessed.
func (f Field) WasGuessed() bool { return f.ID != 0 && f.Origin.Guessed }

// AwaitsType reports whether a field is a string only for want of values that say more.
func (f Field) AwaitsType() bool { return f.Origin.Untyped || f.Origin.Fieldless }

// Declare gives a field a type that no value changes.
func (f *Field) Declare(t Type) {
	f.setType(t)
	f.Origin.Guessed, f.Origin.Untyped, f.Origin.Fieldless, f.Origin.Inherited = false, false, false, false
}

func (f *Field) setType(t Type) {
	if !f.Type.Equal(t) {
		f.Type, f.Native, f.NativeBase = t, "", ""
	}
}

// Unrounded returns a copy in which each guessed type refuses a value that it would alter.
func (s Schema) Unrounded() Schema {
	exact := s.Clone()
	exact.Walk(func(_ string, field *Field) {
		field.Type.Exact = field.Type.Exact || field.WasGuessed() && field.Type.Kind == Double
		field.Type.Verbatim = field.Type.Verbatim || field.WasGuessed()
	})
	return exact
}

// RetypeFlags spells the options that change the type of a table's field.
func RetypeFlags(path, to string) string {
	return "--type " + shell.Join(path+"="+to) + " --evolve"
}

// IsWiderThan reports whether the type is a string, or of the other's kind of value with more range or more digits.
func (t Type) IsWiderThan(other Type) bool {
	switch {
	case t.Kind == String:
		return other.Kind != String
	case t.Kind == Timestamp:
		return other.Kind == Date
	case !kindsOf([]Type{t, other}).within(numbers):
		return false
	case t.Kind == Decimal:
		return other.Kind == Float || other.Kind == Double || t.Scale > other.Scale || t.Scale == other.Scale && wholeDigits(t) >= wholeDigits(other) && !t.Equal(other)
	default:
		return other.WidensTo(t) || t.Kind == Double && other.Kind == Int || t.Kind == Double && other.Kind == Long
	}
}

// grown returns the type that a guessed field would have got if the table's values and the parts had come in one load.
// Unless the field may grow it keeps its type, and each value must fit that.
func (m *merger) grown(field Field, parts []part, path string, compared bool) (Type, error) {
	known := field.Type
	parts = slices.DeleteFunc(parts, func(p part) bool { return p.Equal(known) })
	// A key's decimal stands in for a double, so it takes more digits as freely as one.
	grows := m.grow || compared && known.Kind == Decimal
	for _, p := range parts {
		kinds := kindsOf([]Type{known, p.Type})
		switch {
		case kinds.within(numbers), kinds.within(1<<Date | 1<<Timestamp), kinds.within(moments) && (!grows || known.Kind == Timestamptz):
		case m.stored != nil && m.stored.Replaced():
			return known, errOtherKind(path, field, p, p.Type)
		case !p.Kind.Nested():
			return known, errOtherKind(path, field, p, Of(String))
		default:
			return known, nil // the cast says why there is none
		}
	}
	if !grows || len(parts) == 0 {
		return known, nil
	}
	types := []Type{known}
	for _, p := range parts {
		types = append(types, p.Type)
	}
	if common, _ := Unify(types, nil, nil); common.Kind != String {
		return common, nil
	}
	return m.grownByValues(field, parts, path, compared)
}

// grownByValues is for numbers whose types alone do not decide, such as a long and a double.
func (m *merger) grownByValues(field Field, parts []part, path string, compared bool) (Type, error) {
	known, digits, unmeasured := field.Type, Digits{}, false
	if values := m.values[path]; values != nil {
		digits = values.Digits
	}
	for _, p := range parts {
		own, found := p.input.Digits[path]
		if !found {
			own, unmeasured = Digits{Scale: p.Scale, PastDouble: p.Kind == Decimal}, m.values[path] == nil && !p.input.Derived
		}
		digits = digits.Join(own)
	}
	changes := known.Kind == Long || !digits.Fit(known)
	if unmeasured {
		m.unmeasured[path] = changes
	}
	if !changes {
		return known, nil
	}
	var stored Digits
	if m.stored != nil {
		var err error
		if stored, err = m.stored.Digits(field.ID); err != nil {
			return known, err
		}
	}
	// A decimal stays one, unless it stood for whole numbers that were only too long for a long.
	exact := compared || known.Kind == Decimal && (known.Scale > 0 || !stored.PastLong)
	common := digits.Join(stored).Join(Digits{Scale: known.Scale, Fraction: true, PastDouble: exact}).Type()
	if common.Kind == String {
		return known, fault.New(fault.SchemaMismatch, "column %q is %s, and no type of number holds both its values and the input's exactly", path, known).
			At(parts[0].input.Place).WithHint("keep them as text with %s", RetypeFlags(path, "string"))
	}
	return common, nil
}

// guardInherited keeps a type that came from one input from altering the values of another, which one load of both would not.
func guardInherited(field *Field, parts []part, path string) error {
	for _, p := range parts {
		switch {
		case p.input.Guessed || p.input.Derived:
		case p.Kind == String:
			return errOtherKind(path, *field, p, Of(String))
		case field.Type.Kind == Float && p.Kind != Float && kindsOf([]Type{p.Type}).within(numbers):
			field.setType(Of(Double))
		}
	}
	field.Type.makeExact()
	field.Type.Verbatim = true
	return nil
}

func errOtherKind(path string, field Field, p part, to Type) error {
	known, is := field.Type, "is"
	if field.Origin.Guessed {
		is = "was guessed to be"
	}
	err := fault.New(fault.SchemaMismatch, "column %q %s %s, but the input needs it to be %s", path, is, known, p.Type).At(p.input.Place)
	converts := p.Kind == String || p.Kind == Timestamptz && known.Kind == Timestamp || known.Kind == Boolean && (p.Kind == Int || p.Kind == Long)
	if p.input.Guessed || !converts {
		return err.WithHint("change it with %s", RetypeFlags(path, to.String()))
	}
	return err.WithHint("change it with %s, or convert the input with --type %s", RetypeFlags(path, to.String()), shell.Join(path+"="+known.String()))
}
