package datahub

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lakeload/lakeload/datahub/internal/wire"
)

// Topic is a handle on a topic, which need not exist. It remembers the topic's schema, and asks again when a record
// shows that a field was appended, so keep a handle for as long as you use the topic.
type Topic struct {
	resource
	cached atomic.Pointer[format]
	// versions caches the registry: a wire.Schema for each version.
	versions sync.Map
}

// format is what reading and writing records must know of a topic.
type format struct {
	schema               wire.Schema
	encoding             Encoding
	registry, extendMode bool
}

// TopicConfig describes a topic to create.
type TopicConfig struct {
	// Schema makes a TUPLE topic. Without one it is a BLOB topic.
	Schema Schema
	// Shards is 1 by default.
	Shards int
	// TTLDays is how long records are kept, from 1 to 7 days. The default is 3.
	TTLDays int
	Comment string
	// ExtendMode makes a topic whose shards are added to and never split or merged. Kafka clients need this.
	ExtendMode bool
}

// TopicInfo describes a topic.
type TopicInfo struct {
	// Schema is nil for a BLOB topic.
	Schema            Schema
	Shards            int
	TTLDays           int
	Comment           string
	ExtendMode        bool
	SchemaRegistry    bool
	Created, Modified time.Time
}

// TopicUpdate lists changes to a topic. What is nil stays as it is.
type TopicUpdate struct {
	TTLDays *int
	Comment *string
}

// Create creates the topic in a project that exists.
func (t *Topic) Create(ctx context.Context, config TopicConfig) error {
	body := object{
		"Action": "create", "ShardCount": cmp.Or(config.Shards, 1), "Lifecycle": cmp.Or(config.TTLDays, 3),
		"RecordType": "BLOB", "Comment": config.Comment, "ExpandMode": "split",
	}
	if len(config.Schema) > 0 {
		if err := config.Schema.Validate(); err != nil {
			return err
		}
		body["RecordType"], body["RecordSchema"] = "TUPLE", config.Schema.wire().String()
	}
	if config.ExtendMode {
		body["ExpandMode"] = "extend"
	}
	defer t.forget()
	return t.once(ctx, http.MethodPost, body, nil)
}

// Info asks the service to describe the topic.
func (t *Topic) Info(ctx context.Context) (TopicInfo, error) {
	info, _, err := t.describe(ctx)
	return info, err
}

func (t *Topic) describe(ctx context.Context) (TopicInfo, *format, error) {
	var result struct {
		commonInfo
		ShardCount, Lifecycle                int
		RecordType, RecordSchema, ExpandMode string
		EnableSchemaRegistry                 bool
		ExtraConfig                          struct{ DataProtocolType string }
	}
	if err := t.call(ctx, http.MethodGet, nil, &result); err != nil {
		return TopicInfo{}, nil, err
	}
	schema, err := wire.ParseSchema(result.RecordSchema)
	if err != nil || (schema == nil) != strings.EqualFold(result.RecordType, "BLOB") {
		return TopicInfo{}, nil, failure(ErrDamaged, "%s: the schema does not suit a topic of the type %q", t.path, result.RecordType)
	}
	f := &format{schema: schema, encoding: EncodingProtobuf, registry: result.EnableSchemaRegistry, extendMode: strings.EqualFold(result.ExpandMode, "extend")}
	if f.registry || strings.EqualFold(result.ExtraConfig.DataProtocolType, "BATCH") {
		f.encoding = EncodingBatch
	}
	f.encoding = cmp.Or(t.client.config.Encoding, f.encoding)
	t.cached.Store(f)
	return TopicInfo{
		Schema: schemaOf(schema), Shards: result.ShardCount, TTLDays: result.Lifecycle, Comment: result.Comment,
		ExtendMode: f.extendMode, SchemaRegistry: f.registry, Created: result.created(), Modified: result.modified(),
	}, f, nil
}

// format returns the cached format, and asks the service if there is none or the cached one is stale.
func (t *Topic) format(ctx context.Context, stale *format) (*format, error) {
	if f := t.cached.Load(); f != nil && f != stale {
		return f, nil
	}
	_, f, err := t.describe(ctx)
	return f, err
}

func (t *Topic) forget() {
	t.cached.Store(nil)
	t.versions.Clear()
}

// Update changes the topic's TTL, its comment or both.
func (t *Topic) Update(ctx context.Context, update TopicUpdate) error {
	if update.Comment == nil {
		// The request always carries a comment.
		info, err := t.Info(ctx)
		if err != nil {
			return err
		}
		update.Comment = &info.Comment
	}
	body := object{"Comment": *update.Comment}
	if update.TTLDays != nil {
		body["Lifecycle"] = *update.TTLDays
	}
	return t.call(ctx, http.MethodPut, body, nil)
}

// AppendField adds a nullable field at the end of the schema. Older records read as NULL there.
func (t *Topic) AppendField(ctx context.Context, name string, fieldType FieldType) error {
	if err := (Schema{{Name: name, Type: fieldType}}).Validate(); err != nil {
		return err
	}
	defer t.forget()
	return t.once(ctx, http.MethodPost, object{"Action": "AppendField", "FieldName": name, "FieldType": fieldType}, nil)
}

// Delete deletes the topic, with its records and subscriptions.
func (t *Topic) Delete(ctx context.Context) error {
	defer t.forget()
	return t.once(ctx, http.MethodDelete, nil, nil)
}
