package avro

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

const microsPerDay = 86_400_000_000

var errBoolean = errors.New("a boolean is neither 0 nor 1")

// scalar decodes straight into the column where it can, and otherwise through a cast.
func (b compiler) scalar(path string, n *node, to schema.Type) (reader, error) {
	decoded := n.decodedType()
	if exact := n.exactType(); b.hashed && to.Kind == schema.String && (exact.Kind != schema.String || exact.Numeral) {
		return b.asText(path, n, exact)
	}
	if decoded.Equal(to) || decoded.WidensTo(to) {
		return b.direct(path, n, to), nil
	}
	cast, err := convert.NewCast(path, decoded, to, b.options)
	read := b.direct(path, n, decoded)
	return func(c *cursor, column *rows.Column) {
		value := c.scratch(decoded)
		if read(c, value); c.err != nil {
			return
		}
		if converted, bad := cast(value); len(bad) > 0 {
			first := c.bad == nil
			if c.reject(column, path, bad[0].Hint, "%s", bad[0].Reason); first {
				c.bad.Wider = bad[0].Wider
			}
			// Text is valid where the writer's schema says string, whatever the column is.
			if first && c.bad.Wider == "" && n.kind == "string" && n.logical == "" {
				c.bad.Wider = "string"
			}
		} else {
			column.AppendRange(converted, 0, 1)
		}
	}, err
}

// asText gives a value the text that it has in its own type, whatever the wire has.
func (b compiler) asText(path string, n *node, own schema.Type) (reader, error) {
	b.hashed = false
	read, err := b.scalar(path, n, own)
	return spelled(read, own, convert.AppendHashable), err
}

// scratch returns an empty column that is not nested, which is valid until the next call.
func (c *cursor) scratch(t schema.Type) *rows.Column {
	c.value = rows.Column{Type: t, Data: c.value.Data[:0]}
	if rows.Width(t) == 0 {
		c.value.Offsets = c.offsets[:1]
	}
	return &c.value
}

// direct takes the node's decoded type, or one that this widens to.
func (b compiler) direct(path string, n *node, to schema.Type) reader {
	switch {
	case n.isDecimal(), n.isBigDecimal():
		return n.decimal(path, to)
	case n.kind == "enum":
		return n.readSymbol
	case n.kind == "float" && to.Kind == schema.Double:
		return readFloatAsDouble
	}
	switch to.Kind {
	case schema.Boolean:
		return readBoolean
	case schema.Int, schema.Date:
		return func(c *cursor, column *rows.Column) { rows.Append(column, c.int()) }
	case schema.Long:
		return func(c *cursor, column *rows.Column) { rows.Append(column, c.long()) }
	case schema.Time, schema.Timestamp, schema.Timestamptz:
		return b.time(path, n, to)
	case schema.String:
		return func(c *cursor, column *rows.Column) {
			if value := c.bytes(); utf8.Valid(value) {
				column.AppendBytes(value)
			} else {
				c.reject(column, path, "", "%.40q is not valid UTF-8", value)
			}
		}
	case schema.Binary:
		return func(c *cursor, column *rows.Column) { column.AppendBytes(n.bytes(c)) }
	default:
		width := int64(rows.Width(to))
		return func(c *cursor, column *rows.Column) { column.AppendBytes(c.take(width)) }
	}
}

func (n *node) bytes(c *cursor) []byte {
	if n.kind == "fixed" {
		return c.take(int64(n.size))
	}
	return c.bytes()
}

func readBoolean(c *cursor, column *rows.Column) {
	value := c.take(1)
	if len(value) == 1 && value[0] > 1 {
		c.fail(errBoolean)
	}
	column.AppendBytes(value)
}

func readFloatAsDouble(c *cursor, column *rows.Column) {
	if value := c.take(4); value != nil {
		rows.Append(column, float64(math.Float32frombits(binary.LittleEndian.Uint32(value))))
	}
}

func (n *node) readSymbol(c *cursor, column *rows.Column) {
	if index, ok := c.index(len(n.symbols)); ok {
		column.Data = append(column.Data, n.symbols[index]...)
		column.AppendBytes(nil)
	}
}

func (b compiler) time(path string, n *node, to schema.Type) reader {
	millis, nanos := strings.HasSuffix(n.logical, "-millis"), strings.HasSuffix(n.logical, "-nanos")
	return func(c *cursor, column *rows.Column) {
		value := c.long()
		switch {
		case millis && (value > math.MaxInt64/1000 || value < math.MinInt64/1000):
			c.reject(column, path, "", "the time is outside the range of a %s", to)
			return
		case millis:
			value *= 1000
		case nanos && value%1000 != 0 && !b.options.TruncateNanos:
			c.reject(column, path, "cut times to microseconds with --truncate-nanos",
				"the time has nanoseconds, which a %s cannot hold", to)
			return
		case nanos:
			value = value/1000 + value%1000>>63
		}
		if to.Kind == schema.Time && uint64(value) >= microsPerDay {
			c.reject(column, path, "", "the value is no time of day")
			return
		}
		rows.Append(column, value)
	}
}

func (n *node) decimal(path string, to schema.Type) reader {
	if to.Kind == schema.Decimal {
		return func(c *cursor, column *rows.Column) {
			if value, fits := rows.FitDecimal(n.bytes(c), to.Precision); fits {
				column.AppendDecimal(value)
			} else {
				c.reject(column, path, "", "the stored number does not fit its own type, %s", n.decodedType())
			}
		}
	}
	return func(c *cursor, column *rows.Column) {
		unscaled, scale := n.bytes(c), n.scale
		if n.isBigDecimal() {
			inner := cursor{data: unscaled}
			if unscaled, scale = inner.bytes(), int(inner.int()); inner.err != nil {
				c.fail(inner.err)
			}
		}
		if len(unscaled) > maxTextPrecision || max(scale, -scale) > maxTextPrecision {
			c.reject(column, path, "", "the number has more digits than the limit of %d", maxTextPrecision)
			return
		}
		column.AppendBytes(rows.DecimalText(unscaled, scale))
	}
}
