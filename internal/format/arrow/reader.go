// Package arrow reads Arrow IPC streams and files that may be damaged.
//
// arrow-go decodes the messages, but they are framed and checked here first: it allocates whatever a count in the
// metadata asks for, and running out of memory or of stack is a crash that no recover catches.
package arrow

import (
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeload/lakeload/internal/fault"
)

const (
	maxMetadataSize = 64 << 20
	// maxBatchSize bounds one record batch, compressed or not. A batch is held whole.
	maxBatchSize = 2 << 30
	// maxUnbacked bounds the elements or dictionary values that take no bytes, such as those of the null type.
	maxUnbacked = 1 << 24
)

// checkLengths refuses a dictionary, or a list's elements, longer than its buffers can be: such an array is read whole,
// and not a piece at a time. It returns the bytes in the array's buffers.
func checkLengths(data arrow.ArrayData) (size int64, err error) {
	for _, buffer := range data.Buffers() {
		if buffer != nil {
			size += int64(buffer.Len())
		}
	}
	parts := data.Children()
	if data.DataType().ID() == arrow.DICTIONARY {
		parts = []arrow.ArrayData{data.Dictionary()}
	}
	for _, part := range parts {
		partSize, err := checkLengths(part)
		if err != nil {
			return 0, err
		}
		if data.DataType().ID() != arrow.STRUCT && int64(part.Len()) > max(8*partSize, maxUnbacked) {
			return 0, damaged("an array claims %d values in %d bytes", part.Len(), partSize)
		}
		size += partSize
	}
	return size, nil
}

// allocator gives the decoder memory for what it decompresses. It can refuse only by a panic, which the decoder recovers.
type allocator struct{ messages *messages }

func (a allocator) Allocate(size int) []byte {
	if err := a.messages.take(int64(size)); err != nil {
		a.messages.err = err
		panic(err)
	}
	return memory.DefaultAllocator.Allocate(size)
}

func (a allocator) Reallocate(size int, old []byte) []byte {
	if size <= cap(old) {
		return old[:size]
	}
	grown := a.Allocate(size)
	copy(grown, old)
	return grown
}

func (allocator) Free([]byte) {}

func readError(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.New(fault.BadInput, "the Arrow data ends too early").
			WithHint("it may be cut off or still being written; copy or export it again")
	}
	return err
}

func damaged(format string, args ...any) error {
	return fault.New(fault.BadInput, "the Arrow data is damaged: "+format, args...).WithHint("copy or export the file again")
}
