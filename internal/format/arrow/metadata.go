package arrow

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// The positions of fields in the tables of Arrow's Message.fbs, Schema.fbs and File.fbs.
const (
	messageKind, messageHeader, messageBodySize, messageMetadata = 1, 2, 3, 4
	schemaFields, schemaMetadata                                 = 1, 2
	fieldType, fieldDictionary, fieldChildren, fieldMetadata     = 2, 4, 5, 6
	batchBuffers, batchVariadicCounts                            = 2, 4
	dictionaryID, dictionaryBatch                                = 0, 1
	footerVersion, footerSchema, footerDictionaries, footerBatch = 0, 1, 2, 3

	blockSize                      = 24
	typeBinaryView, typeStringView = 23, 24
)

// table is a FlatBuffers table. A read outside the buffer panics.
type table struct{ flatbuffers.Table }

func rootOf(data []byte) table {
	return table{flatbuffers.Table{Bytes: data, Pos: flatbuffers.GetUOffsetT(data)}}
}

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

func (t table) at(reference flatbuffers.UOffsetT) table {
	return table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(reference)}}
}

func (t table) child(field int) table {
	offset := t.Offset(slot(field))
	if offset == 0 {
		panic("a part is missing")
	}
	return t.at(t.Pos + flatbuffers.UOffsetT(offset))
}

// vector returns the position of each element, having checked that there is room for them.
func (t table) vector(field, elementSize int) []flatbuffers.UOffsetT {
	offset := flatbuffers.UOffsetT(t.Offset(slot(field)))
	if offset == 0 {
		return nil
	}
	start, n := t.Vector(offset), t.VectorLen(offset)
	if n < 0 || n > len(t.Bytes[start:])/elementSize {
		panic("a list is longer than the metadata")
	}
	positions := make([]flatbuffers.UOffsetT, n)
	for i := range positions {
		positions[i] = start + flatbuffers.UOffsetT(i*elementSize)
	}
	return positions
}

func recoverDamage(err *error) {
	switch cause := recover().(type) {
	case nil:
	case *fault.Error:
		*err = cause
	default:
		*err = damaged("its metadata is malformed: %v", cause)
	}
}

// checker checks the counts that the decoder would allocate by, or recurse on.
type checker struct {
	// views counts the view arrays of a record batch, and dictionaryViews those of each dictionary. The decoder takes
	// a count of buffers for each from the batch, without looking whether there is one.
	views           int
	dictionaryViews map[int64]int
	fields          int
}

func (c *checker) checkMessage(metadata []byte) (kind ipc.MessageType, bodySize int64, err error) {
	defer recoverDamage(&err)
	message := rootOf(metadata)
	message.vector(messageMetadata, 4)
	switch kind = ipc.MessageType(message.GetByteSlot(slot(messageKind), 0)); kind {
	case ipc.MessageSchema:
		c.checkSchema(message.child(messageHeader))
	case ipc.MessageRecordBatch:
		checkBatch(message.child(messageHeader), c.views)
	case ipc.MessageDictionaryBatch:
		dictionary := message.child(messageHeader)
		checkBatch(dictionary.child(dictionaryBatch), c.dictionaryViews[dictionary.GetInt64Slot(slot(dictionaryID), 0)])
	default:
		panic("a message is neither a schema nor a batch")
	}
	return kind, message.GetInt64Slot(slot(messageBodySize), 0), nil
}

func (c *checker) checkSchema(s table) {
	s.vector(schemaMetadata, 4)
	*c = checker{dictionaryViews: map[int64]int{}}
	c.views = c.checkFields(s, schemaFields, 0)
}

// checkFields returns the number of view arrays in the fields, dictionaries aside.
func (c *checker) checkFields(parent table, field, depth int) (views int) {
	if depth > 2*(schema.MaxDepth+1) {
		panic(fault.New(fault.Limit, "the Arrow schema nests deeper than the limit of %d", schema.MaxDepth))
	}
	for _, reference := range parent.vector(field, 4) {
		if c.fields++; c.fields > 10*schema.MaxColumns {
			panic(fault.New(fault.Limit, "the Arrow schema has more columns than the limit of %d", schema.MaxColumns))
		}
		child := parent.at(reference)
		child.vector(fieldMetadata, 4)
		own := c.checkFields(child, fieldChildren, depth+1)
		if kind := child.GetByteSlot(slot(fieldType), 0); kind == typeBinaryView || kind == typeStringView {
			own++
		}
		if child.Offset(slot(fieldDictionary)) == 0 {
			views += own
			continue
		}
		encoding := child.child(fieldDictionary)
		id := encoding.GetInt64Slot(slot(dictionaryID), 0)
		c.dictionaryViews[id] = max(c.dictionaryViews[id], own)
	}
	return views
}

func checkBatch(batch table, views int) {
	buffers, counts := len(batch.vector(batchBuffers, 16)), batch.vector(batchVariadicCounts, 8)
	if len(counts) < views {
		panic("a batch does not count the buffers of each view array")
	}
	for _, position := range counts {
		if batch.GetUint64(position) > uint64(buffers) {
			panic("a column has more buffers than its batch")
		}
	}
}

// parseFooter returns the footer's schema as a message, and where the dictionaries and then the record batches start.
func (c *checker) parseFooter(data []byte) (schemaMessage []byte, offsets []int64, err error) {
	defer recoverDamage(&err)
	footer := rootOf(data)
	c.checkSchema(footer.child(footerSchema))
	for _, field := range []int{footerDictionaries, footerBatch} {
		for _, block := range footer.vector(field, blockSize) {
			offsets = append(offsets, footer.GetInt64(block))
		}
	}
	return asMessage(data, footer.child(footerSchema), footer.GetUint16Slot(slot(footerVersion), 0)), offsets, nil
}

// asMessage puts a Message table in front of the footer, with the footer's schema as its header.
// References in FlatBuffers are relative, so those in the footer still hold.
func asMessage(footer []byte, s table, version uint16) []byte {
	const tableAt, headerAt, size = 16, 20, 32
	message := make([]byte, size, size+len(footer))
	binary.LittleEndian.PutUint32(message, tableAt)
	// The table's directory: its own size, the table's, and where the version, the kind and the header are.
	for i, entry := range []uint16{10, 12, 8, 10, headerAt - tableAt} {
		binary.LittleEndian.PutUint16(message[4+2*i:], entry)
	}
	binary.LittleEndian.PutUint32(message[tableAt:], tableAt-4)
	binary.LittleEndian.PutUint32(message[headerAt:], size+uint32(s.Pos)-headerAt)
	binary.LittleEndian.PutUint16(message[tableAt+8:], version)
	message[tableAt+10] = byte(ipc.MessageSchema)
	return append(message, footer...)
}
