package columnar

import (
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/arrowipc"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/staging"
)

// NewArrow returns the format of Arrow IPC files and streams.
func NewArrow(env source.Env) source.Format { return newFormat(env, openArrow) }

type arrowInput struct {
	io.Closer
	reader *arrowipc.Reader
	name   string
	note   func(string)
}

func openArrow(ctx context.Context, env source.Env, file source.File, reserve func(int64) error) (input, error) {
	stream, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	// The batch before is garbage, but may not be collected yet.
	ceiling := env.Limits.Ceiling(2)
	in := &arrowInput{Closer: stream, name: file.Name, note: env.Note}
	if in.reader, err = arrowipc.NewStream(stream, ceiling, reserve); errors.Is(err, arrowipc.ErrFile) {
		stream.Close()
		var object staging.Object
		if object, err = file.OpenAt(ctx); err != nil {
			return nil, err
		}
		in.Closer = object
		in.reader, err = arrowipc.NewFile(object, object.Size(), ceiling, reserve)
	}
	if err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

func (a *arrowInput) columns(bool) (schema.Schema, error) {
	return convert.SchemaFromArrow(a.reader.Schema())
}

func (a *arrowInput) read(ctx context.Context, to *target, emit func(*rows.Batch) error) error {
	converter, err := convert.NewArrow(a.reader.Schema(), to.columns, to.options)
	if err != nil {
		return err
	}
	err = a.reader.Read(ctx, func(record arrow.RecordBatch) error { return converter.Convert(record, emit) })
	if err == nil && a.reader.Unclosed() {
		a.note(a.name + " has no end-of-stream mark: if its writer did not finish, rows are missing")
	}
	return err
}
