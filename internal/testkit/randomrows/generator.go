// Package randomrows makes seeded schemas and batches of every type, and compares batches exactly.
package randomrows

import (
	"fmt"
	"math/rand/v2"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Generator gives the same schemas and rows for the same seed. About one value in eight is an extreme of its type.
type Generator struct {
	*rand.Rand
	// Flat leaves structs, lists and maps out of schemas.
	Flat bool
	// Finite leaves out NaN and the infinities.
	Finite bool
	// NoZeroByte leaves U+0000 out of strings, as PostgreSQL needs.
	NoZeroByte bool
	// AnyYear lets dates and timestamps fill their integers. Otherwise they lie in the years 1 to 9999.
	AnyYear bool
}

// New returns a generator with no restriction but on years.
func New(seed uint64) *Generator { return &Generator{Rand: rand.New(rand.NewPCG(seed, 0))} }

// MustSchema parses a schema and gives it field ids.
func MustSchema(text string) schema.Schema {
	parsed, err := schema.Parse(text)
	if err != nil {
		panic(err)
	}
	return parsed.AssignIDs(0)
}

const everyScalar = `id long not null, flag boolean, small int, big long, single float, wide double,
	price decimal(9,2), total decimal(18,0), huge decimal(38,10), day date, clock time, local timestamp, instant timestamptz,
	text string, uid uuid, code fixed[5], blob binary`

// EveryScalar has a column of each type that is not nested. Its column "id" is required, but not unique.
func EveryScalar() schema.Schema { return MustSchema(everyScalar) }

// EveryType is EveryScalar with nested columns after it.
func EveryType() schema.Schema {
	return MustSchema(everyScalar + `, point struct<x double not null, label string>, tags list<string>,
		counts map<string, long>, deep list<struct<at timestamptz, parts map<int, list<decimal(20,3) not null>>>> not null`)
}

// Schema returns one to eight columns, with field ids.
func (g *Generator) Schema() schema.Schema {
	depth := 3
	if g.Flat {
		depth = 0
	}
	return g.fields(8, depth).AssignIDs(0)
}

func (g *Generator) fields(most, depth int) schema.Schema {
	fields := make(schema.Schema, 1+g.IntN(most))
	for i := range fields {
		fields[i] = g.field(fmt.Sprintf("c%d", i), depth)
	}
	return fields
}

func (g *Generator) field(name string, depth int) schema.Field {
	return schema.Field{Name: name, Type: g.Type(depth), Required: g.IntN(4) == 0}
}

// Type returns a type that nests at most depth deep.
func (g *Generator) Type(depth int) schema.Type {
	last := schema.Binary
	if depth > 0 {
		last = schema.Map
	}
	switch kind := schema.Kind(1 + g.IntN(int(last))); kind {
	case schema.Decimal:
		precision := pick(g, 1, 9, 10, 18, 19, 38, 1+g.IntN(38))
		return schema.DecimalOf(precision, g.IntN(precision+1))
	case schema.Fixed:
		return schema.FixedOf(1 + g.IntN(20))
	case schema.Struct:
		return schema.StructOf(g.fields(3, depth-1)...)
	case schema.List:
		return schema.Type{Kind: kind, Fields: []schema.Field{g.field("element", depth-1)}}
	case schema.Map:
		t := schema.MapOf(schema.Of(pick(g, schema.String, schema.String, schema.Int, schema.Long, schema.Date)), schema.Type{})
		t.Fields[1] = g.field("value", depth-1)
		return t
	default:
		return schema.Of(kind)
	}
}

// Batch returns n rows.
func (g *Generator) Batch(s schema.Schema, n int) *rows.Batch {
	batch := &rows.Batch{Len: n}
	for _, field := range s {
		batch.Columns = append(batch.Columns, g.Column(field, n))
	}
	return batch
}

// Column returns n values. Columns differ in their share of NULLs and in whether values repeat, to meet every encoding.
func (g *Generator) Column(field schema.Field, n int) *rows.Column {
	column := rows.NewColumn(field.Type)
	nulls, repeats := pick(g, 0, 0.1, 0.1, 0.1, 0.5, 0.95), pick(g, 0, 0, 0.5, 0.98)
	earlier := rows.NewColumn(field.Type)
	for i := range n {
		if i == 0 || g.Float64() >= repeats {
			g.append(column, field.Required, nulls)
			continue
		}
		from := pick(g, i-1, g.IntN(i))
		earlier.Truncate(0)
		earlier.AppendRange(column, from, from+1)
		column.AppendRange(earlier, 0, 1)
	}
	return column
}

func (g *Generator) append(c *rows.Column, required bool, nulls float64) {
	switch {
	case !required && g.Float64() < nulls:
		c.AppendNull()
	case c.Type.Kind.Nested():
		g.appendNested(c)
	case g.IntN(8) == 0:
		c.AppendBytes(pick(g, g.extremes(c.Type)...))
	default:
		c.AppendBytes(g.ordinary(c.Type))
	}
}

func (g *Generator) appendNested(c *rows.Column) {
	entries := 1
	if c.Type.Kind != schema.Struct {
		entries = g.IntN(4)
	}
	keys := map[string]bool{}
	for range entries {
		for i, field := range c.Type.Fields {
			child := c.Children[i]
			g.append(child, field.Required, 0.2)
			if c.Type.Kind != schema.Map || i > 0 {
				continue
			}
			key := Text(child, child.Len-1)
			if keys[key] {
				child.Truncate(child.Len - 1)
				break
			}
			keys[key] = true
		}
	}
	c.CloseNested()
}

// Extremes returns rows in which each column that is not nested takes every extreme value of its type,
// and then NULL if it may. Nested columns are random.
func (g *Generator) Extremes(s schema.Schema) *rows.Batch {
	batch := rows.NewBatch(s)
	for _, field := range s {
		batch.Len = max(batch.Len, len(g.extremes(field.Type))+1)
	}
	for i, field := range s {
		column, values := batch.Columns[i], g.extremes(field.Type)
		for _, value := range values {
			column.AppendBytes(value)
		}
		if !field.Required {
			column.AppendNull()
		}
		for column.Len < batch.Len {
			g.append(column, field.Required, 0.1)
		}
	}
	return batch
}

func pick[T any](g *Generator, choices ...T) T { return choices[g.IntN(len(choices))] }
