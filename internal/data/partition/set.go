package partition

import (
	"bytes"
	"slices"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// Overlap says how a file's rows lie with respect to a Set.
type Overlap int

// The overlaps.
const (
	Outside Overlap = iota
	Inside
	// Straddles means that the file may hold rows of both kinds.
	Straddles
)

// Set is some partitions of one spec: what an OVERWRITE replaces. Classify is safe for concurrent use.
type Set struct {
	spec    Spec
	columns schema.Schema
	fields  []boundField
	members map[string][][]byte
}

// NewSet returns an empty set of partitions of a spec.
func NewSet(spec Spec, columns schema.Schema) (*Set, error) {
	fields, err := spec.bind(columns)
	return &Set{spec: spec, columns: columns, fields: fields, members: map[string][][]byte{}}, err
}

// Set returns the set of the rows that meet the filter.
func (f Filter) Set(columns schema.Schema) (*Set, error) {
	spec, values := f.asPartition()
	set, err := NewSet(spec, columns)
	if err != nil {
		return nil, err
	}
	return set, set.Add(values)
}

// Add takes a partition's values, as datafile.File.Partition has them.
func (s *Set) Add(values [][]byte) error {
	if len(values) != len(s.fields) {
		return fault.New(fault.Internal, "a partition has %d values, but its spec has %d fields", len(values), len(s.fields))
	}
	member := make([][]byte, len(values))
	for i, b := range s.fields {
		var valid bool
		if member[i], valid = b.derive(b, values[i]); !valid {
			return fault.New(fault.Internal, "0x%x is no value of partition field %s", values[i], b.text())
		}
	}
	s.members[Key(member)] = member
	return nil
}

// Len returns the number of partitions.
func (s *Set) Len() int { return len(s.members) }

// Classify places a data file that was written under any spec of the table, by its partition and,
// where that does not settle it, by its column bounds.
func (s *Set) Classify(fileSpec Spec, file *datafile.File) Overlap {
	constraints, values, exact := make([]constraint, len(s.fields)), make([][]byte, len(s.fields)), true
	for i, b := range s.fields {
		constraints[i] = s.constraintOf(b, s.spec.Fields[i].SourceID, fileSpec, file)
		values[i], exact = constraints[i].value, exact && constraints[i].exact
	}
	if exact {
		if _, found := s.members[Key(values)]; found {
			return Inside
		}
		return Outside
	}
	for _, member := range s.members {
		possible := true
		for i := 0; i < len(constraints) && possible; i++ {
			possible = constraints[i].admits(member[i])
		}
		if possible {
			return Straddles
		}
	}
	return Outside
}

// constraint is what a file's metadata says about one partition field: its exact value, or else tests that every value in the
// file passes.
type constraint struct {
	exact bool
	value []byte
	tests []func(value []byte) bool
}

func (f constraint) admits(value []byte) bool {
	if f.exact {
		return sameValue(f.value, value)
	}
	return !slices.ContainsFunc(f.tests, func(test func([]byte) bool) bool { return !test(value) })
}

func (s *Set) constraintOf(b boundField, sourceID int, fileSpec Spec, file *datafile.File) constraint {
	if b.name == Void {
		return constraint{exact: true}
	}
	var known constraint
	for i, field := range fileSpec.Fields {
		if field.SourceID != sourceID || i >= len(file.Partition) {
			continue
		}
		stored, err := bind(sourceID, field.Transform, s.columns)
		if err != nil {
			continue
		}
		if b.followsFrom(stored) {
			if value, valid := b.derive(stored, file.Partition[i]); valid {
				return constraint{exact: true, value: value}
			}
		} else if coarse, valid := stored.derive(stored, file.Partition[i]); valid && stored.followsFrom(b) {
			known.tests = append(known.tests, func(value []byte) bool {
				derived, valid := stored.derive(b, value)
				return !valid || sameValue(derived, coarse)
			})
		}
	}
	for _, stats := range file.Columns {
		if stats.ID == sourceID {
			return b.addBounds(known, stats, file.Rows)
		}
	}
	return known
}

// derive computes b's value from the value of a finer field that determines it, such as a day from an hour. The result has the
// column's current type, even if the value was stored before the column was widened.
func (b boundField) derive(finer boundField, value []byte) (derived []byte, valid bool) {
	if value == nil || b.name == Void {
		return nil, true
	}
	column, err := columnOf(finer.result, value)
	switch {
	case err != nil:
		return nil, false
	case finer.name == bucket:
		rows.Values[int32](column)[0] %= int32(b.n)
		return column.Single(0), true
	case finer.transform == b.transform && b.name != Identity:
		return column.Single(0), true
	case finer.name == hour:
		days := &rows.Values[int32](column)[0]
		column.Type, *days = schema.Of(schema.Date), int32(floorDiv(int64(*days), 24))
	case finer.name == month:
		days := &rows.Values[int32](column)[0]
		column.Type, *days = schema.Of(schema.Date), int32(finer.start(*days).Unix()/secondsPerDay)
	}
	return b.valueOf(column), true
}

func (b boundField) addBounds(known constraint, stats datafile.Stats, fileRows int64) constraint {
	if stats.Nulls == fileRows {
		return constraint{exact: true}
	}
	// Writers differ on whether the NULL of a struct counts among the NULLs of its fields.
	noNulls := stats.Nulls == 0 && len(b.path) == 1
	low, high, bounded := b.bounds(stats)
	if bounded && noNulls && rows.Compare(low, 0, high, 0) == 0 {
		return constraint{exact: true, value: low.Single(0)}
	}
	known.tests = append(known.tests, func(value []byte) bool {
		if value == nil {
			return !noNulls
		}
		column, err := columnOf(b.result, value)
		return !bounded || err != nil || rows.Compare(low, 0, column, 0) <= 0 && rows.Compare(column, 0, high, 0) <= 0
	})
	return known
}

// bounds returns the least and greatest value of the field, if the column's bounds give them.
func (b boundField) bounds(stats datafile.Stats) (low, high *rows.Column, bounded bool) {
	kind := b.source.Kind
	// Bounds leave out NaN, and writers order UUIDs in two ways.
	unordered := b.name == bucket || kind == schema.UUID
	if stats.Lower == nil || stats.Upper == nil || kind == schema.Float || kind == schema.Double ||
		unordered && !bytes.Equal(stats.Lower, stats.Upper) {
		return nil, nil, false
	}
	lower, lowerErr := columnOf(b.source, stats.Lower)
	upper, upperErr := columnOf(b.source, stats.Upper)
	if lowerErr != nil || upperErr != nil {
		return nil, nil, false
	}
	low, high = b.apply(rows.NewColumn(b.result), lower), b.apply(rows.NewColumn(b.result), upper)
	return low, high, rows.Compare(low, 0, high, 0) <= 0
}
