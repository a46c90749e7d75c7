package postgres

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// memoryPerWindowRow leaves an upsert room for two windows, and for the copies that storing one makes.
const memoryPerWindowRow = 256

// sieve holds back the rows that an earlier load gave, and lists those that the next will read again.
type sieve struct {
	columns schema.Schema
	cursor  int
	upsert  bool
	// lenient lets a row pass whose cursor has no place, in an overwrite that did not ask for a cursor.
	lenient bool
	// room is how many more rows an upsert lists.
	room int64

	// old, if not nil, says which rows were loaded. Otherwise allLoaded says it of all that are not past the checkpoint.
	old        *roll
	oldColumns []string
	allLoaded  bool

	mu sync.Mutex
	// The markers are one if the two windows know rows alike.
	oldMarker, marker *marker
	next              window
	marks             collector
	passed            int64
}

// newSieve takes the positions of the key's columns.
func (s *Source) newSieve(key []int) (*sieve, error) {
	v := &sieve{
		columns: s.columns, cursor: s.cursor.index, upsert: s.env.Upsert, lenient: s.options.Cursor == "",
		room: s.env.Limits.Memory / memoryPerWindowRow, next: s.next,
	}
	var columns []int
	for i, field := range s.columns {
		if v.upsert || i == v.cursor || slices.Contains(key, i) {
			columns, v.next.Columns = append(columns, i), append(v.next.Columns, field.Name)
		}
	}
	v.marker = newMarker(v.cursor, columns)
	switch old := s.stored; {
	case old == nil:
		v.allLoaded = true
	case v.upsert && (old.Overflowed || !slices.Equal(old.Columns, v.next.Columns)):
	case old.Overflowed:
		return nil, fault.New(fault.Usage, "the checkpoint is an upsert's, and does not list the rows that an append must leave out").
			WithHint("go on with --mode upsert, or " + startAgain)
	default:
		var known []int
		for _, name := range old.Columns {
			index := s.columns.Index(name)
			if index < 0 {
				return nil, fault.New(fault.SchemaMismatch, "the checkpoint knows rows by column %q, which the source no longer has", name).WithHint(startAgain)
			}
			known = append(known, index)
		}
		v.old, v.oldColumns, v.oldMarker = newRoll(old.marks), old.Columns, v.marker
		if old.hashed() || !slices.Equal(known, columns) {
			v.oldMarker = newMarker(v.cursor, known)
			v.oldMarker.hashed = old.hashed()
		}
	}
	return v, nil
}

// sift takes a batch whose last column is the rows' standing, and returns the rows to load, without that column.
func (v *sieve) sift(in *rows.Batch) (*rows.Batch, error) {
	last := len(in.Columns) - 1
	standings := rows.Values[int32](in.Columns[last])
	out := &rows.Batch{Len: in.Len, Columns: in.Columns[:last], Bad: in.Bad}
	v.mu.Lock()
	defer v.mu.Unlock()
	if !slices.ContainsFunc(standings, func(standing int32) bool { return standing != 0 }) {
		v.passed += int64(in.Len)
		return out, nil
	}
	var kept []int32
	out.Bad = nil
	for row, faults := 0, in.Bad; row < in.Len; row++ {
		var bad *rows.BadRow
		if len(faults) > 0 && faults[0].Row == row {
			bad, faults = &faults[0], faults[1:]
		}
		if standings[row]&unplaced != 0 && !v.lenient {
			bad = cmp.Or(bad, v.badCursor(in.Columns[v.cursor], row))
		}
		loaded, err := v.judge(in, row, standings[row], bad != nil || standings[row]&unplaced != 0)
		if err != nil {
			return nil, err
		}
		if !loaded && bad != nil {
			out.Bad = append(out.Bad, rows.BadRow{Row: len(kept), Column: bad.Column, Reason: bad.Reason, Hint: bad.Hint})
		}
		if !loaded {
			kept = append(kept, int32(row))
		}
	}
	v.passed += int64(len(kept))
	if out.Len = len(kept); out.Len < in.Len {
		out.Columns = rows.NewBatch(v.columns).Columns
		for i, column := range out.Columns {
			column.AppendRows(in.Columns[i], kept)
		}
	}
	return out, nil
}

func (v *sieve) badCursor(column *rows.Column, row int) *rows.BadRow {
	value := "NULL"
	if !column.IsNull(row) {
		value = string(column.Bytes(row))
	}
	return &rows.BadRow{
		Column: v.columns[v.cursor].Name, Reason: fmt.Sprintf("the cursor is %s, so no load could tell whether the row is new", value),
		Hint: "give the row a value, or use --query with coalesce()",
	}
}

// judge reports whether a row was loaded before, and lists it in the next window if it lies there.
func (v *sieve) judge(batch *rows.Batch, row int, standing int32, bad bool) (loaded bool, err error) {
	var m mark
	listed := standing&inWindow != 0 && !v.next.Overflowed
	if listed {
		m = v.marker.mark(batch, row, bad)
		v.list(m)
	}
	switch {
	case standing&(notPast|unplaced) == 0:
		return false, nil
	case v.old == nil:
		return v.allLoaded && standing&notPast != 0, nil
	case !listed || v.oldMarker != v.marker:
		m = v.oldMarker.mark(batch, row, bad)
	}
	loaded, surplus := v.old.claim(m)
	if surplus && !bad && !v.upsert {
		return false, fault.New(fault.BadInput, "a new row has the same %s as one that was loaded, and cannot be told from it", strings.Join(v.oldColumns, " and ")).
			WithHint("give a --key that identifies a row, and " + startAgain)
	}
	return loaded && (!surplus || !bad), nil
}

func (v *sieve) list(m mark) {
	if v.room--; v.upsert && v.room < 0 {
		v.marks, v.next.Overflowed = collector{}, true
		return
	}
	v.marks.add(m)
}
