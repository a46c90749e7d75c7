package convert

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// leaf reads a span whose type holds no other arrays.
func (s span) leaf(options Options) (*rows.Column, []rows.BadRow) {
	switch s.arrow.ID() {
	case arrow.BOOL:
		return s.booleans(), nil
	case arrow.INT8:
		return withData(s, widen[int32](values[int8](s))), nil
	case arrow.INT16:
		return withData(s, widen[int32](values[int16](s))), nil
	case arrow.UINT8:
		return withData(s, widen[int32](values[uint8](s))), nil
	case arrow.UINT16:
		return withData(s, widen[int32](values[uint16](s))), nil
	case arrow.UINT32:
		return withData(s, widen[int64](values[uint32](s))), nil
	case arrow.UINT64:
		return convertEach(s, func(dst *rows.Column, value uint64) error { return putDecimal(dst, decimal128.FromU64(value), 0) })
	case arrow.FLOAT16:
		return convertEach(s, func(dst *rows.Column, bits uint16) error { return putFloat(dst, float64(rows.HalfToFloat(bits)), 32) })
	case arrow.DATE64:
		return convertEach(s, func(dst *rows.Column, millis int64) error { return putDate(dst, millis, microsPerDay/1000) })
	case arrow.TIME32, arrow.TIME64, arrow.TIMESTAMP:
		return s.times(options)
	case arrow.DECIMAL32, arrow.DECIMAL64, arrow.DECIMAL128, arrow.DECIMAL256:
		return s.decimals()
	case arrow.STRING, arrow.BINARY, arrow.LARGE_STRING, arrow.LARGE_BINARY:
		return s.strings()
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		return s.stringViews()
	default:
		return s.shared(), nil
	}
}

func (s span) shared() *rows.Column {
	width := rows.Width(s.t)
	return withData(s, buffer[byte](s.data, 1)[s.from*width:s.to*width])
}

func withData[T any](s span, data []T) *rows.Column {
	c := s.column()
	c.Data = rows.View[byte](data)
	return c
}

func convertEach[T any](s span, put func(dst *rows.Column, value T) error) (*rows.Column, []rows.BadRow) {
	all := values[T](s)
	return eachValue(s.path, s.t, len(all), s.null, func(dst *rows.Column, i int) error { return put(dst, all[i]) })
}

func (s span) booleans() *rows.Column {
	bits, data := buffer[byte](s.data, 1), make([]byte, s.to-s.from)
	for i := range data {
		at := s.from + i
		data[i] = bits[at>>3] >> (at & 7) & 1
	}
	return withData(s, data)
}

func (s span) times(options Options) (*rows.Column, []rows.BadRow) {
	temporal, _ := s.arrow.(arrow.TemporalWithUnit)
	switch micros := temporal.TimeUnit().Multiplier().Microseconds(); {
	case s.arrow.ID() == arrow.TIME32:
		return convertEach(s, func(dst *rows.Column, value int32) error { return putScaled(dst, int64(value), micros) })
	case micros == 0:
		return convertEach(s, func(dst *rows.Column, value int64) error { return putNanos(dst, value, options) })
	case micros == 1 && s.t.Kind != schema.Time:
		return s.shared(), nil
	default:
		return convertEach(s, func(dst *rows.Column, value int64) error { return putScaled(dst, value, micros) })
	}
}

func (s span) decimals() (*rows.Column, []rows.BadRow) {
	decimal, _ := s.arrow.(arrow.DecimalType)
	scale := int(decimal.GetScale())
	put := func(dst *rows.Column, value decimal128.Num) error {
		if s.t.Kind == schema.String {
			return putBytes(dst, []byte(rows.FormatDecimal(value.BigInt(), scale)))
		}
		return putDecimal(dst, value, scale)
	}
	switch s.arrow.ID() {
	case arrow.DECIMAL32:
		return convertEach(s, func(dst *rows.Column, value int32) error { return put(dst, decimal128.FromI64(int64(value))) })
	case arrow.DECIMAL64:
		return convertEach(s, func(dst *rows.Column, value int64) error { return put(dst, decimal128.FromI64(value)) })
	case arrow.DECIMAL128:
		if c := s.fittingDecimals(scale); c != nil {
			return c, nil
		}
		return convertEach(s, put)
	default:
		return convertEach(s, func(dst *rows.Column, value decimal256.Num) error {
			return scalar.Parse(dst, []byte(rows.FormatDecimal(value.BigInt(), scale)))
		})
	}
}

// fittingDecimals is the fast path for 128-bit values. It returns nil unless all of them fit the column.
func (s span) fittingDecimals(scale int) *rows.Column {
	if s.t.Kind != schema.Decimal || s.t.Scale != scale {
		return nil
	}
	all := values[decimal128.Num](s)
	if s.t.Precision > rows.MaxLongPrecision {
		for _, value := range all {
			if !fitsDigits(value, s.t.Precision) {
				return nil
			}
		}
		return s.shared()
	}
	narrow, limit := make([]int64, len(all)), int64(decimal128.GetScaleMultiplier(s.t.Precision).LowBits())
	for i, value := range all {
		small, ok := toInt64(value)
		if !ok || small >= limit || small <= -limit {
			return nil
		}
		narrow[i] = small
	}
	return withData(s, narrow)
}

func (s span) strings() (*rows.Column, []rows.BadRow) {
	c := s.column()
	from, to := s.extent()
	c.Offsets, c.Data = s.offsets(), buffer[byte](s.data, 2)[from:to:to]
	if s.t.Kind != schema.String || c.ValidUTF8() {
		return c, nil
	}
	return eachValue(s.path, s.t, c.Len, c.Null, func(dst *rows.Column, i int) error { return putBytes(dst, c.Bytes(i)) })
}

func (s span) stringViews() (*rows.Column, []rows.BadRow) {
	headers := values[arrow.ViewHeader](s)
	return eachValue(s.path, s.t, len(headers), s.null, func(dst *rows.Column, i int) error {
		header := &headers[i]
		if header.IsInline() {
			return putBytes(dst, header.InlineBytes())
		}
		return putBytes(dst, buffer[byte](s.data, 2+int(header.BufferIndex()))[header.BufferOffset():][:header.Len()])
	})
}
