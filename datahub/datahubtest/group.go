package datahubtest

import (
	"slices"
	"strconv"
	"time"
)

// group deals the unfinished shards out to its members in turn. A shard moves once its holder has released it, left or
// fallen silent.
type group struct {
	members  []*member
	finished map[string]bool
}

type member struct {
	id      string
	timeout time.Duration
	seen    time.Time
	held    []string
}

func (g *group) serve(c *call, t *topic, freshID int64) (any, error) {
	a := &c.arguments
	g.members = slices.DeleteFunc(g.members, func(m *member) bool { return time.Since(m.seen) > m.timeout })
	if c.Action == "joingroup" {
		if a.SessionTimeout <= 0 {
			return nil, invalid("the session timeout must be positive")
		}
		m := &member{id: "consumer-" + strconv.FormatInt(freshID, 10), timeout: time.Duration(a.SessionTimeout) * time.Millisecond, seen: time.Now()}
		g.members = append(g.members, m)
		return object{"ConsumerId": m.id, "VersionId": 1, "SessionTimeout": a.SessionTimeout}, nil
	}
	i := slices.IndexFunc(g.members, func(m *member) bool { return m.id == a.ConsumerID })
	if i < 0 {
		return nil, refuse("NoSuchConsumer", "%q is not a member of the group", a.ConsumerID)
	}
	m := g.members[i]
	for _, id := range a.ReadEndShardList {
		if s, err := t.shard(id); err != nil || !s.sealed {
			return nil, invalid("shard %s is not a sealed one", id)
		}
		g.finished[id] = true
	}
	switch c.Action {
	case "heartbeat":
		m.seen, m.held = time.Now(), a.HoldShardList
		return object{"PlanVersion": len(g.members) + len(t.shards), "ShardList": g.assign(t, i), "TotalPlan": ""}, nil
	case "syncgroup":
		m.held = slices.DeleteFunc(m.held, func(id string) bool { return slices.Contains(a.ReleaseShardList, id) })
	case "leavegroup":
		g.members = slices.Delete(g.members, i, i+1)
	default:
		return nil, unknown(c)
	}
	return nil, nil
}

func (g *group) assign(t *topic, position int) []string {
	m, assigned, turn := g.members[position], []string{}, -1
	for _, s := range t.shards {
		if g.finished[s.id] {
			continue
		}
		taken := slices.ContainsFunc(g.members, func(other *member) bool { return other != m && slices.Contains(other.held, s.id) })
		if turn++; turn%len(g.members) == position && !taken {
			assigned = append(assigned, s.id)
		}
	}
	m.held = append(m.held, assigned...)
	return assigned
}
