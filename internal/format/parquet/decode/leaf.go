package decode

import (
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
)

// leafReader streams one leaf column.
type leafReader struct {
	node *node
	// converter is nil if only the levels are wanted.
	converter *converter
	// keepLevels says that a list, map or struct is built from them.
	keepLevels bool

	pages      pageStream
	dictionary dictionary
	// chunkLeft counts the entries in pages not yet read, and pageLeft those of this page that are not yet in a block.
	chunkLeft int64
	pageLeft  int
	page      page
	// values is nil until the page turns out to have one, since a page of NULLs may lack even an encoding's header.
	values     valueReader
	defs, reps levelReader
	// The current block: how many entries remain of it, and their levels, which are nil where they can only be 0.
	blockLeft int
	def, rep  []uint8
	lastDef   uint8

	// rowSize is the bytes per row of the last segment.
	rowSize      float64
	current      *segment
	freeSegments []*segment
}

func newLeafReader(n *node) *leafReader {
	return &leafReader{node: n, defs: levelReader{greatest: n.defined}, reps: levelReader{greatest: uint8(len(n.repeated))}}
}

// recycle returns the reader to its pool, with only its buffers. No batch may refer to its segments any more.
func (l *leafReader) recycle() {
	for _, s := range l.freeSegments {
		s.values = rows.Column{}
	}
	*l = leafReader{
		node: l.node, defs: l.defs, reps: l.reps, freeSegments: l.freeSegments, pages: pageStream{buffer: l.pages.buffer},
		dictionary: dictionary{values: l.dictionary.values, scratch: l.dictionary.scratch},
	}
	l.node.readers.Put(l)
}

func (l *leafReader) start(c *chunk, groupRows, dataEnd int64, shared *extent) error {
	if c.physical != l.node.leaf.physical || c.values < groupRows {
		return damaged("a column of a row group does not fit the schema")
	}
	l.chunkLeft, l.pageLeft, l.blockLeft, l.lastDef, l.dictionary.loaded = c.values, 0, 0, 0, false
	if l.rowSize == 0 {
		perRow := float64(c.values) / float64(groupRows)
		l.rowSize = max(float64(c.uncompressed)/float64(groupRows), perRow*float64(rows.Width(l.node.leaf.exact)), 1)
	}
	return l.pages.start(c, dataEnd, shared)
}

func (l *leafReader) exhausted() bool { return l.blockLeft == 0 && l.pageLeft == 0 && l.chunkLeft == 0 }

func (l *leafReader) nextPage() (err error) {
	if l.page, err = l.pages.next(); err != nil {
		return err
	}
	p := &l.page
	switch {
	case p.kind == pageDictionary:
		return l.dictionary.load(l.node.leaf, *p)
	case !p.known() || p.entries == 0:
		return nil
	case int64(p.entries) > l.chunkLeft:
		return damaged("a page has more values than its column")
	case p.kind == pageDataV2:
		l.reps.runs = hybrid{data: p.levels[:p.repLength], width: l.reps.width()}
		l.defs.runs = hybrid{data: p.levels[p.repLength:], width: l.defs.width()}
	default:
		if p.data, err = l.reps.startV1(p.repEncoding, p.data, p.entries); err == nil {
			p.data, err = l.defs.startV1(p.defEncoding, p.data, p.entries)
		}
	}
	l.chunkLeft, l.pageLeft, l.values = l.chunkLeft-int64(p.entries), p.entries, nil
	return err
}

func (l *leafReader) nextBlock() (err error) {
	for l.pageLeft == 0 {
		if err := l.nextPage(); err != nil {
			return err
		}
	}
	l.blockLeft = min(l.pageLeft, blockSize)
	l.pageLeft -= l.blockLeft
	if l.def, err = l.defs.read(l.blockLeft); err != nil {
		return err
	}
	if l.rep, err = l.reps.read(l.blockLeft); err != nil {
		return err
	}
	for i, rep := range l.rep {
		if rep > 0 && min(l.lastDef, l.def[i]) < l.node.repeated[rep-1] {
			return damaged("a value continues a list that has not begun")
		}
		l.lastDef = l.def[i]
	}
	if l.values == nil && (l.def == nil || count(l.def, l.node.defined) > 0) {
		l.values, err = l.newValueReader(l.page.encoding, l.page.data, l.page.entries)
	}
	return err
}

// decode fills a segment with want rows, or with fewer, but at least one, once they take budget bytes.
func (l *leafReader) decode(s *segment, want, budget int) error {
	for !l.exhausted() && (s.rows < want || l.rep != nil) {
		if l.blockLeft == 0 {
			if err := l.nextBlock(); err != nil {
				return err
			}
		}
		room := budget - s.size()
		if room <= 0 {
			want = s.rows
		}
		if s.size()-budget > maxRowSize {
			return fault.New(fault.Limit, "a row is larger than the limit of %d MiB", maxRowSize>>20)
		}
		entries, begun := l.step(want-s.rows, max(room, budget/16))
		if entries == 0 {
			break
		}
		if err := l.consume(s, entries); err != nil {
			return err
		}
		s.rows += begun
	}
	if s.rows == 0 {
		return damaged("a column has fewer rows than its row group")
	}
	l.rowSize = max(float64(s.size())/float64(s.rows), 1)
	s.finish(l)
	return nil
}

// step says how many entries of the block to take so as to begin at most want rows and fill about room bytes.
func (l *leafReader) step(want, room int) (entries, begun int) {
	size := l.node.leaf.stored.Length
	if l.values != nil {
		size = max(size, l.values.valueSize())
	}
	entries = min(l.blockLeft, room/max(size, 1)+1)
	if l.rep == nil {
		return min(entries, want), min(entries, want)
	}
	if begun = count(l.rep[:entries], 0); begun <= want {
		return entries, begun
	}
	return entriesOf(l.rep, want), want
}

// entriesOf returns how many entries come before the start of row n, counting from the first row that starts in rep.
func entriesOf(rep []uint8, n int) int {
	for i, level := range rep {
		if level == 0 {
			if n == 0 {
				return i
			}
			n--
		}
	}
	return len(rep)
}

func (l *leafReader) consume(s *segment, entries int) error {
	l.blockLeft -= entries
	if l.rep != nil {
		s.rep, l.rep = append(s.rep, l.rep[:entries]...), l.rep[entries:]
	}
	var def []uint8
	values := entries
	if l.def != nil {
		def, l.def = l.def[:entries], l.def[entries:]
		if values = count(def, l.node.defined); l.keepLevels {
			s.def = append(s.def, def...)
		}
	}
	if values > 0 {
		if err := l.values.read(s.stored, values); err != nil {
			return err
		}
	}
	if values == entries {
		s.stored.Len += values
		return nil
	}
	null := markNulls(s.stored, def, l.node.levels)
	spread(s.stored, null, values)
	s.stored.Len += len(null)
	return nil
}
