package zframe

import (
	"math"
	"sync"
)

const (
	// tinyPage is the size below which a code's description takes as much as it can save.
	tinyPage = 128
	// smallPage is the size below which a page says too little about the next ones.
	smallPage = 512
	// trustedPages is for how many pages a trial's result holds.
	trustedPages = 31
	// worthwhile is the share of a frame's size that a costlier method has to save.
	worthwhile = 0.055
	// drift is by how much a page's entropy may differ from that of the page tried.
	drift = 0.03
)

// Habit remembers which method suits the pages of one column, for as long as they look the same.
// The zero value is ready. It is safe for concurrent use.
type Habit struct {
	mutex   sync.Mutex
	method  Method
	entropy float64
	trusted int
}

func (h *Habit) recall(entropy float64) (Method, bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.trusted--
	return h.method, h.trusted >= 0 && math.Abs(entropy-h.entropy) <= drift
}

func (h *Habit) learn(entropy float64, method Method) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.method, h.entropy, h.trusted = method, entropy, trustedPages
}

// Compress adds a page's frame by the cheapest method that is nearly as good as any. habit may be nil.
func (e *Encoder) Compress(out []byte, page Page, habit *Habit) []byte {
	switch size := len(page.Data); {
	case size < tinyPage:
		return e.Append(out, page, Store)
	case size < smallPage || habit == nil:
		return e.Append(out, page, Search)
	}
	entropy := sampleEntropy(page.Data)
	if method, known := habit.recall(entropy); known {
		return e.Append(out, page, method)
	}
	out, method := e.try(out, page, entropy)
	habit.learn(entropy, method)
	return out
}

// try adds the smallest frame that it makes, and returns the method for the next pages.
func (e *Encoder) try(out []byte, page Page, entropy float64) ([]byte, Method) {
	start, method := len(out), Search
	out = e.Append(out, page, Search)
	if searched := len(out); page.Arrays > 0 {
		out = e.Append(out, page, MatchEdges)
		edges := out[searched:]
		if float64(len(edges))*(1-worthwhile) <= float64(searched-start) {
			method = MatchEdges
		}
		if out = out[:searched]; len(edges) < searched-start {
			out = append(out[:start], edges...)
		}
	}
	switch kept := float64(len(out)-start) / float64(len(page.Data)); {
	case kept >= 1-worthwhile:
		return out, Store
	case kept >= entropy*(1-worthwhile):
		return out, Code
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
