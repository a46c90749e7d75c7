package wire

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strconv"
)

// maxBatchRows bounds the memory that a small batch of tiny rows can claim.
const maxBatchRows = 1 << 18

func appendAvroRow(dst []byte, schema Schema, record *Record) []byte {
	if schema == nil {
		dst = appendAvroString(dst, record.Values[0].Text)
	}
	for i, field := range schema {
		value := record.Values[i]
		switch {
		case !value.Valid:
			dst = append(dst, 0)
		case field.NotNull:
			dst = appendAvroValue(dst, field.Type, value.Text)
		default:
			dst = appendAvroValue(append(dst, 2), field.Type, value.Text)
		}
	}
	if len(record.Attributes) == 0 {
		return append(dst, 2, 0)
	}
	// The block states its size, as it does in the batches that the service is known to take.
	var block []byte
	for _, key := range slices.Sorted(maps.Keys(record.Attributes)) {
		block = appendAvroString(appendAvroString(block, key), record.Attributes[key])
	}
	dst = binary.AppendVarint(binary.AppendVarint(append(dst, 2), -int64(len(record.Attributes))), int64(len(block)))
	return append(append(dst, block...), 0)
}

// appendAvroValue takes text that Check has parsed before.
func appendAvroValue(dst []byte, fieldType, text string) []byte {
	switch fieldType {
	case "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "TIMESTAMP":
		n, _ := strconv.ParseInt(text, 10, 64)
		return binary.AppendVarint(dst, n)
	case "FLOAT":
		f, _ := strconv.ParseFloat(text, 32)
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f)))
	case "DOUBLE":
		f, _ := strconv.ParseFloat(text, 64)
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
	case "BOOLEAN":
		if yes, _ := strconv.ParseBool(text); yes {
			return append(dst, 1)
		}
		return append(dst, 0)
	default:
		return appendAvroString(dst, text)
	}
}

func appendAvroString(dst []byte, text string) []byte {
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}

func decodeAvroRows(payload []byte, count int, schema Schema, version int) ([]Row, error) {
	if count < 0 || count > min(len(payload), maxBatchRows) {
		return nil, damaged("a batch of %d bytes states %d rows", len(payload), count)
	}
	r := reader{data: payload}
	var rows []Row
	for len(rows) < count && !r.bad {
		row := Row{SchemaVersion: version}
		row.Values = make([]Value, max(len(schema), 1))
		if schema == nil {
			row.Values[0] = Text(r.avroString())
		}
		for i, field := range schema {
			if field.NotNull || r.avroPresent() {
				row.Values[i] = Text(r.avroValue(field.Type))
			}
		}
		if r.avroPresent() {
			row.Attributes = r.avroMap()
		}
		rows = append(rows, row)
	}
	if r.bad || len(r.data) > 0 {
		return nil, damaged("the batch's rows do not fit the schema")
	}
	return rows, nil
}

func (r *reader) avroPresent() bool {
	branch := r.varint()
	r.bad = r.bad || branch != 0 && branch != 1
	return branch == 1
}

func (r *reader) avroString() string { return string(r.take(r.varint())) }

func (r *reader) avroValue(fieldType string) string {
	switch fieldType {
	case "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "TIMESTAMP":
		return strconv.FormatInt(r.varint(), 10)
	case "FLOAT":
		return floatText(r.take(4))
	case "DOUBLE":
		return doubleText(r.take(8))
	case "BOOLEAN":
		return r.boolText(r.take(1)[0])
	default:
		return r.avroString()
	}
}

func (r *reader) avroMap() (attributes map[string]string) {
	for count := r.varint(); count != 0 && !r.bad; count = r.varint() {
		if attributes == nil {
			attributes = map[string]string{}
		}
		if count < 0 {
			count = -count
			r.varint() // The block's size in bytes.
		}
		for ; count > 0 && !r.bad; count-- {
			key := r.avroString()
			attributes[key] = r.avroString()
		}
	}
	return attributes
}

func (r *reader) boolText(b byte) string {
	r.bad = r.bad || b > 1
	return strconv.FormatBool(b == 1)
}

func floatText(data []byte) string {
	return strconv.FormatFloat(float64(math.Float32frombits(binary.LittleEndian.Uint32(data))), 'g', -1, 32)
}

func doubleText(data []byte) string {
	return strconv.FormatFloat(math.Float64frombits(binary.LittleEndian.Uint64(data)), 'g', -1, 64)
}
