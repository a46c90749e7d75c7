package avro

import (
	"errors"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// Decoder reads the data of one writer's schema into given columns. It is safe for concurrent use.
type Decoder struct {
	columns schema.Schema
	record  *record
	// rowSize is about the least that a row takes in memory.
	rowSize int
	row     resource.Ceiling
}

// NewDecoder matches the writer's fields to columns by name. It refuses a field that has no column, or whose type makes
// no sense there. It reads past the fields that options.Choice skips.
func NewDecoder(writer *Schema, columns schema.Schema, options convert.Options) (*Decoder, error) {
	fields := writer.root.fields
	if options.Choice != nil {
		chosen, err := convert.Choose(options.Choice, writer.Columns())
		if err != nil {
			return nil, err
		}
		fields = choose(fields, chosen, 0)
	}
	root, err := compiler{options: options}.record("", fields, options.MarkHashed(columns))
	if err != nil {
		return nil, err
	}
	return &Decoder{columns: columns, record: root, row: options.Row, rowSize: footprint(writer.root, schema.StructOf(columns...))}, nil
}

// NewBatch returns an empty batch that has nil for the columns that the writer lacks.
func (d *Decoder) NewBatch() *rows.Batch {
	batch := rows.NewBatch(d.columns)
	for _, position := range d.record.lacking {
		batch.Columns[position] = nil
	}
	return batch
}

// Append adds the datum at the start of data to a batch as one row, a bad one if a value does not fit, and returns what
// follows the datum. A column that the writer lacks gets NULL, unless it is nil. After an error the batch is as it was.
func (d *Decoder) Append(batch *rows.Batch, data []byte) (rest []byte, err error) {
	c := &cursor{data: data, itemLimit: int(d.row.Bytes())}
	if d.append(batch, c); errors.Is(c.err, errItemLimit) {
		return nil, d.row.Refuse("the row", 0)
	} else if c.err != nil {
		return nil, fault.New(fault.BadInput, "the Avro data does not fit its schema: %w", c.err)
	}
	return data[c.at:], nil
}

func (d *Decoder) append(batch *rows.Batch, c *cursor) {
	c.itemSize, c.bad = 0, nil
	switch d.record.read(c, batch.Columns); {
	case c.err != nil:
		for _, column := range batch.Columns {
			if column != nil {
				column.Truncate(batch.Len)
			}
		}
	case c.bad != nil:
		batch.Reject(c.bad.Column, c.bad.Reason, c.bad.Hint)
		batch.Bad[len(batch.Bad)-1].Wider = c.bad.Wider
	default:
		batch.Len++
	}
}

// reader appends one value to a column. After the cursor has failed it may append nothing.
type reader func(c *cursor, column *rows.Column)

// record reads fields into the columns of a batch or the children of a struct.
type record struct {
	steps   []step
	lacking []int
}

func (r *record) read(c *cursor, columns []*rows.Column) {
	for i := range r.steps {
		if s := &r.steps[i]; s.spread == nil {
			s.read(c, columns[s.position])
		} else {
			s.spread(c, columns)
		}
	}
	for _, position := range r.lacking {
		if columns[position] != nil {
			columns[position].AppendOmitted()
		}
	}
}

type compiler struct {
	options convert.Options
	// hashed says that the value's text is to be hashed.
	hashed bool
}

func (b compiler) match(prefix string, fields []field, columns schema.Schema) ([]int, error) {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return b.options.Naming.Matcher(columns).MatchAll(prefix, names)
}

func (b compiler) record(prefix string, fields []field, columns schema.Schema) (*record, error) {
	positions, err := b.match(prefix, taken(fields), columns)
	if err != nil {
		return nil, err
	}
	b.options.Naming = b.options.Naming.Nested()
	r, filled := &record{}, make([]bool, len(columns))
	if r.steps, err = b.steps(prefix, fields, columns, positions); err != nil {
		return nil, err
	}
	for _, position := range positions {
		filled[position] = true
	}
	for position := range columns {
		if !filled[position] {
			r.lacking = append(r.lacking, position)
		}
	}
	return r, nil
}

func (b compiler) compile(path string, n *node, to schema.Type) (reader, error) {
	switch {
	case n.kind == "null", n.kind == "record" && len(n.fields) == 0 && to.Kind != schema.Struct:
		return func(_ *cursor, column *rows.Column) { column.AppendNull() }, nil
	case n.kind == "union":
		return b.union(path, n, to)
	case n.kind == "record" && to.Kind == schema.Struct:
		fields, err := b.record(path+".", n.fields, to.Fields)
		return func(c *cursor, column *rows.Column) {
			fields.read(c, column.Children)
			column.CloseNested()
		}, err
	case n.kind == "array" && to.Kind == schema.List, n.kind == "map" && to.Kind == schema.Map:
		return b.repeated(path, n, to)
	case len(n.fields) > 0:
		_, err := convert.NewCast(path, n.exactType(), to, b.options)
		return nil, err
	default:
		return b.scalar(path, n, to)
	}
}

func (b compiler) repeated(path string, n *node, to schema.Type) (reader, error) {
	parts, size := make([]reader, len(n.fields)), 0
	for i, part := range n.fields {
		var err error
		b.hashed = to.Fields[i].Origin.Hashed != ""
		if parts[i], err = b.compile(path+"."+part.name, part.node, to.Fields[i].Type); err != nil {
			return nil, err
		}
		size += footprint(part.node, to.Fields[i].Type)
	}
	return func(c *cursor, column *rows.Column) {
		for count := c.items(size); count > 0; count = c.items(size) {
			for ; count > 0 && c.err == nil; count-- {
				for i, read := range parts {
					read(c, column.Children[i])
				}
			}
		}
		column.CloseNested()
	}, nil
}

// footprint is about the most that a value takes in memory, besides its bytes on the wire and the items of its arrays.
func footprint(n *node, to schema.Type) int {
	return 1 + rows.Nulls(to, 1).Size() + n.longestText()
}

func (n *node) longestText() int {
	size := 0
	if n.isDecimal() || n.isBigDecimal() {
		size = max(n.scale, 0)
	}
	for _, symbol := range n.symbols {
		size = max(size, len(symbol))
	}
	for _, f := range n.fields {
		size += f.longestText()
	}
	return size
}
