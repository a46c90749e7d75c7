package spill

import (
	"cmp"
	"slices"
)

// Ref is a sort key and whatever it stands for.
type Ref struct{ Key, Value uint64 }

const refSize = 16

// SortRefs orders refs by Key. The result may be another slice.
func SortRefs(refs []Ref) []Ref {
	const digitBits, digitMask = 11, 1<<11 - 1
	if len(refs) < 256 {
		slices.SortFunc(refs, func(a, b Ref) int { return cmp.Compare(a.Key, b.Key) })
		return refs
	}
	var varying uint64
	for _, ref := range refs {
		varying |= ref.Key ^ refs[0].Key
	}
	other := make([]Ref, len(refs))
	for shift := 0; shift < 64; shift += digitBits {
		if varying>>shift&digitMask == 0 {
			continue
		}
		var next [digitMask + 1]int
		for _, ref := range refs {
			next[ref.Key>>shift&digitMask]++
		}
		start := 0
		for digit, count := range next {
			next[digit], start = start, start+count
		}
		for _, ref := range refs {
			at := &next[ref.Key>>shift&digitMask]
			other[*at] = ref
			*at++
		}
		refs, other = other, refs
	}
	return refs
}
