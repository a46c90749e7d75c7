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
	"github.com/lakeload/lakeload/internal/sys/parallel"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// Input is one open file of a typed format.
type Input interface {
	// Columns returns the chosen fields, with the file's own names and types. toRead says that Read will follow.
	Columns(choice *schema.Choice, toRead bool) ([]schema.Chosen, error)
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
		if chosen, err := in.Columns(f.options.Choice, true); err != nil {
			return locate(err, file)
		} else if !schema.FieldsOf(chosen).Equal(f.assumed) {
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

// turn keeps a file's batches behind those of the files before it. Until its turn a file may use an allowance of memory,
// so a small one has its first batch ready by then, and a large one waits.
type turn struct {
	// ready is closed when every earlier file has been handed over, and done when this one has.
	ready, done chan struct{}
	allowance   int64
	spent       atomic.Int64
}

func (t *turn) wait(ctx context.Context) error {
	select {
	case <-t.ready:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// reserve waits for the file's turn if the bytes take it past its allowance. Any goroutine may call it.
func (t *turn) reserve(ctx context.Context, bytes int64) error {
	if t.spent.Add(bytes) <= t.allowance {
		return nil
	}
	return t.wait(ctx)
}

// finish lets a file's error take effect in its turn, so the first fault in the input is the one reported.
func (t *turn) finish(ctx context.Context, readErr error) error {
	if err := t.wait(ctx); err != nil {
		return err
	}
	if readErr == nil {
		close(t.done)
	}
	return readErr
}

// Discover reads every file's schema, unless a sample of many files has only one. Read then checks the others against it.
func (f *typed) Discover(ctx context.Context, files []File, request source.Request) ([]schema.Input, error) {
	f.options = convert.Options{
		Naming: request.Naming, TruncateNanos: request.TruncateNanos, LikeText: true, Zone: f.env.Zone, Row: f.env.Limits.Row(), Choice: request.Choice,
	}
	f.assumed = nil
	if sample := Spread(files); !request.Whole && len(sample) < len(files) {
		if inputs, alike, err := f.schemas(ctx, sample); err == nil && alike && len(inputs) > 0 {
			f.assumed = inputs[0].Columns
			return inputs, nil
		}
	}
	inputs, _, err := f.schemas(ctx, files)
	return inputs, err
}

// schemas leaves out a file that brings no new column or type, so that memory does not grow with the number of files.
func (f *typed) schemas(ctx context.Context, files []File) (inputs []schema.Input, alike bool, err error) {
	var previous schema.Schema
	seen, next, alike := map[string]bool{}, 0, true
	err = parallel.Ordered(ctx, f.filesAtOnce(), 2*f.filesAtOnce(), func(ctx context.Context, submit func(func() (schema.Schema, error)) error) error {
		for _, file := range files {
			if err := submit(func() (schema.Schema, error) { return f.columnsOf(ctx, file) }); err != nil {
				return err
			}
		}
		return nil
	}, func(columns schema.Schema) error {
		if !columns.Equal(previous) {
			before := len(seen)
			for i := range columns {
				seen[columns[i:i+1].String()] = true
			}
			if alike = next == 0; len(seen) > before {
				inputs = append(inputs, schema.Input{Place: files[next].Name, Columns: columns})
			}
		}
		previous, next = columns, next+1
		return nil
	})
	return inputs, alike, err
}

func (f *typed) columnsOf(ctx context.Context, file File) (schema.Schema, error) {
	in, err := f.open(ctx, f.env, file, func(int64) error { return nil })
	if err != nil {
		return nil, locate(err, file)
	}
	defer in.Close()
	chosen, err := in.Columns(f.options.Choice, false)
	if err != nil {
		return nil, locate(err, file)
	}
	return schema.FieldsOf(chosen), nil
}
