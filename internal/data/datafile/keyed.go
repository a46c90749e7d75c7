package datafile

import "github.com/lakeload/lakeload/internal/data/schema"

// Ids of the columns that end a keyed staged file. They lie just below the range that Iceberg reserves.
const (
	MarkID     = 2147483400
	SequenceID = 2147483401
	SlotID     = 2147483402
	RowID      = 2147483403
)

// JoinCopies is how many times its size a row takes in a join. The join holds the staged row and the table's row, each as a page
// and as values, and the merged row. The rest is the garbage collector's slack.
const JoinCopies = 16

// KeyedSchema is the schema of the files that a stream with record keys stages. They are not table files:
// the COPY job picks one row per key from them. The stream's columns come first, optional at the top level since a
// delete has few of them. Then come the rows.Mark, and the three numbers that, compared in turn, give the input order.
func KeyedSchema(columns schema.Schema) schema.Schema {
	keyed := columns.Clone()
	for i := range keyed {
		keyed[i].Required = false
	}
	return append(keyed,
		schema.Field{ID: MarkID, Name: "_lakeload_mark", Type: schema.Of(schema.Int), Required: true},
		schema.Field{ID: SequenceID, Name: "_lakeload_sequence", Type: schema.Of(schema.Long), Required: true},
		schema.Field{ID: SlotID, Name: "_lakeload_slot", Type: schema.Of(schema.Int), Required: true},
		schema.Field{ID: RowID, Name: "_lakeload_row", Type: schema.Of(schema.Long), Required: true},
	)
}
