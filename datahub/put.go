package datahub

import (
	"context"
	"errors"
	"net/http"

	"github.com/lakeload/lakeload/datahub/internal/wire"
)

// Put writes up to 10,000 records, or 4 MiB, in one request. Each goes where its Key, HashKey or Shard says.
//
// If one does not fit the schema, the error is [ErrMalformedRecord] and nothing is sent. If the service refuses some,
// it is a [*PutError]. After [ErrUnavailable] the records may have been stored. The batch encoding needs PutShard.
func (t *Topic) Put(ctx context.Context, records ...Record) error {
	f, encoded, err := t.encodeAll(ctx, records)
	switch {
	case err != nil || len(records) == 0:
		return err
	case f.encoding == EncodingBatch:
		return failure(ErrInvalidParameter, "a batch goes to one shard: use PutShard or a Producer")
	}
	return t.putToTopic(ctx, f, encoded)
}

// PutShard is [Topic.Put] for records that all go to one shard, whatever their Key, HashKey and Shard say.
// Except in the JSON encoding, they are stored or refused together.
func (t *Topic) PutShard(ctx context.Context, shard string, records ...Record) error {
	f, encoded, err := t.encodeAll(ctx, records)
	if err != nil || len(records) == 0 {
		return err
	}
	for i := range encoded {
		if records[i].SchemaVersion != records[0].SchemaVersion {
			return failure(ErrInvalidParameter, "the records of one batch must have one schema version")
		}
		encoded[i].Shard, encoded[i].HashKey, encoded[i].PartitionKey = shard, "", ""
	}
	return t.putToShard(ctx, f, shard, records[0].SchemaVersion, encoded)
}

func (t *Topic) encodeAll(ctx context.Context, records []Record) (*format, []wire.Record, error) {
	if len(records) > wire.MaxRecords {
		return nil, nil, failure(ErrInvalidParameter, "a request takes at most %d records", wire.MaxRecords)
	}
	remembered := t.cached.Load()
	f, err := t.format(ctx, nil)
	if err == nil && f == remembered && len(records) > 0 && !f.versioned() && len(records[0].Values) > len(f.schema) {
		f, err = t.format(ctx, f)
	}
	if err != nil {
		return nil, nil, err
	}
	encoded := make([]wire.Record, len(records))
	for i := range records {
		schema, err := t.fieldsToWrite(ctx, f, records[i].SchemaVersion)
		if err != nil {
			return nil, nil, err
		}
		if encoded[i], err = records[i].encode(schema, len(schema)); err != nil {
			return nil, nil, failure(ErrMalformedRecord, "record %d: %w", i, err)
		}
	}
	return f, encoded, nil
}

func (t *Topic) fieldsToWrite(ctx context.Context, f *format, version int) (wire.Schema, error) {
	if version != 0 && !f.versioned() {
		return nil, failure(ErrMalformedRecord, "a schema version needs a topic with a registry, and the batch encoding")
	}
	return t.fields(ctx, f, version)
}

// putToTopic lets the service choose the shards. Each record is stored or refused by itself.
func (t *Topic) putToTopic(ctx context.Context, f *format, records []wire.Record) error {
	var req request
	if f.encoding == EncodingJSON {
		items := make([]wire.JSONRecord, len(records))
		for i := range records {
			items[i] = records[i].JSON(f.schema == nil)
		}
		req = jsonRequest(http.MethodPost, object{"Action": "pub", "Records": items}, nil)
	} else {
		req = request{method: http.MethodPost, contentType: wire.ContentProtobuf, action: "pub", body: wire.EncodeWriteRequest(records)}
	}
	req.compress = true
	req.decode = func(body []byte, requestID string) (err error) {
		var result wire.WriteResult
		if f.encoding == EncodingJSON {
			err = decodeJSON(body, &result)
		} else {
			result, err = wire.DecodeWriteResult(body)
		}
		if err == nil {
			err = result.Check(len(records))
		}
		if err != nil || len(result.FailedRecords) == 0 {
			return err
		}
		partial := &PutError{}
		for _, failed := range result.FailedRecords {
			cause := &Error{Code: failed.ErrorCode, Message: failed.ErrorMessage, RequestID: requestID, StatusCode: http.StatusOK}
			partial.Failed = append(partial.Failed, FailedRecord{Index: failed.Index, Err: cause})
		}
		return partial
	}
	return t.child("shards").write(ctx, req)
}

// putToShard stores all of the records or none, which keeps their order. The JSON encoding cannot ask for that.
func (t *Topic) putToShard(ctx context.Context, f *format, shard string, version int, records []wire.Record) error {
	if f.encoding == EncodingJSON {
		for i := range records {
			records[i].Shard = shard
		}
		return t.putToTopic(ctx, f, records)
	}
	req := request{method: http.MethodPost, contentType: wire.ContentProtobuf, action: "pub", compress: true}
	if f.encoding == EncodingBatch {
		schema, err := t.fields(ctx, f, version)
		if err != nil {
			return err
		}
		records = []wire.Record{{Batch: wire.EncodeBatch(schema, version, records, string(t.client.config.Compression))}}
		req.contentType, req.compress = wire.ContentBatch, false
	}
	req.body = wire.EncodeWriteRequest(records)
	return t.child("shards").child(shard).write(ctx, req)
}

var errRequestTooLarge = errors.New("the records do not fit in a request of 4 MiB")

func (r resource) write(ctx context.Context, req request) error {
	if len(req.body) > wire.MaxBody {
		return failure(ErrInvalidParameter, "%w", errRequestTooLarge)
	}
	return r.send(ctx, req)
}
