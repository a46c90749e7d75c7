//go:build linux

package crash

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// node is a file or a folder in an image of the disk: what it holds, and what it held when it was last synced.
type node struct {
	isFolder               bool
	data, syncedData       []byte
	entries, syncedEntries map[string]*node
}

// clone keeps a node that has two names as one node. Contents are shared, since they are replaced and never changed.
func (n *node) clone(clones map[*node]*node) *node {
	if clones[n] == nil {
		clone := *n
		clones[n] = &clone
		for _, entries := range []*map[string]*node{&clone.entries, &clone.syncedEntries} {
			*entries = maps.Clone(*entries)
			for name, child := range *entries {
				(*entries)[name] = child.clone(clones)
			}
		}
	}
	return clones[n]
}

// afterPowerLoss keeps what was synced. With luck, it also keeps a random half of the other entries, sizes and blocks,
// each on its own, as a file system may that reorders its writes.
func (n *node) afterPowerLoss(luck *rand.Rand) *node {
	lucky := func() bool { return luck != nil && luck.IntN(2) == 0 }
	if !n.isFolder {
		data := n.survivingData(lucky)
		return &node{data: data, syncedData: data}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(n.entries)), maps.Keys(n.syncedEntries))
	slices.Sort(names)
	entries := map[string]*node{}
	for _, name := range slices.Compact(names) {
		child := n.syncedEntries[name]
		if lucky() {
			child = n.entries[name]
		}
		if child != nil {
			entries[name] = child.afterPowerLoss(luck)
		}
	}
	return &node{isFolder: true, entries: entries, syncedEntries: entries}
}

func (n *node) survivingData(lucky func() bool) []byte {
	const block = 4096
	size := len(n.syncedData)
	if lucky() {
		size = len(n.data)
	}
	data := make([]byte, size)
	copy(data, n.syncedData)
	for start := 0; start < min(size, len(n.data)); start += block {
		if lucky() {
			copy(data[start:], n.data[start:min(start+block, len(n.data))])
		}
	}
	return data
}
