package datahub

import (
	"cmp"
	"hash/fnv"
	"slices"
	"sort"

	"github.com/lakeload/lakeload/datahub/internal/wire"
)

// partitioner picks a shard for each record. The producer does this itself, to keep one request in flight for each key.
type partitioner struct {
	// byID and byRange are the shards that are not sealed.
	byID, byRange []Shard
	extendMode    bool
}

func newPartitioner(shards []Shard, extendMode bool) (partitioner, error) {
	open := slices.DeleteFunc(shards, func(s Shard) bool { return s.State == ShardClosed })
	if len(open) == 0 || slices.ContainsFunc(open, func(s Shard) bool { return s.State != ShardActive }) {
		return partitioner{}, failure(ErrUnavailable, "the topic's shards are changing")
	}
	byRange := slices.SortedFunc(slices.Values(open), func(a, b Shard) int { return cmp.Compare(a.BeginHashKey, b.BeginHashKey) })
	return partitioner{byID: open, byRange: byRange, extendMode: extendMode}, nil
}

func (r partitioner) shardOf(record *pending) string {
	hashKey := record.HashKey
	switch key := record.PartitionKey + record.HashKey; {
	case record.Shard != "":
		return record.Shard
	case key == "":
		return r.byID[record.number%uint64(len(r.byID))].ID
	case r.extendMode:
		// The vendor's Go client places keys like this too, so the two can share a topic.
		hash := fnv.New32a()
		hash.Write([]byte(key))
		return r.byID[hash.Sum32()%uint32(len(r.byID))].ID
	case hashKey == "":
		hashKey = wire.HashKey(key)
	}
	after := sort.Search(len(r.byRange), func(i int) bool { return r.byRange[i].BeginHashKey > hashKey })
	return r.byRange[max(after-1, 0)].ID
}
