package scalar

import (
	"bytes"
	"encoding/base64"
	"math"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// AppendText appends row i as Parse reads it. A NULL adds nothing.
func AppendText(dst []byte, c *rows.Column, i int) []byte {
	if c.IsNull(i) {
		return dst
	}
	switch c.Type.Kind {
	case schema.Boolean:
		return strconv.AppendBool(dst, c.Data[i] != 0)
	case schema.Int:
		return strconv.AppendInt(dst, int64(rows.Values[int32](c)[i]), 10)
	case schema.Long:
		return strconv.AppendInt(dst, rows.Values[int64](c)[i], 10)
	case schema.Float, schema.Double:
		return formatFloat(dst, c.Float(i), 8*rows.Width(c.Type))
	case schema.Decimal:
		return formatDecimal(dst, c, i)
	case schema.Date:
		return formatDate(dst, time.Unix(int64(rows.Values[int32](c)[i])*secondsPerDay, 0).UTC())
	case schema.Time:
		return formatClock(dst, time.UnixMicro(rows.Values[int64](c)[i]).UTC())
	case schema.Timestamp:
		return formatTimestamp(dst, rows.Values[int64](c)[i])
	case schema.Timestamptz:
		return append(formatTimestamp(dst, rows.Values[int64](c)[i]), 'Z')
	case schema.String:
		return append(dst, c.Bytes(i)...)
	case schema.UUID:
		return append(dst, uuid.UUID(c.Bytes(i)).String()...)
	case schema.Fixed, schema.Binary:
		return base64.StdEncoding.AppendEncode(dst, c.Bytes(i))
	case schema.Struct, schema.List, schema.Map:
		return AppendJSON(dst, c, i)
	default:
		return dst
	}
}

// AppendJSON appends row i as standard JSON. Numbers keep every digit; NaN and the infinities are strings.
// A map is an object whose keys are written as AppendText writes them.
func AppendJSON(dst []byte, c *rows.Column, i int) []byte {
	if c.IsNull(i) || c.Type.Kind == schema.Unknown {
		return append(dst, "null"...)
	}
	switch c.Type.Kind {
	case schema.Boolean, schema.Int, schema.Long, schema.Decimal:
		return AppendText(dst, c, i)
	case schema.Float, schema.Double:
		if value := c.Float(i); !math.IsNaN(value) && !math.IsInf(value, 0) {
			return AppendText(dst, c, i)
		}
	case schema.String:
		return jsonscan.AppendString(dst, c.Bytes(i))
	case schema.Struct:
		return formatStruct(dst, c, i)
	case schema.List:
		return append(formatEntries(append(dst, '['), c, i), ']')
	case schema.Map:
		return append(formatEntries(append(dst, '{'), c, i), '}')
	default:
	}
	return append(AppendText(append(dst, '"'), c, i), '"')
}

func formatStruct(dst []byte, c *rows.Column, i int) []byte {
	dst = append(dst, '{')
	for position, child := range c.Children {
		if position > 0 {
			dst = append(dst, ',')
		}
		dst = append(jsonscan.AppendString(dst, []byte(c.Type.Fields[position].Name)), ':')
		dst = AppendJSON(dst, child, i)
	}
	return append(dst, '}')
}

func formatEntries(dst []byte, c *rows.Column, i int) []byte {
	var key []byte
	for entry := int(c.Offsets[i]); entry < int(c.Offsets[i+1]); entry++ {
		if entry > int(c.Offsets[i]) {
			dst = append(dst, ',')
		}
		if c.Type.Kind == schema.Map {
			key = AppendText(key[:0], c.Children[0], entry)
			dst = append(jsonscan.AppendString(dst, key), ':')
		}
		dst = AppendJSON(dst, c.Children[len(c.Children)-1], entry)
	}
	return dst
}

// formatFloat always writes a point or an exponent, so that the text is not taken for a whole number.
func formatFloat(dst []byte, value float64, size int) []byte {
	switch magnitude := math.Abs(value); {
	case math.IsNaN(value):
		return append(dst, "NaN"...)
	case math.IsInf(value, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(value, -1):
		return append(dst, "-Infinity"...)
	case magnitude != 0 && (magnitude < 1e-6 || magnitude >= 1e15):
		return strconv.AppendFloat(dst, value, 'e', -1, size)
	}
	start := len(dst)
	if dst = strconv.AppendFloat(dst, value, 'f', -1, size); bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

func formatDecimal(dst []byte, c *rows.Column, i int) []byte {
	var buffer [48]byte
	digits := buffer[:0]
	if value := c.Decimal(i); value.HighBits() == int64(value.LowBits())>>63 {
		digits = strconv.AppendInt(digits, int64(value.LowBits()), 10)
	} else {
		digits = value.BigInt().Append(digits, 10)
	}
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := max(len(digits)-c.Type.Scale, 0)
	if dst = append(dst, digits[:whole]...); whole == 0 {
		dst = append(dst, '0')
	}
	if c.Type.Scale > 0 {
		dst = append(dst, '.')
	}
	for range c.Type.Scale - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits[whole:]...)
}

func formatTimestamp(dst []byte, micros int64) []byte {
	moment := time.UnixMicro(micros).UTC()
	return formatClock(append(formatDate(dst, moment), 'T'), moment)
}

func formatDate(dst []byte, moment time.Time) []byte {
	if moment.Year() > 9999 {
		dst = append(dst, '+')
	}
	return moment.AppendFormat(dst, time.DateOnly)
}

func formatClock(dst []byte, moment time.Time) []byte {
	if moment.Nanosecond() == 0 {
		return moment.AppendFormat(dst, time.TimeOnly)
	}
	return moment.AppendFormat(dst, "15:04:05.000000")
}
