package wire

import (
	"encoding/binary"
	"errors"
)

const (
	batchHeader0 = 26
	batchHeader1 = 40
	payloadAvro  = 2
)

// ErrMoreFields says that a record has more fields than the schema that it was read with, which may be out of date.
var ErrMoreFields = errors.New("a record has more fields than the topic's schema")

// Row is a row of a batch.
type Row struct {
	Record
	SchemaVersion int
}

// SchemaOf returns a version of a topic's schema, or nil for a BLOB topic.
type SchemaOf func(version int) (Schema, error)

// EncodeBatch returns a batch of version 1. The records must have passed the schema's Check.
func EncodeBatch(schema Schema, version int, records []Record, codec string) []byte {
	var payload []byte
	for i := range records {
		payload = appendAvroRow(payload, schema, &records[i])
	}
	rawSize, flags := len(payload), uint16(0)
	if packed, ok := Compress(codec, payload); ok {
		payload, flags = packed, map[string]uint16{"zlib": 1, "deflate": 1, "lz4": 2, "zstd": 3}[codec]
	}
	if schema == nil {
		version = -1
	}
	le := binary.LittleEndian
	batch := append(make([]byte, 0, batchHeader1+len(payload)), magic...)
	for _, n := range []uint32{1, uint32(batchHeader1 + len(payload)), uint32(rawSize), checksum(payload)} {
		batch = le.AppendUint32(batch, n)
	}
	batch = le.AppendUint16(le.AppendUint16(batch, flags), payloadAvro)
	for _, n := range []int{version, batchHeader1, len(records), len(schema)} {
		batch = le.AppendUint32(batch, uint32(n))
	}
	return append(batch, payload...)
}

// DecodeBatch reads a batch of version 0 or 1. A row that was written before a field was appended stays short.
func DecodeBatch(batch []byte, schemaOf SchemaOf) ([]Row, error) {
	if len(batch) < batchHeader0 || string(batch[:4]) != magic {
		return nil, damaged("the entry is not a batch")
	}
	if int32At(batch, 8) != len(batch) {
		return nil, damaged("the batch holds %d bytes and states %d", len(batch), int32At(batch, 8))
	}
	switch version := int32At(batch, 4); version {
	case 0:
		payload, err := batchPayload(batch, batchHeader0, "zlib")
		if err != nil {
			return nil, err
		}
		return decodeSlotRows(payload, int32At(batch, 22), schemaOf)
	case 1:
		return decodeBatch1(batch, schemaOf)
	default:
		return nil, damaged("the batch has the unknown version %d", version)
	}
}

func decodeBatch1(batch []byte, schemaOf SchemaOf) ([]Row, error) {
	if len(batch) < 36 || binary.LittleEndian.Uint16(batch[22:]) != payloadAvro || int32At(batch, 28) < 36 || int32At(batch, 28) > len(batch) {
		return nil, damaged("the batch's header is wrong")
	}
	version, start, columns := int32At(batch, 24), int32At(batch, 28), 0
	if start >= batchHeader1 {
		columns = int32At(batch, 36)
	}
	payload, err := batchPayload(batch, start, "zstd")
	if err != nil {
		return nil, err
	}
	schema, err := schemaOf(version)
	switch {
	case err != nil:
		return nil, err
	case columns < 0:
		return nil, damaged("the batch has %d columns", columns)
	case schema != nil && columns > len(schema):
		return nil, ErrMoreFields
	case schema != nil && columns > 0:
		schema = schema[:columns]
	}
	return decodeAvroRows(payload, int32At(batch, 32), schema, version)
}

// batchPayload checks and decompresses the payload. lastCodec is the codec that has code 3, which differs between the two batch
// versions.
func batchPayload(batch []byte, start int, lastCodec string) ([]byte, error) {
	payload := batch[start:]
	// Some writers leave the sum 0. The frame's sum still covers such a batch.
	if sum := binary.LittleEndian.Uint32(batch[16:]); sum != 0 && sum != checksum(payload) {
		return nil, damaged("the batch's checksum is wrong")
	}
	if codec := [...]string{"", "deflate", "lz4", lastCodec}[batch[20]&3]; codec != "" {
		return Decompress(codec, payload, int32At(batch, 12))
	}
	return payload, nil
}

func int32At(data []byte, at int) int { return int(int32(binary.LittleEndian.Uint32(data[at:]))) }

// reader takes bytes off the front of data. Once it runs short it is bad, and returns zeros.
type reader struct {
	data []byte
	bad  bool
}

func (r *reader) take(n int64) []byte {
	if n < 0 || n > int64(len(r.data)) {
		r.data, r.bad = nil, true
		return make([]byte, 8)
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) int32() int64 { return int64(int32At(r.take(4), 0)) }

func (r *reader) varint() int64 {
	value, n := binary.Varint(r.data)
	if n <= 0 {
		r.data, r.bad = nil, true
		return 0
	}
	r.data = r.data[n:]
	return value
}
