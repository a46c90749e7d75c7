package format

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// Input is one open file of a typed format.
type Input interface {
	// Columns returns the file's own names and types. toRead says that Read will follow.
	Columns(toRead bool) (schema.Schema, error)
	Read(ctx context.Context, to *Target, emit func(*rows.Batch) error) error
	Close() error
}

// Target is what a file is read into.
type Target struct {
	Columns schema.Schema
	Options convert.Options
}

// Opener opens a file. Its Input calls reserve before it takes more memory.
type Opener func(ctx context.Context, env source.Env, file File, reserve func(bytes int64) error) (Input, error)

type typed struct {
	env     source.Env
	open    Opener
	options convert.Options
	// assumed is the schema that every file must have, if Discover saw only a sample.
	assumed schema.Schema
}

// NewTyped returns a format whose files carry their own schema, given how to open one of them.
func NewTyped(env source.Env, open Opener) Format {
	if env.Limits == nil {
		env.Limits = resource.New(0, 0, "")
	}
	if env.Note == nil {
		env.Note = func(string) {}
	}
	return &typed{env: env, open: open}
}

// filesAtOnce is more than the workers, since opening a small file is mostly waiting.
func (f *typed) filesAtOnce() int { return 2*f.env.Limits.Workers + 2 }

// Read has several files open at once, each on a goroutine that hands its batches over when its turn comes.
// The goroutines serve all files, since a new one for each would have to grow its stack again.
func (f *typed) Read(ctx context.Context, files []File, columns schema.Schema, emit func(int, *rows.Batch) error) error {
	to, turns := &Target{Columns: columns, Options: f.options}, make([]turn, len(files))
	previous := make(chan struct{})
	close(previous)
	for i := range turns {
		turns[i] = turn{ready: previous, done: make(chan struct{}), allowance: f.env.Limits.ReadAhead() / 4 / int64(f.filesAtOnce())}
		previous = turns[i].done
	}
	group, groupCtx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(f.filesAtOnce(), len(files)) {
		group.Go(func() error {
			for i := int(taken.Add(1)) - 1; i < len(files); i = int(taken.Add(1)) - 1 {
				err := f.readFile(groupCtx, files[i], to, &turns[i], func(batch *rows.Batch) error { return emit(i, batch) })
				if err = turns[i].finish(groupCtx, err); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

func (f *typed) readFile(ctx context.Context, file File, to *Target, t *turn, emit func(*rows.Batch) error) error {
	in, err := f.open(ctx, f.env, file, func(bytes int64) error { return t.reserve(ctx, bytes) })
	if err != nil {
		return locate(err, file)
	}
	defer in.Close()
	if f.assumed != nil {
		if columns, err := in.Columns(true); err != nil {
			return locate(err, file)
		} else if !columns.Equal(f.assumed) {
			return locate(source.ErrGuessWrong, file)
		}
	}
	var emitErr error
	before := int64(0)
	err = in.Read(ctx, to, func(batch *rows.Batch) error {
		batch.Origin = origin{file: file.Name, before: before}
		before += int64(batch.Len)
		if emitErr = t.wait(ctx); emitErr == nil {
			emitErr = emit(batch)
		}
		return emitErr
	})
	if err == nil || emitErr != nil {
		return emitErr
	}
	return locate(err, file)
}

// origin names the rows of a batch by their number in the file, from 1.
type origin struct {
	file   string
	before int64
}

func (o origin) Place(row int) string {
	return fmt.Sprintf("%s, row %d", o.file, o.before+int64(row)+1)
}

func (origin) Text(int) []byte { return nil }

// locate names the file in an error that has no place yet.
func locate(err error, file File) error {
	known, ok := errors.AsType[*fault.Error](err)
	switch {
	case !ok:
		return fmt.Errorf("%s: %w", file.Name, err)
	case known.Location == "":
		return known.At(file.Name)
	default:
		return err
	}
}
