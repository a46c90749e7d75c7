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
	levels  []level
	members map[string][][]byte
}

// NewSet returns an empty set of partitions of a spec.
func NewSet(spec Spec, columns schema.Schema) (*Set, error) {
	levels, err := spec.bind(columns)
	return &Set{spec: spec, columns: columns, levels: levels, members: map[string][][]byte{}}, err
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
	if len(values) != len(s.levels) {
		return fault.New(fault.Internal, "a partition has %d values, but its spec has %d fields", len(values), len(s.levels))
	}
	member := make([][]byte, len(values))
	for i, l := range s.levels {
		var valid bool
		if member[i], valid = l.derive(l, values[i]); !valid {
			return fault.New(fault.Internal, "0x%x is no value of partition field %s", values[i], l.text())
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
	facts, values, settled := make([]fact, len(s.levels)), make([][]byte, len(s.levels)), true
	for i, l := range s.levels {
		facts[i] = s.learn(l, s.spec.Fields[i].SourceID, fileSpec, file)
		values[i], settled = facts[i].value, settled && facts[i].settled
	}
	if settled {
		if _, found := s.members[Key(values)]; found {
			return Inside
		}
		return Outside
	}
	for _, member := range s.members {
		possible := true
		for i := 0; i < len(facts) && possible; i++ {
			possible = facts[i].admits(member[i])
		}
		if possible {
			return Straddles
		}
	}
	return Outside
}

// fact is what is known of one level's values in a file: the only one, or else tests that each of them passes.
type fact struct {
	settled bool
	value   []byte
	tests   []func(value []byte) bool
}

func (f fact) admits(value []byte) bool {
	if f.settled {
		return sameValue(f.value, value)
	}
	return !slices.ContainsFunc(f.tests, func(test func([]byte) bool) bool { return !test(value) })
}

func (s *Set) learn(l level, sourceID int, fileSpec Spec, file *datafile.File) fact {
	if l.name == Void {
		return fact{settled: true}
	}
	var known fact
	for i, field := range fileSpec.Fields {
		if field.SourceID != sourceID || i >= len(file.Partition) {
			continue
		}
		stored, err := bind(sourceID, field.Transform, s.columns)
		if err != nil {
			continue
		}
		if l.followsFrom(stored) {
			if value, valid := l.derive(stored, file.Partition[i]); valid {
				return fact{settled: true, value: value}
			}
		} else if coarse, valid := stored.derive(stored, file.Partition[i]); valid && stored.followsFrom(l) {
			known.tests = append(known.tests, func(value []byte) bool {
				derived, valid := stored.derive(l, value)
				return !valid || sameValue(derived, coarse)
			})
		}
	}
	for _, stats := range file.Columns {
		if stats.ID == sourceID {
			return l.learnFromBounds(known, stats, file.Rows)
		}
	}
	return known
}

// derive returns l's value for the rows whose value of finer, which determines it, is given. The result is in
// today's type, also if the value was stored before its column was widened.
func (l level) derive(finer level, value []byte) (derived []byte, valid bool) {
	if value == nil || l.name == Void {
		return nil, true
	}
	column, err := columnOf(finer.result, value)
	switch {
	case err != nil:
		return nil, false
	case finer.name == bucket:
		rows.Values[int32](column)[0] %= int32(l.n)
		return column.Single(0), true
	case finer.transform == l.transform && l.name != Identity:
		return column.Single(0), true
	case finer.name == hour:
		days := &rows.Values[int32](column)[0]
		column.Type, *days = schema.Of(schema.Date), int32(floorDiv(int64(*days), 24))
	case finer.name == month:
		days := &rows.Values[int32](column)[0]
		column.Type, *days = schema.Of(schema.Date), int32(finer.start(*days).Unix()/secondsPerDay)
	}
	return l.valueOf(column), true
}

func (l level) learnFromBounds(known fact, stats datafile.Stats, fileRows int64) fact {
	if stats.Nulls == fileRows {
		return fact{settled: true}
	}
	// Writers differ on whether the NULL of a struct counts among the NULLs of its fields.
	noNulls := stats.Nulls == 0 && len(l.path) == 1
	low, high, bounded := l.bounds(stats)
	if bounded && noNulls && rows.Compare(low, 0, high, 0) == 0 {
		return fact{settled: true, value: low.Single(0)}
	}
	known.tests = append(known.tests, func(value []byte) bool {
		if value == nil {
			return !noNulls
		}
		column, err := columnOf(l.result, value)
		return !bounded || err != nil || rows.Compare(low, 0, column, 0) <= 0 && rows.Compare(column, 0, high, 0) <= 0
	})
	return known
}

// bounds returns the least and greatest value of the level, if the column's bounds give them.
func (l level) bounds(stats datafile.Stats) (low, high *rows.Column, bounded bool) {
	kind := l.source.Kind
	// Bounds leave out NaN, and writers order UUIDs in two ways.
	unordered := l.name == bucket || kind == schema.UUID
	if stats.Lower == nil || stats.Upper == nil || kind == schema.Float || kind == schema.Double ||
		unordered && !bytes.Equal(stats.Lower, stats.Upper) {
		return nil, nil, false
	}
	lower, lowerErr := columnOf(l.source, stats.Lower)
	upper, upperErr := columnOf(l.source, stats.Upper)
	if lowerErr != nil || upperErr != nil {
		return nil, nil, false
	}
	low, high = l.apply(rows.NewColumn(l.result), lower), l.apply(rows.NewColumn(l.result), upper)
	return low, high, rows.Compare(low, 0, high, 0) <= 0
}
