package datahub

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lakeload/lakeload/datahub/internal/wire"
)

// Record is a record to write, or one that was read.
type Record struct {
	// Values has an entry for each field of a TUPLE topic. See [FieldType] for their Go types.
	Values []any
	// Data is the content of a record in a BLOB topic.
	Data       []byte
	Attributes map[string]string
	// SchemaVersion is the schema that Values follows, on a topic with a schema registry. Elsewhere it is 0.
	SchemaVersion int

	// A write may set one of Key, HashKey and Shard. Records with one Key go to one shard, and so keep their order.
	// HashKey is 32 hex digits that take the place of the key's hash. The service stores neither.
	Key, HashKey string
	// Shard names the shard to write to, or the one that the record was read from. Clear it before you send such a
	// record on.
	Shard string

	// Sequence is the record's place in its shard. The records of one batch share it, and BatchIndex counts them.
	// A write ignores these two and Time, which is when the service stored the record.
	Sequence   int64
	BatchIndex int
	Time       time.Time
}

// maxRecordSize leaves room in a request for what surrounds a record.
const maxRecordSize = wire.MaxBody - 1024

// encode checks a record against a schema, and copies it. Values may leave out the fields after the first minValues.
func (r *Record) encode(schema wire.Schema, minValues int) (wire.Record, error) {
	encoded := wire.Record{Shard: r.Shard, HashKey: strings.ToUpper(r.HashKey), PartitionKey: r.Key, Attributes: maps.Clone(r.Attributes)}
	err := r.checkKeysAndAttributes()
	if err == nil {
		encoded.Values, err = r.wireValues(schema, minValues)
	}
	if err == nil {
		err = schema.Check(encoded.Values)
	}
	if err == nil && encoded.Size() > maxRecordSize {
		err = errors.New("the record does not fit in a request of 4 MiB")
	}
	return encoded, err
}

func (r *Record) checkKeysAndAttributes() error {
	switch {
	case r.Key != "" && r.HashKey != "", r.Shard != "" && r.Key+r.HashKey != "":
		return errors.New("only one of Key, HashKey and Shard can be set")
	case r.HashKey != "" && (len(r.HashKey) != 32 || strings.Trim(r.HashKey, "0123456789abcdefABCDEF") != ""):
		return errors.New("HashKey is not 32 hex digits")
	case !utf8.ValidString(r.Key):
		return errors.New("the key is not UTF-8")
	}
	for key, value := range r.Attributes {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return fmt.Errorf("attribute %q is not UTF-8", key)
		}
	}
	return nil
}

func (r *Record) wireValues(schema wire.Schema, minValues int) ([]wire.Value, error) {
	switch {
	case schema == nil && len(r.Values) > 0:
		return nil, errors.New("a BLOB topic takes Data, not Values")
	case schema == nil:
		return []wire.Value{wire.Text(string(r.Data))}, nil
	case len(r.Data) > 0:
		return nil, errors.New("a TUPLE topic takes Values, not Data")
	case len(r.Values) < minValues || len(r.Values) > len(schema):
		return nil, fmt.Errorf("the record has %d values and the topic %d fields", len(r.Values), len(schema))
	}
	values := make([]wire.Value, len(schema))
	for i, value := range r.Values {
		if value == nil {
			continue
		}
		text, ok := valueText(FieldType(schema[i].Type), value)
		if !ok {
			return nil, fmt.Errorf("field %s: the %T %.40q is not a %s", schema[i].Name, value, fmt.Sprint(value), schema[i].Type)
		}
		values[i] = wire.Text(text)
	}
	return values, nil
}

// valueText spells a value if its Go type suits the field. Whether it is in the field's range is checked on the text.
func valueText(fieldType FieldType, value any) (string, bool) {
	v := reflect.ValueOf(value)
	switch fieldType {
	case TinyInt, SmallInt, Integer, BigInt:
		if v.CanInt() {
			return strconv.FormatInt(v.Int(), 10), true
		} else if v.CanUint() {
			return strconv.FormatUint(v.Uint(), 10), true
		}
	case Float, Double:
		if v.CanFloat() && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0) {
			bits := 64
			if fieldType == Float && v.Kind() == reflect.Float32 {
				bits = 32
			}
			return strconv.FormatFloat(v.Float(), 'g', -1, bits), true
		}
	case Boolean:
		if v.Kind() == reflect.Bool {
			return strconv.FormatBool(v.Bool()), true
		}
	case Timestamp:
		// Far enough from 1970, the count of microseconds wraps around.
		if t, ok := value.(time.Time); ok && time.UnixMicro(t.UnixMicro()).Unix() == t.Unix() {
			return strconv.FormatInt(t.UnixMicro(), 10), true
		}
	default:
		if raw, ok := value.(json.RawMessage); ok && fieldType == JSON {
			return string(raw), true
		} else if v.Kind() == reflect.String {
			return v.String(), true
		}
	}
	return "", false
}

// fill sets the content of a record that was read.
func (r *Record) fill(schema wire.Schema, values []wire.Value) (err error) {
	if schema == nil {
		if len(values) != 1 {
			return fmt.Errorf("%w: a BLOB record has %d values", ErrDamaged, len(values))
		}
		r.Data = []byte(values[0].Text)
		return nil
	}
	if len(values) > len(schema) {
		return wire.ErrMoreFields
	}
	r.Values = make([]any, len(schema))
	for i, value := range values {
		if !value.Valid {
			continue
		}
		if r.Values[i], err = wire.Parse(schema[i].Type, value.Text); err != nil {
			return fmt.Errorf("%w: field %s: %w", ErrDamaged, schema[i].Name, err)
		}
	}
	return nil
}
