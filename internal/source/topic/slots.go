package topic

import (
	"maps"
	"slices"
)

// A load aims at several slots, so that a resumed load need not redo everything, but not at so many that its files are small.
const (
	wantedSlots = 8
	minSlotSize = 100_000
	maxSlotSize = 4_000_000
)

// slot is ranges that are read one after another.
type slot []Range

func sizeOf(ranges []Range) (size int64) {
	for _, r := range ranges {
		size += r.To - r.From
	}
	return size
}

// groupByLineage returns the ranges to read. Partitions that splits and merges connect form one group, parents first.
func groupByLineage(partitions []Partition, starts map[int32]int64) [][]Range {
	ordered, roots := parentsFirst(partitions), map[int32]int32{}
	rootOf := func(id int32) int32 {
		for next, found := roots[id]; found; next, found = roots[id] {
			id = next
		}
		return id
	}
	for _, partition := range ordered {
		for _, parent := range partition.Parents {
			if own, other := rootOf(partition.ID), rootOf(parent); own != other {
				roots[own] = other
			}
		}
	}
	var grouped [][]Range
	indexes := map[int32]int{}
	for _, partition := range ordered {
		if starts[partition.ID] >= partition.End {
			continue
		}
		root := rootOf(partition.ID)
		if _, found := indexes[root]; !found {
			indexes[root], grouped = len(grouped), append(grouped, nil)
		}
		grouped[indexes[root]] = append(grouped[indexes[root]], Range{Partition: partition.ID, From: starts[partition.ID], To: partition.End})
	}
	return grouped
}

func parentsFirst(partitions []Partition) (ordered []Partition) {
	waiting := map[int32]Partition{}
	for _, partition := range partitions {
		waiting[partition.ID] = partition
	}
	var visit func(id int32)
	visit = func(id int32) {
		if partition, found := waiting[id]; found {
			delete(waiting, id)
			for _, parent := range partition.Parents {
				visit(parent)
			}
			ordered = append(ordered, partition)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(waiting)) {
		visit(id)
	}
	return ordered
}

// packSlots packs the groups into slots of about equal size. In a keyed load a group stays whole, since a row's rank in the input
// order depends on the times of all earlier messages of its group.
func packSlots(groups [][]Range, keyed bool) (slots []slot) {
	size := min(max(sizeOf(slices.Concat(groups...))/wantedSlots, minSlotSize), maxSlotSize)
	filled := size
	add := func(ranges ...Range) {
		if filled += sizeOf(ranges); filled > size {
			slots, filled = append(slots, nil), sizeOf(ranges)
		}
		slots[len(slots)-1] = append(slots[len(slots)-1], ranges...)
	}
	for _, group := range groups {
		if keyed {
			add(group...)
			continue
		}
		for _, r := range group {
			for pieces := max((r.To-r.From+size/2)/size, 1); pieces > 0; pieces-- {
				to := r.From + (r.To-r.From)/pieces
				add(Range{Partition: r.Partition, From: r.From, To: to})
				r.From = to
			}
		}
	}
	return slots
}

// A sample is the two ends of a few ranges: what is new in a topic's messages shows in its latest ones.
const (
	sampledRanges = 8
	sampledRun    = 1000
)

// sampleOf returns the ranges to guess from, and whether they are all that there is.
func sampleOf(ranges []Range) (sample []Range, whole bool) {
	if sizeOf(ranges) <= 2*sampledRun*sampledRanges {
		return ranges, true
	}
	count := min(len(ranges), sampledRanges)
	for i := range count {
		r := ranges[i*(len(ranges)-1)/max(count-1, 1)]
		if r.To-r.From > 2*sampledRun {
			sample = append(sample, Range{Partition: r.Partition, From: r.From, To: r.From + sampledRun})
			r.From = r.To - sampledRun
		}
		sample = append(sample, r)
	}
	return sample, false
}
