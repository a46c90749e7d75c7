package condition

import (
	"bytes"
	"math"
	"slices"
	"sort"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Excludes reports whether a file's statistics and partition prove that the test is true for none of its rows.
// The columns must have their field ids.
func (t *Test) Excludes(file *datafile.Live) bool { return !t.root.may(file).beTrue }

// chances says what a node may be in some row. Both are false if it is always NULL.
type chances struct{ beTrue, beFalse bool }

func (c *chances) add(truth Truth) {
	c.beTrue, c.beFalse = c.beTrue || truth == True, c.beFalse || truth == False
}

// extent is what a column of a file may hold. A bound is one row, or nil if it is not known. It leaves out NaN, and need not be a value.
type extent struct {
	nulls, values, nans bool
	lower, upper        *rows.Column
}

func (r *Ref) extent(file *datafile.Live) extent {
	t := r.Field.Type
	e := extent{nulls: true, values: t.Kind != schema.Unknown, nans: t.Kind == schema.Float || t.Kind == schema.Double}
	if constant, found := file.Constants[r.Field.ID]; found {
		e.nulls, e.values, e.lower = constant == nil, constant != nil, bound(t, constant)
		e.nans, e.upper = e.nans && e.lower == nil, e.lower
		return e
	}
	at := slices.IndexFunc(file.Columns, func(s datafile.Stats) bool { return s.ID == r.Field.ID })
	if at < 0 || t.Kind.Nested() {
		return e
	}
	stats := file.Columns[at]
	// Not every writer counts a field as NULL where its struct is.
	e.nulls = stats.Nulls != 0 || len(r.At) > 1 && stats.Values != file.Rows
	e.values, e.nans = stats.Nulls != file.Rows, e.nans && stats.NaNs != 0
	lower, upper := bound(t, stats.Lower), bound(t, stats.Upper)
	// One bound that cannot be, such as NaN, discredits the other. Java merges the row groups' bounds for UUIDs as signed numbers.
	unsound := lower == nil && stats.Lower != nil || upper == nil && stats.Upper != nil || lower != nil && upper != nil && compare(lower, 0, upper, 0) > 0
	if !unsound && t.Kind != schema.UUID {
		e.lower, e.upper = lower, upper
	}
	return e
}

func bound(t schema.Type, single []byte) *rows.Column {
	c := rows.NewColumn(t)
	if single == nil || c.AppendSingle(single) != nil || isFloat(c) && math.IsNaN(double(c, 0)) {
		return nil
	}
	return c
}

// against compares the bounds with a literal.
func (e extent) against(values *rows.Column, i int) (lower, upper int) {
	if lower, upper = -1, 1; e.lower != nil {
		lower = compare(e.lower, 0, values, i)
	}
	if e.upper != nil {
		upper = compare(e.upper, 0, values, i)
	}
	return lower, upper
}

func (n *Node) may(file *datafile.Live) (c chances) {
	switch n.Op {
	case Not:
		c = n.Parts[0].may(file)
		return chances{c.beFalse, c.beTrue}
	case And, Or:
		c = n.Parts[0].may(file)
		for _, part := range n.Parts[1:] {
			if next := part.may(file); n.Op == And {
				c = chances{c.beTrue && next.beTrue, c.beFalse || next.beFalse}
			} else {
				c = chances{c.beTrue || next.beTrue, c.beFalse && next.beFalse}
			}
		}
		return c
	default:
	}
	switch e := n.Column.extent(file); {
	case n.Op == IsNull:
		return chances{e.nulls, e.values}
	case !e.values, n.Other != nil && !n.Other.extent(file).values:
		return chances{}
	case n.Op == Unknown, n.Other != nil:
		// A value in a column that was taken to be empty must reach Verify.
		return chances{true, true}
	case n.Op == Like:
		prefix := n.like[0].text[:n.like[0].plain]
		before := e.upper != nil && bytes.Compare(e.upper.Data, prefix) < 0
		after := e.lower != nil && bytes.Compare(e.lower.Data[:min(len(e.lower.Data), len(prefix))], prefix) > 0
		return chances{!before && !after, true}
	default:
		return n.mayWithin(e)
	}
}

func (n *Node) mayWithin(e extent) (c chances) {
	if e.nans {
		nan, truth := rows.NewColumn(n.Values.Type), []Truth{Null}
		nan.AppendBytes(bytes.Repeat([]byte{0xff}, rows.Width(nan.Type)))
		n.judge(nan, truth)
		c.add(truth[0])
	}
	results, at := outcomesOf[n.Op], 0
	if n.Op == In {
		// Only the first literal that is not below the bounds matters.
		results, at = outcomesOf[Equal], sort.Search(n.Values.Len, func(i int) bool {
			lower, _ := e.against(n.Values, i)
			return lower <= 0
		})
	}
	if at == n.Values.Len {
		return chances{c.beTrue, true}
	}
	lower, upper := e.against(n.Values, at)
	for _, result := range results[1+lower : 2+upper] {
		c.add(result)
	}
	return c
}
