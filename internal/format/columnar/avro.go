package columnar

import (
	"context"
	"io"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/avro"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// avroWorkerMemory is about what one worker of an Avro file holds.
const avroWorkerMemory = 4 << 20

// NewAvro returns the format of Avro object container files.
func NewAvro(env source.Env) source.Format { return newFormat(env, openAvro) }

type avroInput struct {
	io.Closer
	file   *avro.File
	limits *resource.Limits
}

func openAvro(ctx context.Context, env source.Env, file source.File, reserve func(int64) error) (input, error) {
	stream, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	opened, err := avro.Open(reservingReader{stream, reserve})
	if err != nil {
		stream.Close()
		return nil, err
	}
	return &avroInput{Closer: stream, file: opened, limits: env.Limits}, nil
}

func (a *avroInput) columns(bool) (schema.Schema, error) { return a.file.Schema.Columns(), nil }

func (a *avroInput) read(ctx context.Context, to *target, emit func(*rows.Batch) error) error {
	decoder, err := avro.NewDecoder(a.file.Schema, to.columns, to.options)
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
