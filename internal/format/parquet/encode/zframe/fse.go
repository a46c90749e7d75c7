package zframe

import (
	"math/bits"
	"slices"
)

const (
	maxSymbols = 64
	minLog     = 5
	maxLog     = 9
)

// fseTable is a finite-state entropy code for the symbols counted in counts.
type fseTable struct {
	counts [maxSymbols]uint32
	// shares says how many of the 1<<log states each symbol has. A log of 0 means that there is only one symbol.
	shares [maxSymbols]int
	log    uint8
	// next holds each symbol's states in a row. A state is kept with 1<<log added.
	next    [1 << maxLog]uint16
	symbols [maxSymbols]fseSymbol
}

type fseSymbol struct {
	// widthBias added to a state gives, in the upper half, how many of the state's bits the symbol puts out.
	widthBias uint32
	// nextBias added to the remaining bits gives the next state's place in next.
	nextBias int32
}

func (t *fseTable) build(total, greatestLog int) {
	used := 0
	for _, count := range t.counts {
		used += int(min(count, 1))
	}
	if used == 1 {
		t.log, t.next[0], t.symbols = 0, 0, [maxSymbols]fseSymbol{}
		return
	}
	t.log = uint8(min(max(bits.Len(uint(total))-3, bits.Len(uint(used))+1, minLog), greatestLog))
	t.share(total)
	t.spread()
}

// share gives each symbol that occurs at least one state, and settles the difference with the most frequent ones.
func (t *fseTable) share(total int) {
	spare := 1 << t.log
	for symbol, count := range t.counts {
		t.shares[symbol] = max((int(count)<<t.log+total/2)/total, int(min(count, 1)))
		spare -= t.shares[symbol]
	}
	for spare != 0 {
		largest := &t.shares[slices.Index(t.shares[:], slices.Max(t.shares[:]))]
		change := max(spare, -(*largest+7)/8)
		*largest, spare = *largest+change, spare-change
	}
}

// spread deals the states out to the symbols, as the format prescribes.
func (t *fseTable) spread() {
	var owners [1 << maxLog]uint8
	var places [maxSymbols]int
	size, state, first := 1<<t.log, 0, 0
	for symbol, share := range t.shares {
		if share == 0 {
			continue
		}
		for range share {
			owners[state], state = uint8(symbol), (state+size>>1+size>>3+3)&(size-1)
		}
		width := int(t.log) + 1 - max(bits.Len(uint(share-1)), 1)
		t.symbols[symbol] = fseSymbol{widthBias: uint32(width<<16 - share<<width), nextBias: int32(first - share)}
		places[symbol], first = first, first+share
	}
	for state, symbol := range owners[:size] {
		t.next[places[symbol]] = uint16(size + state)
		places[symbol]++
	}
}

// start returns a state of the first symbol written, which puts out no bits.
func (t *fseTable) start(symbol uint8) uint32 {
	if t.log == 0 {
		return 0
	}
	return uint32(t.next[int(t.symbols[symbol].nextBias)+t.shares[symbol]])
}

// step returns the state after a symbol, and how many low bits of the state before have to be written.
func (t *fseTable) step(state uint32, symbol uint8) (next uint32, width uint8) {
	s := t.symbols[symbol%maxSymbols]
	width = uint8((state + s.widthBias) >> 16)
	return uint32(t.next[(int32(state>>(width&31))+s.nextBias)&(1<<maxLog-1)]), width
}

// mode says in which form appendDescription describes the table.
func (t *fseTable) mode() byte {
	const oneSymbol, described = 1, 2
	if t.log == 0 {
		return oneSymbol
	}
	return described
}

func (t *fseTable) appendDescription(out []byte) []byte {
	if t.log == 0 {
		return append(out, byte(slices.IndexFunc(t.counts[:], func(count uint32) bool { return count > 0 })))
	}
	w := bitWriter{at: len(out)}.add(uint64(t.log-minLog), 4)
	out = append(out, make([]byte, 2*maxSymbols+8)...)
	for symbol, left := 0, 1<<t.log; left > 0; {
		// A share plus one lies between 0 and left+1. The values that this leaves unused save the small ones a bit.
		value, width := t.shares[symbol]+1, bits.Len(uint(left+1))
		if unused := 1<<width - 2 - left; value < unused {
			width--
		} else if value >= 1<<(width-1) {
			value += unused
		}
		w = w.add(uint64(value), uint8(width)).flush(out)
		left -= t.shares[symbol]
		if symbol++; t.shares[symbol-1] > 0 {
			continue
		}
		zeros := slices.IndexFunc(t.shares[symbol:], func(share int) bool { return share > 0 })
		for symbol += zeros; zeros >= 0; zeros -= 3 {
			w = w.add(uint64(min(zeros, 3)), 2).flush(out)
		}
	}
	return w.end(out)
}

// appendInterleaved writes a table and the symbols, for which two states take turns, as a Huffman code's weights are
// kept. It writes nothing unless they differ.
func (t *fseTable) appendInterleaved(out, symbols []uint8) []byte {
	const greatestLog = 6
	clear(t.counts[:])
	for _, symbol := range symbols {
		t.counts[symbol]++
	}
	if t.build(len(symbols), greatestLog); t.log == 0 {
		return out
	}
	out = t.appendDescription(out)
	w := bitWriter{at: len(out)}
	out = append(out, make([]byte, len(symbols)+16)...)
	var states [2]uint32
	for i, symbol := range slices.Backward(symbols) {
		if i >= len(symbols)-2 {
			states[i%2] = t.start(symbol)
			continue
		}
		next, width := t.step(states[i%2], symbol)
		w, states[i%2] = w.add(lowBits(states[i%2], width), width).flush(out), next
	}
	return w.add(lowBits(states[1], t.log), t.log).add(lowBits(states[0], t.log), t.log).add(1, 1).end(out)
}
