package convert

import (
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Caster converts batches of one schema to another, matching columns by name. It is safe for concurrent use.
type Caster struct {
	width     int
	positions []int
	casts     []Cast
}

// NewCaster refuses an input with a column that the other schema lacks, or whose type makes no sense there.
func NewCaster(from, to schema.Schema, options Options) (*Caster, error) {
	return newCaster("", from, to, options)
}

func newCaster(prefix string, from, to schema.Schema, options Options) (*Caster, error) {
	positions, err := options.Naming.Matcher(to).MatchAll(prefix, from.Names())
	if err != nil {
		return nil, err
	}
	c := &Caster{width: len(to), positions: positions, casts: make([]Cast, len(from))}
	for i, position := range positions {
		if c.casts[i], err = NewCast(prefix+to[position].Name, from[i].Type, to[position].Type, options); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Batch returns the same rows in the other schema, with nil for the columns that the input lacks.
// The result may share buffers with its input.
func (c *Caster) Batch(in *rows.Batch) *rows.Batch {
	out := *in
	columns, bad := c.columns(in.Columns)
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
