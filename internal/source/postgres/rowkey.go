package postgres

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// mark stands for a row in a window. hi comes from its cursor, and lo from the other columns that it is known by.
// A time or a whole number stands for itself, so that the marks of neighbouring rows are close and pack well.
// All else is hashed.
type mark struct{ hi, lo int64 }

func compareMarks(a, b mark) int {
	if a.hi != b.hi {
		return cmp.Compare(a.hi, b.hi)
	}
	return cmp.Compare(a.lo, b.lo)
}

func (m mark) plus(step mark, times int64) mark {
	return mark{m.hi + step.hi*times, m.lo + step.lo*times}
}

// marker makes the marks of rows. They stay the same when an integer column is widened.
type marker struct {
	cursor int
	// columns include the cursor, and others do not.
	columns, others []int
	// hashed is for a window of format 1, whose marks are all hashes.
	hashed bool
	buffer []byte
}

func newMarker(cursor int, columns []int) *marker {
	return &marker{cursor: cursor, columns: columns, others: slices.DeleteFunc(slices.Clone(columns), func(i int) bool { return i == cursor })}
}

// mark tells a bad row from the same row once it is mended.
func (k *marker) mark(batch *rows.Batch, row int, bad bool) mark {
	if hi, whole := k.number(batch.Columns[k.cursor], row); whole && !bad && !k.hashed {
		if len(k.others) == 0 {
			return mark{hi: hi}
		}
		if lo, whole := k.number(batch.Columns[k.others[0]], row); whole && len(k.others) == 1 {
			return mark{hi, lo}
		}
		return mark{hi, k.hash(batch, row, bad).hi}
	}
	return k.hash(batch, row, bad)
}

func (k *marker) number(column *rows.Column, row int) (n int64, whole bool) {
	if column.IsNull(row) {
		return 0, false
	}
	switch column.Type.Kind {
	case schema.Int, schema.Date:
		return int64(rows.Values[int32](column)[row]), true
	case schema.Long, schema.Timestamp, schema.Timestamptz:
		return rows.Values[int64](column)[row], true
	case schema.Decimal, schema.String:
		// Only the spelling that an integer column would have had.
		const longest = len("-9223372036854775808")
		if k.buffer = scalar.AppendText(k.buffer[:0], column, row); len(k.buffer) <= longest {
			n, err := strconv.ParseInt(string(k.buffer), 10, 64)
			return n, err == nil && strconv.FormatInt(n, 10) == string(k.buffer)
		}
	}
	return 0, false
}

func (k *marker) hash(batch *rows.Batch, row int, bad bool) mark {
	k.buffer = strconv.AppendBool(k.buffer[:0], bad)
	for _, index := range k.columns {
		start := len(k.buffer)
		if column := batch.Columns[index]; !column.IsNull(row) {
			k.buffer = scalar.AppendText(append(k.buffer, '='), column, row)
		}
		k.buffer = binary.BigEndian.AppendUint32(k.buffer, uint32(len(k.buffer)-start))
	}
	sum := sha256.Sum256(k.buffer)
	return markOfHash(sum[:])
}

// hashSize is 96 bits, at which a window of millions has no two alike by chance.
const hashSize = 12

func markOfHash(sum []byte) mark {
	return mark{int64(binary.BigEndian.Uint64(sum)), int64(binary.BigEndian.Uint32(sum[8:hashSize]))}
}
