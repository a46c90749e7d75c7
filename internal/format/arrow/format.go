// Package arrow reads Arrow IPC streams and files that may be damaged.
//
// arrow-go decodes the messages, but they are framed and checked here first: it allocates whatever a count in the
// metadata asks for, and running out of memory or of stack is a crash that no recover catches.
package arrow

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/staging"
)

// Detect recognises a file or a stream by its first bytes.
func Detect(head []byte) bool {
	return bytes.HasPrefix(head, []byte("ARROW1\x00")) || bytes.HasPrefix(head, []byte("\xff\xff\xff\xff"))
}

// New returns the format of Arrow IPC files and streams.
func New(env source.Env) format.Format { return format.NewTyped(env, open) }

// input is one stream or file.
type input struct {
	io.Closer
	messages *messages
	decoder  *ipc.Reader
	name     string
	note     func(string)
}

func open(ctx context.Context, env source.Env, file format.File, reserve func(int64) error) (format.Input, error) {
	stream, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	// The batch before is garbage, but may not be collected yet.
	m := &messages{ceiling: env.Limits.Ceiling(2), reserve: reserve}
	in := &input{Closer: stream, messages: m, name: file.Name, note: env.Note}
	if err = m.openStream(stream); errors.Is(err, errFile) {
		stream.Close()
		var object staging.Object
		if object, err = file.OpenAt(ctx); err != nil {
			return nil, err
		}
		in.Closer, err = object, m.openFile(object, object.Size())
	}
	if err == nil {
		if in.decoder, err = ipc.NewReaderFromMessageReader(m, ipc.WithAllocator(allocator{m})); err == nil {
			return in, nil
		}
		err = m.explain(err)
	}
	in.Close()
	return nil, err
}

func (a *input) Columns(choice *schema.Choice, _ bool) ([]schema.Chosen, error) {
	_, chosen, err := convert.ChooseArrow(a.decoder.Schema(), choice)
	if err != nil {
		return nil, err
	}
	return chosen, checkFrame(a.decoder.Schema(), choice)
}

func (a *input) Read(ctx context.Context, to *format.Target, emit func(*rows.Batch) error) error {
	converter, err := convert.NewArrow(a.decoder.Schema(), to.Columns, to.Options)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		if !a.decoder.Next() {
			return a.finish()
		}
		for _, column := range a.decoder.RecordBatch().Columns() {
			if _, err := checkLengths(column.Data()); err != nil {
				return err
			}
		}
		if err := converter.Convert(a.decoder.RecordBatch(), emit); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// finish tells of a stream that lacks the mark at its end. The format allows that, but a stream whose writer stopped
// between two batches looks the same.
func (a *input) finish() error {
	err := a.messages.explain(a.decoder.Err())
	if err == nil && a.messages.unclosed {
		a.note(a.name + " has no end-of-stream mark: if its writer did not finish, rows are missing")
	}
	return err
}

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
