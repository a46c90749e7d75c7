package datahubtest

import (
	"fmt"
	"math/big"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakeload/lakeload/datahub/internal/wire"
)

const (
	maxActiveShards = 256
	maxShards       = 512
	minShardAge     = 5 * time.Second
	noNeighbour     = "4294967295"
)

type shard struct {
	id, begin, end string
	parents        []string
	created        time.Time
	sealed         bool
	// records are the ones that have not expired. first is the sequence of the first, or of the next if there is none.
	records []wire.Record
	first   int64
	// The quota that is used in the current second.
	second        int64
	writes, bytes int
}

func (s *shard) next() int64 { return s.first + int64(len(s.records)) }

func (t *topic) expire(now time.Time) {
	limit := now.Add(-time.Duration(t.ttl) * 24 * time.Hour).UnixMilli()
	for _, s := range t.shards {
		for len(s.records) > 0 && s.records[0].SystemTime < limit {
			s.records[0] = wire.Record{}
			s.records, s.first = s.records[1:], s.first+1
		}
	}
}

func (t *topic) active() []*shard {
	return slices.DeleteFunc(slices.Clone(t.shards), func(s *shard) bool { return s.sealed })
}

func (t *topic) shard(id string) (*shard, error) {
	n, err := strconv.Atoi(id)
	switch {
	case err != nil:
		return nil, refuse("InvalidShardId", "%q is not a shard id", id)
	case n < 0 || n >= len(t.shards):
		return nil, refuse("NoSuchShard", "topic %s has no shard %s", t.name, id)
	}
	return t.shards[n], nil
}

func (t *topic) writable(id string) (*shard, error) {
	s, err := t.shard(id)
	if err == nil && s.sealed {
		return nil, refuse("InvalidShardOperation", "shard %s is sealed", id)
	}
	return s, err
}

func (t *topic) add(c *call, begin, end string, parents ...string) object {
	s := &shard{id: strconv.Itoa(len(t.shards)), begin: begin, end: end, parents: parents, created: c.now}
	t.shards = append(t.shards, s)
	return object{"ShardId": s.id, "BeginHashKey": begin, "EndHashKey": end}
}

// grow adds shards until total are active, and shares the hash keys evenly among those.
func (t *topic) grow(c *call, total int) {
	for range total - len(t.active()) {
		t.add(c, "", "")
	}
	top, _ := new(big.Int).SetString(strings.Repeat("F", 32), 16)
	boundary := func(i int) string {
		key := new(big.Int).Mul(top, big.NewInt(int64(i)))
		return fmt.Sprintf("%032X", key.Div(key, big.NewInt(int64(total))))
	}
	for i, s := range t.active() {
		s.begin, s.end = boundary(i), boundary(i+1)
	}
}

func (t *topic) serveShards(c *call) (any, error) {
	switch {
	case c.Method == http.MethodGet:
		return t.listShards(), nil
	case c.Action == "pub":
		return t.writeEach(c)
	case c.Action == "split":
		return t.split(c)
	case c.Action == "merge":
		return t.merge(c)
	case c.Action == "extend":
		return nil, t.extend(c)
	}
	return nil, unknown(c)
}

func (t *topic) listShards() object {
	begins, ends := map[string]string{}, map[string]string{}
	for _, s := range t.active() {
		begins[s.begin], ends[s.end] = s.id, s.id
	}
	var items []object
	for _, s := range t.shards {
		item := object{
			"ShardId": s.id, "State": "ACTIVE", "BeginHashKey": s.begin, "EndHashKey": s.end,
			"ParentShardIds": append([]string{}, s.parents...), "LeftShardId": noNeighbour, "RightShardId": noNeighbour,
		}
		if left, found := ends[s.begin]; found {
			item["LeftShardId"] = left
		}
		if right, found := begins[s.end]; found {
			item["RightShardId"] = right
		}
		if s.sealed {
			item["State"] = "CLOSED"
		}
		items = append(items, item)
	}
	return object{"Shards": items, "Protocol": "http1.1", "Interval": 300000}
}

// parent returns a shard if it can be split or merged.
func (t *topic) parent(c *call, id string) (*shard, error) {
	if t.mode == "extend" {
		return nil, refuse("OperationDenied", "the shards of a topic in extension mode cannot be split or merged")
	}
	s, err := t.writable(id)
	if err == nil && c.now.Sub(s.created) < minShardAge {
		return nil, refuse("LimitExceeded", "shard %s is less than five seconds old", id)
	}
	return s, err
}

func (t *topic) checkRoom(added, sealed int) error {
	if len(t.shards)+added > maxShards || len(t.active())+added-sealed > maxActiveShards {
		return refuse("LimitExceeded", "a topic has at most %d active shards and %d in all", maxActiveShards, maxShards)
	}
	return nil
}

func isHashKey(key string) bool { return len(key) == 32 && strings.Trim(key, "0123456789ABCDEF") == "" }

func (t *topic) split(c *call) (any, error) {
	s, err := t.parent(c, c.arguments.ShardID)
	if err == nil {
		err = t.checkRoom(2, 1)
	}
	if err != nil {
		return nil, err
	}
	key := strings.ToUpper(c.arguments.SplitKey)
	if !isHashKey(key) || key <= s.begin || key >= s.end {
		return nil, invalid("the split key is not 32 hex digits inside the range of shard %s", s.id)
	}
	s.sealed = true
	return object{"NewShards": []object{t.add(c, s.begin, key, s.id), t.add(c, key, s.end, s.id)}}, nil
}

func (t *topic) merge(c *call) (any, error) {
	left, err := t.parent(c, c.arguments.ShardID)
	if err != nil {
		return nil, err
	}
	right, err := t.parent(c, c.arguments.AdjacentShardID)
	if err == nil {
		err = t.checkRoom(1, 2)
	}
	if err != nil {
		return nil, err
	}
	if right.begin < left.begin {
		left, right = right, left
	}
	if left.end != right.begin {
		return nil, invalid("shards %s and %s are not adjacent", left.id, right.id)
	}
	left.sealed, right.sealed = true, true
	return t.add(c, left.begin, right.end, left.id, right.id), nil
}

func (t *topic) extend(c *call) error {
	total, active := c.arguments.ShardNumber, len(t.active())
	switch {
	case t.mode == "split":
		return refuse("OperationDenied", "topic %s is not in extension mode", t.name)
	case total <= active:
		return invalid("the topic has %d shards, and their number can only grow", active)
	}
	err := t.checkRoom(min(total, maxShards)-active, 0)
	if err == nil {
		t.grow(c, total)
	}
	return err
}
