package wire

import (
	"encoding/binary"
	"strconv"
)

// A row of a version 0 batch has this header, then a bitmap and a slot of 8 bytes for each field.
const (
	slotRowHeader = 20
	// slotBase is the byte of the row from which the offsets of long values count.
	slotBase = 16
)

func decodeSlotRows(payload []byte, count int, schemaOf SchemaOf) ([]Row, error) {
	var rows []Row
	for len(payload) > 0 {
		if len(payload) < slotRowHeader || int32At(payload, 8) < slotRowHeader || int32At(payload, 8) > len(payload) {
			return nil, damaged("row %d of the batch is cut short", len(rows))
		}
		length := int32At(payload, 8)
		row, err := decodeSlotRow(payload[:length], schemaOf)
		if err != nil {
			return nil, err
		}
		rows, payload = append(rows, row), payload[length:]
	}
	if len(rows) != count {
		return nil, damaged("the batch holds %d rows and states %d", len(rows), count)
	}
	return rows, nil
}

func decodeSlotRow(data []byte, schemaOf SchemaOf) (Row, error) {
	row := Row{SchemaVersion: int32At(data, 4)}
	schema, err := schemaOf(row.SchemaVersion)
	if err != nil {
		return row, err
	}
	if schema == nil {
		schema = Schema{{Type: "STRING"}}
	}
	attributesAt, fields := int32At(data, 12), int32At(data, 16)
	if fields > len(schema) {
		return row, ErrMoreFields
	}
	if fields < 1 || attributesAt < slotRowHeader || attributesAt > len(data) {
		return row, damaged("a row's header is wrong")
	}
	r := reader{data: data[slotRowHeader:attributesAt]}
	bitmap, slots := r.take(int64(fields+63)/64*8), r.take(int64(fields)*8)
	row.Values = make([]Value, fields)
	for i := 0; i < fields && !r.bad; i++ {
		if bitmap[i/8]>>(i%8)&1 == 1 {
			row.Values[i] = Text(r.slotValue(schema[i].Type, slots[i*8:][:8], data[slotBase:attributesAt]))
		}
	}
	r.data = data[attributesAt:]
	for count := r.int32(); count != 0 && !r.bad; count-- {
		if row.Attributes == nil {
			row.Attributes = map[string]string{}
		}
		key := string(r.take(r.int32()))
		row.Attributes[key] = string(r.take(r.int32()))
	}
	if r.bad {
		return row, damaged("a row of the batch does not fit the schema")
	}
	return row, nil
}

// slotValue reads a number of its own width, so that it does not matter how a writer filled the rest of the slot.
func (r *reader) slotValue(fieldType string, slot, longValues []byte) string {
	bits := binary.LittleEndian.Uint64(slot)
	switch fieldType {
	case "TINYINT":
		return strconv.Itoa(int(int8(bits)))
	case "SMALLINT":
		return strconv.Itoa(int(int16(bits)))
	case "INTEGER":
		return strconv.Itoa(int(int32(bits)))
	case "BIGINT", "TIMESTAMP":
		return strconv.FormatInt(int64(bits), 10)
	case "FLOAT":
		return floatText(slot)
	case "DOUBLE":
		return doubleText(slot)
	case "BOOLEAN":
		return r.boolText(slot[0])
	}
	value, length := reader{data: slot[:7]}, int64(slot[7]&0x7f)
	if slot[7]&0x80 == 0 {
		value.data, length = longValues, int64(int32At(slot, 0))
		value.take(int64(int32At(slot, 4)))
	}
	text := string(value.take(length))
	r.bad = r.bad || value.bad
	return text
}
