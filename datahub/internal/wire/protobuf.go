package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// field is one field of a protobuf message.
type field struct {
	number protowire.Number
	kind   protowire.Type
	varint uint64
	bytes  []byte
}

// parser walks messages and keeps the first error, so that decoders check once, at their end.
type parser struct {
	err     error
	scratch []Value
}

func (p *parser) fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(message) > 0 && p.err == nil {
			var f field
			var n int
			if f.number, f.kind, n = protowire.ConsumeTag(message); n > 0 {
				switch message = message[n:]; f.kind {
				case protowire.VarintType:
					f.varint, n = protowire.ConsumeVarint(message)
				case protowire.BytesType:
					f.bytes, n = protowire.ConsumeBytes(message)
				default:
					n = protowire.ConsumeFieldValue(f.number, f.kind, message)
				}
			}
			if n < 0 {
				p.err = damaged("%v", protowire.ParseError(n))
				return
			}
			if message = message[n:]; !yield(f) {
				return
			}
		}
	}
}

func (p *parser) framed(body []byte) iter.Seq[field] {
	var message []byte
	message, p.err = Unframe(body)
	return p.fields(message)
}

func (p *parser) expect(f field, kind protowire.Type) field {
	if f.kind != kind {
		p.err = damaged("protobuf field %d has wire type %d", f.number, f.kind)
	}
	return f
}

func (p *parser) bytes(f field) []byte  { return p.expect(f, protowire.BytesType).bytes }
func (p *parser) text(f field) string   { return string(p.bytes(f)) }
func (p *parser) integer(f field) int64 { return int64(p.expect(f, protowire.VarintType).varint) }

func appendBytes(dst []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), value)
}

func appendText(dst []byte, number protowire.Number, value string) []byte {
	return protowire.AppendString(protowire.AppendTag(dst, number, protowire.BytesType), value)
}

func appendInteger(dst []byte, number protowire.Number, value int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), uint64(value))
}

// EncodeReadRequest returns the framed body of a read.
func EncodeReadRequest(cursor string, limit int) []byte {
	return Frame(appendInteger(appendText(nil, 1, cursor), 2, int64(limit)))
}

// DecodeReadRequest reads the framed body of a read.
func DecodeReadRequest(body []byte) (cursor string, limit int, err error) {
	var p parser
	limit = 1
	for f := range p.framed(body) {
		switch f.number {
		case 1:
			cursor = p.text(f)
		case 2:
			limit = int(int32(p.integer(f)))
		}
	}
	return cursor, limit, p.err
}

// EncodePage returns the framed response to a read.
func EncodePage(page Page) []byte {
	message := appendInteger(appendInteger(appendText(nil, 1, page.NextCursor), 2, int64(len(page.Records))), 3, page.StartSequence)
	return Frame(appendRecords(message, 4, page.Records))
}

// DecodePage reads the framed response to a read, in the protobuf form or the batch form.
func DecodePage(body []byte, batch bool) (Page, error) {
	var p parser
	var page Page
	count := int64(-1)
	for f := range p.framed(body) {
		switch f.number {
		case 1:
			page.NextCursor = p.text(f)
		case 2:
			count = p.integer(f)
			page.Records = slices.Grow(page.Records, int(min(max(count, 0), MaxRead)))
		case 3:
			page.StartSequence = p.integer(f)
		case 4:
			page.Records = append(page.Records, p.record(p.bytes(f), batch))
		}
	}
	if p.err != nil {
		return Page{}, p.err
	}
	return page, page.complete(count)
}

// EncodeWriteRequest returns the framed body of a write.
func EncodeWriteRequest(records []Record) []byte { return Frame(appendRecords(nil, 1, records)) }

// DecodeWriteRequest reads the framed body of a write.
func DecodeWriteRequest(body []byte, batch bool) (records []Record, err error) {
	var p parser
	for f := range p.framed(body) {
		if f.number == 1 {
			records = append(records, p.record(p.bytes(f), batch))
		}
	}
	return records, p.err
}

// EncodeWriteResult returns the framed response to a write.
func EncodeWriteResult(failures []Failure) []byte {
	message := appendInteger(nil, 1, int64(len(failures)))
	for _, f := range failures {
		message = appendBytes(message, 2, appendText(appendText(appendInteger(nil, 1, int64(f.Index)), 2, f.ErrorCode), 3, f.ErrorMessage))
	}
	return Frame(message)
}

// DecodeWriteResult reads the framed response to a write.
func DecodeWriteResult(body []byte) (WriteResult, error) {
	var p parser
	result := WriteResult{FailedRecordCount: new(0)}
	for f := range p.framed(body) {
		switch f.number {
		case 1:
			*result.FailedRecordCount = int(p.integer(f))
		case 2:
			result.FailedRecords = append(result.FailedRecords, p.failure(p.bytes(f)))
		}
	}
	return result, p.err
}

func (p *parser) failure(message []byte) (failure Failure) {
	for f := range p.fields(message) {
		switch f.number {
		case 1:
			failure.Index = int(p.integer(f))
		case 2:
			failure.ErrorCode = p.text(f)
		case 3:
			failure.ErrorMessage = p.text(f)
		}
	}
	return failure
}

const (
	magic       = "DHUB"
	frameHeader = 12
)

// ErrDamaged is in the chain of every error that a decoder returns for bytes that break the format.
var ErrDamaged = errors.New("damaged data")

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// Frame wraps a protobuf message as a body.
func Frame(message []byte) []byte {
	frame := append(make([]byte, 0, frameHeader+len(message)), magic...)
	frame = binary.BigEndian.AppendUint32(frame, checksum(message))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(message)))
	return append(frame, message...)
}

// Unframe returns the message in a body.
func Unframe(frame []byte) ([]byte, error) {
	if len(frame) < frameHeader || string(frame[:4]) != magic {
		return nil, damaged("the body is not a frame")
	}
	message := frame[frameHeader:]
	if stated := binary.BigEndian.Uint32(frame[8:]); int64(stated) != int64(len(message)) {
		return nil, damaged("the frame holds %d bytes and states %d", len(message), stated)
	}
	if binary.BigEndian.Uint32(frame[4:]) != checksum(message) {
		return nil, damaged("the frame's checksum is wrong")
	}
	return message, nil
}
