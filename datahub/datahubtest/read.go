package datahubtest

import (
	"fmt"
	"sort"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/datahub/internal/wire"
)

func (t *topic) serveShard(c *call, id string) (any, error) {
	s, err := t.shard(id)
	switch {
	case err != nil:
		return nil, err
	case c.Action == "pub" && c.form != wire.ContentJSON:
		return t.writeTogether(c, id)
	case c.Action == "sub":
		return t.read(c, s)
	case c.Action != "cursor":
		return nil, unknown(c)
	}
	sequence, err := s.seek(c)
	if err != nil {
		return nil, err
	}
	stored := int64(-1)
	if sequence < s.next() {
		stored = s.records[sequence-s.first].SystemTime
	}
	return object{"Cursor": cursorOf(sequence), "Sequence": sequence, "RecordTime": stored}, nil
}

func cursorOf(sequence int64) string { return fmt.Sprintf("3%031x", sequence) }

func (s *shard) seek(c *call) (int64, error) {
	switch a := &c.arguments; strings.ToUpper(a.Type) {
	case "OLDEST":
		return s.first, nil
	case "LATEST":
		return max(s.next()-1, s.first), nil
	case "SEQUENCE":
		if a.Sequence < 0 {
			return 0, invalid("the sequence is negative")
		}
		if a.Sequence < s.first || a.Sequence >= max(s.next(), 1) {
			return 0, refuse("SeekOutOfRange", "shard %s has no sequence %d", s.id, a.Sequence)
		}
		return a.Sequence, nil
	case "SYSTEM_TIME":
		if a.SystemTime > c.now.UnixMilli() && len(s.records) > 0 {
			return 0, refuse("SeekOutOfRange", "the time is in the future")
		}
		return s.first + int64(sort.Search(len(s.records), func(i int) bool { return s.records[i].SystemTime >= a.SystemTime })), nil
	}
	return 0, invalid("unknown cursor type")
}

func (t *topic) read(c *call, s *shard) (response any, err error) {
	cursor, limit := c.arguments.Cursor, c.arguments.Limit
	if c.form != wire.ContentJSON {
		if cursor, limit, err = wire.DecodeReadRequest(c.body); err != nil {
			return nil, err
		}
	}
	page, err := s.page(cursor, limit, c.form == wire.ContentBatch)
	if err != nil {
		return nil, err
	}
	if c.form != wire.ContentJSON {
		return wire.EncodePage(page), nil
	}
	document := wire.JSONPage{NextCursor: page.NextCursor, RecordCount: int64(len(page.Records)), StartSeq: page.StartSequence, Records: []wire.JSONRecord{}}
	for _, record := range page.Records {
		item := record.JSON(t.schema == nil)
		item.Sequence = &record.Sequence
		document.Records = append(document.Records, item)
	}
	return document, nil
}

func (s *shard) page(cursor string, limit int, batches bool) (wire.Page, error) {
	start, err := strconv.ParseInt(strings.TrimPrefix(cursor, "3"), 16, 64)
	switch {
	case err != nil || cursor != cursorOf(start) || start < s.first || start > s.next():
		return wire.Page{}, refuse("InvalidCursor", "the cursor is malformed or has expired")
	case limit < 1:
		return wire.Page{}, invalid("the limit must be positive")
	case start == s.next() && s.sealed:
		return wire.Page{}, refuse("InvalidShardOperation", "shard %s is sealed and read to its end", s.id)
	}
	records, n := s.records[start-s.first:], 0
	for size := 0; n < min(len(records), limit, wire.MaxRead) && size < wire.MaxBody; n++ {
		if size += records[n].Size(); (records[n].Batch != nil) != batches {
			return wire.Page{}, refuse("InvalidOperation", "sequence %d of shard %s was written in another encoding", records[n].Sequence, s.id)
		}
	}
	return wire.Page{NextCursor: cursorOf(start + int64(n)), StartSequence: start, Records: records[:n]}, nil
}
