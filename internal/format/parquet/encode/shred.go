package encode

import (
	"bytes"
	"slices"
	"sync"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
)

// rawPage is a page before it is encoded: a copy of some whole rows of one leaf, with their levels.
type rawPage struct {
	values
	// entries counts the values, NULLs and empty lists.
	entries int
	// defs stays empty for as long as every entry is a value. reps is empty outside lists and maps.
	defs, reps []byte
}

var rawPages = sync.Pool{New: func() any { return new(rawPage) }}

func newRawPage() *rawPage {
	d, _ := rawPages.Get().(*rawPage)
	return d
}

func (d *rawPage) release() {
	if cap(d.data)+cap(d.defs)+cap(d.reps) <= 2*maxPageBytes {
		*d = rawPage{values: values{data: d.data[:0], ends: d.ends[:0]}, defs: d.defs[:0], reps: d.reps[:0]}
		rawPages.Put(d)
	}
}

func (d *rawPage) size() int64 { return int64(len(d.data) + 4*len(d.ends) + len(d.defs) + len(d.reps)) }

// levels describe a run of sibling entries: their definition level so far, and the repetition levels of the first entry and of
// the rest.
type levels struct{ def, first, rest byte }

// after returns the levels of the same run without its first n members.
func (l levels) after(n int) levels {
	if n > 0 {
		l.first = l.rest
	}
	return l
}

// shred adds the rows in [from, to) of c, which is the column at the given depth of the leaf's path.
func (d *rawPage) shred(column *leaf, depth int, c *rows.Column, from, to int, at levels) error {
	step := &column.steps[depth]
	var nulls []byte
	if c != nil && from < len(c.Null) {
		nulls = rows.View[byte](c.Null[from:min(to, len(c.Null))])
	}
	switch hasNulls := c == nil || bytes.IndexByte(nulls, 1) >= 0; {
	case !hasNulls:
		return d.shredPresent(column, depth, c, from, to, at)
	case step.required:
		return fault.New(fault.Internal, "a NULL reached the file writer in the required field %q of column %q", step.name, column.path())
	case c == nil:
		d.addLevels(column, to-from, at)
		return nil
	case depth == len(column.steps)-1:
		d.addNullable(column, c, from, nulls, at)
	default:
		if err := d.shredRuns(column, depth, c, from, nulls, at); err != nil {
			return err
		}
	}
	return d.shredPresent(column, depth, c, from+len(nulls), to, at.after(len(nulls)))
}

// shredRuns adds nested values, by runs of NULLs and of others.
func (d *rawPage) shredRuns(column *leaf, depth int, c *rows.Column, from int, nulls []byte, at levels) error {
	for start, end := 0, 0; start < len(nulls); start = end {
		for end < len(nulls) && nulls[end] == nulls[start] {
			end++
		}
		if nulls[start] == 1 {
			d.addLevels(column, end-start, at.after(start))
		} else if err := d.shredPresent(column, depth, c, from+start, from+end, at.after(start)); err != nil {
			return err
		}
	}
	return nil
}

// shredPresent is shred for rows of which none is NULL.
func (d *rawPage) shredPresent(column *leaf, depth int, c *rows.Column, from, to int, at levels) error {
	if from == to {
		return nil
	}
	step := &column.steps[depth]
	if !step.required {
		at.def++
	}
	if depth == len(column.steps)-1 {
		d.addLevels(column, to-from, at)
		d.add(c, column.width, from, to)
		return nil
	}
	child := c.Children[column.steps[depth+1].index]
	if step.rep == 0 {
		return d.shred(column, depth+1, child, from, to, at)
	}
	for row := from; row < to; row++ {
		start, end := int(c.Offsets[row]), int(c.Offsets[row+1])
		if start == end {
			d.addLevels(column, 1, at)
		} else if err := d.shred(column, depth+1, child, start, end, levels{def: at.def + 1, first: at.first, rest: step.rep}); err != nil {
			return err
		}
		at.first = at.rest
	}
	return nil
}

func (d *rawPage) addNullable(column *leaf, c *rows.Column, from int, nulls []byte, at levels) {
	d.addLevels(column, len(nulls), at)
	defs, present := d.defs[len(d.defs)-len(nulls):], column.maxDef
	for i, null := range nulls {
		defs[i] = present - null
	}
	d.addPresent(c, column.width, from, nulls)
}

// addLevels adds n entries with one definition level.
func (d *rawPage) addLevels(column *leaf, n int, at levels) {
	if at.def < column.maxDef || len(d.defs) > 0 {
		d.defs = appendRepeated(d.defs, column.maxDef, d.entries-len(d.defs))
		d.defs = appendRepeated(d.defs, at.def, n)
	}
	if column.maxRep > 0 {
		d.reps = appendRepeated(append(d.reps, at.first), at.rest, n-1)
	}
	d.entries += n
}

func appendRepeated(out []byte, value byte, n int) []byte {
	const short = 32
	start := len(out)
	out = slices.Grow(out, n)
	for range min(n, short) {
		out = append(out, value)
	}
	for len(out) < start+n {
		out = append(out, out[start:min(len(out), 2*start+n-len(out))]...)
	}
	return out
}

// cost returns about how many bytes a raw page takes for the rows in [from, to) of the leaf's top-level column.
func (l *leaf) cost(c *rows.Column, from, to int) int64 {
	entries := 0
	for _, step := range l.steps[1:] {
		if c == nil {
			break
		}
		if c.Offsets != nil {
			entries += to - from
			from, to = int(c.Offsets[from]), int(c.Offsets[to])
		}
		c = c.Children[step.index]
	}
	switch {
	case c == nil:
		return int64(entries + to - from)
	case l.width > 0:
		return int64(entries + (to-from)*l.width)
	default:
		return int64(entries+4*(to-from)) + int64(c.Offsets[to]-c.Offsets[from])
	}
}
