// Package datafile describes the Parquet files that writers stage and tables hold.
package datafile

import (
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
)

// Content is what a file holds. The numbers are Iceberg's.
type Content int

// The contents.
const (
	Data            Content = 0
	PositionDeletes Content = 1
	EqualityDeletes Content = 2
)

// File is all that a manifest says of a file. Staged files are kept in the state store as this JSON.
type File struct {
	Location string  `json:"location"`
	Content  Content `json:"content,omitempty"`
	// Format is empty for Parquet, and otherwise Iceberg's name for the format.
	Format string `json:"format,omitempty"`
	Size   int64  `json:"size"`
	Rows   int64  `json:"rows"`
	SpecID int    `json:"spec_id,omitempty"`
	// Partition has a value for each field of the spec, in Iceberg's single-value binary form. NULL is nil.
	Partition    [][]byte `json:"partition,omitempty"`
	Columns      []Stats  `json:"columns,omitempty"`
	SplitOffsets []int64  `json:"split_offsets,omitempty"`
	// EqualityIDs are the columns that an equality delete file compares.
	EqualityIDs []int `json:"equality_ids,omitempty"`
	// Absent lists the columns with a default that the input of these rows lacked. They hold NULL in the file.
	Absent []int `json:"absent,omitempty"`
}

// Stats are the metrics of one leaf column. A count is -1, and a bound nil, where it is not known.
type Stats struct {
	ID     int   `json:"id"`
	Size   int64 `json:"size"`
	Values int64 `json:"values"`
	Nulls  int64 `json:"nulls"`
	NaNs   int64 `json:"nans"`
	// Lower and Upper are in Iceberg's single-value binary form, and may be truncated.
	Lower []byte `json:"lower"`
	Upper []byte `json:"upper"`
}

// Live is a data file of a snapshot, with the delete files that may apply to it.
type Live struct {
	File
	Deletes []*File
	// Constants are the file's identity partition values by source column id, for a column that the file lacks.
	Constants map[int][]byte
}

// Identity is the same for two files only if they have the same live rows.
func (l *Live) Identity() string {
	deletes := make([]string, len(l.Deletes))
	for i, deleteFile := range l.Deletes {
		deletes[i] = deleteFile.Location
	}
	slices.Sort(deletes)
	return strings.Join(append(deletes, l.Location), "\x00")
}

// Ids of the columns that end a keyed staged file. They lie just below the range that Iceberg reserves.
const (
	MarkID     = 2147483400
	SequenceID = 2147483401
	SlotID     = 2147483402
	RowID      = 2147483403
	OmittedID  = 2147483404
)

// The characters of OmittedField.
const (
	Given   = '0'
	Omitted = '1'
)

// OmittedField says which values a staged row omits, by a character for each of the stream's columns, in their order.
// It is NULL, or not in the file, if the row omits none that matters.
func OmittedField() schema.Field {
	return schema.Field{ID: OmittedID, Name: "_lakeload_omitted", Type: schema.Of(schema.String)}
}

// JoinCopies is how many times its size a row takes in a join. The join holds the staged row and the table's row, each as a page
// and as values, and the merged row. The rest is the garbage collector's slack.
const JoinCopies = 16

// KeyedSchema is the schema of the files that a stream with record keys stages. They are not table files:
// the COPY job picks one row per key from them. The stream's columns come first, optional at the top level since a
// delete has few of them. Then come the rows.Mark, the three numbers that, compared in turn, give the input order,
// and OmittedField.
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
		OmittedField(),
	)
}
