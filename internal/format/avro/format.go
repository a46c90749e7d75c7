package avro

import (
	"context"
	"io"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// avroWorkerMemory is about what one worker of an Avro file holds.
const avroWorkerMemory = 4 << 20

// New returns the format of Avro object container files.
func New(env source.Env) format.Format { return format.NewTyped(env, open) }

type input struct {
	io.Closer
	file   *File
	limits *resource.Limits
}

func open(ctx context.Context, env source.Env, file format.File, reserve func(int64) error) (format.Input, error) {
	stream, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	opened, err := Open(reservingReader{stream, reserve})
	if err != nil {
		stream.Close()
		return nil, err
	}
	return &input{Closer: stream, file: opened, limits: env.Limits}, nil
}

func (a *input) Columns(bool) (schema.Schema, error) { return a.file.Schema.Columns(), nil }

func (a *input) Read(ctx context.Context, to *format.Target, emit func(*rows.Batch) error) error {
	decoder, err := NewDecoder(a.file.Schema, to.Columns, to.Options)
	if err != nil {
		return err
	}
	// A block is held packed and unpacked, in a buffer that grows by doubling.
	return a.file.Read(ctx, decoder, a.limits.Ceiling(4), max(min(a.limits.Workers, int(a.limits.ReadAhead()/avroWorkerMemory)), 1), emit)
}

// reservingReader counts what it reads, and what that may decode to, as memory.
type reservingReader struct {
	io.Reader
	reserve func(int64) error
}

func (r reservingReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	if err == nil {
		err = r.reserve(4 * int64(n))
	}
	return n, err
}
