package merge

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/spill"
)

// keySet tells from a file's or a row group's statistics whether it may hold one of some keys.
type keySet struct {
	keyForm
	// hasNull marks the columns in which some key is NULL.
	hasNull []bool
	key     func(i uint64) []byte
	sorted  []spill.Ref
}

// newKeySet sorts n keys.
func newKeySet(form keyForm, n int, key func(i uint64) []byte) *keySet {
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
	hasNull := make([]bool, len(form.fields))
	for i := 0; form.nullable && i < n; i++ {
		for column, rest := 0, key(uint64(i)); column < len(hasNull); column++ {
			hasNull[column] = hasNull[column] || rest[0] == keyIsNull
			_, rest = form.cut(rest, column)
		}
	}
	return &keySet{keyForm: form, hasNull: hasNull, key: key, sorted: refs}
}

// span is the bounds of a column's values in the keys' form. Each is nil if it is not known.
type span struct {
	lower, upper []byte
	// noNulls is false if it is not known.
	noNulls bool
}

func (s *keySet) mayBeInFile(file *datafile.File) bool {
	spans := make([]span, len(s.fields))
	for _, stats := range file.Columns {
		i := s.fields.IndexOfID(stats.ID)
		switch {
		case i < 0:
		case stats.Nulls == file.Rows && !s.hasNull[i]:
			return false
		case stats.Nulls == file.Rows:
			spans[i] = span{upper: []byte{keyIsNull}}
		case s.fields[i].Type.Kind != schema.UUID: // Java merges the row groups' bounds for UUIDs as signed numbers
			spans[i] = s.spanOf(i, stats.Lower, stats.Upper)
			spans[i].noNulls = stats.Nulls == 0
		}
	}
	return s.mayBeWithin(spans)
}

// mayBeInGroup takes the positions of the fields among the columns that are read.
func (s *keySet) mayBeInGroup(group read.Group, columns ...int) bool {
	spans := make([]span, len(s.fields))
	for i, column := range columns {
		lower, upper := group.Bounds(column)
		spans[i] = s.spanOf(i, lower, upper)
	}
	return s.mayBeWithin(spans)
}

func (s *keySet) mayBeWithin(spans []span) bool {
	// A key within all spans lies between the joined lower bounds and the joined upper ones.
	lower := joinBounds(spans, func(i int) []byte {
		if s.hasNull[i] && !spans[i].noNulls {
			return []byte{keyIsNull}
		}
		return spans[i].lower
	})
	upper := joinBounds(spans, func(i int) []byte { return spans[i].upper })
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

func (f keyForm) spanOf(field int, lower, upper []byte) span {
	sortable := func(bound []byte) []byte {
		column := rows.NewColumn(f.fields[field].Type)
		if bound == nil || column.AppendSingle(bound) != nil {
			return nil
		}
		if f.nullable {
			return appendSortable([]byte{keyHasValue}, column, 0)
		}
		return appendSortable(nil, column, 0)
	}
	s := span{lower: sortable(lower), upper: sortable(upper)}
	if s.upper != nil && bytes.Compare(s.lower, s.upper) > 0 {
		return span{}
	}
	return s
}

func joinBounds(spans []span, bound func(i int) []byte) (joined []byte) {
	for i := range spans {
		if bound(i) == nil {
			break
		}
		joined = append(joined, bound(i)...)
	}
	return joined
}

func (s *keySet) within(key []byte, spans []span) bool {
	for i, bounds := range spans {
		var value []byte
		if value, key = s.cut(key, i); s.nullable && value[0] == keyIsNull {
			if bounds.noNulls {
				return false
			}
		} else if bytes.Compare(value, bounds.lower) < 0 || bounds.upper != nil && bytes.Compare(value, bounds.upper) > 0 {
			return false
		}
	}
	return true
}
