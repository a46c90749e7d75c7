// Package convert brings Arrow data, Go values and columns of other types into a schema's exact types.
//
// A value arrives as it was given, or its row becomes a rows.BadRow with the reason. Nothing is rounded, cut or
// wrapped, except that a float column takes the nearest value. Whether a NULL is allowed is for the writer to say.
package convert

import (
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// Options apply to every conversion.
type Options struct {
	Naming schema.Naming
	// TruncateNanos cuts times to microseconds. Without it a value with more digits is a bad row.
	TruncateNanos bool
	// LikeText is for files, whose types the user cannot choose: a value loads into any column that its text would load into,
	// such as a number into a string column. Zone is then the time zone for converting between timestamps with and without a
	// zone.
	LikeText bool
	Zone     *scalar.Zone
	// Row limits the size of a row, for formats in which a few bytes can decode to a very large list or map.
	Row resource.Ceiling
	// Choice says which of the input's fields are converted. The others are not looked at.
	Choice *schema.Choice
}

// Cast converts a column, and lists the rows that do not fit. The result may share buffers with its input.
// A Cast is safe for concurrent use.
type Cast func(src *rows.Column) (*rows.Column, []rows.BadRow)

// NewCast returns the cast between two types, or a SchemaMismatch error. path names the column in messages.
func NewCast(path string, from, to schema.Type, options Options) (Cast, error) {
	switch {
	case from.Equal(to):
		return func(src *rows.Column) (*rows.Column, []rows.BadRow) { return src, nil }, nil
	case from.Kind == schema.Unknown:
		return func(src *rows.Column) (*rows.Column, []rows.BadRow) { return rows.Nulls(to, src.Len), nil }, nil
	case from.Kind == schema.Struct && to.Kind == schema.Struct:
		return structCast(path, from, to, options)
	case from.Kind.Nested() && from.Kind == to.Kind:
		return repeatedCast(path, from, to, options)
	case sameLayout(from, to):
		return func(src *rows.Column) (*rows.Column, []rows.BadRow) {
			view := *src
			view.Type = to
			return &view, nil
		}, nil
	}
	convert := valueCast(from, to, options)
	switch {
	case convert != nil:
	case options.LikeText && needsZone(from, to):
		return nil, mismatch(path, from.String(), to).WithHint("say on which clock its times are with --timezone, such as UTC or Europe/Berlin")
	case options.LikeText && isNumber(from) && (to.Kind == schema.Timestamp || to.Kind == schema.Timestamptz):
		return nil, mismatch(path, from.String(), to).WithHint("if it counts time since 1970, say so with --epoch %s, or with s, us or ns", shell.Join(path+"=ms"))
	case options.LikeText && !from.Kind.Nested():
		return nil, mismatch(path, from.String(), to).WithHint("keep both as text with %s, or load it into another column", schema.RetypeFlags(path, "string"))
	default:
		return nil, mismatch(path, from.String(), to)
	}
	return func(src *rows.Column) (*rows.Column, []rows.BadRow) {
		return eachValue(path, to, src.Len, src.Null, func(dst *rows.Column, i int) error { return convert(dst, src, i) })
	}, nil
}

func mismatch(path, from string, to schema.Type) *fault.Error {
	return fault.New(fault.SchemaMismatch, "column %q is %s in the input, but %s in the table", path, from, to).
		WithHint("convert it first, or load it into another column")
}

// sameLayout reports whether every value of one type is, bit for bit, the same value of the other.
func sameLayout(from, to schema.Type) bool {
	switch from.Kind {
	case schema.String:
		return to.Kind == schema.Binary
	case schema.UUID, schema.Fixed:
		return (to.Kind == schema.UUID || to.Kind == schema.Fixed) && rows.Width(from) == rows.Width(to)
	case schema.Decimal:
		return from.WidensTo(to) && rows.Width(from) == rows.Width(to)
	default:
		return false
	}
}

// eachValue builds a column of n rows. add appends one value, or appends nothing and returns the reason.
func eachValue(path string, t schema.Type, n int, null []bool, add func(dst *rows.Column, i int) error) (*rows.Column, []rows.BadRow) {
	dst := rows.NewColumn(t)
	dst.Data = make([]byte, 0, n*rows.Width(t))
	var bad []rows.BadRow
	for i := range n {
		if i < len(null) && null[i] {
			dst.AppendNull()
		} else if err := add(dst, i); err != nil {
			bad = append(bad, badRow(i, path, err))
			dst.AppendNull()
		}
	}
	return dst, bad
}

func structCast(path string, from, to schema.Type, options Options) (Cast, error) {
	options.Naming = options.Naming.Nested()
	fields, err := newCaster(path+".", from.Fields, to.Fields, options)
	if err != nil {
		return nil, err
	}
	return func(src *rows.Column) (*rows.Column, []rows.BadRow) {
		children, bad := fields.columns(src.Children)
		var made []*rows.Column
		for i, child := range children {
			if child == nil {
				children[i] = sharedNulls(&made, to.Fields[i].Type, src.Len)
			}
		}
		dst := &rows.Column{Type: to, Len: src.Len, Null: src.Null, Children: children}
		return dst, Lift(dst, bad)
	}, nil
}

// sharedNulls returns n NULLs, and shares one column among all fields of a type. A narrow input may go into a list of very wide
// structs, where a column for each missing field would take too much memory.
func sharedNulls(made *[]*rows.Column, t schema.Type, n int) *rows.Column {
	if t.Kind == schema.Struct {
		c := &rows.Column{Type: t, Len: n, Null: sharedNulls(made, schema.Of(schema.Boolean), n).Null}
		for _, field := range t.Fields {
			c.Children = append(c.Children, sharedNulls(made, field.Type, n))
		}
		return c
	}
	at := slices.IndexFunc(*made, func(c *rows.Column) bool { return c.Type.Equal(t) })
	if at < 0 {
		at, *made = len(*made), append(*made, rows.Nulls(t, n))
	}
	return (*made)[at]
}

func repeatedCast(path string, from, to schema.Type, options Options) (Cast, error) {
	parts := make([]Cast, len(to.Fields))
	for i, part := range to.Fields {
		var err error
		if parts[i], err = partCast(path+"."+part.Name, from.Fields[i].Type, part, options); err != nil {
			return nil, err
		}
	}
	return func(src *rows.Column) (*rows.Column, []rows.BadRow) {
		dst := &rows.Column{Type: to, Len: src.Len, Null: src.Null, Offsets: fromZero(src.Offsets)}
		var bad []rows.BadRow
		for i, cast := range parts {
			child, childBad := cast(src.Children[i].Slice(int(src.Offsets[0]), int(src.Offsets[src.Len])))
			dst.Children, bad = append(dst.Children, child), append(bad, childBad...)
		}
		return dst, Lift(dst, bad)
	}, nil
}

// fromZero returns offsets that start at 0.
func fromZero[T int32 | int64](offsets []T) []int32 {
	if same, ok := any(offsets).([]int32); ok && offsets[0] == 0 {
		return same
	}
	shifted := make([]int32, len(offsets))
	for i, offset := range offsets {
		shifted[i] = int32(offset - offsets[0])
	}
	return shifted
}

// Lift renumbers, in place, bad rows of a nested column's children as rows of the column itself.
// It drops those that lie under a NULL or belong to no row.
func Lift(parent *rows.Column, bad []rows.BadRow) []rows.BadRow {
	kept := bad[:0]
	for _, b := range bad {
		if parent.Offsets != nil {
			after, _ := slices.BinarySearch(parent.Offsets, int32(b.Row)+1)
			b.Row = after - 1
		}
		if b.Row >= 0 && b.Row < parent.Len && !parent.IsNull(b.Row) {
			kept = append(kept, b)
		}
	}
	return kept
}

// Caster converts batches of one schema to another, matching columns by name. It is safe for concurrent use.
type Caster struct {
	width     int
	positions []int
	casts     []Cast
	// chosen is nil if the input is taken as it is.
	chosen []schema.Chosen
}

// NewCaster refuses an input with a column that the other schema lacks, or whose type makes no sense there.
func NewCaster(from, to schema.Schema, options Options) (*Caster, error) {
	if options.Choice == nil {
		return newCaster("", from, to, options)
	}
	chosen, err := Choose(options.Choice, from)
	if err != nil {
		return nil, err
	}
	return chosenCaster(chosen, to, options)
}

func chosenCaster(chosen []schema.Chosen, to schema.Schema, options Options) (*Caster, error) {
	c, err := newCaster("", schema.FieldsOf(chosen), options.MarkHashed(to), options)
	if err == nil {
		c.chosen = chosen
	}
	return c, err
}

func newCaster(prefix string, from, to schema.Schema, options Options) (*Caster, error) {
	positions, err := options.Naming.Matcher(to).MatchAll(prefix, from.Names())
	if err != nil {
		return nil, err
	}
	c := &Caster{width: len(to), positions: positions, casts: make([]Cast, len(from))}
	for i, position := range positions {
		if c.casts[i], err = fieldCast(prefix+to[position].Name, from[i].Type, to[position], options); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Batch returns the same rows in the other schema, with nil for the columns that the input lacks.
// The result may share buffers with its input.
func (c *Caster) Batch(in *rows.Batch) *rows.Batch {
	out := *in
	if c.chosen != nil {
		out.Columns = rows.Choose(in.Columns, c.chosen)
	}
	columns, bad := c.columns(out.Columns)
	out.Columns, out.Bad = columns, append(slices.Clip(in.Bad), bad...)
	return &out
}

func (c *Caster) columns(in []*rows.Column) (out []*rows.Column, bad []rows.BadRow) {
	out = make([]*rows.Column, c.width)
	for i, cast := range c.casts {
		if in[i] != nil {
			column, columnBad := cast(in[i])
			out[c.positions[i]], bad = column, append(bad, columnBad...)
		}
	}
	return out, bad
}
