package condition

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// outcomes are a comparison's truths if the left side is less, equal and greater.
type outcomes [3]Truth

var outcomesOf = map[Op]outcomes{
	Equal: {False, True, False}, NotEqual: {True, False, True},
	Less: {True, False, False}, LessOrEqual: {True, True, False},
	Greater: {False, False, True}, GreaterOrEqual: {False, True, True},
}

// Eval judges each row. A nil column is all NULL, and the truth of a bad row means nothing. In a row that deletes its key,
// a NULL stands for a value that is not known, so there "is null" is NULL too.
func (t *Test) Eval(batch *rows.Batch) []Truth {
	truths := make([]Truth, batch.Len)
	t.root.eval(batch, truths)
	return truths
}

func (n *Node) eval(batch *rows.Batch, out []Truth) {
	switch n.Op {
	case And, Or:
		n.Parts[0].eval(batch, out)
		next := make([]Truth, len(out))
		for _, part := range n.Parts[1:] {
			part.eval(batch, next)
			join(n.Op, out, next)
		}
	case Not:
		n.Parts[0].eval(batch, out)
		for i, truth := range out {
			out[i] = True - truth
		}
	case IsNull:
		fill(out, False)
		markNulls(n.Column.in(batch), out, True)
		for i, mark := range batch.Marks[:min(len(out), len(batch.Marks))] {
			if mark != rows.Put && out[i] == True {
				out[i] = Null
			}
		}
	default:
		n.compare(batch, out)
	}
}

func (n *Node) compare(batch *rows.Batch, out []Truth) {
	column, other := n.Column.in(batch), n.Other.in(batch)
	switch {
	case column == nil, n.Other != nil && other == nil, n.Op == Unknown && n.numerals == nil:
		fill(out, Null)
		return
	case n.numerals != nil:
		n.numerals.judge(column, other, out)
	case other != nil:
		compareColumns(column, other, outcomesOf[n.Op], out)
	default:
		n.judge(column, out)
	}
	if markNulls(column, out, Null); other != nil {
		markNulls(other, out, Null)
	}
}

// in returns nil if all values are NULL for want of a column or a type.
func (r *Ref) in(batch *rows.Batch) *rows.Column {
	if r == nil || r.Field.Type.Kind == schema.Unknown {
		return nil
	}
	return batch.Columns[r.At[0]].Inner(r.At[1:])
}

func join(op Op, out, next []Truth) {
	if op == And {
		for i, truth := range next[:len(out)] {
			out[i] = min(out[i], truth)
		}
		return
	}
	for i, truth := range next[:len(out)] {
		out[i] = max(out[i], truth)
	}
}

func fill(out []Truth, truth Truth) {
	for i := range out {
		out[i] = truth
	}
}

func markNulls(column *rows.Column, out []Truth, truth Truth) {
	if column == nil {
		fill(out, truth)
		return
	}
	for i, null := range column.Null[:min(len(out), len(column.Null))] {
		if null {
			out[i] = truth
		}
	}
}

func bit(b bool) Truth {
	if b {
		return 1
	}
	return 0
}

// judge compares a column with literals.
func (n *Node) judge(column *rows.Column, out []Truth) {
	width, kind, results := rows.Width(column.Type), column.Type.Kind, outcomesOf[n.Op]
	switch ordinal := kind != schema.Fixed; {
	case n.Op == Like:
		for i := range out {
			out[i] = True * bit(n.like.matches(column.Bytes(i)))
		}
	case kind == schema.Float:
		judgeNumbers[float32](n, column, out)
	case kind == schema.Double:
		judgeNumbers[float64](n, column, out)
	case ordinal && width == 4:
		judgeNumbers[int32](n, column, out)
	case ordinal && width == 8:
		judgeNumbers[int64](n, column, out)
	case n.Op == In:
		for i := range out {
			_, found := n.members[string(column.Bytes(i))]
			out[i] = True * bit(found)
		}
	case kind == schema.Boolean:
		byValue := [2]Truth{results[1-n.Values.Data[0]], results[2-n.Values.Data[0]]}
		for i, value := range column.Data[:len(out)] {
			out[i] = byValue[value&1]
		}
	case kind == schema.Decimal:
		literal := n.Values.Decimal(0)
		for i, value := range rows.Values[decimal128.Num](column)[:len(out)] {
			out[i] = results[1+value.Cmp(literal)]
		}
	case width == 0 && (n.Op == Equal || n.Op == NotEqual):
		literal, offsets := string(n.Values.Bytes(0)), column.Offsets[:len(out)+1]
		for i := range out {
			out[i] = results[bit(string(column.Data[offsets[i]:offsets[i+1]]) == literal)]
		}
	default:
		literal := n.Values.Bytes(0)
		for i := range out {
			out[i] = results[1+bytes.Compare(column.Bytes(i), literal)]
		}
	}
}

type numeric interface {
	int32 | int64 | float32 | float64
}

func judgeNumbers[T numeric](n *Node, column *rows.Column, out []Truth) {
	values, literals, results := rows.Values[T](column)[:len(out)], rows.Values[T](n.Values), outcomesOf[n.Op]
	switch {
	case n.Op == In:
		// The search would have NaN first, and here it is last.
		plain := literals
		for len(plain) > 0 && math.IsNaN(float64(plain[len(plain)-1])) {
			plain = plain[:len(plain)-1]
		}
		for i, value := range values {
			_, found := slices.BinarySearch(plain, value)
			out[i] = True * bit(found || len(plain) < len(literals) && math.IsNaN(float64(value)))
		}
	case math.IsNaN(float64(literals[0])):
		for i, value := range values {
			out[i] = results[bit(math.IsNaN(float64(value)))]
		}
	default:
		literal := literals[0]
		for i, value := range values {
			out[i] = results[2-bit(value < literal)-bit(value <= literal)]
		}
	}
}

// compareFloats has NaN last, where cmp.Compare has it first.
func compareFloats(a, b float64) int { return cmp.Compare(-b, -a) }

// compare orders two values of one type.
func compare(a *rows.Column, i int, b *rows.Column, j int) int {
	if isFloat(a) {
		return compareFloats(double(a, i), double(b, j))
	}
	return rows.Compare(a, i, b, j)
}

func isFloat(c *rows.Column) bool { return c.Type.Kind == schema.Float || c.Type.Kind == schema.Double }

func compareColumns(a, b *rows.Column, results outcomes, out []Truth) {
	switch kind := family(a.Type.Kind); {
	case isFloat(a) || isFloat(b):
		for i := range out {
			out[i] = results[1+compareFloats(double(a, i), double(b, i))]
		}
	case kind == schema.Decimal, kind == schema.Timestamp && a.Type.Kind != b.Type.Kind:
		compareExactly(a, b, results, out)
	default:
		for i := range out {
			out[i] = results[1+rows.Compare(a, i, b, i)]
		}
	}
}

// compareExactly brings whole numbers, decimals, dates and timestamps to one unit.
func compareExactly(a, b *rows.Column, results outcomes, out []Truth) {
	const microsPerDay = 86_400_000_000
	factor := decimal128.FromI64(microsPerDay)
	// Only a is multiplied.
	if a.Type.Scale > b.Type.Scale || b.Type.Kind == schema.Date {
		a, b, results = b, a, outcomes{results[2], results[1], results[0]}
	}
	if a.Type.Kind != schema.Date {
		factor = decimal128.GetScaleMultiplier(b.Type.Scale - a.Type.Scale)
	}
	// The product of a value between these stays within 38 digits.
	most, _ := decimal128.GetMaxValue(schema.MaxPrecision).Div(factor)
	least := most.Negate()
	for i := range out {
		left, right := unscaled(a, i), unscaled(b, i)
		if left.Less(least) || most.Less(left) {
			out[i] = results[1+left.Sign()]
		} else {
			out[i] = results[1+left.Mul(factor).Cmp(right)]
		}
	}
}

func unscaled(c *rows.Column, i int) decimal128.Num {
	if c.Type.Kind == schema.Int || c.Type.Kind == schema.Date {
		return decimal128.FromI64(int64(rows.Values[int32](c)[i]))
	}
	return c.Decimal(i)
}

// double returns the nearest double to any number.
func double(c *rows.Column, i int) float64 {
	if isFloat(c) {
		return c.Float(i)
	}
	// One division rounds correctly if both of its sides are exact.
	const exactBits, exactScale = 53, 22
	value := unscaled(c, i)
	if small := int64(value.LowBits()); value.HighBits() == small>>63 && small>>exactBits == small>>63 && c.Type.Scale <= exactScale {
		return float64(small) / math.Pow10(c.Type.Scale)
	}
	nearest, _ := strconv.ParseFloat(string(scalar.AppendText(nil, c, i)), 64)
	return nearest
}
