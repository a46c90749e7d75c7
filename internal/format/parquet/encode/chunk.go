package encode

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"sort"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/format/parquet/encode/zframe"
)

// The numbers of page kinds and encodings are the format's.
type (
	pageKind int32
	encoding int32
)

const (
	dataPage       pageKind = 0
	dictionaryPage pageKind = 2

	encodingPlain      encoding = 0
	encodingRLE        encoding = 3
	encodingDelta      encoding = 5
	encodingDictionary encoding = 8
)

// page is an encoded page. Its task fills it in, and nobody else reads it before the row group's tasks have ended.
type page struct {
	kind         pageKind
	encoding     encoding
	header, body []byte
	uncompressed int
	stats        stats
	err          error
}

// chunk is one leaf's part of a row group.
type chunk struct {
	group *group
	leaf  *leaf
	// open is the page being filled. counted is how many of its bytes the row group has accounted for.
	open    *rawPage
	counted int64
	pages   []*page

	// Pages use the dictionary one at a time, in order. turn is closed when the last page submitted is done with it.
	turn           chan struct{}
	dictionary     *dictionary
	fellBack       bool
	dictionaryPage *page
}

// add copies the rows in [from, to) of the leaf's top-level column, and submits the pages that they fill.
func (c *chunk) add(column *rows.Column, from, to int) error {
	for from < to {
		if c.open == nil {
			c.open = newRawPage()
		}
		// NULLs take little room in a raw page, but a reader's memory for a page grows with its entries.
		end, room := to, c.group.layout.pageBytes-max(c.open.size(), int64(c.open.entries))
		if c.leaf.cost(column, from, to) > room {
			end = from + sort.Search(to-from, func(n int) bool { return c.leaf.cost(column, from, from+n+1) > room })
		}
		if c.open.entries == 0 {
			end = max(end, from+1)
		}
		if end > from {
			if err := c.open.shred(c.leaf, 0, column, from, end, levels{}); err != nil {
				return err
			}
		}
		if from = end; from < to || c.open.size() >= c.group.layout.pageBytes {
			c.submit(false)
		}
	}
	return nil
}

// uncounted returns by how much the open page has grown since the last call.
func (c *chunk) uncounted() int64 {
	if c.open == nil {
		return 0
	}
	before := c.counted
	c.counted = c.open.size()
	return c.counted - before
}

// submit encodes the open page in the background, and after the last one the dictionary.
func (c *chunk) submit(last bool) {
	c.group.addRaw(c.uncounted())
	d, size, only := c.open, c.counted, last && len(c.pages) == 0
	c.open, c.counted = nil, 0
	var p *page
	if d != nil {
		p = &page{}
		c.pages = append(c.pages, p)
	}
	previous, turn := c.turn, make(chan struct{})
	c.turn = turn
	c.group.layout.pool.start(&c.group.running, size, func() {
		if previous != nil {
			<-previous
		}
		if d != nil {
			c.encodePage(p, d, only, turn)
			c.group.addEncoded(size, p.stats.size)
			d.release()
		}
		if last {
			c.encodeDictionary()
		}
	})
}

// encodePage is called once the previous page is done with the dictionary. It closes turn as early as it can.
func (c *chunk) encodePage(p *page, d *rawPage, only bool, turn chan struct{}) {
	indexing := !c.fellBack && c.leaf.physical != typeBoolean && d.count > 0
	if !indexing {
		close(turn)
	}
	c.group.layout.pool.work(func(s *scratch) {
		d.toPhysical(c.leaf)
		var width uint
		if indexing {
			width = c.index(s, &d.values, only)
			close(turn)
		}
		s.body = appendLevels(s.body[:0], d.reps, d.entries, c.leaf.maxRep)
		s.body = appendLevels(s.body, d.defs, d.entries, c.leaf.maxDef)
		p.stats = stats{values: int64(d.entries), nulls: int64(d.entries - d.count)}
		if width == 0 {
			p.stats.measure(c.leaf, &d.values)
			if c.leaf.physical == typeBytes && d.count == 1 && len(d.data) > zframe.MaxPage {
				// A single huge value is not copied. Its buffer has room to insert the levels and the length before it.
				before := binary.LittleEndian.AppendUint32(s.body, uint32(len(d.data)))
				p.encoding, s.body = encodingPlain, slices.Insert(d.data, 0, before...)
			} else {
				p.encoding, s.body = c.appendValues(s.body, &d.values)
			}
			if len(d.data) > zframe.MaxPage {
				d.values = values{} // one copy less, and the raw page no longer shares a buffer with the body
			}
			c.finishPage(p, s, &d.values, d.entries, &c.leaf.valueMethod)
			return
		}
		// The dictionary gives the bounds, but not how often each NaN occurs.
		if c.leaf.physical == typeFloat || c.leaf.physical == typeDouble {
			p.stats.measure(c.leaf, &d.values)
		}
		p.encoding, s.body = encodingDictionary, appendHybrid(append(s.body, byte(width)), s.indexes, width)
		c.finishPage(p, s, &d.values, d.entries, &c.leaf.indexMethod)
	})
}

// index puts the values' indexes in s and returns their width, or 0 if the chunk has given up its dictionary.
func (c *chunk) index(s *scratch, v *values, only bool) uint {
	var before int64
	if c.dictionary == nil {
		maxEntries := math.MaxInt32 / 2
		if probe := c.probeDeltas(v); probe.worthwhile {
			maxEntries = probe.maxDictionaryEntries()
		}
		c.dictionary = newDictionary(maxEntries, int(c.group.layout.dictionaryBytes))
	} else {
		before = c.dictionary.memory()
	}
	s.indexes, _ = extend(s.indexes[:0], v.count)
	c.fellBack = !c.dictionary.index(c.leaf, v, s.indexes, only)
	c.group.hold(c.dictionary.memory() - before)
	if c.fellBack {
		return 0
	}
	return c.dictionary.indexWidth()
}

func (c *chunk) probeDeltas(v *values) deltaProbe {
	switch {
	case c.group.layout.delta && c.leaf.physical == typeInt32:
		return probeDeltas(rows.View[int32](v.data))
	case c.group.layout.delta && c.leaf.physical == typeInt64:
		return probeDeltas(rows.View[int64](v.data))
	default:
		return deltaProbe{}
	}
}

func (c *chunk) appendValues(out []byte, v *values) (encoding, []byte) {
	switch {
	case !c.probeDeltas(v).worthwhile:
		return encodingPlain, v.appendPlain(out, c.leaf)
	case c.leaf.physical == typeInt32:
		return encodingDelta, appendDeltas(out, rows.View[int32](v.data))
	default:
		return encodingDelta, appendDeltas(out, rows.View[int64](v.data))
	}
}

func (c *chunk) encodeDictionary() {
	d := c.dictionary
	if c.dictionary = nil; d == nil || d.count == 0 {
		return
	}
	memory, p := d.memory(), &page{kind: dictionaryPage, encoding: encodingPlain}
	c.group.layout.pool.work(func(s *scratch) {
		p.stats.measure(c.leaf, &d.values)
		p.stats.nans = 0
		s.body = d.appendPlain(s.body[:0], c.leaf)
		c.finishPage(p, s, &d.values, d.count, nil)
	})
	c.dictionaryPage = p
	c.group.hold(-memory)
	c.group.addEncoded(0, p.stats.size)
}

// finishPage compresses s.body and gives the page its header. The body has count entries, whose values are v.
func (c *chunk) finishPage(p *page, s *scratch, v *values, count int, cache *zframe.MethodCache) {
	body := zframe.Page{Data: s.body}
	if p.encoding == encodingPlain && c.leaf.physical == typeBytes {
		body.Arrays, body.ArraysAt = v.count, len(s.body)-v.plainSize(c.leaf)
	}
	s.compressed, p.err = s.compress(s.compressed[:0], body, &c.group.layout.options, cache)
	if len(s.compressed) > max(maxPageBytes, cap(s.compressed)/2) {
		p.body, s.compressed = s.compressed, nil
	} else {
		p.body = append([]byte(nil), s.compressed...)
	}
	header := thrift{out: make([]byte, 0, 32)}
	header.pageHeader(p, count, len(s.body), len(p.body), crc32.ChecksumIEEE(p.body))
	p.header, p.uncompressed = header.out, len(header.out)+len(s.body)
	p.stats.size = int64(len(p.header) + len(p.body))
}
