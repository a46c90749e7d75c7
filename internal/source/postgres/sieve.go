package postgres

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/rows"
	"github.com/lakeload/lakeload/internal/schema"
)

// memoryPerWindowRow leaves room for two windows, and for the copies that storing one makes.
const memoryPerWindowRow = 256

// sieve holds back the rows that an earlier load gave, and lists those that the next will read again.
type sieve struct {
	columns schema.Schema
	cursor  int
	upsert  bool
	limit   int

	// old, if not nil, says which rows were loaded. Otherwise allLoaded says it of all that are not past the checkpoint.
	old        *window
	oldColumns []int
	allLoaded  bool

	mu         sync.Mutex
	next       window
	newColumns []int
	passed     int64
	digester   digester
}

// newSieve takes the positions of the key's columns.
func (s *Source) newSieve(key []int) (*sieve, error) {
	v := &sieve{
		columns: s.columns, cursor: s.cursor.index, upsert: s.env.Upsert, limit: int(s.env.Limits.Memory / memoryPerWindowRow),
		next: window{Value: s.cursor.high, Floor: s.cursor.floor},
	}
	for i, field := range s.columns {
		if v.upsert || i == v.cursor || slices.Contains(key, i) {
			v.newColumns, v.next.Columns = append(v.newColumns, i), append(v.next.Columns, field.Name)
		}
	}
	switch old := s.stored; {
	case old == nil:
		v.allLoaded = true
	case v.upsert && (old.Overflowed || !slices.Equal(old.Columns, v.next.Columns)):
	case old.Overflowed:
		return nil, fault.New(fault.Usage, "the checkpoint is an upsert's, and does not list the rows that an append must leave out").
			WithHint("go on with --mode upsert")
	default:
		v.old, old.claimed = old, make([]bool, len(old.digests))
		for _, name := range old.Columns {
			index := s.columns.Index(name)
			if index < 0 {
				return nil, fault.New(fault.SchemaMismatch, "the checkpoint knows rows by column %q, which the source no longer has", name).
					WithHint("reset the checkpoint, and set it to the same value")
			}
			v.oldColumns = append(v.oldColumns, index)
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
		if standings[row]&unplaced != 0 {
			bad = cmp.Or(bad, v.badCursor(in.Columns[v.cursor], row))
		}
		loaded, err := v.judge(in, row, standings[row], bad != nil)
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
	switch {
	case standing&(notPast|unplaced) == 0:
	case v.old == nil:
		loaded = v.allLoaded && standing&notPast != 0
	default:
		var surplus bool
		loaded, surplus = v.old.claim(v.digester.digest(batch, row, v.oldColumns, bad))
		if surplus && bad {
			loaded = false
		} else if surplus && !v.upsert {
			return false, fault.New(fault.BadInput, "a new row has the same %s as one that was loaded, and cannot be told from it", strings.Join(v.old.Columns, " and ")).
				WithHint("--key must identify a row; reset the checkpoint, and set it to the same value")
		}
	}
	switch {
	case standing&inWindow == 0 || v.next.Overflowed:
	case len(v.next.digests) < v.limit:
		v.next.digests = append(v.next.digests, v.digester.digest(batch, row, v.newColumns, bad))
	case v.upsert:
		v.next.digests, v.next.Overflowed = nil, true
	default:
		return false, fault.New(fault.Limit, "more than %d rows share the last cursor value or lie within --lookback, which is more than the checkpoint can list", v.limit).
			WithHint("use a finer cursor or a shorter --lookback, raise --memory, or use --mode upsert")
	}
	return loaded, nil
}
