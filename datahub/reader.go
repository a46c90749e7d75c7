package datahub

import (
	"context"
	"errors"
	"io"

	"github.com/lakeload/lakeload/datahub/internal/wire"
)

// pageSize is about how many bytes a ShardReader asks for at once.
const pageSize = 2 << 20

// ShardReader reads one shard in order, without a subscription. It is for one goroutine at a time.
type ShardReader struct {
	topic *Topic
	shard string
	// next is the sequence that must come next, or negative if any may.
	next   int64
	cursor string
	// limit follows the size of the records. It is 0 before the first read.
	limit int
}

// NewShardReader returns a reader that starts at a sequence, or at the oldest record if from is negative. It does no I/O.
func (t *Topic) NewShardReader(shard string, from int64) *ShardReader {
	return &ShardReader{topic: t, shard: shard, next: from}
}

// Next returns the next records, and never part of a batch. There are none at the end of an active shard, and the
// end of a sealed one gives [io.EOF]. Records that have expired give a [*GapError]. After any error Next can be called
// again, and skips nothing but such a gap.
//
// A sealed shard whose records have all expired may merely end, since the service need not say how many it had.
func (r *ShardReader) Next(ctx context.Context) ([]Record, error) {
	if r.limit == 0 {
		f, err := r.topic.format(ctx, nil)
		if err != nil {
			return nil, err
		}
		// The limit counts batches, and two of the batches that a Producer writes fill a page.
		if r.limit = 100; f.encoding == EncodingBatch {
			r.limit = 2
		}
	}
	for sought := false; ; {
		if r.cursor == "" {
			if err := r.seek(ctx); err != nil {
				return nil, err
			}
			sought = true
		}
		page, err := r.topic.Get(ctx, r.shard, r.cursor, r.limit)
		switch {
		case errors.Is(err, ErrShardSealed):
			return nil, io.EOF
		case errors.Is(err, wire.ErrTooLarge) && r.limit > 1:
			r.limit = max(r.limit/8, 1)
		case errors.Is(err, ErrInvalidCursor):
			if r.cursor = ""; sought {
				return nil, err
			}
		case err != nil:
			return nil, err
		default:
			if records, err := r.accept(page); len(records) > 0 || err != nil || len(page.Records) == 0 {
				return records, err
			}
		}
	}
}

// accept moves past a page, and returns those of its records that are new.
func (r *ShardReader) accept(page Page) ([]Record, error) {
	records := page.Records
	if n := len(records); n > 0 {
		entries := max(records[n-1].Sequence-records[0].Sequence+1, 1)
		r.limit = int(min(max(entries*pageSize/int64(page.size), 1), wire.MaxRead))
	}
	for len(records) > 0 && records[0].Sequence < r.next {
		records = records[1:]
	}
	if len(records) > 0 && r.next >= 0 && records[0].Sequence > r.next {
		return nil, r.skipTo(records[0].Sequence)
	}
	r.cursor = page.NextCursor
	for i, record := range records {
		if i > 0 && record.Sequence > r.next {
			// The next call meets this gap at its start.
			r.cursor = ""
			return records[:i], nil
		}
		r.next = record.Sequence + 1
	}
	return records, nil
}

func (r *ShardReader) skipTo(sequence int64) error {
	gap := &GapError{Shard: r.shard, From: r.next, Next: sequence}
	r.next = sequence
	return gap
}

// seek finds a cursor at or before next. The service need not give one for the sequence after the last record.
func (r *ShardReader) seek(ctx context.Context) error {
	var refusal error
	for sequence := r.next; sequence >= max(r.next-1, 0); sequence-- {
		cursor, err := r.topic.Cursor(ctx, r.shard, AtSequence(sequence))
		if !outOfRange(err) {
			r.cursor = cursor.Token
			return err
		}
		refusal = err
	}
	oldest, err := r.topic.Cursor(ctx, r.shard, Oldest())
	switch {
	case errors.Is(err, ErrShardSealed):
		return io.EOF
	case err != nil:
		return err
	case refusal != nil && oldest.Sequence > r.next:
		r.cursor = oldest.Token
		return r.skipTo(oldest.Sequence)
	case refusal != nil && oldest.Sequence < r.next:
		last, found, err := r.topic.LastRecord(ctx, r.shard)
		if err != nil {
			return err
		}
		if found && last.Sequence+1 < r.next {
			return failure(ErrInvalidCursor, "shard %s ends at sequence %d, before %d", r.shard, last.Sequence, r.next)
		}
	case r.next < 0:
		r.next = oldest.Sequence
	}
	r.cursor = oldest.Token
	return nil
}

// outOfRange covers each way in which the service refuses a cursor for a place that it does not have.
func outOfRange(err error) bool {
	return errors.Is(err, ErrInvalidCursor) || errors.Is(err, ErrShardSealed) || hasCode(err, "InvalidParameter")
}

// LastRecord returns the last record of a shard, if it holds any. A cursor alone cannot tell an empty shard from one that
// has a single record.
func (t *Topic) LastRecord(ctx context.Context, shard string) (last Record, found bool, err error) {
	cursor, err := t.Cursor(ctx, shard, Latest())
	if outOfRange(err) {
		return t.lastByReading(ctx, shard)
	}
	var page Page
	if err == nil {
		page, err = t.Get(ctx, shard, cursor.Token, 1)
	}
	switch {
	case errors.Is(err, ErrShardSealed), errors.Is(err, ErrInvalidCursor):
		return t.lastByReading(ctx, shard)
	case err != nil || len(page.Records) == 0:
		return Record{}, false, err
	}
	return page.Records[len(page.Records)-1], true, nil
}

// lastByReading is for a shard that gives no latest record. That ought to mean that it is empty, and this makes sure.
func (t *Topic) lastByReading(ctx context.Context, shard string) (last Record, found bool, err error) {
	cursor, err := t.Cursor(ctx, shard, Oldest())
	for page := (Page{NextCursor: cursor.Token}); err == nil; {
		if page, err = t.Get(ctx, shard, page.NextCursor, 100); len(page.Records) == 0 {
			break
		}
		last, found = page.Records[len(page.Records)-1], true
	}
	if errors.Is(err, ErrShardSealed) {
		err = nil
	}
	return last, found, err
}
