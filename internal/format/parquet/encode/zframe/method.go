package zframe

import (
	"math"
	"sync"
)

const (
	// tinyPage is the size below which a Huffman table takes as much as it can save.
	tinyPage = 128
	// smallPage is the size below which a page says too little about the next ones.
	smallPage = 512
	// cachedPages is for how many pages a method is reused before the methods are tried again.
	cachedPages = 31
	// minSaving is the share of a frame's size that a costlier method has to save.
	minSaving = 0.055
	// maxEntropyDrift is by how much a page's entropy may differ from that of the page for which the method was chosen.
	maxEntropyDrift = 0.03
)

// MethodCache remembers which method suits the pages of one column, for as long as their entropy stays about the same. The zero
// value is ready. It is safe for concurrent use.
type MethodCache struct {
	mutex     sync.Mutex
	method    Method
	entropy   float64
	pagesLeft int
}

func (c *MethodCache) get(entropy float64) (Method, bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.pagesLeft--
	return c.method, c.pagesLeft >= 0 && math.Abs(entropy-c.entropy) <= maxEntropyDrift
}

func (c *MethodCache) set(entropy float64, method Method) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.method, c.entropy, c.pagesLeft = method, entropy, cachedPages
}

// Compress adds a page's frame by the cheapest method that is nearly as good as any. cache may be nil.
func (e *Encoder) Compress(out []byte, page Page, cache *MethodCache) []byte {
	switch size := len(page.Data); {
	case size < tinyPage:
		return e.Append(out, page, Store)
	case size < smallPage || cache == nil:
		return e.Append(out, page, Search)
	}
	entropy := sampleEntropy(page.Data)
	if method, known := cache.get(entropy); known {
		return e.Append(out, page, method)
	}
	out, method := e.try(out, page, entropy)
	cache.set(entropy, method)
	return out
}

// try compresses a page with each matching method and adds the smallest frame. It returns the method for the next pages.
func (e *Encoder) try(out []byte, page Page, entropy float64) ([]byte, Method) {
	start, method := len(out), Search
	out = e.Append(out, page, Search)
	if searched := len(out); page.Arrays > 0 {
		out = e.Append(out, page, MatchEdges)
		edges := out[searched:]
		if float64(len(edges))*(1-minSaving) <= float64(searched-start) {
			method = MatchEdges
		}
		if out = out[:searched]; len(edges) < searched-start {
			out = append(out[:start], edges...)
		}
	}
	switch kept := float64(len(out)-start) / float64(len(page.Data)); {
	case kept >= 1-minSaving:
		return out, Store
	case kept >= entropy*(1-minSaving):
		return out, Huffman
	default:
		return out, method
	}
}

// sampleEntropy returns about which share of its size a page keeps under a Huffman code.
func sampleEntropy(page []byte) float64 {
	const pieces, longestPiece = 16, 256
	pieceLength := min(len(page)/pieces, longestPiece)
	var counts [256]int
	for i := range pieces {
		for _, symbol := range page[i*(len(page)/pieces):][:pieceLength] {
			counts[symbol]++
		}
	}
	var bits float64
	for _, count := range counts {
		if count > 0 {
			share := float64(count) / float64(pieces*pieceLength)
			bits += share * max(1, -math.Log2(share))
		}
	}
	return bits / 8
}
