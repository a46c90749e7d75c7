package decode

import (
	"github.com/lakeload/lakeload/internal/data/rows"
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
