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

// rowKey identifies a row in a window. hi comes from the cursor, and lo from the other identifying columns. Times and integers
// are used as they are, so that the keys of consecutive rows are close and compress well. Other values are hashed.
type rowKey struct{ hi, lo int64 }

func compareKeys(a, b rowKey) int {
	if a.hi != b.hi {
		return cmp.Compare(a.hi, b.hi)
	}
	return cmp.Compare(a.lo, b.lo)
}

func (k rowKey) plus(step rowKey, times int64) rowKey {
	return rowKey{k.hi + step.hi*times, k.lo + step.lo*times}
}

// keyEncoder makes the keys of rows. A key stays the same when an integer column is widened.
type keyEncoder struct {
	cursor int
	// columns include the cursor, and others do not.
	columns, others []int
	// hashed is set for a window of format 1, whose keys are all hashes.
	hashed bool
	buffer []byte
}

func newKeyEncoder(cursor int, columns []int) *keyEncoder {
	return &keyEncoder{cursor: cursor, columns: columns, others: slices.DeleteFunc(slices.Clone(columns), func(i int) bool { return i == cursor })}
}

// key gives a bad row another key than a good one, so that the row is loaded once it has been corrected.
func (e *keyEncoder) key(batch *rows.Batch, row int, bad bool) rowKey {
	if hi, ok := e.integer(batch.Columns[e.cursor], row); ok && !bad && !e.hashed {
		if len(e.others) == 0 {
			return rowKey{hi: hi}
		}
		if lo, ok := e.integer(batch.Columns[e.others[0]], row); ok && len(e.others) == 1 {
			return rowKey{hi, lo}
		}
		return rowKey{hi, e.hash(batch, row, bad).hi}
	}
	return e.hash(batch, row, bad)
}

func (e *keyEncoder) integer(column *rows.Column, row int) (n int64, ok bool) {
	if column.IsNull(row) {
		return 0, false
	}
	switch column.Type.Kind {
	case schema.Int, schema.Date:
		return int64(rows.Values[int32](column)[row]), true
	case schema.Long, schema.Timestamp, schema.Timestamptz:
		return rows.Values[int64](column)[row], true
	case schema.Decimal, schema.String:
		// Text counts as an integer only in the spelling that an integer column would have had.
		const longest = len("-9223372036854775808")
		if e.buffer = scalar.AppendText(e.buffer[:0], column, row); len(e.buffer) <= longest {
			n, err := strconv.ParseInt(string(e.buffer), 10, 64)
			return n, err == nil && strconv.FormatInt(n, 10) == string(e.buffer)
		}
	}
	return 0, false
}

func (e *keyEncoder) hash(batch *rows.Batch, row int, bad bool) rowKey {
	e.buffer = strconv.AppendBool(e.buffer[:0], bad)
	for _, index := range e.columns {
		start := len(e.buffer)
		if column := batch.Columns[index]; !column.IsNull(row) {
			e.buffer = scalar.AppendText(append(e.buffer, '='), column, row)
		}
		e.buffer = binary.BigEndian.AppendUint32(e.buffer, uint32(len(e.buffer)-start))
	}
	sum := sha256.Sum256(e.buffer)
	return keyOfHash(sum[:])
}

// hashSize is 96 bits, at which a window of millions has no two alike by chance.
const hashSize = 12

func keyOfHash(sum []byte) rowKey {
	return rowKey{int64(binary.BigEndian.Uint64(sum)), int64(binary.BigEndian.Uint32(sum[8:hashSize]))}
}
