package partition

import (
	"hash/maphash"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Hasher gives each partition of a spec a hash, which within one process does not depend on the columns' ids or widths.
// It is not safe for concurrent use.
type Hasher struct {
	evaluators []evaluator
	columns    []rows.Column
	text       []byte
}

var hashSeed = maphash.MakeSeed()

// NewHasher prepares to hash batches that have these columns.
func NewHasher(spec Spec, columns schema.Schema) (*Hasher, error) {
	fields, err := spec.bind(columns)
	return &Hasher{evaluators: newEvaluators(fields), columns: make([]rows.Column, len(fields))}, err
}

// Append appends the hash of each row's partition.
func (h *Hasher) Append(hashes []uint64, batch *rows.Batch) []uint64 {
	for i := range h.evaluators {
		h.columns[i] = h.evaluators[i].evaluate(batch)
	}
	for row := range batch.Len {
		hashes = append(hashes, h.hash(row))
	}
	return hashes
}

func (h *Hasher) hash(row int) (sum uint64) {
	for i := range h.columns {
		var value uint64
		if !h.columns[i].IsNull(row) {
			h.text = scalar.AppendText(h.text[:0], &h.columns[i], row)
			value = maphash.Bytes(hashSeed, h.text)
		}
		sum = maphash.Comparable(hashSeed, [2]uint64{sum, value})
	}
	return sum
}

// Hash returns a spec with a field for each term, and the hash of the one partition that the filter selects.
func (f Filter) Hash(columns schema.Schema) (Spec, uint64, error) {
	spec, values := f.asPartition()
	h, err := NewHasher(spec, columns)
	if err != nil {
		return spec, 0, err
	}
	for i, e := range h.evaluators {
		column, err := columnOf(e.result, values[i])
		if err != nil {
			return spec, 0, err
		}
		h.columns[i] = *column
	}
	return spec, h.hash(0), nil
}
