package schema

import "slices"

// kindSet has one bit for each Kind.
type kindSet uint32

const (
	integers kindSet = 1<<Int | 1<<Long
	floats   kindSet = 1<<Float | 1<<Double
	numbers          = integers | floats | 1<<Decimal
	moments  kindSet = 1<<Date | 1<<Timestamp | 1<<Timestamptz
	rawBytes kindSet = 1<<Fixed | 1<<Binary
	nested   kindSet = 1<<Struct | 1<<List | 1<<Map
)

func kindsOf(types []Type) (set kindSet) {
	for _, t := range types {
		set |= 1 << t.Kind
	}
	return set &^ (1 << Unknown)
}

func (s kindSet) within(allowed kindSet) bool { return s&^allowed == 0 }

// Unify returns the one type for a column that has several in the input: some that were declared, as by a Parquet
// file, and some that were guessed from text. Their order does not matter. Of a nested type only the kind counts.
//
// The result is of kind Unknown if no type will do. direct is false if some values must be read as their text, or on
// a time zone's clock. values may be nil, and then the result is the type to read and measure them with.
func Unify(declared, guessed []Type, values *Values) (common Type, direct bool) {
	all := slices.DeleteFunc(slices.Concat(declared, guessed), func(t Type) bool { return t.Kind == Unknown })
	if len(all) == 0 {
		return Type{}, true
	}
	kinds, last := kindsOf(all), slices.MaxFunc(all, func(a, b Type) int { return int(a.Kind) - int(b.Kind) })
	switch {
	case !slices.ContainsFunc(all, func(t Type) bool { return t.Kind != last.Kind || !t.Kind.Nested() && !t.Equal(last) }):
		return last, true
	case kinds.within(numbers):
		common = unifyNumbers(all, values)
		return common, common.Kind != String
	case kinds.within(moments):
		return last, last.Kind != Timestamptz
	case kindsOf(guessed) != 0:
		return unifyWithText(declared, guessed, values), false
	case kinds.within(1<<String | 1<<UUID):
		return Of(String), true
	// Beside strings a UUID is always text, or it would differ from the string that spells it.
	case kinds.within(1<<String | rawBytes), kinds.within(1<<UUID|rawBytes) && values != nil && values.NotUTF8:
		return Of(Binary), true
	case kinds&nested != 0:
		return Type{}, false
	default:
		return Of(String), false
	}
}

// unifyWithText lets a type stand that text can spell only as a string: a time of day, a UUID or a nested value.
// A declared nested type stands in any case, since it cannot be read as text.
func unifyWithText(declared, guessed []Type, values *Values) Type {
	if kindsOf(declared)&nested != 0 {
		stated, _ := Unify(declared, nil, nil)
		return stated
	}
	specific := slices.DeleteFunc(slices.Clone(guessed), func(t Type) bool { return t.Kind == String })
	common, _ := Unify(append(specific, declared...), nil, nil)
	if (common.Kind == Time || common.Kind == UUID || common.Kind.Nested()) && (values == nil || !values.Misspelled) {
		return common
	}
	return Of(String)
}

func unifyNumbers(types []Type, measured *Values) Type {
	kinds, whole, scale := kindsOf(types), 0, 0
	for _, t := range types {
		whole, scale = max(whole, wholeDigits(t)), max(scale, t.Scale)
	}
	switch {
	case kinds.within(integers):
		return Of(Long)
	case kinds.within(1<<Int | floats):
		return Of(Double)
	case kinds&floats == 0 && whole+scale <= MaxPrecision:
		return DecimalOf(whole+scale, scale)
	case measured == nil:
		return Of(String)
	}
	digits := measured.Digits
	digits.Fraction, digits.Scale = true, max(digits.Scale, scale)
	// A decimal stays exact if it can.
	digits.PastDouble = digits.PastDouble || kinds&(1<<Decimal) != 0 && !digits.NonFinite
	return digits.Type()
}

// wholeDigits returns how many digits an exact number can have before its point.
func wholeDigits(t Type) int {
	switch t.Kind {
	case Int:
		return 10
	case Long:
		return 19
	default:
		return t.Precision - t.Scale
	}
}

// Values sums up the values of a column whose types alone do not decide.
type Values struct {
	Digits
	// Misspelled says that some string is no value of the other inputs' type, and NotUTF8 that some bytes are no text.
	Misspelled, NotUTF8 bool
}

// Digits sums up the values of a column of numbers.
type Digits struct {
	// Whole and Scale are the most digits before and after the point.
	Whole, Scale int
	// Fraction says that some value was not written as a whole number, and NonFinite that one is NaN or infinite.
	Fraction, NonFinite bool
	// PastLong and PastDouble say that the type cannot hold some value.
	PastLong, PastDouble bool
}

// Join sums up the numbers of both.
func (d Digits) Join(other Digits) Digits {
	return Digits{
		Whole: max(d.Whole, other.Whole), Scale: max(d.Scale, other.Scale), Fraction: d.Fraction || other.Fraction,
		NonFinite: d.NonFinite || other.NonFinite, PastLong: d.PastLong || other.PastLong, PastDouble: d.PastDouble || other.PastDouble,
	}
}

// Fit reports whether a long, a double or a decimal takes every value as it was written.
func (d Digits) Fit(t Type) bool {
	switch t.Kind {
	case Long:
		return d.Type().Kind == Long
	case Decimal:
		return !d.NonFinite && d.Scale <= t.Scale && d.Whole <= wholeDigits(t)
	default:
		return !d.PastDouble
	}
}

// Type returns the first of long, double, decimal and string that holds every value.
func (d Digits) Type() Type {
	switch fraction := d.Fraction || d.NonFinite; {
	case !fraction && !d.PastLong:
		return Of(Long)
	case fraction && !d.PastDouble:
		return Of(Double)
	case !d.NonFinite && d.Whole+d.Scale <= MaxPrecision:
		return DecimalOf(MaxPrecision, d.Scale)
	default:
		return Of(String)
	}
}
