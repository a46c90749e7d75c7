package datahubtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
)

type subscription struct {
	entity
	state   int
	offsets map[string]*offset
	group   group
}

type offset struct {
	Sequence, Timestamp int64
	BatchIndex          int
	Version             int64
	Session             json.Number `json:"SessionId,omitempty"`
}

func (s *Server) serveSubscriptions(c *call, t *topic, path []string) (any, error) {
	switch {
	case len(path) == 0 && c.Action == "create":
		return t.subscribe(c, fmt.Sprintf("%d%05d", c.now.UnixMilli(), s.nextID()))
	case len(path) == 0 && c.Action == "list":
		return t.listSubscriptions(c)
	case len(path) == 0, len(path) > 2, len(path) == 2 && path[1] != "offsets":
		return nil, unknown(c)
	}
	i := slices.IndexFunc(t.subscriptions, func(sub *subscription) bool { return sub.name == path[0] })
	if i < 0 {
		return nil, refuse("NoSuchSubscription", "topic %s has no subscription %s", t.name, path[0])
	}
	switch sub := t.subscriptions[i]; {
	case len(path) == 2 && c.Method == http.MethodPut:
		return nil, sub.writeOffsets(c, t)
	case len(path) == 2:
		return sub.readOffsets(c, t)
	case c.Method == http.MethodGet:
		return sub.document(t), nil
	case c.Method == http.MethodPut:
		if state := c.arguments.State; state != nil {
			sub.state = *state
		}
		return nil, sub.update(c)
	case c.Method == http.MethodDelete:
		t.subscriptions = slices.Delete(t.subscriptions, i, i+1)
		return nil, nil
	default:
		return sub.group.serve(c, t, s.nextID())
	}
}

func (t *topic) subscribe(c *call, id string) (any, error) {
	if len(t.subscriptions) >= 1000 {
		return nil, refuse("LimitExceeded", "a topic has at most 1,000 subscriptions")
	}
	e, err := newEntity(id, c)
	if err != nil {
		return nil, err
	}
	t.subscriptions = append(t.subscriptions, &subscription{entity: e, state: 1, offsets: map[string]*offset{}, group: group{finished: map[string]bool{}}})
	return object{"SubId": id}, nil
}

func (sub *subscription) document(t *topic) object {
	return sub.describe(object{"SubId": sub.name, "TopicName": t.name, "IsOwner": true, "Type": 0, "State": sub.state})
}

func (t *topic) listSubscriptions(c *call) (any, error) {
	index, size := c.arguments.PageIndex, c.arguments.PageSize
	if index < 1 || size < 1 {
		return nil, invalid("PageIndex and PageSize must be positive")
	}
	items := []object{}
	for i, sub := range t.subscriptions {
		if i/size == index-1 {
			items = append(items, sub.document(t))
		}
	}
	return object{"TotalCount": len(t.subscriptions), "Subscriptions": items}, nil
}

func (sub *subscription) offset(t *topic, id string) (*offset, error) {
	if _, err := t.shard(id); err != nil {
		return nil, err
	}
	if sub.offsets[id] == nil {
		sub.offsets[id] = &offset{Sequence: -1, Timestamp: -1}
	}
	return sub.offsets[id], nil
}

func (sub *subscription) readOffsets(c *call, t *topic) (any, error) {
	ids := c.arguments.ShardIDs
	switch {
	case c.Action != "get" && c.Action != "open":
		return nil, unknown(c)
	case c.Action == "get" && len(ids) == 0:
		for _, s := range t.shards {
			ids = append(ids, s.id)
		}
	}
	offsets := map[string]offset{}
	for _, id := range ids {
		stored, err := sub.offset(t, id)
		if err != nil {
			return nil, err
		}
		shown := *stored
		if shown.Session = ""; c.Action == "open" {
			session, _ := stored.Session.Int64() // It is empty before the first open.
			stored.Session = json.Number(strconv.FormatInt(session+1, 10))
			shown.Session = stored.Session
		}
		offsets[id] = shown
	}
	return object{"Offsets": offsets}, nil
}

func (sub *subscription) writeOffsets(c *call, t *topic) error {
	for id, given := range c.arguments.Offsets {
		switch stored, err := sub.offset(t, id); {
		case err != nil:
			return err
		case c.Action == "reset":
		case c.Action != "commit":
			return unknown(c)
		case sub.state == 0:
			return refuse("SubscriptionOffline", "the subscription is offline")
		case given.Session == "" || given.Session != stored.Session:
			return refuse("OffsetSessionChanged", "the offset of shard %s was opened again", id)
		case given.Version != stored.Version:
			return refuse("OffsetReseted", "the offset of shard %s was reset", id)
		}
	}
	for id, given := range c.arguments.Offsets {
		stored := sub.offsets[id]
		stored.Sequence, stored.Timestamp, stored.BatchIndex = given.Sequence, given.Timestamp, given.BatchIndex
		if c.Action == "reset" {
			stored.Version++
			delete(sub.group.finished, id)
		}
	}
	return nil
}
