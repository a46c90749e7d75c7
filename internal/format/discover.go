package format

import (
	"context"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/parallel"
)

// Discover reads every file's schema, unless a sample of many files has only one. Read then checks the others against it.
func (f *typed) Discover(ctx context.Context, files []File, request source.Request) (schema.Schema, error) {
	f.options = convert.Options{Naming: request.Naming, TruncateNanos: request.TruncateNanos, LikeText: true, Zone: f.env.Zone, Row: f.env.Limits.Row()}
	f.assumed = nil
	if sample := Spread(files); !request.Whole && len(sample) < len(files) {
		if merged, only, err := f.merge(ctx, sample, request); err == nil && only != nil {
			f.assumed = only
			return merged, nil
		}
	}
	merged, _, err := f.merge(ctx, files, request)
	return merged, err
}

// merge also returns the files' own schema, if all have the same.
func (f *typed) merge(ctx context.Context, files []File, request source.Request) (merged, only schema.Schema, err error) {
	merged = request.Known.Clone()
	var previous schema.Schema
	next := 0
	err = parallel.Ordered(ctx, f.filesAtOnce(), 2*f.filesAtOnce(), func(ctx context.Context, submit func(func() (schema.Schema, error)) error) error {
		for _, file := range files {
			if err := submit(func() (schema.Schema, error) { return f.columnsOf(ctx, file) }); err != nil {
				return err
			}
		}
		return nil
	}, func(columns schema.Schema) (err error) {
		if !columns.Equal(previous) {
			if merged, err = request.Include(merged, columns); err != nil {
				return locate(err, files[next])
			}
			if only = nil; next == 0 {
				only = columns
			}
		}
		previous, next = columns, next+1
		return nil
	})
	return merged, only, err
}

func (f *typed) columnsOf(ctx context.Context, file File) (schema.Schema, error) {
	in, err := f.open(ctx, f.env, file, func(int64) error { return nil })
	if err != nil {
		return nil, locate(err, file)
	}
	defer in.Close()
	columns, err := in.Columns(false)
	if err != nil {
		return nil, locate(err, file)
	}
	return columns, nil
}
