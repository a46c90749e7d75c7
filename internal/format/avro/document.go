package avro

import (
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// field is compile for a field, which may take nested values as their JSON, with the writer's own names.
func (b compiler) field(path string, n *node, to schema.Field) (reader, error) {
	if b.hashed = to.Origin.Hashed != ""; !to.HoldsJSON() || !to.TakesDocument(n.exactType()) {
		return b.compile(path, n, to.Type)
	}
	own := schema.Schema{{Type: n.exactType()}}.Settle()[0].Type
	b.options.Naming = schema.Naming{Keep: true}
	read, err := b.compile(path, n, own)
	return spelled(read, own, scalar.AppendJSON), err
}

// spelled reads a value in its own type, and appends its text.
func spelled(read reader, own schema.Type, spell func([]byte, *rows.Column, int) []byte) reader {
	return func(c *cursor, column *rows.Column) {
		value := rows.NewColumn(own)
		switch read(c, value); {
		case c.err != nil:
		case value.IsNull(0):
			column.AppendNull()
		default:
			column.AppendBytes(spell(nil, value, 0))
		}
	}
}
