package datahubtest

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/datahub/internal/wire"
)

type topic struct {
	entity
	schema wire.Schema
	ttl    int
	// mode is "split", "extend", or empty for both.
	mode string
	// shards is indexed by id.
	shards        []*shard
	subscriptions []*subscription
	// registry is nil unless the topic has one.
	registry    map[int]wire.Schema
	lastVersion int
	throttle    bool
}

func checkTTL(days *int) error {
	if days == nil || *days < 1 || *days > 7 {
		return invalid("the lifecycle must be from 1 to 7 days")
	}
	return nil
}

func (p *project) createTopic(c *call, name string) error {
	a := &c.arguments
	schema, err := parseSchema(a.RecordSchema)
	for _, check := range []error{wire.CheckName("topic", name, 1, 128), err, checkTTL(a.Lifecycle)} {
		if check != nil {
			return check
		}
	}
	switch {
	case p.topics[name] != nil:
		return refuse("TopicAlreadyExist", "topic %s exists", name)
	case len(p.topics) >= 500:
		return refuse("LimitExceeded", "a project has at most 500 topics")
	case a.ShardCount < 1 || a.ShardCount > maxActiveShards:
		return invalid("a topic has from 1 to %d shards", maxActiveShards)
	case !strings.EqualFold(a.RecordType, recordType(schema)):
		return invalid("a TUPLE topic needs a schema, and a BLOB topic has none")
	case a.ExpandMode != "" && a.ExpandMode != "split" && a.ExpandMode != "extend":
		return invalid("unknown ExpandMode %q", a.ExpandMode)
	}
	e, err := newEntity(name, c)
	if err == nil {
		t := &topic{entity: e, schema: schema, ttl: *a.Lifecycle, mode: a.ExpandMode, throttle: p.throttle}
		t.grow(c, a.ShardCount)
		p.topics[name] = t
	}
	return err
}

func recordType(schema wire.Schema) string {
	if schema == nil {
		return "BLOB"
	}
	return "TUPLE"
}

func parseSchema(text string) (wire.Schema, error) {
	schema, err := wire.ParseSchema(text)
	if err == nil {
		err = schema.Validate()
	}
	if err != nil {
		return nil, refuse("InvalidSchema", "%v", err)
	}
	return schema, nil
}

func (p *project) serveTopic(c *call, t *topic) (any, error) {
	switch {
	case c.Method == http.MethodGet:
		return t.describe(object{
			"ShardCount": len(t.active()), "Lifecycle": t.ttl, "RecordType": recordType(t.schema), "RecordSchema": t.schema.String(),
			"ExpandMode": t.mode, "EnableSchemaRegistry": t.registry != nil,
		}), nil
	case c.Method == http.MethodPut:
		return nil, t.reconfigure(c)
	case c.Method == http.MethodDelete:
		delete(p.topics, t.name)
		return nil, nil
	case c.Action == "appendfield":
		return nil, t.appendField(c)
	}
	return t.serveRegistry(c)
}

func (t *topic) reconfigure(c *call) error {
	ttl := c.arguments.Lifecycle
	if ttl == nil {
		ttl = &t.ttl
	}
	err := checkTTL(ttl)
	if err == nil {
		err = t.update(c)
	}
	if err == nil {
		t.ttl = *ttl
	}
	return err
}

func (t *topic) appendField(c *call) error {
	if t.schema == nil {
		return invalid("a BLOB topic has no fields")
	}
	grown := append(slices.Clone(t.schema), wire.Field{Name: c.arguments.FieldName, Type: strings.ToUpper(c.arguments.FieldType)})
	if err := grown.Validate(); err != nil {
		return err
	}
	if t.schema, t.modified = grown, c.now; t.registry != nil {
		t.register(grown)
	}
	return nil
}

// EnableSchemaRegistry gives a TUPLE topic a schema registry, in which its schema is version 0. The service has no
// published call for this. Do it before the topic is used.
func (s *Server) EnableSchemaRegistry(project, topic string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.projects[strings.ToLower(project)]; p != nil {
		if t := p.topics[strings.ToLower(topic)]; t != nil && t.schema != nil && t.registry == nil {
			t.registry = map[int]wire.Schema{0: t.schema}
			return nil
		}
	}
	return fmt.Errorf("datahubtest: %s/%s is not a TUPLE topic without a registry", project, topic)
}

func (t *topic) register(schema wire.Schema) int {
	t.lastVersion++
	t.registry[t.lastVersion] = schema
	return t.lastVersion
}

func (t *topic) serveRegistry(c *call) (any, error) {
	if !strings.HasSuffix(c.Action, "schema") {
		return nil, unknown(c)
	}
	if t.registry == nil {
		return nil, refuse("InvalidOperation", "topic %s has no schema registry", t.name)
	}
	schema, err := parseSchema(c.arguments.RecordSchema)
	if err != nil {
		return nil, err
	}
	version, items := int(c.arguments.VersionID), []object{}
	if schema != nil {
		version = -1
	}
	for _, v := range slices.Sorted(maps.Keys(t.registry)) {
		items = append(items, object{"VersionId": v, "RecordSchema": t.registry[v].String()})
		if slices.Equal(t.registry[v], schema) {
			version = v
		}
	}
	switch exists := t.registry[version] != nil; {
	case c.Action == "listschema":
		return object{"RecordSchemaList": items, "TotalCount": len(items), "PageNumber": 1, "PageSize": len(items), "PageCount": 1}, nil
	case c.Action == "registerschema" && schema == nil:
		return nil, refuse("InvalidSchema", "the schema is empty")
	case c.Action == "registerschema" && exists:
		return nil, refuse("ResourceAlreadyExist", "the schema is version %d", version)
	case c.Action == "registerschema":
		return object{"VersionId": t.register(schema)}, nil
	case !exists:
		return nil, refuse("ResourceNotFound", "the registry has no such schema")
	case c.Action == "getschema":
		return object{"VersionId": version, "RecordSchema": t.registry[version].String()}, nil
	case c.Action == "deleteschema":
		delete(t.registry, version)
		return nil, nil
	}
	return nil, unknown(c)
}
