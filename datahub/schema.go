package datahub

import (
	"context"
	"net/http"

	"github.com/lakeload/lakeload/datahub/internal/wire"
)

// FieldType is the type of a field. It decides the Go type of the field's entry in [Record.Values], where nil is NULL.
type FieldType string

// The field types, each with the Go type that is read. A write also takes any other Go integer for an integer field,
// the other float for a float field, and a [encoding/json.RawMessage] for JSON.
const (
	TinyInt   FieldType = "TINYINT"   // int64, of 8 bits
	SmallInt  FieldType = "SMALLINT"  // int64, of 16 bits
	Integer   FieldType = "INTEGER"   // int64, of 32 bits
	BigInt    FieldType = "BIGINT"    // int64
	Float     FieldType = "FLOAT"     // float32; NaN and the infinities cannot be written
	Double    FieldType = "DOUBLE"    // float64; likewise
	Decimal   FieldType = "DECIMAL"   // string, such as "12.50"
	Boolean   FieldType = "BOOLEAN"   // bool
	Timestamp FieldType = "TIMESTAMP" // time.Time; a write drops what is finer than a microsecond
	String    FieldType = "STRING"    // string, in UTF-8
	JSON      FieldType = "JSON"      // string, a JSON document
)

// Field is a field of a TUPLE topic.
type Field struct {
	Name    string
	Type    FieldType
	NotNull bool
	Comment string
}

// Schema lists the fields of a TUPLE topic.
type Schema []Field

// Validate says why no topic could have this schema.
func (s Schema) Validate() error {
	if err := s.wire().Validate(); err != nil {
		return failure(ErrInvalidParameter, "%w", err)
	}
	return nil
}

// CheckRecord says why a record could not be written to a topic with this schema, which is nil for a BLOB topic.
// Every write makes this check by itself.
func (s Schema) CheckRecord(record Record) error {
	if _, err := record.encode(s.wire(), len(s)); err != nil {
		return failure(ErrMalformedRecord, "%w", err)
	}
	return nil
}

func (s Schema) wire() (fields wire.Schema) {
	for _, f := range s {
		fields = append(fields, wire.Field{Name: f.Name, Type: string(f.Type), NotNull: f.NotNull, Comment: f.Comment})
	}
	return fields
}

func schemaOf(fields wire.Schema) (s Schema) {
	for _, f := range fields {
		s = append(s, Field{Name: f.Name, Type: FieldType(f.Type), NotNull: f.NotNull, Comment: f.Comment})
	}
	return s
}

// registered is an item of the schema registry.
type registered struct {
	Version      int `json:"VersionId"`
	RecordSchema string
}

// RegisterSchema adds a schema to the topic's registry and returns its version.
func (t *Topic) RegisterSchema(ctx context.Context, schema Schema) (int, error) {
	if err := schema.Validate(); err != nil {
		return 0, err
	}
	var result registered
	err := t.once(ctx, http.MethodPost, object{"Action": "RegisterSchema", "RecordSchema": schema.wire().String()}, &result)
	return result.Version, err
}

// RegisteredSchemas returns the topic's registry, by version.
func (t *Topic) RegisteredSchemas(ctx context.Context) (map[int]Schema, error) {
	var result struct{ RecordSchemaList []registered }
	if err := t.call(ctx, http.MethodPost, object{"Action": "ListSchema"}, &result); err != nil {
		return nil, err
	}
	schemas := map[int]Schema{}
	for _, item := range result.RecordSchemaList {
		fields, err := wire.ParseSchema(item.RecordSchema)
		if err != nil {
			return nil, err
		}
		schemas[item.Version] = schemaOf(fields)
	}
	return schemas, nil
}

// RegisteredSchema returns one version from the topic's registry.
func (t *Topic) RegisteredSchema(ctx context.Context, version int) (Schema, error) {
	var result registered
	if err := t.call(ctx, http.MethodPost, object{"Action": "GetSchema", "VersionId": version}, &result); err != nil {
		return nil, err
	}
	fields, err := wire.ParseSchema(result.RecordSchema)
	if err != nil || fields == nil {
		return nil, failure(ErrDamaged, "%s: schema version %d has no fields", t.path, version)
	}
	return schemaOf(fields), nil
}

// SchemaVersion returns the version that a schema has in the topic's registry.
func (t *Topic) SchemaVersion(ctx context.Context, schema Schema) (int, error) {
	var result registered
	err := t.call(ctx, http.MethodPost, object{"Action": "GetSchema", "VersionId": -1, "RecordSchema": schema.wire().String()}, &result)
	return result.Version, err
}

// DeleteSchema removes a version from the topic's registry. Its records can then no longer be read.
func (t *Topic) DeleteSchema(ctx context.Context, version int) error {
	defer t.versions.Delete(version)
	return t.once(ctx, http.MethodPost, object{"Action": "DeleteSchema", "VersionId": version}, nil)
}

// fields returns the schema that records of a version follow. Only batches on a topic with a registry have versions.
func (t *Topic) fields(ctx context.Context, f *format, version int) (wire.Schema, error) {
	if !f.versioned() {
		return f.schema, nil
	}
	if cached, ok := t.versions.Load(version); ok {
		return cached.(wire.Schema), nil
	}
	schema, err := t.RegisteredSchema(ctx, version)
	if err != nil {
		return nil, err
	}
	t.versions.Store(version, schema.wire())
	return schema.wire(), nil
}

func (f *format) versioned() bool {
	return f.registry && f.schema != nil && f.encoding == EncodingBatch
}
