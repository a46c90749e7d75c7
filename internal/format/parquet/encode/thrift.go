package encode

import "encoding/binary"

// Types of Thrift's compact protocol.
const (
	thriftTrue   = 1
	thriftFalse  = 2
	thriftI32    = 5
	thriftI64    = 6
	thriftBinary = 8
	thriftList   = 9
	thriftStruct = 12
)

// thrift appends structs in the compact protocol, in which Parquet keeps its metadata.
// A struct's fields must come in rising order, with ids at most 15 apart.
type thrift struct {
	out    []byte
	lastID int
}

func (t *thrift) field(id int, kind byte) {
	t.out = append(t.out, byte(id-t.lastID)<<4|kind)
	t.lastID = id
}

func (t *thrift) flag(id int, value bool) {
	if value {
		t.field(id, thriftTrue)
	} else {
		t.field(id, thriftFalse)
	}
}

func (t *thrift) i32(id, value int) {
	t.field(id, thriftI32)
	t.number(int64(value))
}

func (t *thrift) i64(id int, value int64) {
	t.field(id, thriftI64)
	t.number(value)
}

func (t *thrift) binary(id int, value string) {
	t.field(id, thriftBinary)
	t.text(value)
}

func (t *thrift) child(id int, fields func()) {
	t.field(id, thriftStruct)
	t.object(fields)
}

// empty writes a struct without fields, as most members of unions are.
func (t *thrift) empty(id int) { t.child(id, func() {}) }

// list begins a list, whose elements follow through number, text or object.
func (t *thrift) list(id int, kind byte, length int) {
	t.field(id, thriftList)
	t.out = append(t.out, byte(min(length, 15))<<4|kind)
	if length >= 15 {
		t.out = binary.AppendUvarint(t.out, uint64(length))
	}
}

func (t *thrift) number(value int64) { t.out = binary.AppendVarint(t.out, value) }

func (t *thrift) text(value string) {
	t.out = append(binary.AppendUvarint(t.out, uint64(len(value))), value...)
}

func (t *thrift) object(fields func()) {
	outer := t.lastID
	t.lastID = 0
	fields()
	t.out = append(t.out, 0)
	t.lastID = outer
}
