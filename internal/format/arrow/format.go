package arrow

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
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

func (a *input) Columns(bool) (schema.Schema, error) {
	return convert.SchemaFromArrow(a.decoder.Schema())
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
