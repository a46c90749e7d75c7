package convert

import (
	"database/sql/driver"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// appender adds a Go value of one type to a column. After an error the column may hold a part of the value.
// It is not safe for concurrent use.
type appender func(c *rows.Column, v reflect.Value) error

// valueError says which value of a row is at fault.
type valueError struct {
	path  string
	cause error
}

func (e *valueError) Error() string { return e.cause.Error() }

// within names the path of an error, unless a deeper one is named already.
func within(path string, err error) *valueError {
	if deeper, ok := errors.AsType[*valueError](err); ok {
		return deeper
	}
	return &valueError{path: path, cause: err}
}

// compile returns the appender from a Go type to a column's type, or a SchemaMismatch error.
func compile(path string, from reflect.Type, to schema.Type, options Options) (appender, error) {
	switch {
	case from.Kind() == reflect.Interface:
		return dynamic(path, to, options), nil
	case from.Kind() == reflect.Pointer:
		element, err := compile(path, from.Elem(), to, options)
		return orNull(func(c *rows.Column, v reflect.Value) error { return element(c, v.Elem()) }), err
	case from.PkgPath() == "database/sql" && from.Kind() == reflect.Struct && from.NumField() == 2 && from.Field(1).Name == "Valid":
		value, err := compile(path, from.Field(0).Type, to, options)
		return func(c *rows.Column, v reflect.Value) error {
			if !v.Field(1).Bool() {
				c.AppendNull()
				return nil
			}
			return value(c, v.Field(0))
		}, err
	case to.Kind.Nested():
		return compileNested(path, from, to, options)
	}
	add, known := wellKnown(from, to, options)
	if !known {
		add = byMethod(path, from, to, options)
	}
	if !known && add == nil {
		add = byKind(from, to, options)
	}
	if add == nil {
		return nil, mismatch(path, from.String(), to)
	}
	if from.Kind() == reflect.Slice {
		add = orNull(add)
	}
	return add, nil
}

func orNull(add appender) appender {
	return func(c *rows.Column, v reflect.Value) error {
		if v.IsNil() {
			c.AppendNull()
			return nil
		}
		return add(c, v)
	}
}

// dynamic takes values of any type, also inside an interface. A value whose type does not suit the column is a bad row.
func dynamic(path string, to schema.Type, options Options) appender {
	var lastType reflect.Type
	var last appender
	compiled := map[reflect.Type]appender{}
	return func(c *rows.Column, v reflect.Value) error {
		if v.Kind() == reflect.Interface {
			v = v.Elem()
		}
		if !v.IsValid() {
			c.AppendNull()
			return nil
		}
		if from := v.Type(); from != lastType {
			if compiled[from] == nil {
				add, err := compile(path, from, to, options)
				if err != nil {
					return err
				}
				compiled[from] = add
			}
			lastType, last = from, compiled[from]
		}
		return last(c, v)
	}
}

// wellKnown handles the standard library's types that cannot be converted by their reflect.Kind. The appender is nil for a
// mismatch.
func wellKnown(from reflect.Type, to schema.Type, options Options) (add appender, known bool) {
	var fits bool
	switch from {
	case reflect.TypeFor[time.Time]():
		fits = to.Kind == schema.Date || to.Kind == schema.Timestamp || to.Kind == schema.Timestamptz
		add = func(c *rows.Column, v reflect.Value) error {
			t, _ := reflect.TypeAssert[time.Time](v)
			return putTime(c, t, options)
		}
	case reflect.TypeFor[time.Duration]():
		fits = to.Kind == schema.Time
		add = func(c *rows.Column, v reflect.Value) error { return putNanos(c, v.Int(), options) }
	case reflect.TypeFor[big.Int](), reflect.TypeFor[big.Float](), reflect.TypeFor[big.Rat]():
		fits = isNumber(to) || to.Kind == schema.String
		add = func(c *rows.Column, v reflect.Value) error { return putBig(c, pointerTo(v)) }
	case reflect.TypeFor[json.Number]():
		fits = isNumber(to) || to.Kind == schema.String
		add = byKind(from, to, options)
	default:
		return nil, false
	}
	if !fits {
		return nil, true
	}
	return add, true
}

// pointerTo returns a pointer to v or to a copy, which has the methods of both value and pointer receivers.
func pointerTo(v reflect.Value) any {
	if v.CanAddr() {
		return v.Addr().Interface()
	}
	copied := reflect.New(v.Type())
	copied.Elem().Set(v)
	return copied.Interface()
}

// byMethod handles types that say how they are stored, such as other libraries' decimals.
func byMethod(path string, from reflect.Type, to schema.Type, options Options) appender {
	switch methods := reflect.PointerTo(from); {
	case from.Kind() == reflect.Array && isBytes(to) && to.Kind != schema.String:
		return nil // a UUID's bytes are at hand
	case methods.Implements(reflect.TypeFor[driver.Valuer]()):
		add := dynamic(path, to, options)
		return func(c *rows.Column, v reflect.Value) error {
			valuer, _ := pointerTo(v).(driver.Valuer)
			value, err := valuer.Value()
			if err != nil {
				return err
			}
			if !driver.IsValue(value) {
				return fmt.Errorf("the Value method of %s gave a %T, which is no SQL value", from, value)
			}
			return add(c, reflect.ValueOf(value))
		}
	case methods.Implements(reflect.TypeFor[encoding.TextMarshaler]()) && (to.Kind == schema.String || from.Kind() == reflect.Struct):
		return func(c *rows.Column, v reflect.Value) error {
			marshaler, _ := pointerTo(v).(encoding.TextMarshaler)
			text, err := marshaler.MarshalText()
			if err != nil {
				return err
			}
			return putText(c, text, options)
		}
	default:
		return nil
	}
}

func byKind(from reflect.Type, to schema.Type, options Options) appender {
	switch kind, zero := from.Kind(), reflect.Zero(from); {
	case kind == reflect.Bool && to.Kind == schema.Boolean:
		return func(c *rows.Column, v reflect.Value) error {
			rows.Append(c, v.Bool())
			return nil
		}
	case zero.CanInt() && isNumber(to):
		return func(c *rows.Column, v reflect.Value) error { return putInt(c, v.Int()) }
	case zero.CanUint() && isNumber(to):
		return func(c *rows.Column, v reflect.Value) error { return putDecimal(c, decimal128.FromU64(v.Uint()), 0) }
	case zero.CanFloat() && isNumber(to):
		bits := from.Bits()
		return func(c *rows.Column, v reflect.Value) error { return putFloat(c, v.Float(), bits) }
	case kind == reflect.String:
		return func(c *rows.Column, v reflect.Value) error {
			text := v.String()
			return putText(c, unsafe.Slice(unsafe.StringData(text), len(text)), options)
		}
	case (kind == reflect.Slice || kind == reflect.Array) && from.Elem().Kind() == reflect.Uint8 && isBytes(to):
		return func(c *rows.Column, v reflect.Value) error {
			if kind == reflect.Array && !v.CanAddr() {
				v = reflect.ValueOf(pointerTo(v)).Elem()
			}
			return putBytes(c, v.Bytes())
		}
	default:
		return nil
	}
}

// putTime stores the instant in a timestamptz column. A date or timestamp column gets the wall-clock time in t's own zone.
func putTime(dst *rows.Column, t time.Time, options Options) error {
	seconds := t.Unix()
	if dst.Type.Kind != schema.Timestamptz {
		_, offset := t.Zone()
		seconds += int64(offset)
	}
	switch nanos := t.Nanosecond(); {
	case dst.Type.Kind == schema.Date && nanos != 0:
		return errNotMidnight
	case dst.Type.Kind == schema.Date:
		return putDate(dst, seconds, microsPerDay/1_000_000)
	case nanos%1000 != 0 && !options.TruncateNanos:
		return errNanos
	}
	// At the edges of the range the product may wrap and the sum wrap back; the sign tells which happened.
	micros := seconds*1_000_000 + int64(t.Nanosecond()/1000)
	if seconds > math.MaxInt64/1_000_000 || seconds < math.MinInt64/1_000_000-1 || (micros < 0) != (seconds < 0) {
		return errTimeRange
	}
	return putMicros(dst, micros)
}

func putBig(dst *rows.Column, number any) error {
	var text string
	switch number := number.(type) {
	case *big.Int:
		text = number.String()
	case *big.Float:
		text = number.Text('f', -1)
	case *big.Rat:
		digits, exact := number.FloatPrec()
		switch {
		case exact:
			text = number.FloatString(digits)
		case isFloat(dst.Type):
			text = new(big.Float).SetPrec(256).SetRat(number).Text('e', -1)
		default:
			return doesNotFit(number, dst.Type)
		}
	}
	return scalar.Parse(dst, []byte(text))
}
