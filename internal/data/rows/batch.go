package rows

import "github.com/lakeload/lakeload/internal/data/schema"

// Mark says what a row of an UPSERT does. The numbers are stored in staged files.
type Mark uint8

// The marks.
const (
	Put Mark = 0
	// Delete removes its key if it wins against the other rows of that key.
	Delete Mark = 1
	// Tombstone removes its key and every row before it in input order, whatever their order values.
	Tombstone Mark = 2
)

// Batch is some rows of one schema. Whoever is handed a batch may read it until the call returns and must copy
// what it keeps, since the producer fills the same buffers again.
type Batch struct {
	Len int
	// Columns has an entry for each column of the schema: nil where the input lacks that column.
	Columns []*Column
	// Marks is nil if every row is a Put.
	Marks []Mark
	// Sequence, if not nil, ranks the rows in input order ahead of their slot and position.
	Sequence []int64
	// Bad lists the rows that could not be read, in any order. Such a row keeps its place in every column,
	// with values that mean nothing, so that row numbers stay true.
	Bad []BadRow
	// Filtered counts the rows that a condition has taken out of the batch, which may have left it empty.
	Filtered int
	// Shaped says that the input has values that may not be kept, so that a bad row is shown only as its columns have it.
	Shaped bool
	// Origin traces rows back to the input. Without one, a row is named by its number in the slot.
	Origin Origin
}

// BadRow is a row that cannot be stored as it is.
type BadRow struct {
	Row int
	// Column is the dotted path of the value at fault, or empty if the row as a whole is.
	Column string
	Reason string
	// Hint is the way out, if there is one besides mending or skipping the row.
	Hint string
	// Wider names a type that would hold the value as it is, if all that is wrong is the column's type.
	Wider string
}

// Origin is asked only about bad rows, in rising order.
type Origin interface {
	// Place names a row for people: "orders.csv, line 12" or "topic orders, partition 3, offset 41".
	Place(row int) string
	// Text returns the row as it was in the input, or nil if the input is not text.
	Text(row int) []byte
}

// NewBatch returns an empty batch that has every column.
func NewBatch(s schema.Schema) *Batch {
	b := &Batch{Columns: make([]*Column, len(s))}
	for i, field := range s {
		b.Columns[i] = NewColumn(field.Type)
	}
	return b
}

// Reset empties a batch that owns its columns, keeping their buffers.
func (b *Batch) Reset() {
	for _, column := range b.Columns {
		if column != nil {
			column.Truncate(0)
		}
	}
	*b = Batch{Columns: b.Columns}
}

// Reject adds a bad row, and drops any values that were already appended for it.
func (b *Batch) Reject(column, reason, hint string) {
	for _, c := range b.Columns {
		if c != nil {
			c.Truncate(b.Len)
			c.AppendNull()
		}
	}
	b.Bad = append(b.Bad, BadRow{Row: b.Len, Column: column, Reason: reason, Hint: hint})
	b.Len++
}

// Mark returns the mark of a row.
func (b *Batch) Mark(row int) Mark {
	if b.Marks == nil {
		return Put
	}
	return b.Marks[row]
}

// Size returns about how many bytes the values take.
func (b *Batch) Size() int {
	size := 0
	for _, column := range b.Columns {
		if column != nil {
			size += column.Size()
		}
	}
	return size
}

// SizeOf is Size for the rows in [from, to).
func (b *Batch) SizeOf(from, to int) (size int) {
	for _, column := range b.Columns {
		if column != nil {
			size += column.sizeOf(from, to)
		}
	}
	return size
}

// FirstLarger returns the first row whose values take more than limit bytes, or -1.
func (b *Batch) FirstLarger(limit int) int { return b.firstLarger(limit, 0, b.Len) }

func (b *Batch) firstLarger(limit, from, to int) int {
	switch {
	case b.SizeOf(from, to) <= limit:
		return -1
	case to-from == 1:
		return from
	}
	if row := b.firstLarger(limit, from, (from+to)/2); row >= 0 {
		return row
	}
	return b.firstLarger(limit, (from+to)/2, to)
}
