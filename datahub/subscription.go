package datahub

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"time"
)

// Subscription is a handle on a subscription: the offsets of one group of consumers.
type Subscription struct {
	resource
	topic *Topic
	id    string
}

// SubscriptionInfo describes a subscription.
type SubscriptionInfo struct {
	ID      string
	Comment string
	// Online says that offsets can be committed.
	Online            bool
	Created, Modified time.Time
}

type subscriptionDocument struct {
	commonInfo
	ID    string `json:"SubId"`
	State int
}

func (d subscriptionDocument) info() SubscriptionInfo {
	return SubscriptionInfo{ID: d.ID, Comment: d.Comment, Online: d.State == 1, Created: d.created(), Modified: d.modified()}
}

// Subscription returns a handle, without I/O.
func (t *Topic) Subscription(id string) *Subscription {
	return &Subscription{resource: t.child("subscriptions").child(id), topic: t, id: id}
}

// CreateSubscription creates a subscription. The service chooses its id.
func (t *Topic) CreateSubscription(ctx context.Context, comment string) (*Subscription, error) {
	var result subscriptionDocument
	if err := t.child("subscriptions").once(ctx, http.MethodPost, object{"Action": "create", "Comment": comment}, &result); err != nil {
		return nil, err
	}
	return t.Subscription(result.ID), nil
}

// Subscriptions lists all of the topic's subscriptions.
func (t *Topic) Subscriptions(ctx context.Context) ([]SubscriptionInfo, error) {
	var all []SubscriptionInfo
	for page := 1; ; page++ {
		var result struct {
			TotalCount    int
			Subscriptions []subscriptionDocument
		}
		if err := t.child("subscriptions").call(ctx, http.MethodPost, object{"Action": "list", "PageIndex": page, "PageSize": 100}, &result); err != nil {
			return nil, err
		}
		for _, document := range result.Subscriptions {
			all = append(all, document.info())
		}
		if len(result.Subscriptions) == 0 || len(all) >= result.TotalCount {
			return all, nil
		}
	}
}

// ID returns the subscription's id.
func (s *Subscription) ID() string { return s.id }

// Info describes the subscription.
func (s *Subscription) Info(ctx context.Context) (SubscriptionInfo, error) {
	var result subscriptionDocument
	if err := s.call(ctx, http.MethodGet, nil, &result); err != nil {
		return SubscriptionInfo{}, err
	}
	return result.info(), nil
}

// SetComment changes the subscription's comment.
func (s *Subscription) SetComment(ctx context.Context, comment string) error {
	return s.call(ctx, http.MethodPut, object{"Comment": comment}, nil)
}

// SetOnline allows or forbids commits.
func (s *Subscription) SetOnline(ctx context.Context, online bool) error {
	state := 0
	if online {
		state = 1
	}
	return s.call(ctx, http.MethodPut, object{"State": state}, nil)
}

// Delete deletes the subscription.
func (s *Subscription) Delete(ctx context.Context) error {
	return s.once(ctx, http.MethodDelete, nil, nil)
}

// Offset names the last record of a shard that was consumed.
type Offset struct {
	// Sequence is -1, and Time zero, before the first commit.
	Sequence int64
	// BatchIndex is the record's place in its batch. A Consumer stores 2^31-1 once it has consumed all of the batch.
	BatchIndex int
	Time       time.Time
	// A commit must carry the Version and the Session that OpenOffsets returned.
	Version, Session int64
}

type offsetDocument struct {
	Sequence, Timestamp int64
	BatchIndex          int
	Version             int64
	Session             json.Number `json:"SessionId,omitempty"`
}

// Offsets returns the offsets of some shards, or of all if none is named.
func (s *Subscription) Offsets(ctx context.Context, shards ...string) (map[string]Offset, error) {
	return s.readOffsets(ctx, "get", shards)
}

// OpenOffsets returns the offsets of shards with new sessions, which ends those of any earlier reader.
func (s *Subscription) OpenOffsets(ctx context.Context, shards ...string) (map[string]Offset, error) {
	return s.readOffsets(ctx, "open", shards)
}

func (s *Subscription) readOffsets(ctx context.Context, action string, shards []string) (map[string]Offset, error) {
	body := object{"Action": action}
	if len(shards) > 0 {
		body["ShardIds"] = shards
	}
	var result struct{ Offsets map[string]offsetDocument }
	if err := s.child("offsets").call(ctx, http.MethodPost, body, &result); err != nil {
		return nil, err
	}
	offsets := map[string]Offset{}
	for shard, document := range result.Offsets {
		offset := Offset{Sequence: document.Sequence, BatchIndex: document.BatchIndex, Version: document.Version}
		offset.Session, _ = document.Session.Int64() // Only an open returns one.
		if document.Timestamp >= 0 {
			offset.Time = time.UnixMilli(document.Timestamp).UTC()
		}
		offsets[shard] = offset
	}
	return offsets, nil
}

// CommitOffsets stores offsets, by shard. One that was opened again or reset meanwhile gives [ErrOffsetChanged].
func (s *Subscription) CommitOffsets(ctx context.Context, offsets map[string]Offset) error {
	documents := map[string]offsetDocument{}
	for shard, o := range offsets {
		documents[shard] = offsetDocument{o.Sequence, o.millis(), o.BatchIndex, o.Version, json.Number(strconv.FormatInt(o.Session, 10))}
	}
	return s.child("offsets").call(ctx, http.MethodPut, object{"Action": "commit", "Offsets": documents}, nil)
}

// ResetOffsets moves offsets, by shard, whoever has them open. Consumers go on after Sequence. If that is -1 they
// start at Time, or without one at the oldest record.
func (s *Subscription) ResetOffsets(ctx context.Context, offsets map[string]Offset) error {
	documents := map[string]object{}
	for shard, o := range offsets {
		documents[shard] = object{"Sequence": o.Sequence, "Timestamp": o.millis(), "BatchIndex": o.BatchIndex}
	}
	return s.child("offsets").once(ctx, http.MethodPut, object{"Action": "reset", "Offsets": documents}, nil)
}

func (o Offset) millis() int64 {
	if o.Time.IsZero() {
		return -1
	}
	return o.Time.UnixMilli()
}

// covers reports whether a record is at or before the offset.
func (o Offset) covers(r *Record) bool {
	if o.Sequence < 0 {
		return r.Time.Before(o.Time)
	}
	return r.Sequence < o.Sequence || r.Sequence == o.Sequence && r.BatchIndex <= o.BatchIndex
}

// Member is a member of a subscription's consumer group. Once the group has dropped it, calls give [ErrNotFound].
type Member struct {
	ID      string
	Version int64
	// SessionTimeout is how long the group waits for a heartbeat.
	SessionTimeout time.Duration
}

// JoinGroup adds a member to the group. A [Consumer] makes this call and the other three of a group by itself.
func (s *Subscription) JoinGroup(ctx context.Context, sessionTimeout time.Duration) (Member, error) {
	var result struct {
		ID             string `json:"ConsumerId"`
		Version        int64  `json:"VersionId"`
		SessionTimeout int64
	}
	// A member whose answer was lost merely times out.
	err := s.call(ctx, http.MethodPost, object{"Action": "joinGroup", "SessionTimeout": sessionTimeout.Milliseconds()}, &result)
	return Member{ID: result.ID, Version: result.Version, SessionTimeout: time.Duration(result.SessionTimeout) * time.Millisecond}, err
}

// Heartbeat tells the group which shards a member holds and which sealed ones it has read to their end.
// It returns all the shards that the member should hold.
func (s *Subscription) Heartbeat(ctx context.Context, member Member, held, finished []string) ([]string, error) {
	var result struct{ ShardList []string }
	err := s.call(ctx, http.MethodPost, member.request("heartbeat", map[string][]string{"HoldShardList": held, "ReadEndShardList": finished}), &result)
	return result.ShardList, err
}

// SyncGroup gives up shards that a member was asked to release or has read to their end.
func (s *Subscription) SyncGroup(ctx context.Context, member Member, released, finished []string) error {
	return s.call(ctx, http.MethodPost, member.request("syncGroup", map[string][]string{"ReleaseShardList": released, "ReadEndShardList": finished}), nil)
}

// LeaveGroup removes a member, so that others get its shards at once.
func (s *Subscription) LeaveGroup(ctx context.Context, member Member) error {
	return s.call(ctx, http.MethodPost, member.request("leaveGroup", nil), nil)
}

func (m Member) request(action string, lists map[string][]string) object {
	body := object{"Action": action, "ConsumerId": m.ID, "VersionId": m.Version}
	for name, shards := range lists {
		if len(shards) > 0 {
			body[name] = shards
		}
	}
	return body
}
