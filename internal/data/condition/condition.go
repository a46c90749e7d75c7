// Package condition is the small part of SQL in which --where and --check are written.
//
// Parse reads the text, Bind checks it against the columns' types and gives a Test, and that judges whole columns at a time.
// A Test is a tree of Nodes, from which a source can write SQL and a scan can tell which files to skip.
package condition

import (
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Limits on a condition. An in counts as one comparison.
const (
	MaxBytes       = 1 << 20
	MaxDepth       = 100
	MaxComparisons = 1000
)

// Truth is SQL's. In this order, and is the least of its parts and or the greatest.
type Truth uint8

// The truths.
const (
	False Truth = iota
	Null
	True
)

// Op is what a node does, as SQL spells it.
type Op string

// The operations.
const (
	And Op = "and"
	Or  Op = "or"
	Not Op = "not"
	// The comparisons are of Column with Other, or else with the one row of Values.
	Equal          Op = "="
	NotEqual       Op = "<>"
	Less           Op = "<"
	LessOrEqual    Op = "<="
	Greater        Op = ">"
	GreaterOrEqual Op = ">="
	// In has Values in rising order. If there are none, it is false for every value, and still NULL for NULL.
	In     Op = "in"
	Like   Op = "like"
	IsNull Op = "is null"
	// Unknown is a comparison that only Eval can judge: its Column has had no value to give it a type, or a side has
	// numbers as text.
	Unknown Op = "unknown"
)

// Condition is a condition that has been read, and knows nothing of types. It is immutable.
type Condition struct {
	text       string
	root       *clause
	columns    []string
	testedNull []string
}

// String returns the text as it was given.
func (c *Condition) String() string { return c.text }

// Columns lists each name or dotted path once, without quotes.
func (c *Condition) Columns() []string { return slices.Clone(c.columns) }

// TestsNull reports whether one of Columns is in an "is null" or an "is not null".
func (c *Condition) TestsNull(column string) bool { return slices.Contains(c.testedNull, column) }

// Node is a part of a Test. It is read-only.
//
// Text and bytes compare byte by byte. NaN equals itself and is above every other float, and -0 equals 0. Two columns of
// whole numbers or decimals compare exactly, and as doubles if either is a float. A date is its midnight to a timestamp.
type Node struct {
	Op Op
	// Parts are those of And, Or and Not. The other operations have a Column.
	Parts         []*Node
	Column, Other *Ref
	// Values has the literals, in the type of Column and never NULL. One that the type cannot hold has been worked into
	// the operation: for whole numbers, "< 1.5" is "<= 1", and "= 1.5" is an In of nothing.
	Values *rows.Column
	// Pattern is that of Like, with the backslash as its escape.
	Pattern string

	like     pattern
	numerals *numerals
	members  map[string]struct{}
}

// Ref is a column, or a field in its structs.
type Ref struct {
	// Name is as the condition has it.
	Name string
	// At is the column's position, and then the field's in each struct.
	At     []int
	Field  schema.Field
	asText bool
}

// Test is a condition that is bound to columns. It is safe for concurrent use.
type Test struct {
	root     *Node
	reads    []int
	presumed []presumption
}

// presumption is a column that was taken to be empty, or to spell numbers, and what is wrong with the condition if it does not.
type presumption struct {
	at      []int
	numbers bool
	wrong   error
}

// Root returns the tree.
func (t *Test) Root() *Node { return t.root }

// Reads lists the positions of the top-level columns that Eval reads, in rising order.
func (t *Test) Reads() []int { return slices.Clone(t.reads) }

// Verify refuses a batch in which a column that awaits its type has a value, if that column went with a literal only for
// want of values. Eval gives NULL for such a comparison. It also refuses text in place of a number in a field of AsText.
func (t *Test) Verify(batch *rows.Batch) error {
	var spelled numeral
	for _, p := range t.presumed {
		column := batch.Columns[p.at[0]].Inner(p.at[1:])
		for row := 0; column != nil && row < batch.Len; row++ {
			if !column.IsNull(row) && (!p.numbers || !spelled.read(column.Bytes(row))) && !slices.ContainsFunc(batch.Bad, func(bad rows.BadRow) bool { return bad.Row == row }) {
				return p.wrong
			}
		}
	}
	return nil
}
