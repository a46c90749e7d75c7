package partition

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

const (
	microsPerHour = int64(time.Hour / time.Microsecond)
	microsPerDay  = 24 * microsPerHour
	secondsPerDay = 24 * 60 * 60
	epochYear     = 1970
)

// evaluator computes one partition field's values for batch after batch, reusing its buffers.
type evaluator struct {
	boundField
	values *rows.Column
	nulls  []bool
}

func newEvaluators(fields []boundField) []evaluator {
	evaluators := make([]evaluator, len(fields))
	for i, b := range fields {
		evaluators[i] = evaluator{boundField: b, values: rows.NewColumn(b.result)}
	}
	return evaluators
}

// evaluate returns a column that is valid until the next call, and no longer than the batch.
func (e *evaluator) evaluate(batch *rows.Batch) rows.Column {
	e.values.Truncate(0)
	var source *rows.Column
	if e.name != Void {
		source = e.descend(batch)
	}
	if source == nil {
		for range batch.Len {
			e.values.AppendNull()
		}
		return *e.values
	}
	result := *e.apply(e.values, source)
	result.Null = e.nulls
	return result
}

// descend finds the source column, and marks in e.nulls the rows where it or a struct around it is NULL.
func (e *evaluator) descend(batch *rows.Batch) *rows.Column {
	e.nulls = e.nulls[:0]
	var column *rows.Column
	siblings := batch.Columns
	for _, index := range e.path {
		if column = siblings[index]; column == nil {
			return nil
		}
		e.nulls = append(e.nulls, make([]bool, max(len(column.Null)-len(e.nulls), 0))...)
		for row, null := range column.Null {
			e.nulls[row] = e.nulls[row] || null
		}
		siblings = column.Children
	}
	return column
}

// apply fills the empty column dst and returns it, or returns src if the transform changes nothing. It ignores NULLs.
//
// A result that does not fit its type, such as the least int truncated, wraps around as it does in Java: other engines must
// compute the same partition to find the row.
func (t transform) apply(dst, src *rows.Column) *rows.Column {
	switch kind := src.Type.Kind; {
	case t.name == bucket:
		applyBucket(rows.Extend[int32](dst, src.Len), src, uint32(t.n))
	case t.name == truncate:
		applyTruncate(dst, src, t.n)
	case t.granularity() > 0:
		t.applyTime(rows.Extend[int32](dst, src.Len), src)
	case kind == schema.Float:
		unifyNaNs(rows.Extend[float32](dst, src.Len), rows.Values[float32](src), math.Float32frombits(0x7fc00000))
	case kind == schema.Double:
		unifyNaNs(rows.Extend[float64](dst, src.Len), rows.Values[float64](src), math.Float64frombits(0x7ff8000000000000))
	default:
		return src
	}
	return dst
}

// unifyNaNs puts every NaN in one partition. 0.0 and -0.0 stay two, as the specification asks.
func unifyNaNs[T float32 | float64](out, in []T, nan T) {
	for i, value := range in {
		if math.IsNaN(float64(value)) {
			value = nan
		}
		out[i] = value
	}
}

func floorDiv(a, b int64) int64 {
	quotient := a / b
	if a%b < 0 {
		quotient--
	}
	return quotient
}

func (t transform) applyTime(out []int32, src *rows.Column) {
	switch {
	case t.name == hour:
		for i, micros := range rows.Values[int64](src) {
			out[i] = int32(floorDiv(micros, microsPerHour))
		}
	case src.Type.Kind == schema.Date:
		copy(out, rows.Values[int32](src))
	default:
		for i, micros := range rows.Values[int64](src) {
			out[i] = int32(floorDiv(micros, microsPerDay))
		}
	}
	if t.name != year && t.name != month {
		return
	}
	monthsEach, lastDays, last := int64(1), int32(0), int32(0)
	if t.name == year {
		monthsEach = 12
	}
	for i, days := range out {
		if days != lastDays {
			y, m, _ := time.Unix(int64(days)*secondsPerDay, 0).UTC().Date()
			lastDays, last = days, int32(floorDiv(int64(y-epochYear)*12+int64(m-1), monthsEach))
		}
		out[i] = last
	}
}

func applyTruncate(dst, src *rows.Column, width int) {
	switch {
	case src.Offsets != nil:
		for i := range src.Len {
			dst.AppendBytes(prefix(src.Bytes(i), width, src.Type.Kind == schema.String))
		}
	case rows.Width(src.Type) == 4:
		truncateIntegers(rows.Extend[int32](dst, src.Len), rows.Values[int32](src), int32(width))
	case rows.Width(src.Type) == 8:
		truncateIntegers(rows.Extend[int64](dst, src.Len), rows.Values[int64](src), int64(width))
	default:
		out := rows.Extend[decimal128.Num](dst, src.Len)
		for i, value := range rows.Values[decimal128.Num](src) {
			magnitude := value.Abs()
			remainder := bits.Rem64(uint64(magnitude.HighBits()), magnitude.LowBits(), uint64(width))
			if value.Sign() < 0 && remainder > 0 {
				remainder = uint64(width) - remainder
			}
			out[i] = value.Sub(decimal128.FromU64(remainder))
		}
	}
}

func truncateIntegers[T int32 | int64](out, in []T, width T) {
	for i, value := range in {
		remainder := value % width
		if remainder < 0 {
			remainder += width
		}
		out[i] = value - remainder
	}
}

// prefix keeps the first n bytes, or the first n code points of text.
func prefix(value []byte, n int, text bool) []byte {
	if !text || len(value) <= n {
		return value[:min(n, len(value))]
	}
	for i, b := range value {
		if utf8.RuneStart(b) {
			if n == 0 {
				return value[:i]
			}
			n--
		}
	}
	return value
}

func applyBucket(out []int32, src *rows.Column, n uint32) {
	var buffer [16]byte
	switch src.Type.Kind {
	case schema.Int, schema.Date:
		for i, value := range rows.Values[int32](src) {
			out[i] = bucketOf(murmur3Long(int64(value)), n)
		}
	case schema.Long, schema.Time, schema.Timestamp, schema.Timestamptz:
		for i, value := range rows.Values[int64](src) {
			out[i] = bucketOf(murmur3Long(value), n)
		}
	case schema.Decimal:
		for i := range out {
			value := src.Decimal(i)
			binary.BigEndian.PutUint64(buffer[:8], uint64(value.HighBits()))
			binary.BigEndian.PutUint64(buffer[8:], value.LowBits())
			shortest := buffer[:]
			for len(shortest) > 1 && int8(shortest[0]) == int8(shortest[1])>>7 {
				shortest = shortest[1:]
			}
			out[i] = bucketOf(murmur3(shortest), n)
		}
	default:
		for i := range out {
			out[i] = bucketOf(murmur3(src.Bytes(i)), n)
		}
	}
}

func bucketOf(hash, n uint32) int32 { return int32((hash & math.MaxInt32) % n) }

// murmur3 is the 32-bit x86 hash with seed 0. It is spelled out so that a long is hashed without becoming bytes.
func murmur3(data []byte) uint32 {
	hash, length := uint32(0), uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		hash = murmurRound(hash, binary.LittleEndian.Uint32(data))
	}
	tail := uint32(0)
	for _, b := range slices.Backward(data) {
		tail = tail<<8 | uint32(b)
	}
	return murmurFinish(hash ^ murmurScramble(tail) ^ length)
}

func murmur3Long(value int64) uint32 {
	return murmurFinish(murmurRound(murmurRound(0, uint32(value)), uint32(value>>32)) ^ 8)
}

func murmurScramble(word uint32) uint32 { return bits.RotateLeft32(word*0xcc9e2d51, 15) * 0x1b873593 }

func murmurRound(hash, word uint32) uint32 {
	return bits.RotateLeft32(hash^murmurScramble(word), 13)*5 + 0xe6546b64
}

func murmurFinish(hash uint32) uint32 {
	hash = (hash ^ hash>>16) * 0x85ebca6b
	hash = (hash ^ hash>>13) * 0xc2b2ae35
	return hash ^ hash>>16
}
