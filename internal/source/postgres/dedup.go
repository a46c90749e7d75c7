package postgres

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
)

// memoryPerWindowRow leaves an upsert room for two windows, and for the copies that storing one makes.
const memoryPerWindowRow = 256

// deduplicator drops the rows that an earlier load delivered, and lists those that the next load will read again.
type deduplicator struct {
	columns schema.Schema
	cursor  int
	upsert  bool
	// allowUnordered accepts a row whose cursor is NULL, infinite or NaN. It is set for an overwrite without --cursor.
	allowUnordered bool
	// keyed and fates are the Source's.
	keyed func(*rows.Batch) *rows.Batch
	fates func(*rows.Batch) []source.Fate
	// capacity is how many more rows an upsert may list.
	capacity int64

	// old lists the rows that were loaded. If it is nil, allLoaded says whether all rows up to the checkpoint count as loaded.
	old        *keyIndex
	oldColumns []string
	allLoaded  bool
	// oldTypes has, by position, the casts back to the types that old was made from, where they have changed.
	oldTypes map[int]convert.Cast
	// mustFindAll says that a migration may have changed the values that identify rows. It has not if all of old is found again.
	// mayLack allows for deleted rows where a type has only widened, which seldom changes a value.
	mustFindAll bool
	mayLack     int64

	mu sync.Mutex
	// The two encoders are the same if both windows identify rows in the same way.
	oldEncoder, encoder *keyEncoder
	next                window
	keys                keySorter
	passed              int64
	// lapsed has the rows that may have been loaded, and do not pass --where now.
	lapsed []lapsedRow
}

// newDeduplicator takes the positions of the key's columns.
func (s *Source) newDeduplicator(key []int) (*deduplicator, error) {
	d := &deduplicator{
		columns: s.columns, cursor: s.cursor.index, upsert: s.env.Upsert, allowUnordered: s.options.Cursor == "",
		capacity: s.env.Limits.Memory / memoryPerWindowRow, next: s.next, keyed: s.keyed, fates: s.fates,
	}
	var columns []int
	for i, field := range s.columns {
		if d.upsert && !s.isUnstored(i) || i == d.cursor || slices.Contains(key, i) {
			columns, d.next.Columns = append(columns, i), append(d.next.Columns, field.Name)
		}
	}
	// The texts of irregular values, which are NULL in their own columns.
	var texts []int
	for i, index := range s.spelled {
		if d.upsert && !s.identities[index].withheld() {
			texts = append(texts, len(s.columns)+i)
		}
	}
	d.encoder = newKeyEncoder(d.cursor, slices.Concat(columns, texts))
	switch old := s.stored; {
	case old == nil:
		d.allLoaded = true
	case s.cursor.whole, s.repeatsWindow():
	case old.Overflowed:
		return nil, fault.New(fault.Usage, "the checkpoint is an upsert's, and does not list the rows that an append must leave out").
			WithHint("go on with --mode upsert, or " + startAgain)
	default:
		known := s.windowColumns()
		if gone := slices.Index(known, -1); gone >= 0 {
			return nil, fault.New(fault.SchemaMismatch, "the checkpoint knows rows by column %q, which the source no longer has", old.Columns[gone]).WithHint(startAgain)
		}
		d.oldTypes = map[int]convert.Cast{}
		for _, index := range known {
			// A checkpoint that a user has set is trusted.
			d.mustFindAll = d.mustFindAll || !d.upsert && s.migration.rewritten(index) && positionOf(s.from).Cursor != ""
			if was := s.migration.earlier(index); was.As != s.identities[index].As && !was.Hashed {
				from, to := s.columns[index].Type, was.read()
				if cast, err := convert.NewCast("", from, to, convert.Options{LikeText: true, Zone: s.zoneFor(from, to)}); err == nil {
					d.oldTypes[index] = cast
				}
			}
		}
		d.old, d.oldColumns, d.oldEncoder = newKeyIndex(old.keys), old.Columns, d.encoder
		if !slices.ContainsFunc(known, s.migration.transformed) {
			d.mayLack = d.old.unclaimed / 2
		}
		if old.hashed() || len(d.oldTypes) > 0 || !slices.Equal(known, columns) {
			d.oldEncoder = newKeyEncoder(d.cursor, known)
			d.oldEncoder.hashed = old.hashed()
		}
	}
	return d, nil
}

// windowColumns returns the positions of the columns by which the stored window knows rows, with -1 for one that is gone.
func (s *Source) windowColumns() (known []int) {
	for _, name := range s.stored.Columns {
		known = append(known, s.migration.find(name))
	}
	return known
}

// repeatsWindow reports whether an upsert cannot recognize the stored window's rows, and so loads them again.
func (s *Source) repeatsWindow() bool {
	if !s.env.Upsert || s.stored == nil {
		return false
	}
	var stored []int
	for index := range s.columns {
		if !s.isUnstored(index) {
			stored = append(stored, index)
		}
	}
	return s.stored.Overflowed || !slices.Equal(s.windowColumns(), stored)
}

// filter takes a batch whose last column is the rows' flags, and returns the rows to load.
func (d *deduplicator) filter(in *rows.Batch) (*rows.Batch, error) {
	flags := flagsOf(in)
	out := &rows.Batch{Len: in.Len, Columns: in.Columns, Bad: in.Bad}
	var keyed *rows.Batch
	var fates []source.Fate
	if slices.ContainsFunc(flags, func(f int32) bool { return f != 0 }) {
		keyed, fates = d.keyed(in), d.fates(in)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if keyed == nil {
		d.passed += int64(in.Len)
		return out, nil
	}
	var kept []int32
	out.Bad = nil
	before := &rows.Batch{Columns: slices.Clone(keyed.Columns)}
	for index, cast := range d.oldTypes {
		// A value that does not convert is NULL, and so new.
		before.Columns[index], _ = cast(in.Columns[index])
	}
	for row, badRows := 0, in.Bad; row < in.Len; row++ {
		var bad *rows.BadRow
		if len(badRows) > 0 && badRows[0].Row == row {
			bad, badRows = &badRows[0], badRows[1:]
		}
		if fates[row] == source.Filtered || flags[row]&unwanted != 0 {
			// The load gets a new one to count it.
			if d.passOver(keyed, before, row, flags[row], bad != nil); flags[row]&(notPastCheckpoint|unordered) == 0 {
				kept = append(kept, int32(row))
			}
			continue
		}
		if flags[row]&unordered != 0 && !d.allowUnordered {
			bad = cmp.Or(bad, d.badCursor(in.Columns[d.cursor], row))
		}
		// A column that is not stored, and so is in no key, may make a delete of a row.
		diverted := d.upsert && fates[row] == source.Diverted
		loaded, err := d.checkRow(keyed, before, row, flags[row], bad != nil || flags[row]&unordered != 0 || diverted)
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
	d.passed += int64(len(kept))
	if out.Len = len(kept); out.Len < in.Len {
		out.Columns = make([]*rows.Column, len(in.Columns))
		for i, column := range in.Columns {
			out.Columns[i] = rows.NewColumn(column.Type)
			out.Columns[i].AppendRows(column, kept)
		}
	}
	return out, nil
}

func flagsOf(batch *rows.Batch) []int32 {
	return rows.Values[int32](batch.Columns[len(batch.Columns)-1])
}

func (d *deduplicator) badCursor(column *rows.Column, row int) *rows.BadRow {
	value := "NULL"
	if !column.IsNull(row) {
		value = string(column.Bytes(row))
	}
	return &rows.BadRow{
		Column: d.columns[d.cursor].Name, Reason: fmt.Sprintf("the cursor is %s, so no load could tell whether the row is new", value),
		Hint: "give the row a value, or use --query with coalesce()",
	}
}

// checkRow reports whether a row was loaded before, and lists it in the next window if it lies there. before is the batch in the
// old window's types.
func (d *deduplicator) checkRow(batch, before *rows.Batch, row int, flags int32, bad bool) (loaded bool, err error) {
	var k rowKey
	inNext := flags&inWindow != 0 && !d.next.Overflowed
	if inNext {
		k = d.encoder.key(batch, row, bad)
		d.remember(k)
	}
	switch {
	case flags&(notPastCheckpoint|unordered) == 0:
		return false, nil
	case d.old == nil:
		return d.allLoaded && flags&notPastCheckpoint != 0, nil
	case !inNext || d.oldEncoder != d.encoder:
		k = d.oldEncoder.key(before, row, bad)
	}
	loaded, surplus := d.old.claim(k)
	if surplus && !bad && !d.upsert {
		return false, fault.New(fault.BadInput, "a new row has the same %s as one that was loaded, and cannot be told from it", strings.Join(d.oldColumns, " and ")).
			WithHint("give a --key that identifies a row, and " + startAgain)
	}
	return loaded && (!surplus || !bad), nil
}

// passOver is for a row that --where drops. The window lists it only if an append has loaded it before, so that it comes exactly once
// if it passes later.
func (d *deduplicator) passOver(batch, before *rows.Batch, row int, flags int32, bad bool) {
	if d.upsert || flags&notPastCheckpoint == 0 {
		return
	}
	var next *rowKey
	if flags&inWindow != 0 {
		next = new(d.encoder.key(batch, row, bad))
	}
	if d.old != nil {
		if old := d.oldEncoder.key(before, row, bad); d.old.rank(old, 0) < d.old.rank(old, 1) {
			d.lapsed = append(d.lapsed, lapsedRow{old, next})
		}
	} else if d.allLoaded && next != nil {
		d.remember(*next)
	}
}

// lapsedRow has a row's key in the stored window, and in the next if it lies there.
type lapsedRow struct {
	old  rowKey
	next *rowKey
}

// keepLapsed comes after all rows, since one that passes may have the same key and has the first claim to it.
func (d *deduplicator) keepLapsed() {
	for _, row := range d.lapsed {
		if _, surplus := d.old.claim(row.old); !surplus && row.next != nil {
			d.remember(*row.next)
		}
	}
	d.lapsed = nil
}

func (d *deduplicator) remember(k rowKey) {
	if d.capacity--; d.upsert && d.capacity < 0 {
		d.keys, d.next.Overflowed = keySorter{}, true
		return
	}
	d.keys.add(k)
}
