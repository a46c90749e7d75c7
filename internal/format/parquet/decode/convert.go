package decode

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/segmentio/asm/utf8"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

const (
	microsPerDay   = 86_400_000_000
	julianUnixDay  = 2_440_588
	truncationHint = "cut times to microseconds with --truncate-nanos"
)

// converter turns a column of physical values into one of the wanted type.
type converter struct {
	*leafType
	want          schema.Type
	truncateNanos bool

	in *rows.Column
	// bad lists the values that cannot be held exactly, in order. Its rows are positions in the leaf's column.
	bad []rows.BadRow
}

// inPlace reports whether the wanted values are as wide as the stored ones, and so take their place.
func (c *converter) inPlace() bool {
	if c.annotation.kind == logicalDecimal {
		return c.physical == physicalInt64 && rows.Width(c.want) == 8
	}
	return rows.Width(c.stored) == rows.Width(c.want)
}

// convert fills out, which shares buffers with in afterwards.
func (c *converter) convert(in, out *rows.Column) {
	c.in, c.bad = in, nil
	if c.inPlace() {
		*out = *in
		out.Type = c.want
	} else {
		*out = rows.Column{Type: c.want, Null: in.Null, Data: out.Data[:0], Offsets: out.Offsets[:0]}
		c.widen(out)
	}
	switch c.want.Kind {
	case schema.String:
		c.checkText(out)
	case schema.Time, schema.Timestamp, schema.Timestamptz:
		c.toMicros(rows.Values[int64](out))
	case schema.Decimal:
		c.checkPrecision(out)
	default:
	}
}

func (c *converter) reject(i int, hint, format string, args ...any) {
	if !c.in.IsNull(i) {
		c.bad = append(c.bad, rows.BadRow{Row: i, Reason: fmt.Sprintf(format, args...), Hint: hint})
	}
}

func (c *converter) widen(out *rows.Column) {
	in := c.in
	switch {
	case c.physical == physicalInt96:
		c.fromInt96(rows.Extend[int64](out, in.Len))
	case c.annotation.kind == logicalFloat16:
		for i := range in.Len {
			if value := rows.HalfToFloat(binary.LittleEndian.Uint16(in.Data[2*i:])); c.want.Kind == schema.Float {
				rows.Append(out, value)
			} else {
				rows.Append(out, float64(value))
			}
		}
	case c.physical == physicalFloat:
		to := rows.Extend[float64](out, in.Len)
		for i, value := range rows.Values[float32](in) {
			to[i] = float64(value)
		}
	case c.physical == physicalInt32:
		c.fromInt32(out)
	case c.physical == physicalInt64:
		to := rows.Extend[decimal128.Num](out, in.Len)
		for i, value := range rows.Values[int64](in) {
			if to[i] = decimal128.FromI64(value); c.annotation.unsigned {
				to[i] = decimal128.FromU64(uint64(value))
			}
		}
	default:
		c.fromBigEndian(out)
	}
}

func (c *converter) fromInt32(out *rows.Column) {
	from := rows.Values[int32](c.in)
	if rows.Width(c.want) == 16 {
		for _, value := range from {
			rows.Append(out, decimal128.FromI64(int64(value)))
		}
		return
	}
	mask := int64(-1)
	if c.annotation.unsigned {
		mask = math.MaxUint32
	}
	to := rows.Extend[int64](out, len(from))
	for i, value := range from {
		to[i] = int64(value) & mask
	}
}

// fromInt96 never goes through nanoseconds since 1970, which overflow outside the years 1677 to 2262.
func (c *converter) fromInt96(to []int64) {
	for i := range to {
		value := c.in.Data[12*i : 12*i+12]
		nanos := int64(binary.LittleEndian.Uint64(value))
		days := int64(int32(binary.LittleEndian.Uint32(value[8:]))) - julianUnixDay
		midnight, micros := days*microsPerDay, c.dropNanos(i, nanos)
		to[i] = midnight + micros
		if midnight/microsPerDay != days || (to[i] < midnight) != (micros < 0) {
			c.reject(i, "", "the day is outside the range of a timestamp")
		}
	}
}

// dropNanos rounds toward the past.
func (c *converter) dropNanos(i int, nanos int64) int64 {
	micros, rest := nanos/1000, nanos%1000
	if rest < 0 {
		micros, rest = micros-1, rest+1000
	}
	if rest != 0 && !c.truncateNanos {
		c.reject(i, truncationHint, "the time has nanoseconds, which a %s cannot hold", c.want)
	}
	return micros
}

func (c *converter) toMicros(values []int64) {
	unit, ofDay := c.annotation.unit, c.want.Kind == schema.Time
	if unit != unitMillis && unit != unitNanos && !ofDay {
		return
	}
	for i, value := range values {
		switch {
		case unit == unitNanos:
			values[i] = c.dropNanos(i, value)
		case unit != unitMillis:
		case value > math.MaxInt64/1000 || value < math.MinInt64/1000:
			c.reject(i, "", "the time is outside the range of a %s", c.want)
		default:
			values[i] = value * 1000
		}
		if ofDay && uint64(values[i]) >= microsPerDay {
			c.reject(i, "", "the value is no time of day")
		}
	}
}

func (c *converter) checkText(column *rows.Column) {
	if column.ValidUTF8() {
		return
	}
	for i := range column.Len {
		if value := column.Bytes(i); !utf8.Valid(value) {
			c.reject(i, "", "%.40q is not valid UTF-8", value)
		}
	}
}

// fromBigEndian converts decimals that are stored as bytes.
func (c *converter) fromBigEndian(out *rows.Column) {
	in, width := c.in, c.stored.Length
	switch {
	case c.want.Kind != schema.Decimal:
		out.Offsets = append(out.Offsets, 0)
		for i := range in.Len {
			value := in.Bytes(i)
			if len(value) == 0 || len(value) > maxTextPrecision {
				c.reject(i, "", "%d bytes are no decimal of %d digits", len(value), c.annotation.precision)
				value = nil
			}
			out.AppendBytes(rows.DecimalText(value, c.annotation.scale))
		}
	case width >= 1 && width <= 8 && rows.Width(c.want) == 8:
		in.Data = withRoom(in.Data, 0)
		data, shift := in.Data[:len(in.Data)+8], uint(64-8*width)&63
		to := rows.Extend[int64](out, in.Len)
		for i := range to {
			to[i] = int64(binary.BigEndian.Uint64(data[i*width:])) >> shift
		}
	default:
		for i := range in.Len {
			value, fits := rows.FitDecimal(in.Bytes(i), c.want.Precision)
			if !fits {
				c.rejectDecimal(i)
			}
			out.AppendDecimal(value)
		}
	}
}

// checkPrecision finds values with more digits than their type has, which nothing in the format prevents.
func (c *converter) checkPrecision(column *rows.Column) {
	if c.want.Precision > rows.MaxLongPrecision {
		return // a stored integer always fits, and bytes were checked as they were converted
	}
	limit := int64(decimal128.GetScaleMultiplier(c.want.Precision).LowBits())
	for i, value := range rows.Values[int64](column) {
		if value >= limit || value <= -limit {
			c.rejectDecimal(i)
		}
	}
}

func (c *converter) rejectDecimal(i int) {
	c.reject(i, "", "the stored number does not fit its own type, %s", c.exact)
}
