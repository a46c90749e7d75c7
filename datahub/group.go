package datahub

import (
	"context"
	"net/http"
	"time"
)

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
