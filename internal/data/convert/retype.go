package convert

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// Retype gives a table's column another type, or fails with a SchemaMismatch that names the first value that would change.
// The result may share buffers with its input. A Retype is safe for concurrent use.
type Retype func(src *rows.Column) (*rows.Column, error)

// NewRetype defines what "converts exactly" means. A NULL converts to any type, a float to a decimal by its shortest
// digits, and anything to a string as `loader scan` prints it. A struct's fields are matched by id: one that is new is
// NULL, and one that is gone is dropped. path names the column in messages.
func NewRetype(path string, from, to schema.Type) Retype {
	cast := exactCast(path, from, to)
	return func(src *rows.Column) (*rows.Column, error) {
		dst, bad := cast(src)
		if len(bad) > 0 {
			return nil, fault.New(fault.SchemaMismatch, "column %q cannot change its type exactly: %s", bad[0].Column, bad[0].Reason)
		}
		return dst, nil
	}
}

func exactCast(path string, from, to schema.Type) Cast {
	switch {
	case from.Equal(to):
		return func(src *rows.Column) (*rows.Column, []rows.BadRow) { return src, nil }
	case from.Kind == to.Kind && to.Kind.Nested():
		return exactNested(path, from, to)
	}
	convert, strict := exactValue(from, to), to
	strict.Exact = true
	return func(src *rows.Column) (*rows.Column, []rows.BadRow) {
		// Each call has its own, since a Retype is shared.
		back := rows.NewColumn(from)
		dst, bad := eachValue(path, strict, src.Len, src.Null, func(dst *rows.Column, i int) error {
			if convert != nil && convert(dst, src, i) == nil && kept(back, dst, src, i) {
				return nil
			}
			dst.Truncate(i)
			return fmt.Errorf("the %.80s %s is no %.80s", from, scalar.Quote(scalar.AppendText(nil, src, i)), to)
		})
		dst.Type = to
		return dst, bad
	}
}

func exactNested(path string, from, to schema.Type) Cast {
	positions, casts := make([]int, len(to.Fields)), make([]Cast, len(to.Fields))
	for i, field := range to.Fields {
		if positions[i] = i; to.Kind == schema.Struct {
			positions[i] = schema.Schema(from.Fields).IndexOfID(field.ID)
		}
		if positions[i] >= 0 {
			casts[i] = exactCast(path+"."+field.Name, from.Fields[positions[i]].Type, field.Type)
		}
	}
	return func(src *rows.Column) (*rows.Column, []rows.BadRow) {
		dst, start, end := &rows.Column{Type: to, Len: src.Len, Null: src.Null}, 0, src.Len
		if to.Kind != schema.Struct {
			dst.Offsets, start, end = fromZero(src.Offsets), int(src.Offsets[0]), int(src.Offsets[src.Len])
		}
		var bad []rows.BadRow
		var nulls []*rows.Column
		for i, cast := range casts {
			if cast == nil {
				dst.Children = append(dst.Children, sharedNulls(&nulls, to.Fields[i].Type, src.Len))
				continue
			}
			child, childBad := cast(src.Children[positions[i]].Slice(start, end))
			dst.Children, bad = append(dst.Children, child), append(bad, childBad...)
		}
		return dst, Lift(dst, bad)
	}
}

// exactValue returns nil if only NULLs convert.
func exactValue(from, to schema.Type) valueFunc {
	switch {
	case from.Kind == schema.String && (isNumber(to) || to.Kind == schema.Boolean):
		return func(dst, src *rows.Column, i int) error {
			if !IsPlainValue(src.Bytes(i), to) {
				return errCode
			}
			return scalar.Parse(dst, src.Bytes(i))
		}
	case isFloat(from) && to.Kind == schema.Decimal, from.Kind.Nested() && to.Kind == schema.String:
		return func(dst, src *rows.Column, i int) error {
			var text [48]byte
			return scalar.Parse(dst, scalar.AppendText(text[:0], src, i))
		}
	case from.Kind == schema.String && (to.Kind == schema.Struct || to.Kind == schema.Map):
		// This is how a column holds empty objects until a key comes.
		return func(dst, src *rows.Column, i int) error {
			if string(bytes.Join(bytes.Fields(src.Bytes(i)), nil)) != "{}" {
				return errCode
			}
			return scalar.Parse(dst, src.Bytes(i))
		}
	case from.Kind == schema.Fixed && to.Kind == schema.UUID, from.Kind == schema.UUID && to.Kind == schema.Fixed:
		return func(dst, src *rows.Column, i int) error { return putBytes(dst, src.Bytes(i)) }
	default:
		return valueCast(from, to, Options{LikeText: true})
	}
}

var errCode = errors.New("the text says more than the value")

// IsPlainValue refuses text that a number or a boolean cannot stand for, such as 007, +49 or "yes".
func IsPlainValue(text []byte, t schema.Type) bool {
	if t.Kind == schema.Boolean {
		return bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false"))
	}
	if _, special := scalar.NonFinite(text); special {
		return true
	}
	digits := bytes.TrimPrefix(text, []byte("-"))
	_, length := scalar.ScanNumber(text)
	return length == len(text) && len(digits) > 0 && digits[0] != '+' && (digits[0] != '0' || len(digits) == 1 || digits[1]-'0' > 9)
}

// kept reports whether row i of dst turns back into that of src. Only a cast to a float can round without failing.
func kept(back, dst, src *rows.Column, i int) bool {
	if !isFloat(dst.Type) || !isNumber(src.Type) || src.Type.Kind == schema.Float {
		return true
	}
	back.Truncate(0)
	if numberCast(dst.Type.Kind)(back, dst, i) != nil {
		return false
	}
	// A NaN may come back with other bits.
	return bytes.Equal(back.Bytes(0), src.Bytes(i)) || isFloat(src.Type) && math.IsNaN(rows.Values[float64](src)[i])
}
