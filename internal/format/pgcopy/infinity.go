package pgcopy

import (
	"math"
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Infinity says what becomes of an infinite date or timestamp, which no schema type has.
type Infinity string

// The ways. Any other value makes a bad row.
const (
	// Clamp gives the last instant of the year 9999, or the first of the year 1.
	Clamp Infinity = "clamp"
	// Extremes gives the greatest or the least number, which an Encoder turns back for a Type that is Infinite.
	Extremes Infinity = "extremes"
)

// The first day of the year 1 and the last of 9999, and the first and the last instant of those, since 1970.
const (
	firstDate, lastDate = -719162, 2932896
	firstTime, lastTime = firstDate * microsPerDay, (lastDate+1)*microsPerDay - 1
)

// HasClamp reports whether a column has a value that Clamp gives.
func HasClamp(c *rows.Column) bool {
	switch c.Type.Kind {
	case schema.Date:
		return slices.ContainsFunc(rows.Values[int32](c), func(days int32) bool { return days == firstDate || days == lastDate })
	case schema.Timestamp, schema.Timestamptz:
		return slices.ContainsFunc(rows.Values[int64](c), func(micros int64) bool { return micros == firstTime || micros == lastTime })
	default:
		return false
	}
}

// WithInfinities returns the type, or that of an array's elements, as an Infinite one.
func (t Type) WithInfinities() Type {
	if t.Infinite = true; t.Element != nil {
		t.Element = new(t.Element.WithInfinities())
	}
	return t
}

func (d *Decoder) readInfinity(c *rows.Column, positive bool) error {
	var days int32
	var micros int64
	switch {
	case d.Infinity == Clamp && positive:
		days, micros = lastDate, lastTime
	case d.Infinity == Clamp:
		days, micros = firstDate, firstTime
	case d.Infinity != Extremes:
		return errInfinite
	case positive:
		days, micros = math.MaxInt32, math.MaxInt64
	default:
		days, micros = math.MinInt32, math.MinInt64
	}
	if d.infinities++; c.Type.Kind == schema.Date {
		rows.Append(c, days)
	} else {
		rows.Append(c, micros)
	}
	return nil
}
