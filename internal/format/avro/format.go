package avro

import (
	"bytes"
	"context"
	"io"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/format/avro/container"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// workerMemory is about what one worker of an Avro file holds.
const workerMemory = 4 << 20

// Detect recognises a file by its first bytes.
func Detect(head []byte) bool { return bytes.HasPrefix(head, []byte(container.Magic)) }

// New returns the format of Avro object container files.
func New(env source.Env) format.Format { return format.NewTyped(env, open) }

type input struct {
	io.Closer
	file   *container.File
	schema *Schema
	limits *resource.Limits
}

func open(ctx context.Context, env source.Env, file format.File, reserve func(int64) error) (format.Input, error) {
	stream, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	in := &input{Closer: stream, limits: env.Limits}
	if in.file, err = container.Open(reservingReader{stream, reserve}); err == nil {
		// A block is held packed and unpacked, in a buffer that grows by doubling.
		in.file.Ceiling = env.Limits.Ceiling(4)
		in.schema, err = Parse(in.file.Schema)
	}
	if err != nil {
		stream.Close()
		return nil, err
	}
	return in, nil
}

func (a *input) Columns(bool) (schema.Schema, error) { return a.schema.Columns(), nil }

func (a *input) Read(ctx context.Context, to *format.Target, emit func(*rows.Batch) error) error {
	decoder, err := NewDecoder(a.schema, to.Columns, to.Options)
	if err != nil {
		return err
	}
	return a.readRows(ctx, decoder, max(min(a.limits.Workers, int(a.limits.ReadAhead()/workerMemory)), 1), emit)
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
