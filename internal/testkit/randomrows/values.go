package randomrows

import (
	"bytes"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Values in this file have the form that rows.Column.Bytes returns.

const (
	microsPerDay = 86_400_000_000
	firstDay     = -719_162  // 0001-01-01
	lastDay      = 2_932_896 // 9999-12-31
)

func encoded[T rows.Scalar](values ...T) [][]byte {
	all := make([][]byte, len(values))
	for i, value := range values {
		var column rows.Column
		rows.Append(&column, value)
		all[i] = column.Data
	}
	return all
}

func decimals(t schema.Type, values ...decimal128.Num) (all [][]byte) {
	column := rows.NewColumn(t)
	for i, value := range values {
		column.AppendDecimal(value)
		all = append(all, column.Bytes(i))
	}
	return all
}

func floats[T float32 | float64](g *Generator, least, greatest T) [][]byte {
	values := encoded(0, T(math.Copysign(0, -1)), least, -least, greatest, -greatest, 0.1)
	if g.Finite {
		return values
	}
	return append(values, encoded(T(math.Inf(1)), T(math.Inf(-1)), T(math.NaN()))...)
}

func (g *Generator) extremes(t schema.Type) [][]byte {
	switch kind := t.Kind; {
	case kind == schema.Boolean:
		return encoded(false, true)
	case kind == schema.Int, kind == schema.Date && g.AnyYear:
		return encoded[int32](math.MinInt32, math.MaxInt32, -1, 0)
	case kind == schema.Long, (kind == schema.Timestamp || kind == schema.Timestamptz) && g.AnyYear:
		return encoded[int64](math.MinInt64, math.MaxInt64, -1, 0, 1<<53+1)
	case kind == schema.Float:
		return floats[float32](g, math.SmallestNonzeroFloat32, math.MaxFloat32)
	case kind == schema.Double:
		return floats[float64](g, math.SmallestNonzeroFloat64, math.MaxFloat64)
	case kind == schema.Decimal:
		greatest := decimal128.GetMaxValue(int32(t.Precision))
		return decimals(t, greatest.Negate(), greatest, decimal128.FromI64(-1), decimal128.Num{})
	case kind == schema.Date:
		return encoded[int32](firstDay, lastDay, -1, 0)
	case kind == schema.Time:
		return encoded[int64](0, 1, microsPerDay-1)
	case kind == schema.Timestamp, kind == schema.Timestamptz:
		return encoded[int64](firstDay*microsPerDay, (lastDay+1)*microsPerDay-1, -1, 0)
	case kind == schema.String:
		return g.extremeStrings()
	case kind == schema.Binary:
		return [][]byte{{}, {0}, {0xff, 0xfe}, bytes.Repeat([]byte{0xff}, 5000)}
	case kind.Nested():
		return nil
	default:
		return [][]byte{make([]byte, rows.Width(t)), bytes.Repeat([]byte{0xff}, rows.Width(t))}
	}
}

func (g *Generator) extremeStrings() (all [][]byte) {
	texts := []string{
		"", " padded ", "NULL", `\N`, "a,\"b\"\r\n\tc\\'", "\ufeffe\u0301", strings.Repeat("\U0010ffff", 20), strings.Repeat("längé ", 700),
	}
	if !g.NoZeroByte {
		texts = append(texts, "a\x00b")
	}
	for _, text := range texts {
		all = append(all, []byte(text))
	}
	return all
}

var letters = []rune("abcdefghijklmnopqrstuvwxyzABC0123456789  ,;\"'\néß日本🙂")

func (g *Generator) ordinary(t schema.Type) []byte {
	switch t.Kind {
	case schema.Boolean:
		return encoded(g.IntN(2) == 0)[0]
	case schema.Int:
		return encoded(int32(g.Uint32()) >> g.IntN(32))[0]
	case schema.Long:
		return encoded(int64(g.Uint64()) >> g.IntN(64))[0]
	case schema.Float:
		return encoded(float32(g.NormFloat64() * math.Pow10(g.IntN(21)-10)))[0]
	case schema.Double:
		return encoded(g.NormFloat64() * math.Pow10(g.IntN(61)-30))[0]
	case schema.Decimal:
		return decimals(t, g.decimal(t.Precision))[0]
	case schema.Date:
		return encoded(int32(g.day()))[0]
	case schema.Time:
		return encoded(g.Int64N(microsPerDay))[0]
	case schema.Timestamp, schema.Timestamptz:
		return encoded(g.day()*microsPerDay + g.Int64N(microsPerDay))[0]
	case schema.String:
		text := make([]rune, g.IntN(24))
		for i := range text {
			text[i] = pick(g, letters...)
		}
		return []byte(string(text))
	case schema.Binary:
		return g.bytes(g.IntN(24))
	default:
		return g.bytes(rows.Width(t))
	}
}

// day lies between about 1900 and 2100.
func (g *Generator) day() int64 { return g.Int64N(73_000) - 25_500 }

func (g *Generator) decimal(precision int) (value decimal128.Num) {
	for range 1 + g.IntN(precision) {
		value = value.Mul(decimal128.FromI64(10)).Add(decimal128.FromI64(g.Int64N(10)))
	}
	return pick(g, value, value.Negate())
}

func (g *Generator) bytes(n int) []byte {
	value := make([]byte, n)
	for i := range value {
		value[i] = byte(g.Uint32())
	}
	return value
}
