package arrow

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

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

type input struct {
	io.Closer
	reader *Reader
	name   string
	note   func(string)
}

func open(ctx context.Context, env source.Env, file format.File, reserve func(int64) error) (format.Input, error) {
	stream, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	// The batch before is garbage, but may not be collected yet.
	ceiling := env.Limits.Ceiling(2)
	in := &input{Closer: stream, name: file.Name, note: env.Note}
	if in.reader, err = NewStream(stream, ceiling, reserve); errors.Is(err, ErrFile) {
		stream.Close()
		var object staging.Object
		if object, err = file.OpenAt(ctx); err != nil {
			return nil, err
		}
		in.Closer = object
		in.reader, err = NewFile(object, object.Size(), ceiling, reserve)
	}
	if err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

func (a *input) Columns(bool) (schema.Schema, error) {
	return convert.SchemaFromArrow(a.reader.Schema())
}

func (a *input) Read(ctx context.Context, to *format.Target, emit func(*rows.Batch) error) error {
	converter, err := convert.NewArrow(a.reader.Schema(), to.Columns, to.Options)
	if err != nil {
		return err
	}
	err = a.reader.Read(ctx, func(record arrow.RecordBatch) error { return converter.Convert(record, emit) })
	if err == nil && a.reader.Unclosed() {
		a.note(a.name + " has no end-of-stream mark: if its writer did not finish, rows are missing")
	}
	return err
}
