package condition

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// holdsNumerals reports whether a string is PostgreSQL's numeric, which no decimal can hold. It compares as a number.
func (r *Ref) holdsNumerals() bool {
	return r != nil && r.Field.Type.Kind == schema.String && strings.HasPrefix(cmp.Or(r.Field.NativeBase, r.Field.Native), "numeric")
}

func (r *Ref) isNumber() bool {
	return r != nil && (r.holdsNumerals() || family(r.Field.Type.Kind) == schema.Decimal)
}

// numerals is a comparison with such a column.
type numerals struct {
	op Op
	// literals are in rising order.
	literals []numeral
}

// numeral is a number of any size.
type numeral struct {
	// rank is the sign, twice that for an infinity, and 3 for NaN and for text that is no number.
	rank int
	// The number is 0.digits times ten to the exponent. The digits have no zero at either end.
	exponent int
	digits   []byte
}

func (n *numeral) read(text []byte) (ok bool) {
	text, *n = bytes.TrimSpace(text), numeral{rank: 3, digits: n.digits[:0]}
	scanned, length := scalar.ScanNumber(text)
	if length == 0 || length < len(text) {
		value, ok := scalar.NonFinite(text)
		if math.IsInf(value, 0) {
			n.rank = int(math.Copysign(2, value))
		}
		return ok
	}
	for i := 0; len(n.digits) < scanned.Digits; i++ {
		if digit := text[i] - '0'; digit <= 9 && (digit > 0 || len(n.digits) > 0) {
			n.digits = append(n.digits, text[i])
		}
	}
	n.rank, n.exponent, n.digits = min(scanned.Digits, 1), scanned.Digits+scanned.Exponent, bytes.TrimRight(n.digits, "0")
	if scanned.Form&scalar.Negative != 0 {
		n.rank = -n.rank
	}
	return true
}

func compareNumerals(a, b numeral) int {
	if a.rank != b.rank || a.rank != 1 && a.rank != -1 {
		return cmp.Compare(a.rank, b.rank)
	}
	return a.rank * cmp.Or(cmp.Compare(a.exponent, b.exponent), bytes.Compare(a.digits, b.digits))
}

func (b *binder) bindNumerals(n *Node, c *clause) (*Node, error) {
	isNumber := func(r *Ref) bool { return r.asText || r.isNumber() }
	for _, r := range []*Ref{n.Column, n.Other} {
		if r != nil && r.asText {
			wrong := b.mismatch("compares column %q with a number, but it holds other text", r.Name).WithHint("compare it as text, in single quotes")
			b.test.presumed = append(b.test.presumed, presumption{at: r.At, numbers: true, wrong: wrong})
		}
	}
	n.Op, n.numerals = Unknown, &numerals{op: n.Op, literals: make([]numeral, len(c.with))}
	for i, with := range c.with {
		if n.Other == nil && !n.numerals.literals[i].read([]byte(with.value)) || n.Other != nil && (!isNumber(n.Column) || !isNumber(n.Other)) {
			return nil, b.mismatch("compares column %q with %.80s, and only one is a number", n.Column.Name, with.source).
				WithHint("compare a column of type numeric with a number")
		}
	}
	slices.SortFunc(n.numerals.literals, compareNumerals)
	return n, nil
}

// judge takes a nil other for the literals.
func (n *numerals) judge(column, other *rows.Column, out []Truth) {
	var left, right numeral
	var text []byte
	results := outcomesOf[n.op]
	for i := range out {
		text = scalar.AppendText(text[:0], column, i)
		switch left.read(text); {
		case other != nil:
			text = scalar.AppendText(text[:0], other, i)
			right.read(text)
			out[i] = results[1+compareNumerals(left, right)]
		case n.op == In:
			_, found := slices.BinarySearchFunc(n.literals, left, compareNumerals)
			out[i] = True * bit(found)
		default:
			out[i] = results[1+compareNumerals(left, n.literals[0])]
		}
	}
}
