package convert

import (
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

const microsPerDay = 24 * 60 * 60 * 1_000_000

var (
	errNotUTF8     = errors.New("the text is not valid UTF-8")
	errNotMidnight = &scalar.Error{Reason: "the value has a time of day, which a date cannot hold", Wider: "timestamp"}
	errTimeRange   = errors.New("the value is too far from 1970 for its column")
	errTimeOfDay   = errors.New("the value is not a time of day, from 00:00:00 up to 24:00:00")
	errNanos       = fault.New(fault.BadRow, "the value has nanoseconds, and the column holds microseconds").
			WithHint("cut them off with --truncate-nanos")
)

// badRow keeps the hint of an error that has one.
func badRow(row int, path string, err error) rows.BadRow {
	if refused, ok := errors.AsType[*scalar.Error](err); ok {
		return rows.BadRow{Row: row, Column: path + refused.Path, Reason: refused.Reason, Hint: refused.Hint, Wider: refused.Wider}
	}
	explained := fault.From(err)
	return rows.BadRow{Row: row, Column: path, Reason: explained.Message, Hint: explained.Hint}
}

// valueFunc appends row i of src to dst, or appends nothing and returns the reason.
type valueFunc func(dst, src *rows.Column, i int) error

// valueCast returns nil if there is no cast between the types.
func valueCast(from, to schema.Type, options Options) valueFunc {
	switch {
	case isNumber(from) && isNumber(to):
		return numberCast(from.Kind)
	case from.Kind == schema.String && !to.Kind.Nested() && to.Kind != schema.Unknown:
		return func(dst, src *rows.Column, i int) error { return putText(dst, src.Bytes(i), options) }
	case from.Kind == schema.UUID && to.Kind == schema.String:
		return func(dst, src *rows.Column, i int) error {
			var text [36]byte
			dst.AppendBytes(scalar.AppendText(text[:0], src, i))
			return nil
		}
	case from.Kind != schema.String && isBytes(from) && isBytes(to):
		if rows.Width(from) > 0 && rows.Width(to) > 0 {
			return nil
		}
		return func(dst, src *rows.Column, i int) error { return putBytes(dst, src.Bytes(i)) }
	case from.Kind == schema.Date && to.Kind == schema.Timestamp:
		return func(dst, src *rows.Column, i int) error {
			return putScaled(dst, int64(rows.Values[int32](src)[i]), microsPerDay)
		}
	case from.Kind == schema.Timestamp && to.Kind == schema.Date:
		return func(dst, src *rows.Column, i int) error {
			return putDate(dst, rows.Values[int64](src)[i], microsPerDay)
		}
	case options.LikeText && readsAsText(from, to, options):
		return func(dst, src *rows.Column, i int) error {
			var text [48]byte
			return putText(dst, scalar.AppendText(text[:0], src, i), options)
		}
	default:
		return nil
	}
}

func readsAsText(from, to schema.Type, options Options) bool {
	return to.Kind == schema.String && !from.Kind.Nested() ||
		to.Kind == schema.Boolean && (from.Kind == schema.Int || from.Kind == schema.Long) ||
		to.Epoch != 0 && isNumber(from) ||
		options.Zone != nil && needsZone(from, to)
}

func needsZone(from, to schema.Type) bool {
	return to.Kind == schema.Timestamptz && (from.Kind == schema.Timestamp || from.Kind == schema.Date) ||
		to.Kind == schema.Timestamp && from.Kind == schema.Timestamptz
}

func isBytes(t schema.Type) bool {
	return t.Kind == schema.String || t.Kind == schema.Binary || t.Kind == schema.Fixed || t.Kind == schema.UUID
}

// putText appends a string to a column of any type that is not nested. A binary column takes the string's own bytes.
func putText(dst *rows.Column, text []byte, options Options) error {
	if isBytes(dst.Type) && dst.Type.Kind != schema.UUID {
		return putBytes(dst, text)
	}
	err := scalar.Options{TruncateNanos: options.TruncateNanos, Zone: options.Zone}.Parse(dst, text)
	if err == nil && dst.Type.Verbatim && !options.LikeText {
		return checkVerbatim(dst, text)
	}
	return err
}

func putBytes(dst *rows.Column, value []byte) error {
	switch width := rows.Width(dst.Type); {
	case dst.Type.Kind == schema.String && !utf8.Valid(value):
		return errNotUTF8
	case width > 0 && len(value) != width:
		return fmt.Errorf("the value has %d bytes, but %s has %d", len(value), dst.Type, width)
	case len(value) > maxRowSize-len(dst.Data):
		return errRowSize
	}
	dst.AppendBytes(value)
	return nil
}

// putDate appends a count of units since 1970 that must fall on a midnight.
func putDate(dst *rows.Column, value, perDay int64) error {
	days := value / perDay
	switch {
	case value%perDay != 0:
		return errNotMidnight
	case days != int64(int32(days)):
		return errTimeRange
	}
	rows.Append(dst, int32(days))
	return nil
}

// putScaled appends a time or timestamp that is given in units of so many microseconds.
func putScaled(dst *rows.Column, value, micros int64) error {
	if value > math.MaxInt64/micros || value < math.MinInt64/micros {
		return errTimeRange
	}
	return putMicros(dst, value*micros)
}

// putNanos rounds down, so that truncation drops the last digits of the clock time before 1970 too.
func putNanos(dst *rows.Column, nanos int64, options Options) error {
	micros, rest := nanos/1000, nanos%1000
	if rest != 0 && !options.TruncateNanos {
		return errNanos
	}
	if rest < 0 {
		micros--
	}
	return putMicros(dst, micros)
}

func putMicros(dst *rows.Column, micros int64) error {
	if dst.Type.Kind == schema.Time && (micros < 0 || micros >= microsPerDay) {
		return errTimeOfDay
	}
	rows.Append(dst, micros)
	return nil
}
