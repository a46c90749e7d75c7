package decode

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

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
