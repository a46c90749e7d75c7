package encode

import (
	"bytes"
	"math"
	"math/bits"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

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
