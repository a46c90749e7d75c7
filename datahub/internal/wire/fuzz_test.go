package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
)

func sameContent(a, b Record) bool {
	return slices.Equal(a.Values, b.Values) && bytes.Equal(a.Batch, b.Batch) && maps.Equal(a.Attributes, b.Attributes)
}

// decoded reports whether there was no error, and fails the test for one of no known kind.
func decoded(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrMoreFields) && !errors.Is(err, ErrTooLarge) {
		t.Fatalf("an error of no kind: %v", err)
	}
	return err == nil
}

// FuzzFrame checks that each protobuf message that is read means the same when it is written and read again.
func FuzzFrame(f *testing.F) {
	f.Add(EncodePage(Page{NextCursor: "c", Records: vectorRows})[frameHeader:])
	f.Add(EncodePage(Page{NextCursor: "c", Records: []Record{{Batch: unhex(f, batchVector)}}})[frameHeader:])
	f.Add(EncodeWriteRequest(vectorRows)[frameHeader:])
	f.Add(EncodeWriteResult([]Failure{{Index: 1, ErrorCode: "LimitExceeded"}})[frameHeader:])
	f.Add(EncodeReadRequest("c", 10)[frameHeader:])
	f.Fuzz(func(t *testing.T, message []byte) {
		if inner, err := Unframe(message); decoded(t, err) && !bytes.Equal(Frame(inner), message) {
			t.Fatal("a broken frame is taken")
		}
		body := Frame(message)
		if cursor, limit, err := DecodeReadRequest(body); decoded(t, err) {
			if c, l, err := DecodeReadRequest(EncodeReadRequest(cursor, limit)); err != nil || c != cursor || l != limit {
				t.Fatalf("the read request changed: %v", err)
			}
		}
		if result, err := DecodeWriteResult(body); decoded(t, err) {
			if again, err := DecodeWriteResult(EncodeWriteResult(result.FailedRecords)); err != nil || !slices.Equal(again.FailedRecords, result.FailedRecords) {
				t.Fatalf("the write result changed: %v", err)
			}
		}
		for _, batch := range []bool{false, true} {
			if page, err := DecodePage(body, batch); decoded(t, err) {
				if again, err := DecodePage(EncodePage(page), batch); err != nil || again.NextCursor != page.NextCursor || !slices.EqualFunc(again.Records, page.Records, sameContent) {
					t.Fatalf("the page changed: %v", err)
				}
			}
			if records, err := DecodeWriteRequest(body, batch); decoded(t, err) {
				if again, err := DecodeWriteRequest(EncodeWriteRequest(records), batch); err != nil || !slices.EqualFunc(again, records, sameContent) {
					t.Fatalf("the write request changed: %v", err)
				}
			}
		}
	})
}

// FuzzBatch checks that the rows of a batch of either version are the same when they are written and read again.
func FuzzBatch(f *testing.F) {
	schema := append(vectorSchema[:2:2], Field{Type: "FLOAT"}, Field{Type: "DOUBLE"}, Field{Type: "BOOLEAN"}, Field{Type: "TINYINT"})
	f.Add(EncodeBatch(vectorSchema, 0, vectorRows, ""))
	f.Add(EncodeBatch(vectorSchema, 0, slices.Repeat(vectorRows, 20), "lz4"))
	f.Add(unhex(f, "44485542"+"00000000"+"00000000"+"00000000"+"00000000"+"0800"+"01000000"+
		"00000000"+"00000000"+"30000000"+"2c000000"+"02000000"+"0300000000000000"+"0700000000000000"+"6100000000000081"+"00000000"))
	f.Fuzz(func(t *testing.T, batch []byte) {
		if batch = bytes.Clone(batch); len(batch) >= batchHeader0 {
			// With the right length and no checksum, the input gets as far as the rows.
			binary.LittleEndian.PutUint32(batch[8:], uint32(len(batch)))
			clear(batch[14:20])
		}
		for _, s := range []Schema{schema, nil} {
			rows, err := DecodeBatch(batch, always(s))
			decoded(t, err)
			for _, row := range rows {
				if len(row.Values) == 0 || len(row.Values) > max(len(s), 1) {
					t.Fatalf("a row has %d values", len(row.Values))
				}
				own := s[:min(len(s), len(row.Values))]
				if own.Check(row.Values) != nil {
					continue
				}
				if again, err := DecodeBatch(EncodeBatch(own, 0, []Record{row.Record}, ""), always(own)); err != nil || !sameContent(again[0].Record, row.Record) {
					t.Fatalf("%+v becomes %+v, %v", row, again, err)
				}
			}
		}
	})
}

// FuzzJSONPage checks that each record of a page in the JSON form is the same when it is written and read again.
func FuzzJSONPage(f *testing.F) {
	f.Add([]byte(`{"NextCursor":"c","RecordCount":2,"StartSeq":4,"Records":[{"Data":["1",null,""],"Attributes":{"k":"v"}},{"Data":[],"Sequence":9}]}`), false)
	f.Add([]byte(`{"NextCursor":"c","RecordCount":1,"Records":[{"Data":"/wA=","SystemTime":1}]}`), true)
	f.Add([]byte(`{"NextCursor":"c","RecordCount":1,"Records":[{}]}`), true)
	f.Fuzz(func(t *testing.T, body []byte, blob bool) {
		page, err := DecodeJSONPage(body, blob)
		decoded(t, err)
		for _, record := range page.Records {
			var item JSONRecord
			text, _ := json.Marshal(record.JSON(blob))
			if err := json.Unmarshal(text, &item); err != nil {
				t.Fatal(err)
			}
			if again, err := item.Record(blob); err != nil || !sameContent(again, record) {
				t.Fatalf("%+v becomes %+v, %v", record, again, err)
			}
		}
	})
}

// FuzzSchema checks that a schema is the same when it is written and read again, and that a value that passes its
// check means the same after a batch.
func FuzzSchema(f *testing.F) {
	for fieldType, value := range map[string]string{"tinyint": "-128", "FLOAT": "1.001e+01", "Boolean": "True", "DECIMAL": "1E-2", "TIMESTAMP": "-1", "JSON": "[]", "NEW": "é"} {
		f.Add(`{"fields":[{"name":"a","type":"`+fieldType+`","notnull":true,"comment":"c"}]}`, value)
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		schema, err := ParseSchema(text)
		if !decoded(t, err) || schema == nil {
			return
		}
		if again, err := ParseSchema(schema.String()); err != nil || !reflect.DeepEqual(again, schema) {
			t.Fatalf("%v becomes %v, %v", schema, again, err)
		}
		record := Record{Values: []Value{Text(value)}}
		if schema = schema[:1]; schema.Check(record.Values) != nil {
			return
		}
		rows, err := DecodeBatch(EncodeBatch(schema, 0, []Record{record}, ""), always(schema))
		if err != nil {
			t.Fatal(err)
		}
		want, _ := Parse(schema[0].Type, value)
		if got, err := Parse(schema[0].Type, rows[0].Values[0].Text); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("%v becomes %v, %v", want, got, err)
		}
	})
}
