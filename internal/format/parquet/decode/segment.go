package decode

import (
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// segment is some whole rows of one leaf. One batch views it, or several if another leaf's values are very large.
type segment struct {
	leaf *leafReader
	// stored and values have a place for each entry that is not under an empty or NULL list.
	stored   *rows.Column
	values   rows.Column
	def, rep []uint8
	rows     int
	// bad is in order of rows.
	bad []rows.BadRow

	// How much has been given to batches.
	rowsTaken, entriesTaken, valuesTaken int
	// refs counts the batches that still refer to the segment.
	refs int
}

// segmentView is a batch's part of a segment.
type segmentView struct {
	segment  *segment
	values   *rows.Column
	def, rep []uint8
}

func (l *leafReader) newSegment() *segment {
	if len(l.freeSegments) == 0 {
		return &segment{leaf: l, stored: rows.NewColumn(l.node.leaf.stored)}
	}
	s := l.freeSegments[len(l.freeSegments)-1]
	l.freeSegments = l.freeSegments[:len(l.freeSegments)-1]
	s.stored.Truncate(0)
	*s = segment{leaf: l, stored: s.stored, values: s.values, def: s.def[:0], rep: s.rep[:0]}
	return s
}

func (s *segment) size() int {
	return len(s.stored.Data) + 4*len(s.stored.Offsets) + len(s.def) + len(s.rep) - min(4*len(s.stored.Offsets), 4)
}

// finish converts the values, and traces the bad ones to their rows.
func (s *segment) finish(l *leafReader) {
	if l.converter == nil {
		return
	}
	l.converter.convert(s.stored, &s.values)
	s.bad = l.converter.bad
	entry, place, row := -1, -1, -1
	for i := range s.bad {
		bad := &s.bad[i]
		if bad.Column = l.node.path; len(s.rep) == 0 {
			continue
		}
		for place < bad.Row {
			if entry++; s.rep[entry] == 0 {
				row++
			}
			if s.def[entry] >= l.node.present() {
				place++
			}
		}
		bad.Row = row
	}
}

// take gives the next n rows to a batch.
func (s *segment) take(n int, batch *rows.Batch) segmentView {
	entries, values := n, n
	switch {
	case len(s.rep) == 0:
	case s.rowsTaken+n == s.rows:
		entries, values = len(s.rep)-s.entriesTaken, s.stored.Len-s.valuesTaken
	default:
		entries, values = entriesOf(s.rep[s.entriesTaken:], n), 0
		for _, level := range s.def[s.entriesTaken:][:entries] {
			if level >= s.leaf.node.present() {
				values++
			}
		}
	}
	taken := segmentView{segment: s}
	if s.leaf.converter != nil {
		taken.values = s.values.Slice(s.valuesTaken, s.valuesTaken+values)
	}
	if len(s.def) > 0 {
		taken.def = s.def[s.entriesTaken:][:entries]
	}
	if len(s.rep) > 0 {
		taken.rep = s.rep[s.entriesTaken:][:entries]
	}
	for ; len(s.bad) > 0 && s.bad[0].Row < s.rowsTaken+n; s.bad = s.bad[1:] {
		bad := s.bad[0]
		bad.Row -= s.rowsTaken
		batch.Bad = append(batch.Bad, bad)
	}
	s.rowsTaken, s.entriesTaken, s.valuesTaken = s.rowsTaken+n, s.entriesTaken+entries, s.valuesTaken+values
	s.refs++
	return taken
}

// release is called when a batch no longer refers to the segment.
func (s *segment) release() {
	if s.refs--; s.refs == 0 && s.rowsTaken == s.rows {
		s.leaf.freeSegments = append(s.leaf.freeSegments, s)
	}
}

// batchBuffer is a batch with the memory that it refers to. It is filled again once the batch has been emitted.
type batchBuffer struct {
	batch  rows.Batch
	first  int64
	views  []segmentView
	nested []rows.Column
}

// assemble returns an output's column, which must have n rows.
func (f *batchBuffer) assemble(out *output, n int) (*rows.Column, error) {
	var column *rows.Column
	switch {
	case out.node == nil:
		for out.constant.Len < n {
			out.constant.AppendRange(out.constant, 0, min(out.constant.Len, n-out.constant.Len))
		}
		return snapshot(out.constant.Slice(0, n)), nil
	case out.node.leaf != nil:
		column = f.views[out.leaf].values
	default:
		column = &f.nested[out.slot]
		*column = rows.Column{Type: out.pick.Type, Null: column.Null[:0], Offsets: column.Offsets[:0], Children: column.Children[:0]}
		inner := n
		if column.Type.Kind == schema.Struct {
			setStructNulls(column, f.views[out.leaf], out.node.levels, n)
		} else {
			inner = setListOffsets(column, f.views[out.leaf], out.node.levels)
		}
		for _, part := range out.parts {
			child, err := f.assemble(part, inner)
			if err != nil {
				return nil, err
			}
			column.Children = append(column.Children, child)
		}
	}
	if column.Len != n {
		return nil, damaged("the parts of column %q disagree on its shape", out.node.path)
	}
	return column, nil
}

// snapshot detaches a view from children that are still appended to.
func snapshot(view *rows.Column) *rows.Column {
	if view.Type.Kind.Nested() {
		children := make([]*rows.Column, len(view.Children))
		for i, child := range view.Children {
			children[i] = snapshot(child.Slice(0, child.Len))
		}
		view.Children = children
	}
	return view
}

func setStructNulls(column *rows.Column, from segmentView, l levels, n int) {
	if l.defined == l.present() {
		column.Len = n
		return
	}
	depth, present := uint8(len(l.repeated)), l.present()
	for i, def := range from.def {
		if def < present || from.rep != nil && from.rep[i] > depth {
			continue
		}
		if def < l.defined {
			column.SetNull(column.Len)
		}
		column.Len++
	}
}

// setListOffsets sets the offsets of a list or a map, and returns the number of its elements.
func setListOffsets(column *rows.Column, from segmentView, l levels) int {
	depth, present, elements := uint8(len(l.repeated)), l.present(), int32(0)
	for i, def := range from.def {
		rep := from.rep[i]
		if def < present || rep > depth+1 {
			continue
		}
		if rep <= depth {
			if def < l.defined {
				column.SetNull(len(column.Offsets))
			}
			column.Offsets = append(column.Offsets, elements)
		}
		if def > l.defined {
			elements++
		}
	}
	column.Len, column.Offsets = len(column.Offsets), append(column.Offsets, elements)
	return int(elements)
}
