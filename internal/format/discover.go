package format

import (
	"context"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/parallel"
)

// Discover reads every file's schema, unless a sample of many files has only one. Read then checks the others against it.
func (f *typed) Discover(ctx context.Context, files []File, request source.Request) ([]schema.Input, error) {
	f.options = convert.Options{Naming: request.Naming, TruncateNanos: request.TruncateNanos, LikeText: true, Zone: f.env.Zone, Row: f.env.Limits.Row()}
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
	columns, err := in.Columns(false)
	if err != nil {
		return nil, locate(err, file)
	}
	return columns, nil
}
