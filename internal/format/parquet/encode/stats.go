package encode

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// stats describe a leaf in a page, a row group or a file.
type stats struct {
	size, values, nulls, nans int64
	// lower and upper are the least and greatest value as Parquet stores them, NaN aside, or nil if there is none. A long byte
	// array is cut to keptBoundLength, which keeps the order and is longer than any bound that is written.
	lower, upper []byte
}

func (l *leaf) keptBoundLength() int {
	if l.physical != typeBytes {
		return l.stored
	}
	return utf8.UTFMax*max(footerBound, l.boundLength) + 1
}

func (s *stats) add(column *leaf, more *stats) {
	s.size += more.size
	s.values += more.values
	s.nulls += more.nulls
	s.nans += more.nans
	if more.lower == nil {
		return
	}
	if s.lower == nil || column.compare(more.lower, s.lower) < 0 {
		s.lower = more.lower
	}
	if s.upper == nil || column.compare(more.upper, s.upper) > 0 {
		s.upper = more.upper
	}
}

func (l *leaf) compare(a, b []byte) int {
	order := binary.LittleEndian
	switch {
	case l.physical == typeInt32:
		return cmp.Compare(int32(order.Uint32(a)), int32(order.Uint32(b)))
	case l.physical == typeInt64:
		return cmp.Compare(int64(order.Uint64(a)), int64(order.Uint64(b)))
	case l.physical == typeFloat:
		return cmp.Compare(math.Float32frombits(order.Uint32(a)), math.Float32frombits(order.Uint32(b)))
	case l.physical == typeDouble:
		return cmp.Compare(math.Float64frombits(order.Uint64(a)), math.Float64frombits(order.Uint64(b)))
	case l.Type.Kind == schema.Decimal && a[0] != b[0]:
		return cmp.Compare(int8(a[0]), int8(b[0]))
	default:
		return bytes.Compare(a, b)
	}
}

// manifestStats returns a leaf's metrics in a manifest's form. Metrics.Restrict must then cut the bounds.
func (l *leaf) manifestStats(s *stats) datafile.Stats {
	result := datafile.Stats{ID: l.ID, Size: s.size, Values: s.values, Nulls: s.nulls, NaNs: -1, Lower: s.lower, Upper: s.upper}
	if l.physical == typeFloat || l.physical == typeDouble {
		result.NaNs = s.nans
	}
	if s.lower != nil && l.Type.Kind == schema.Decimal {
		result.Lower, result.Upper = l.singleDecimal(s.lower), l.singleDecimal(s.upper)
	}
	return result
}

func (l *leaf) singleDecimal(stored []byte) []byte {
	value := rows.Column{Type: l.Type}
	switch l.physical {
	case typeInt32:
		rows.Append(&value, int64(int32(binary.LittleEndian.Uint32(stored))))
	case typeInt64:
		value.AppendBytes(stored)
	default:
		value.AppendDecimal(rows.DecimalFromBigEndian(stored))
	}
	return value.Single(0)
}

// shorten returns true bounds of at most length characters or bytes. The upper one is nil if none is that short.
func shorten(kind schema.Kind, lower, upper []byte, length int) (shortLower, shortUpper []byte) {
	switch kind {
	case schema.String:
		if prefix := firstRunes(upper, length); len(prefix) < len(upper) {
			upper = textAbove(prefix)
		}
		return bytes.Clone(firstRunes(lower, length)), upper
	case schema.Binary:
		if length < len(upper) {
			upper = bytesAbove(upper[:length])
		}
		return bytes.Clone(lower[:min(length, len(lower))]), upper
	default:
		return lower, upper
	}
}

func firstRunes(text []byte, count int) []byte {
	end := 0
	for ; count > 0 && end < len(text); count-- {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	return text[:end]
}

// textAbove returns a string that is greater than any that starts with prefix, or nil.
func textAbove(prefix []byte) []byte {
	const firstSurrogate, afterSurrogates = 0xD800, 0xE000
	for len(prefix) > 0 {
		last, size := utf8.DecodeLastRune(prefix)
		prefix = prefix[:len(prefix)-size]
		if last++; last == firstSurrogate {
			last = afterSurrogates
		}
		if last <= utf8.MaxRune {
			return utf8.AppendRune(bytes.Clone(prefix), last)
		}
	}
	return nil
}

// bytesAbove returns bytes that are greater than any that start with prefix, or nil.
func bytesAbove(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] < 0xFF {
			return append(bytes.Clone(prefix[:i]), prefix[i]+1)
		}
	}
	return nil
}

// measure finds the bounds and NaNs of values that are in their stored form.
func (s *stats) measure(column *leaf, v *values) {
	if v.count == 0 {
		return
	}
	switch column.physical {
	case typeBoolean:
		s.lower, s.upper = []byte{1}, []byte{0}
		if bytes.IndexByte(v.data, 0) >= 0 {
			s.lower[0] = 0
		}
		if bytes.IndexByte(v.data, 1) >= 0 {
			s.upper[0] = 1
		}
	case typeInt32:
		measureIntegers(s, rows.View[int32](v.data))
	case typeInt64:
		measureIntegers(s, rows.View[int64](v.data))
	case typeFloat:
		measureFloats(s, rows.View[float32](v.data))
	case typeDouble:
		measureFloats(s, rows.View[float64](v.data))
	default:
		s.measureArrays(column, v)
	}
}

func measureIntegers[T integer](s *stats, numbers []T) {
	lower, upper := numbers[0], numbers[0]
	for _, number := range numbers {
		lower, upper = min(lower, number), max(upper, number)
	}
	s.lower, s.upper = rows.View[byte]([]T{lower}), rows.View[byte]([]T{upper})
}

func measureFloats[T float32 | float64](s *stats, numbers []T) {
	lower, upper := T(math.Inf(1)), T(math.Inf(-1))
	for _, number := range numbers {
		if number >= lower && number <= upper {
			continue
		}
		if math.IsNaN(float64(number)) {
			s.nans++
			continue
		}
		lower, upper = min(lower, number), max(upper, number)
	}
	if lower > upper {
		return
	}
	// The two zeros compare as equal here but not in every reader, so a bound of zero covers both.
	if lower == 0 {
		lower = T(math.Copysign(0, -1))
	}
	if upper == 0 {
		upper = 0
	}
	s.lower, s.upper = rows.View[byte]([]T{lower}), rows.View[byte]([]T{upper})
}

// measureArrays compares in full only the values whose first eight bytes do not lie between those of the bounds.
func (s *stats) measureArrays(column *leaf, v *values) {
	var sign uint64
	compare := bytes.Compare
	if column.Type.Kind == schema.Decimal {
		sign, compare = 1<<63, column.compare
	}
	data := v.padded()
	lower, upper := data[:v.ends[0]], data[:v.ends[0]]
	lowerKey := bits.ReverseBytes64(word(data, 0, len(lower))) ^ sign
	upperKey, start := lowerKey, 0
	for _, end := range v.ends {
		key := bits.ReverseBytes64(word(data, start, int(end)-start)) ^ sign
		if key <= lowerKey && compare(data[start:end], lower) < 0 {
			lower, lowerKey = data[start:end], key
		}
		if key >= upperKey && compare(data[start:end], upper) > 0 {
			upper, upperKey = data[start:end], key
		}
		start = int(end)
	}
	s.lower = append([]byte{}, lower[:min(len(lower), column.keptBoundLength())]...)
	s.upper = append([]byte{}, upper[:min(len(upper), column.keptBoundLength())]...)
}
