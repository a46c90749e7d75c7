package wire

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"unicode/utf8"
)

// Record is a record in any form. A BLOB's bytes are its one value.
type Record struct {
	Shard, HashKey, PartitionKey string
	// Sequence is -1 if a response leaves it out.
	Sequence, SystemTime int64
	Attributes           map[string]string
	Values               []Value
	// Batch holds all the rows of an entry in the batch form, in place of Values and Attributes.
	Batch []byte
}

// Size is about what the record takes in memory, and no less than it takes in the protobuf or batch form.
func (r *Record) Size() int {
	size := 128 + len(r.PartitionKey) + len(r.Batch)
	for _, value := range r.Values {
		size += 24 + len(value.Text)
	}
	for key, value := range r.Attributes {
		size += 32 + len(key) + len(value)
	}
	return size
}

// HashKey returns the hash key that a partition key stands for.
func HashKey(partitionKey string) string { return fmt.Sprintf("%X", md5.Sum([]byte(partitionKey))) }

// Page is the response to a read.
type Page struct {
	NextCursor    string
	StartSequence int64
	Records       []Record
}

// complete checks the stated count and numbers the records that came without a sequence.
func (p *Page) complete(count int64) error {
	if count != int64(len(p.Records)) || p.NextCursor == "" {
		return damaged("the page holds %d records, states %d, and has the next cursor %q", len(p.Records), count, p.NextCursor)
	}
	for i := range p.Records {
		if p.Records[i].Sequence < 0 {
			p.Records[i].Sequence = p.StartSequence + int64(i)
		}
	}
	return nil
}

// Failure is a record that a write did not store.
type Failure struct {
	Index        int
	ErrorCode    string
	ErrorMessage string
}

// WriteResult is the response to a write. The count is nil only in a damaged one.
type WriteResult struct {
	FailedRecordCount *int
	FailedRecords     []Failure
}

// Check makes sure that the result accounts for a write of n records.
func (w WriteResult) Check(n int) error {
	if w.FailedRecordCount == nil || *w.FailedRecordCount != len(w.FailedRecords) {
		return damaged("the response does not say which records failed")
	}
	for _, failure := range w.FailedRecords {
		if failure.Index < 0 || failure.Index >= n {
			return damaged("the response names record %d of %d", failure.Index, n)
		}
	}
	return nil
}

// JSONRecord is a record in the JSON form.
type JSONRecord struct {
	Data         json.RawMessage
	Attributes   map[string]string `json:",omitempty"`
	Shard        string            `json:"ShardId,omitempty"`
	HashKey      string            `json:",omitempty"`
	PartitionKey string            `json:",omitempty"`
	Sequence     *int64            `json:",omitempty"`
	SystemTime   int64             `json:",omitempty"`
}

// JSON returns the record in the JSON form, without its sequence.
func (r *Record) JSON(blob bool) JSONRecord {
	var data any
	if blob {
		data = base64.StdEncoding.EncodeToString([]byte(r.Values[0].Text))
	} else {
		texts := make([]*string, len(r.Values))
		for i := range r.Values {
			if r.Values[i].Valid {
				texts[i] = &r.Values[i].Text
			}
		}
		data = texts
	}
	encoded, _ := json.Marshal(data) // Strings cannot fail.
	return JSONRecord{Data: encoded, Attributes: r.Attributes, Shard: r.Shard, HashKey: r.HashKey, PartitionKey: r.PartitionKey, SystemTime: r.SystemTime}
}

// Record reads the JSON form.
func (j JSONRecord) Record(blob bool) (Record, error) {
	record := Record{Attributes: j.Attributes, Shard: j.Shard, HashKey: j.HashKey, PartitionKey: j.PartitionKey, Sequence: -1, SystemTime: j.SystemTime}
	if j.Sequence != nil {
		record.Sequence = *j.Sequence
	}
	if blob {
		var data []byte
		if err := json.Unmarshal(j.Data, &data); err != nil || j.Data[0] != '"' {
			return record, damaged("a BLOB record's data is not base64")
		}
		record.Values = []Value{Text(string(data))}
		return record, nil
	}
	// Unmarshal would put U+FFFD in place of bytes that are not UTF-8.
	var texts []*string
	if err := json.Unmarshal(j.Data, &texts); err != nil || texts == nil || !utf8.Valid(j.Data) {
		return record, damaged("a TUPLE record's data is not a list of strings")
	}
	record.Values = make([]Value, len(texts))
	for i, text := range texts {
		if text != nil {
			record.Values[i] = Text(*text)
		}
	}
	return record, nil
}

// JSONPage is a page in the JSON form.
type JSONPage struct {
	NextCursor  string
	RecordCount int64
	StartSeq    int64
	Records     []JSONRecord
}

// DecodeJSONPage reads the response to a read in the JSON form.
func DecodeJSONPage(body []byte, blob bool) (Page, error) {
	var document JSONPage
	if err := json.Unmarshal(body, &document); err != nil {
		return Page{}, damaged("%v", err)
	}
	page := Page{NextCursor: document.NextCursor, StartSequence: document.StartSeq}
	for _, item := range document.Records {
		record, err := item.Record(blob)
		if err != nil {
			return Page{}, err
		}
		page.Records = append(page.Records, record)
	}
	return page, page.complete(document.RecordCount)
}
