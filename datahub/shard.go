package datahub

import (
	"cmp"
	"context"
	"fmt"
	"math/big"
	"net/http"
	"slices"
)

// ShardState says what a shard can be used for.
type ShardState string

// The states of a shard. An opening or closing one is unavailable for a moment.
const (
	ShardOpening ShardState = "OPENING"
	ShardActive  ShardState = "ACTIVE"
	ShardClosing ShardState = "CLOSING"
	// ShardClosed is a shard that a split or a merge has sealed. It can still be read.
	ShardClosed ShardState = "CLOSED"
)

// Shard is an ordered part of a topic.
type Shard struct {
	ID    string
	State ShardState
	// The shard takes the hash keys from BeginHashKey up to EndHashKey, each of 32 upper-case hex digits.
	BeginHashKey, EndHashKey string
	// Parents are the shards whose split or merge made this one. They may no longer be listed.
	Parents []string
}

type shardDocument struct {
	ID                       string `json:"ShardId"`
	State                    ShardState
	BeginHashKey, EndHashKey string
	Parents                  []string `json:"ParentShardIds"`
}

// Shards lists the topic's shards, sealed ones too, in the order of their ids.
func (t *Topic) Shards(ctx context.Context) ([]Shard, error) {
	var result struct{ Shards []shardDocument }
	if err := t.child("shards").call(ctx, http.MethodGet, nil, &result); err != nil {
		return nil, err
	}
	shards := make([]Shard, len(result.Shards))
	for i, document := range result.Shards {
		shards[i] = Shard(document)
	}
	slices.SortFunc(shards, func(a, b Shard) int { return cmp.Or(len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID)) })
	return shards, nil
}

// SplitShard seals a shard and returns the ids of the two that take over its keys. They meet at hashKey, or in the
// middle if that is empty. A shard that is under five seconds old gives [ErrLimitExceeded].
func (t *Topic) SplitShard(ctx context.Context, shard, hashKey string) (children []string, err error) {
	if hashKey == "" {
		if hashKey, err = t.midpoint(ctx, shard); err != nil {
			return nil, err
		}
	}
	var result struct{ NewShards []shardDocument }
	err = t.child("shards").once(ctx, http.MethodPost, object{"Action": "split", "ShardId": shard, "SplitKey": hashKey}, &result)
	for _, child := range result.NewShards {
		children = append(children, child.ID)
	}
	return children, err
}

func (t *Topic) midpoint(ctx context.Context, id string) (string, error) {
	shards, err := t.Shards(ctx)
	if err != nil {
		return "", err
	}
	shard, found := findShard(shards, id)
	if !found {
		return "", failure(ErrNotFound, "the topic has no shard %q", id)
	}
	begin, beginOK := new(big.Int).SetString(shard.BeginHashKey, 16)
	end, endOK := new(big.Int).SetString(shard.EndHashKey, 16)
	if !beginOK || !endOK {
		return "", failure(ErrDamaged, "shard %s has no range of hash keys", id)
	}
	return fmt.Sprintf("%032X", begin.Rsh(begin.Add(begin, end), 1)), nil
}

func findShard(shards []Shard, id string) (Shard, bool) {
	if i := slices.IndexFunc(shards, func(s Shard) bool { return s.ID == id }); i >= 0 {
		return shards[i], true
	}
	return Shard{}, false
}

// MergeShards seals two adjacent shards and returns the id of the one that takes over their keys.
func (t *Topic) MergeShards(ctx context.Context, shard, adjacent string) (child string, err error) {
	var result shardDocument
	err = t.child("shards").once(ctx, http.MethodPost, object{"Action": "merge", "ShardId": shard, "AdjacentShardId": adjacent}, &result)
	return result.ID, err
}

// ExtendShards raises the number of shards of a topic in extension mode to total. Keys then move between
// shards, and a [Consumer] does not keep their order across that.
func (t *Topic) ExtendShards(ctx context.Context, total int) error {
	return t.child("shards").once(ctx, http.MethodPost, object{"Action": "extend", "ExtendMode": "TO", "ShardNumber": total}, nil)
}
