package datahubtest

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/datahub/internal/wire"
)

func (t *topic) decodeWrite(c *call) (records []wire.Record, err error) {
	if c.form != wire.ContentJSON {
		records, err = wire.DecodeWriteRequest(c.body, c.form == wire.ContentBatch)
	}
	for _, item := range c.arguments.Records {
		record, unreadable := item.Record(t.schema == nil)
		if unreadable != nil {
			record.Values = nil // The schema's check refuses this one record.
		}
		records = append(records, record)
	}
	if err == nil && (len(records) == 0 || len(records) > wire.MaxRecords) {
		err = invalid("a write has from 1 to %d records", wire.MaxRecords)
	}
	return records, err
}

// writeEach serves a write to the topic, where each record can fail by itself.
func (t *topic) writeEach(c *call) (any, error) {
	if c.form == wire.ContentBatch {
		return nil, invalid("a batch must be written to a shard")
	}
	records, err := t.decodeWrite(c)
	if err != nil {
		return nil, err
	}
	failures, admitted := []wire.Failure{}, map[*shard]bool{}
	for i, record := range records {
		s, err := t.place(record, i)
		if err == nil {
			err = t.check(record)
		}
		if err == nil && slices.Contains(c.fault.Records, i) {
			err = refuse(c.fault.Code, "an injected fault")
		}
		if err == nil && !admitted[s] {
			err = t.admit(c, s)
			admitted[s] = err == nil
		}
		if refused, ok := errors.AsType[*refusal](err); ok {
			failures = append(failures, wire.Failure{Index: i, ErrorCode: refused.ErrorCode, ErrorMessage: refused.ErrorMessage})
		} else {
			s.store(c, record)
		}
	}
	if c.form == wire.ContentJSON {
		return wire.WriteResult{FailedRecordCount: new(len(failures)), FailedRecords: failures}, nil
	}
	return wire.EncodeWriteResult(failures), nil
}

// writeTogether serves a write to a shard, which stores all of the records or none.
func (t *topic) writeTogether(c *call, id string) (any, error) {
	s, err := t.writable(id)
	if err != nil {
		return nil, err
	}
	records, err := t.decodeWrite(c)
	for _, record := range records {
		if err == nil {
			err = t.check(record)
		}
	}
	if err == nil {
		err = t.admit(c, s)
	}
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		s.store(c, record)
	}
	return wire.EncodeWriteResult(nil), nil
}

func (t *topic) place(record wire.Record, turn int) (*shard, error) {
	if record.Shard != "" {
		return t.writable(record.Shard)
	}
	active, key := t.active(), strings.ToUpper(record.HashKey)
	if key == "" && record.PartitionKey == "" {
		return active[turn%len(active)], nil
	}
	if key = cmp.Or(key, wire.HashKey(record.PartitionKey)); !isHashKey(key) {
		return nil, invalid("the hash key is not 32 hex digits")
	}
	active = slices.DeleteFunc(active, func(s *shard) bool { return s.begin > key })
	return slices.MaxFunc(active, func(a, b *shard) int { return cmp.Compare(a.begin, b.begin) }), nil
}

func (t *topic) schemaOf(version int) (wire.Schema, error) {
	switch {
	case t.registry == nil:
		return t.schema, nil
	case t.registry[version] == nil:
		return nil, errors.New("the registry has no such schema version")
	}
	return t.registry[version], nil
}

func (t *topic) check(record wire.Record) (err error) {
	var rows []wire.Row
	if record.Batch == nil {
		err = t.schema.Check(record.Values)
	} else if rows, err = wire.DecodeBatch(record.Batch, t.schemaOf); len(rows) > wire.MaxRecords {
		return invalid("a write has at most %d records", wire.MaxRecords)
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		schema, _ := t.schemaOf(rows[i].SchemaVersion) // DecodeBatch has found it.
		err = schema.Check(rows[i].Values)
	}
	if err != nil {
		return refuse("MalformedRecord", "%v", err)
	}
	return nil
}

// admit counts a write against a shard's quota.
func (t *topic) admit(c *call, s *shard) error {
	if s.second != c.now.Unix() {
		s.second, s.writes, s.bytes = c.now.Unix(), 0, 0
	}
	if t.throttle && (s.writes >= 2000 || s.bytes >= 5<<20) {
		return refuse("LimitExceeded", "shard %s takes 2,000 writes and 5 MiB a second", s.id)
	}
	s.writes++
	return nil
}

func (s *shard) store(c *call, record wire.Record) {
	record.Shard, record.HashKey, record.PartitionKey = "", "", ""
	record.Sequence, record.SystemTime = s.next(), c.now.UnixMilli()
	if n := len(s.records); n > 0 {
		record.SystemTime = max(record.SystemTime, s.records[n-1].SystemTime)
	}
	s.records = append(s.records, record)
	s.bytes += len(record.Batch)
	for _, value := range record.Values {
		s.bytes += len(value.Text)
	}
}
