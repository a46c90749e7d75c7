package merge

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/lakeload/lakeload/commit/iceberg/merge/internal/spill"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// keySet tells from a file's or a row group's statistics whether it may hold one of some keys.
type keySet struct {
	fields schema.Schema
	key    func(i uint64) []byte
	sorted []spill.Ref
}

// newKeySet sorts n keys of the fields, each in sortable form.
func newKeySet(fields schema.Schema, n int, key func(i uint64) []byte) *keySet {
	var shared []byte
	for i := range uint64(n) {
		if i == 0 {
			shared = key(0)
		}
		for !bytes.HasPrefix(key(i), shared) {
			shared = shared[:len(shared)-1]
		}
	}
	refs := make([]spill.Ref, n)
	for i := range uint64(n) {
		var leading [8]byte
		copy(leading[:], key(i)[len(shared):])
		refs[i] = spill.Ref{Key: binary.BigEndian.Uint64(leading[:]), Value: i}
	}
	refs = spill.SortRefs(refs)
	for from, to := 0, 1; from < n; to++ {
		if to == n || refs[to].Key != refs[from].Key {
			slices.SortFunc(refs[from:to], func(a, b spill.Ref) int { return bytes.Compare(key(a.Value), key(b.Value)) })
			from = to
		}
	}
	return &keySet{fields: fields, key: key, sorted: refs}
}

// span is a column's bounds in sortable form. Each is nil if it is not known.
type span struct{ lower, upper []byte }

func (s *keySet) mayBeInFile(file *datafile.File) bool {
	spans := make([]span, len(s.fields))
	for _, stats := range file.Columns {
		i := s.fields.IndexOfID(stats.ID)
		switch {
		case i < 0:
		case stats.Nulls == file.Rows:
			return false
		case s.fields[i].Type.Kind != schema.UUID: // Java merges the row groups' bounds for UUIDs as signed numbers
			spans[i] = spanOf(s.fields[i].Type, stats.Lower, stats.Upper)
		}
	}
	return s.mayBeWithin(spans)
}

// mayBeInGroup takes the positions of the fields among the columns that are read.
func (s *keySet) mayBeInGroup(group read.Group, columns ...int) bool {
	spans := make([]span, len(s.fields))
	for i, column := range columns {
		lower, upper := group.Bounds(column)
		spans[i] = spanOf(s.fields[i].Type, lower, upper)
	}
	return s.mayBeWithin(spans)
}

func (s *keySet) mayBeWithin(spans []span) bool {
	// A key within all spans lies between the joined lower bounds and the joined upper ones.
	lower, upper := joinBounds(spans, func(s span) []byte { return s.lower }), joinBounds(spans, func(s span) []byte { return s.upper })
	first := sort.Search(len(s.sorted), func(i int) bool { return bytes.Compare(s.key(s.sorted[i].Value), lower) >= 0 })
	const patience = 4096
	for tried, ref := range s.sorted[first:] {
		key := s.key(ref.Value)
		if bytes.Compare(key[:min(len(key), len(upper))], upper) > 0 {
			break
		}
		if tried == patience || s.within(key, spans) {
			return true
		}
	}
	return false
}

func spanOf(t schema.Type, lower, upper []byte) span {
	sortable := func(bound []byte) []byte {
		column := rows.NewColumn(t)
		if bound == nil || column.AppendSingle(bound) != nil {
			return nil
		}
		return appendSortable(nil, column, 0)
	}
	s := span{lower: sortable(lower), upper: sortable(upper)}
	if s.upper != nil && bytes.Compare(s.lower, s.upper) > 0 {
		return span{}
	}
	return s
}

func joinBounds(spans []span, bound func(span) []byte) (joined []byte) {
	for _, s := range spans {
		if bound(s) == nil {
			break
		}
		joined = append(joined, bound(s)...)
	}
	return joined
}

func (s *keySet) within(key []byte, spans []span) bool {
	for i, bounds := range spans {
		var value []byte
		value, key = cutSortable(key, s.fields[i].Type)
		if bytes.Compare(value, bounds.lower) < 0 || bounds.upper != nil && bytes.Compare(value, bounds.upper) > 0 {
			return false
		}
	}
	return true
}
