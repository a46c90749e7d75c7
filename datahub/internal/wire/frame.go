package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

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
