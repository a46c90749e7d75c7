package decode

import (
	"encoding/binary"
	"errors"
)

// The types of Thrift's compact protocol.
const (
	thriftTrue = iota + 1
	thriftFalse
	thriftByte
	thriftI16
	thriftI32
	thriftI64
	thriftDouble
	thriftBinary
	thriftList
	thriftSet
	thriftMap
	thriftStruct
	thriftUUID
)

const maxThriftDepth = 32

var (
	errShort     = errors.New("ends too early")
	errMalformed = errors.New("is malformed")
)

// thrift reads the compact protocol. Unlike generated code it never allocates what a length in the input asks for.
// The first error sticks, and every read after it gives zero.
type thrift struct {
	data []byte
	err  error
	// kind is the type of the value that is due, or 0 once it has been read.
	kind  byte
	depth int
}

func (t *thrift) fail(err error) {
	if t.err == nil {
		t.err = err
	}
	t.data = nil
}

func (t *thrift) take(n uint64) []byte {
	if n > uint64(len(t.data)) {
		t.fail(errShort)
		return nil
	}
	taken := t.data[:n]
	t.data = t.data[n:]
	return taken
}

func (t *thrift) byte() byte {
	if taken := t.take(1); len(taken) == 1 {
		return taken[0]
	}
	return 0
}

func (t *thrift) uvarint() uint64 {
	value, n := binary.Uvarint(t.data)
	switch {
	case n == 0:
		t.fail(errShort)
	case n < 0:
		t.fail(errMalformed)
	default:
		t.data = t.data[n:]
	}
	return value
}

func unzigzag(value uint64) int64 { return int64(value>>1) ^ -int64(value&1) }

// expect consumes the type of the value that is due, which must lie in a range.
func (t *thrift) expect(first, last byte) byte {
	kind := t.kind
	if t.kind = 0; kind < first || kind > last {
		t.fail(errMalformed)
	}
	return kind
}

func (t *thrift) bool() bool { return t.expect(thriftTrue, thriftFalse) == thriftTrue }

func (t *thrift) int64() int64 {
	if t.expect(thriftByte, thriftI64) == thriftByte {
		return int64(int8(t.byte()))
	}
	return unzigzag(t.uvarint())
}

func (t *thrift) int() int {
	value := t.int64()
	if value != int64(int32(value)) {
		t.fail(errMalformed)
		return 0
	}
	return int(value)
}

func (t *thrift) binary() []byte {
	t.expect(thriftBinary, thriftBinary)
	return t.take(t.uvarint())
}

// fields visits a struct's fields, and skips each one that visit does not read.
func (t *thrift) fields(visit func(id int)) {
	t.expect(thriftStruct, thriftStruct)
	for id := 0; t.err == nil; {
		head := t.byte()
		if head == 0 {
			return
		}
		if id += int(head >> 4); head>>4 == 0 {
			id = int(unzigzag(t.uvarint()))
		}
		if t.kind = head & 15; t.kind == 0 {
			t.fail(errMalformed)
		}
		if visit(id); t.kind != 0 {
			t.skip()
		}
	}
}

// list calls read once for each element.
func (t *thrift) list(read func()) {
	t.expect(thriftList, thriftSet)
	head := t.byte()
	n := uint64(head >> 4)
	if n == 15 {
		n = t.uvarint()
	}
	for ; n > 0 && t.err == nil; n-- {
		t.kind = elementKind(head & 15)
		read()
	}
}

// elementKind accounts for a boolean in a container taking a byte.
func elementKind(kind byte) byte {
	if kind == thriftTrue || kind == thriftFalse {
		return thriftByte
	}
	return kind
}

func (t *thrift) skip() {
	if t.depth++; t.depth > maxThriftDepth {
		t.fail(errMalformed)
	}
	switch t.kind {
	case thriftTrue, thriftFalse:
	case thriftByte, thriftI16, thriftI32, thriftI64:
		t.int64()
	case thriftDouble:
		t.take(8)
	case thriftUUID:
		t.take(16)
	case thriftBinary:
		t.binary()
	case thriftList, thriftSet:
		t.list(t.skip)
	case thriftMap:
		t.skipMap()
	case thriftStruct:
		t.fields(func(int) {})
	default:
		t.fail(errMalformed)
	}
	t.kind = 0
	t.depth--
}

func (t *thrift) skipMap() {
	n := t.uvarint()
	if n == 0 {
		return
	}
	for kinds := t.byte(); n > 0 && t.err == nil; n-- {
		t.kind = elementKind(kinds >> 4)
		t.skip()
		t.kind = elementKind(kinds & 15)
		t.skip()
	}
}
