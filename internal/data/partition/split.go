package partition

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Group is the rows of one batch that share a partition.
type Group struct {
	// ID numbers the partitions from 0, in the order in which the Splitter first met them in any batch.
	ID int
	// Values are as datafile.File.Partition has them. They may be kept, but not changed.
	Values [][]byte
	// Rows are in ascending order, and valid until the next Split.
	Rows []int32
}

// Splitter groups rows by partition. It is not safe for concurrent use.
type Splitter struct {
	evaluators []evaluator
	ids        map[string]int32
	packedIDs  map[int64]int32
	values     [][][]byte
	// groupOf gives, by partition id, 1 + its place in groups, or 0 if this batch has none of its rows.
	groupOf []int32

	columns      []rows.Column
	groups       []Group
	sizes        []int
	packed       []int64
	rowGroups    []int32
	all, ordered []int32
	key, lastKey []byte
}

// NewSplitter prepares to split batches that have these columns. A nil column counts as NULL.
func NewSplitter(spec Spec, columns schema.Schema) (*Splitter, error) {
	fields, err := spec.bind(columns)
	if err != nil {
		return nil, err
	}
	return &Splitter{
		evaluators: newEvaluators(fields), columns: make([]rows.Column, len(fields)), ids: map[string]int32{}, packedIDs: map[int64]int32{},
	}, nil
}

// Split returns the batch's groups in the order of their first rows. They are valid until the next call.
func (s *Splitter) Split(batch *rows.Batch) []Group {
	for _, group := range s.groups {
		s.groupOf[group.ID] = 0
	}
	s.groups, s.sizes = s.groups[:0], s.sizes[:0]
	if batch.Len == 0 {
		return nil
	}
	single := true
	for i := range s.evaluators {
		s.columns[i] = s.evaluators[i].evaluate(batch)
		single = single && uniform(&s.columns[i])
	}
	if !single {
		s.groupRows(batch.Len)
		return s.groups
	}
	for len(s.all) < batch.Len {
		s.all = append(s.all, int32(len(s.all)))
	}
	s.setKey(0)
	s.group(s.id(0))
	s.groups[0].Rows = s.all[:batch.Len]
	return s.groups
}

// uniform reports whether all rows of a column are equal, by comparing its data with itself shifted by one row.
func uniform(c *rows.Column) bool {
	if c.HasNulls() {
		return len(c.Null) >= c.Len && !slices.Contains(c.Null, false)
	}
	width := len(c.Bytes(0))
	data := c.Data
	if c.Offsets != nil {
		for i, offset := range c.Offsets[:c.Len] {
			if int(c.Offsets[i+1]-offset) != width {
				return false
			}
		}
		data = data[c.Offsets[0]:]
	}
	return bytes.Equal(data[:(c.Len-1)*width], data[width:c.Len*width])
}

func (s *Splitter) groupRows(n int) {
	s.rowGroups = slices.Grow(s.rowGroups[:0], n)[:n]
	if s.pack(n) {
		s.assignPacked()
	} else {
		s.assign()
	}
	for _, group := range s.rowGroups {
		s.sizes[group]++
	}
	s.ordered = slices.Grow(s.ordered[:0], n)[:n]
	start := 0
	for i, size := range s.sizes {
		s.groups[i].Rows = s.ordered[start : start : start+size]
		start += size
	}
	for row, group := range s.rowGroups {
		s.groups[group].Rows = append(s.groups[group].Rows, int32(row))
	}
}

func (s *Splitter) assign() {
	group := int32(0)
	for row := range s.rowGroups {
		s.key, s.lastKey = s.lastKey, s.key
		if s.setKey(row); row == 0 || !bytes.Equal(s.key, s.lastKey) {
			group = s.group(s.id(row))
		}
		s.rowGroups[row] = group
	}
}

// pack joins each row's values into one number if they fit, as one long or two dates, buckets or ints do.
func (s *Splitter) pack(n int) bool {
	total := 0
	for i := range s.columns {
		width := rows.Width(s.columns[i].Type)
		if total += width; width != 4 && width != 8 || total > 8 || s.columns[i].HasNulls() {
			return false
		}
	}
	s.packed = append(s.packed[:0], make([]int64, n)...)
	for i := range s.columns {
		if column := &s.columns[i]; rows.Width(column.Type) == 8 {
			copy(s.packed, rows.Values[int64](column))
		} else {
			for row, value := range rows.Values[int32](column)[:n] {
				s.packed[row] = s.packed[row]<<32 | int64(uint32(value))
			}
		}
	}
	return true
}

func (s *Splitter) assignPacked() {
	for row, packed := range s.packed {
		id, known := s.packedIDs[packed]
		if !known {
			s.setKey(row)
			id = s.id(row)
			s.packedIDs[packed] = id
		}
		s.rowGroups[row] = s.group(id)
	}
}

func (s *Splitter) setKey(row int) {
	key := s.key[:0]
	for i := range s.columns {
		column := &s.columns[i]
		if column.IsNull(row) {
			key = append(key, 0)
			continue
		}
		key = appendKey(key, column.Bytes(row))
	}
	s.key = key
}

// appendKey adds a value that is not NULL. Its length is stored plus one, since a single 0 stands for NULL.
func appendKey(key, value []byte) []byte {
	return append(binary.AppendUvarint(key, uint64(len(value))+1), value...)
}

// id returns the id of a row's partition. s.key must be that row's key.
func (s *Splitter) id(row int) int32 {
	id, known := s.ids[string(s.key)]
	if !known {
		var values [][]byte
		for i := range s.columns {
			values = append(values, s.columns[i].Single(row))
		}
		id = int32(len(s.values))
		s.ids[string(s.key)] = id
		s.values, s.groupOf = append(s.values, values), append(s.groupOf, 0)
	}
	return id
}

// group returns a partition's place in groups.
func (s *Splitter) group(id int32) int32 {
	if s.groupOf[id] == 0 {
		s.groups, s.sizes = append(s.groups, Group{ID: int(id), Values: s.values[id]}), append(s.sizes, 0)
		s.groupOf[id] = int32(len(s.groups))
	}
	return s.groupOf[id] - 1
}

// Key returns a text that is equal for equal partition values, for use in a map.
func Key(values [][]byte) string {
	var key []byte
	for _, value := range values {
		if value == nil {
			key = append(key, 0)
			continue
		}
		key = appendKey(key, value)
	}
	return string(key)
}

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
