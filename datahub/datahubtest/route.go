package datahubtest

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/lakeload/lakeload/datahub/internal/wire"
)

// call is a request on its way through the server. Handlers run under the server's mu.
type call struct {
	Request
	arguments    arguments
	form, filter string
	body         []byte
	fault        Fault
	now          time.Time
	// status is that of a success, if it is not 200.
	status int
}

// arguments holds the keys of all JSON requests. Unmarshal matches them without regard to case.
type arguments struct {
	Action                                            string
	Comment                                           *string
	ShardCount                                        int
	Lifecycle, State                                  *int
	RecordType, RecordSchema, ExpandMode              string
	FieldName, FieldType                              string
	ShardID, AdjacentShardID, SplitKey                string
	ShardNumber                                       int
	Type, Cursor                                      string
	Sequence, SystemTime                              int64
	Limit                                             int
	Records                                           []wire.JSONRecord
	PageIndex, PageSize                               int
	ShardIDs                                          []string
	Offsets                                           map[string]offset
	ConsumerID                                        string
	VersionID, SessionTimeout                         int64
	HoldShardList, ReadEndShardList, ReleaseShardList []string
}

type object map[string]any

// entity is what projects, topics and subscriptions have in common.
type entity struct {
	name, comment     string
	created, modified time.Time
}

func newEntity(name string, c *call) (entity, error) {
	c.status = http.StatusCreated
	e := entity{name: name, created: c.now}
	err := e.update(c)
	return e, err
}

func (e *entity) update(c *call) error {
	if comment := c.arguments.Comment; comment != nil {
		if err := wire.CheckComment(*comment); err != nil {
			return err
		}
		e.comment = *comment
	}
	e.modified = c.now
	return nil
}

func (e *entity) describe(more object) object {
	maps.Copy(more, object{"Comment": e.comment, "CreateTime": e.created.Unix(), "LastModifyTime": e.modified.Unix()})
	return more
}

type project struct {
	entity
	topics   map[string]*topic
	throttle bool
}

func unknown(c *call) error {
	return refuse("InvalidUriSpec", "there is no call %s %s with the action %q", c.Method, c.Path, c.Action)
}

func names[T any](items map[string]T, filter string) []string {
	matching := []string{}
	for _, name := range slices.Sorted(maps.Keys(items)) {
		if strings.Contains(name, strings.ToLower(filter)) {
			matching = append(matching, name)
		}
	}
	return matching
}

func (s *Server) route(c *call) (any, error) {
	path := strings.Split(strings.ToLower(strings.Trim(c.Path, "/")), "/")
	switch {
	case path[0] != "projects", len(path) > 2 && path[2] != "topics":
		return nil, unknown(c)
	case len(path) == 1:
		return object{"ProjectNames": names(s.projects, c.filter)}, nil
	case len(path) == 2 && c.Method == http.MethodPost:
		return nil, s.createProject(c, path[1])
	}
	p := s.projects[path[1]]
	switch {
	case p == nil:
		return nil, refuse("NoSuchProject", "there is no project %s", path[1])
	case len(path) == 2:
		return s.serveProject(c, p)
	case len(path) == 3:
		return object{"TopicNames": names(p.topics, c.filter)}, nil
	case len(path) == 4 && c.Method == http.MethodPost && (c.Action == "" || c.Action == "create"):
		return nil, p.createTopic(c, path[3])
	}
	t := p.topics[path[3]]
	if t == nil {
		return nil, refuse("NoSuchTopic", "there is no topic %s in project %s", path[3], p.name)
	}
	t.expire(c.now)
	switch {
	case len(path) == 4:
		return p.serveTopic(c, t)
	case path[4] == "shards" && len(path) == 5:
		return t.serveShards(c)
	case path[4] == "shards" && len(path) == 6:
		return t.serveShard(c, path[5])
	case path[4] == "subscriptions":
		return s.serveSubscriptions(c, t, path[5:])
	}
	return nil, unknown(c)
}

func (s *Server) createProject(c *call, name string) error {
	switch err := wire.CheckName("project", name, 3, 32); {
	case err != nil:
		return err
	case s.projects[name] != nil:
		return refuse("ProjectAlreadyExist", "project %s exists", name)
	case len(s.projects) >= 50:
		return refuse("LimitExceeded", "an account has at most 50 projects")
	}
	e, err := newEntity(name, c)
	if err == nil {
		s.projects[name] = &project{entity: e, topics: map[string]*topic{}, throttle: s.config.Throttle}
	}
	return err
}

func (s *Server) serveProject(c *call, p *project) (any, error) {
	switch c.Method {
	case http.MethodGet:
		return p.describe(object{}), nil
	case http.MethodPut:
		return nil, p.update(c)
	case http.MethodDelete:
		if len(p.topics) > 0 {
			return nil, refuse("OperationDenied", "project %s still has topics", p.name)
		}
		delete(s.projects, p.name)
		return nil, nil
	}
	return nil, unknown(c)
}
