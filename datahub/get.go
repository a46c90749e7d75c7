package datahub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/lakeload/lakeload/datahub/internal/wire"
)

// Position is a place in a shard to get a cursor for. The zero value is [Oldest].
type Position struct {
	kind, key string
	value     int64
}

// Oldest is the first record that has not expired.
func Oldest() Position { return Position{} }

// Latest is the last record itself, and not the place after it.
func Latest() Position { return Position{kind: "LATEST"} }

// AtSequence is the record with that sequence.
func AtSequence(sequence int64) Position { return Position{"SEQUENCE", "Sequence", sequence} }

// AtTime is the first record that was stored at t or later, or the end of the shard. t must not be in the future.
func AtTime(t time.Time) Position { return Position{"SYSTEM_TIME", "SystemTime", t.UnixMilli()} }

// Cursor points at a record.
type Cursor struct {
	// Token is what [Topic.Get] takes.
	Token    string
	Sequence int64
	Time     time.Time
}

// Cursor finds a position in a shard. One that has expired or is past the end gives [ErrInvalidCursor].
func (t *Topic) Cursor(ctx context.Context, shard string, at Position) (Cursor, error) {
	body := object{"Action": "cursor", "Type": cmp.Or(at.kind, "OLDEST")}
	if at.key != "" {
		body[at.key] = at.value
	}
	var result struct {
		Cursor               string
		RecordTime, Sequence int64
	}
	if err := t.child("shards").child(shard).call(ctx, http.MethodPost, body, &result); err != nil {
		return Cursor{}, err
	}
	return Cursor{Token: result.Cursor, Sequence: result.Sequence, Time: time.UnixMilli(result.RecordTime).UTC()}, nil
}

// Page is the result of one read.
type Page struct {
	// Records is empty at the end of an active shard. A short page does not mean the end.
	Records []Record
	// NextCursor is the token of the cursor after them.
	NextCursor string

	size int
}

// Get reads up to limit records, or batches of them, from a cursor's token. limit is at most 1,000. A read past the end
// of a sealed shard gives [ErrShardSealed]. A [ShardReader] takes care of cursors.
func (t *Topic) Get(ctx context.Context, shard, cursor string, limit int) (Page, error) {
	if limit < 1 || limit > wire.MaxRead {
		return Page{}, failure(ErrInvalidParameter, "the limit is not from 1 to %d", wire.MaxRead)
	}
	f, err := t.format(ctx, nil)
	if err != nil {
		return Page{}, err
	}
	stored, err := t.fetch(ctx, f, shard, cursor, limit)
	if err != nil {
		return Page{}, err
	}
	page, err := t.decodePage(ctx, f, shard, stored)
	if errors.Is(err, wire.ErrMoreFields) || errors.Is(err, ErrDamaged) {
		// A field may have been appended. A batch that does not state its columns then merely fails to parse.
		if f, err = t.format(ctx, f); err == nil {
			page, err = t.decodePage(ctx, f, shard, stored)
		}
	}
	if errors.Is(err, wire.ErrMoreFields) {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return page, err
}

func (t *Topic) fetch(ctx context.Context, f *format, shard, cursor string, limit int) (page wire.Page, err error) {
	req := request{method: http.MethodPost, contentType: wire.ContentProtobuf, action: "sub", body: wire.EncodeReadRequest(cursor, limit)}
	switch f.encoding {
	case EncodingJSON:
		req = jsonRequest(http.MethodPost, object{"Action": "sub", "Cursor": cursor, "Limit": limit}, nil)
	case EncodingBatch:
		req.contentType = wire.ContentBatch
	}
	req.repeatable, req.compress = true, f.encoding != EncodingBatch
	req.decode = func(body []byte, _ string) (err error) {
		if f.encoding == EncodingJSON {
			page, err = wire.DecodeJSONPage(body, f.schema == nil)
		} else {
			page, err = wire.DecodePage(body, f.encoding == EncodingBatch)
		}
		return err
	}
	err = t.child("shards").child(shard).send(ctx, req)
	return page, err
}

func (t *Topic) decodePage(ctx context.Context, f *format, shard string, stored wire.Page) (Page, error) {
	page := Page{NextCursor: stored.NextCursor, Records: make([]Record, 0, len(stored.Records))}
	for _, entry := range stored.Records {
		if page.size > wire.MaxRawSize {
			return Page{}, fmt.Errorf("datahub: shard %s: %w", shard, wire.ErrTooLarge)
		}
		if err := t.decodeEntry(ctx, f, shard, entry, &page); err != nil {
			return Page{}, fmt.Errorf("datahub: shard %s, sequence %d: %w", shard, entry.Sequence, err)
		}
	}
	return page, nil
}

func (t *Topic) decodeEntry(ctx context.Context, f *format, shard string, entry wire.Record, page *Page) (err error) {
	fields := func(version int) (wire.Schema, error) { return t.fields(ctx, f, version) }
	rows := []wire.Row{{Record: entry}}
	if entry.Batch != nil {
		if rows, err = wire.DecodeBatch(entry.Batch, fields); err != nil {
			return err
		}
	}
	for i, row := range rows {
		record := Record{Attributes: row.Attributes, Shard: shard, Sequence: entry.Sequence, BatchIndex: i, Time: time.UnixMilli(entry.SystemTime).UTC()}
		if f.versioned() {
			record.SchemaVersion = row.SchemaVersion
		}
		schema, err := fields(row.SchemaVersion)
		if err == nil {
			err = record.fill(schema, row.Values)
		}
		if err != nil {
			return err
		}
		page.Records = append(page.Records, record)
		page.size += row.Size()
	}
	return nil
}
