package encode

import (
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/lakeload/lakeload/internal/data/rows"
)

// group is a row group in memory. Its chunks lie one after another in the file, so none can be written before all end.
type group struct {
	layout  *Layout
	ratio   *compressionRatio
	chunks  []chunk
	rows    int64
	running sync.WaitGroup
	// raw is the size of the pages that are not encoded yet, and encoded that of the others.
	raw, encoded atomic.Int64
	// held is the bytes that the group has reserved in resource.Limits.
	held atomic.Int64
}

// compressionRatio counts the bytes of a file's pages before and after encoding, to estimate the size of the next ones.
type compressionRatio struct{ raw, encoded atomic.Int64 }

func (y *compressionRatio) estimate(raw int64) int64 {
	return int64(float64(raw) * min(1, float64(y.encoded.Load()+1)/float64(y.raw.Load()+1)))
}

func newGroup(layout *Layout, ratio *compressionRatio) *group {
	g := &group{layout: layout, ratio: ratio, chunks: make([]chunk, len(layout.leaves))}
	for i, column := range layout.leaves {
		g.chunks[i] = chunk{group: g, leaf: column}
	}
	return g
}

func (g *group) hold(n int64) {
	g.held.Add(n)
	g.layout.limits.Hold(n)
}

func (g *group) addRaw(n int64) {
	g.raw.Add(n)
	g.hold(n)
}

func (g *group) addEncoded(raw, encoded int64) {
	const pageOverhead = 256
	g.ratio.raw.Add(raw)
	g.ratio.encoded.Add(encoded)
	g.raw.Add(-raw)
	g.encoded.Add(encoded)
	g.hold(encoded + pageOverhead - raw)
}

// size returns about how many bytes the group will take in the file.
func (g *group) size() int64 { return g.encoded.Load() + g.ratio.estimate(g.raw.Load()) }

// add copies rows of about size bytes. That is little work beside encoding them, so it takes few cores.
func (g *group) add(columns []*rows.Column, from, to int, size int64) error {
	const bytesPerCopier, workersPerCopier = 256 << 10, 3
	g.rows += int64(to - from)
	copiers := min(int(size/bytesPerCopier), g.layout.limits.Workers/workersPerCopier, len(g.chunks))
	if copiers <= 1 {
		return g.addChunks(columns, from, to, 0, 1)
	}
	var copying errgroup.Group
	for first := range copiers {
		copying.Go(func() error { return g.addChunks(columns, from, to, first, copiers) })
	}
	return copying.Wait()
}

func (g *group) addChunks(columns []*rows.Column, from, to, first, stride int) error {
	var grown int64
	for i := first; i < len(g.chunks); i += stride {
		c := &g.chunks[i]
		if err := c.add(columns[c.leaf.steps[0].index], from, to); err != nil {
			return err
		}
		grown += c.uncounted()
	}
	g.addRaw(grown)
	return nil
}

// end submits the last pages.
func (g *group) end() {
	for i := range g.chunks {
		g.chunks[i].submit(true)
	}
}

// release waits for the pages being encoded and gives back the group's memory.
func (g *group) release() {
	g.running.Wait()
	g.layout.limits.Hold(-g.held.Swap(0))
}

// chunkSummary is what the footer says of a chunk.
type chunkSummary struct {
	leaf                         *leaf
	stats                        stats
	uncompressed, dictionarySize int64
	pages                        []pageCount
}

type pageCount struct {
	kind     pageKind
	encoding encoding
	count    int
}

// writeTo writes a group that has ended.
func (g *group) writeTo(out io.Writer) ([]chunkSummary, error) {
	g.running.Wait()
	summaries := make([]chunkSummary, len(g.chunks))
	for i := range g.chunks {
		c, summary := &g.chunks[i], &summaries[i]
		summary.leaf = c.leaf
		if c.dictionaryPage != nil {
			c.pages, summary.dictionarySize = slices.Insert(c.pages, 0, c.dictionaryPage), c.dictionaryPage.stats.size
		}
		for _, p := range c.pages {
			if err := p.writeTo(out); err != nil {
				return nil, err
			}
			summary.add(p)
		}
		*c = chunk{}
	}
	return summaries, nil
}

func (p *page) writeTo(out io.Writer) error {
	if p.err != nil {
		return p.err
	}
	if _, err := out.Write(p.header); err != nil {
		return err
	}
	_, err := out.Write(p.body)
	return err
}

func (s *chunkSummary) add(p *page) {
	s.stats.add(s.leaf, &p.stats)
	s.uncompressed += int64(p.uncompressed)
	at := slices.IndexFunc(s.pages, func(c pageCount) bool { return c.kind == p.kind && c.encoding == p.encoding })
	if at < 0 {
		at, s.pages = len(s.pages), append(s.pages, pageCount{kind: p.kind, encoding: p.encoding})
	}
	s.pages[at].count++
}
