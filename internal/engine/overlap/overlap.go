// Package overlap finds out from two streams' staged files whether one would replace rows of the other.
//
// A stream replaces the rows in its range: for an UPSERT its keys, for an OVERWRITE its partitions. Both are values of
// a partition spec, and are compared by their 64-bit hashes. A collision, like any doubt, counts as an overlap.
package overlap

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/staging"
)

// Stream is a sealed stream. It is not safe for concurrent use.
type Stream struct {
	Spec    *commit.Spec
	Rows    int64
	Storage staging.Storage
	Files   func(context.Context) iter.Seq2[datafile.File, error]
	Limits  *resource.Limits

	// sorted holds the hashes of all the rows under the spec sortedBy, so that a stream is read once for many others.
	sorted   []uint64
	sortedBy string
}

// errStop ends a reading that has its answer.
var errStop = errors.New("stop")

// Overlaps reports whether either stream has a row in the range of the other.
func (s *Stream) Overlaps(ctx context.Context, other *Stream) (bool, error) {
	found, err := s.covers(ctx, other, s)
	if found || err != nil || s.hasKeysOf(other) {
		return found, err
	}
	return other.covers(ctx, s, s)
}

// SharesRow reports whether the two streams have a row that is the same in all the plain columns that both have.
func (s *Stream) SharesRow(ctx context.Context, other *Stream) (bool, error) {
	var ours, theirs partition.Spec
	for _, column := range s.Spec.Schema {
		one := partition.Spec{Fields: []partition.Field{{SourceID: column.ID, Transform: partition.Identity}}}
		if translated, found := other.translate(one, s); found && !column.Type.Kind.Nested() {
			ours.Fields, theirs.Fields = append(ours.Fields, one.Fields...), append(theirs.Fields, translated.Fields...)
		}
	}
	if s.Rows == 0 || other.Rows == 0 || len(ours.Fields) == 0 {
		return s.Rows > 0 && other.Rows > 0, nil
	}
	return s.shares(ctx, ours, other, theirs)
}

func (s *Stream) hasKeysOf(other *Stream) bool {
	translated, found := other.translate(s.keys(), s)
	return s.Spec.Operation == commit.Upsert && other.Spec.Operation == commit.Upsert && found && slices.Equal(translated.Fields, other.keys().Fields)
}

func (s *Stream) keys() (spec partition.Spec) {
	for _, id := range s.Spec.Keys {
		spec.Fields = append(spec.Fields, partition.Field{SourceID: id, Transform: partition.Identity})
	}
	return spec
}

// covers reports whether other has a row in the stream's range. kept is the one of the two whose hashes are worth keeping.
func (s *Stream) covers(ctx context.Context, other, kept *Stream) (_ bool, err error) {
	spec, only := s.keys(), uint64(0)
	fixed := s.Spec.Operation == commit.Overwrite && !s.Spec.Dynamic
	switch {
	case s.Spec.Operation == commit.Append, other.Rows == 0, !fixed && s.Rows == 0:
		return false, nil
	case fixed:
		if spec, only, err = s.Spec.Filter.Hash(s.Spec.Schema); err != nil {
			return false, err
		}
	case s.Spec.Dynamic:
		spec = s.Spec.Table.Partition
	}
	// Without a spec the range is the whole table, or partitions that only a PostgreSQL server knows.
	theirs, found := other.translate(spec, s)
	switch {
	case len(spec.Fields) == 0 || !found || slices.ContainsFunc(spec.Fields, s.hasOwnEquality):
		return true, nil
	case fixed:
		return other.hasAny(ctx, theirs, []uint64{only})
	case kept == s:
		return s.shares(ctx, spec, other, theirs)
	default:
		return other.shares(ctx, theirs, s, spec)
	}
}

// hasOwnEquality reports whether the server may call two different texts equal, as it does 1.0 and 1.00 in a numeric.
func (s *Stream) hasOwnEquality(field partition.Field) bool {
	at := s.Spec.Schema.IndexOfID(field.SourceID)
	if at < 0 || s.Spec.Schema[at].Type.Kind != schema.String {
		return false
	}
	native := s.Spec.Schema[at].Native
	return native != "" && native != "text" && !strings.HasPrefix(native, "character varying")
}

// translate returns another stream's spec with this one's column ids. The ids of columns that the table did not have
// yet were each stream's own choice, so those columns are found by name.
func (s *Stream) translate(spec partition.Spec, from *Stream) (_ partition.Spec, found bool) {
	ours, theirs := paths(s.Spec.Schema), paths(from.Spec.Schema)
	spec.Fields = slices.Clone(spec.Fields)
	for i, field := range spec.Fields {
		id := field.SourceID
		if !s.tableHad(id) || !from.tableHad(id) {
			id = 0
			for candidate, path := range ours {
				if path == theirs[field.SourceID] {
					id = candidate
				}
			}
		}
		if _, found := ours[id]; !found || !hashAlike(typeOf(s.Spec.Schema, id), typeOf(from.Spec.Schema, field.SourceID)) {
			return spec, false
		}
		spec.Fields[i].SourceID = id
	}
	_, err := partition.NewHasher(spec, s.Spec.Schema)
	return spec, err == nil
}

// hashAlike is false if a column changed its type between two streams, so that one value may have two texts, as 5 and 5.0.
func hashAlike(a, b schema.Type) bool { return a.Equal(b) || a.WidensTo(b) || b.WidensTo(a) }

func typeOf(columns schema.Schema, id int) (found schema.Type) {
	columns.Walk(func(_ string, field *schema.Field) {
		if field.ID == id {
			found = field.Type
		}
	})
	return found
}

func (s *Stream) tableHad(id int) bool { return !s.Spec.Create && id <= s.Spec.Table.LastFieldID }

func paths(columns schema.Schema) map[int]string {
	byID := map[int]string{}
	columns.Walk(func(path string, field *schema.Field) { byID[field.ID] = path })
	return byID
}

// shares reports whether the two streams have rows with the same hash. If the stream's hashes do not fit in memory,
// the smaller stream is taken a part at a time, and the larger is read once for each part.
func (s *Stream) shares(ctx context.Context, spec partition.Spec, other *Stream, theirs partition.Spec) (found bool, err error) {
	if key := fmt.Sprint(spec.Fields); s.sortedBy == key {
		return other.hasAny(ctx, theirs, s.sorted)
	}
	room := s.Limits.Buffer() / 4 / 8
	if s.Rows > room && other.Rows < s.Rows {
		return other.shares(ctx, theirs, s, spec)
	}
	s.sorted, s.sortedBy = make([]uint64, 0, min(s.Rows, room)), ""
	compare := func() error {
		slices.Sort(s.sorted)
		if found, err = other.hasAny(ctx, theirs, s.sorted); found {
			return errStop
		}
		return err
	}
	failure := s.hash(ctx, spec, func(hashes []uint64) error {
		if len(s.sorted) > 0 && len(s.sorted)+len(hashes) > cap(s.sorted) {
			if err := compare(); err != nil {
				return err
			}
			s.sorted = s.sorted[:0]
		}
		s.sorted = append(s.sorted, hashes...)
		return nil
	})
	if failure == nil && !found {
		failure = ignoreStop(compare())
	}
	if failure == nil && int64(len(s.sorted)) == s.Rows {
		s.sortedBy = fmt.Sprint(spec.Fields)
	}
	return found, failure
}

func (s *Stream) hasAny(ctx context.Context, spec partition.Spec, sorted []uint64) (found bool, err error) {
	err = s.hash(ctx, spec, func(hashes []uint64) error {
		for _, hash := range hashes {
			if _, found = slices.BinarySearch(sorted, hash); found {
				return errStop
			}
		}
		return nil
	})
	return found, err
}

// hash hands over the hashes of all the rows, a batch at a time.
func (s *Stream) hash(ctx context.Context, spec partition.Spec, emit func([]uint64) error) error {
	columns := slices.DeleteFunc(slices.Clone(s.Spec.Schema), func(column schema.Field) bool {
		inside := paths(schema.Schema{column})
		return !slices.ContainsFunc(spec.Fields, func(field partition.Field) bool { return inside[field.SourceID] != "" })
	})
	hasher, err := partition.NewHasher(spec, columns)
	if err != nil {
		return err
	}
	var hashes []uint64
	return s.read(ctx, columns, func(batch *rows.Batch) error {
		hashes = hasher.Append(hashes[:0], batch)
		return emit(hashes)
	})
}

// HasDeletes reports whether a stream with keys has a delete or a tombstone.
func (s *Stream) HasDeletes(ctx context.Context) (found bool, err error) {
	err = s.read(ctx, datafile.KeyedSchema(nil)[:1], func(batch *rows.Batch) error {
		marks := rows.Values[int32](batch.Columns[0])
		if found = slices.ContainsFunc(marks, func(mark int32) bool { return rows.Mark(mark) != rows.Put }); found {
			return errStop
		}
		return nil
	})
	return found, err
}

func (s *Stream) read(ctx context.Context, columns schema.Schema, emit func(*rows.Batch) error) error {
	options := read.Options{Schema: columns, Limits: s.Limits, NoPositions: true}
	for file, err := range s.Files(ctx) {
		if err == nil {
			err = read.Live(ctx, s.Storage, datafile.Live{File: file}, options, func(batch *rows.Batch, _ []int64) error { return emit(batch) })
		}
		if err != nil {
			return ignoreStop(err)
		}
	}
	return nil
}

func ignoreStop(err error) error {
	if errors.Is(err, errStop) {
		return nil
	}
	return err
}
