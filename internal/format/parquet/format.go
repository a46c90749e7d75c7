// Package parquet reads Parquet files as a load's input. The folders below it decode and encode them.
package parquet

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/format/parquet/decode"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/staging"
)

// Detect recognises a file by its first bytes. A CSV header may start with the same letters.
func Detect(head []byte) bool {
	return bytes.HasPrefix(head, []byte("PAR1")) && (len(head) == 4 || format.HasControl(head))
}

// New returns the format of Parquet files.
func New(env source.Env) format.Format {
	opener, last := new(decode.Opener), new(atomic.Pointer[plan])
	return format.NewTyped(env, func(ctx context.Context, env source.Env, file format.File, reserve func(int64) error) (format.Input, error) {
		object, err := file.OpenAt(ctx)
		return &input{Object: object, name: file.Name, opener: opener, last: last, limits: env.Limits, reserve: reserve}, err
	})
}

type input struct {
	staging.Object
	name   string
	opener *decode.Opener
	// last is the previous file's plan, which the next file of the same schema reuses.
	last    *atomic.Pointer[plan]
	limits  *resource.Limits
	reserve func(int64) error
	file    *decode.File
}

// plan maps the columns of files with one schema to a target.
type plan struct {
	to    *format.Target
	file  *decode.File
	picks []decode.Pick
	// inner leads from each pick to its chosen field, through the structs that are flattened.
	inner  [][]int
	caster *convert.Caster
}

func (p *input) open() (err error) {
	if p.file == nil {
		p.file, err = p.opener.Open(p.name, p, p.Size())
	}
	return err
}

func (p *input) Columns(choice *schema.Choice, toRead bool) (_ []schema.Chosen, err error) {
	var fields schema.Schema
	if !toRead {
		fields, err = p.opener.Schema(p.name, p, p.Size())
	} else if err = p.open(); err == nil {
		fields = p.file.Schema()
	}
	if err != nil {
		return nil, err
	}
	return convert.Choose(choice, fields)
}

func (p *input) Read(ctx context.Context, to *format.Target, emit func(*rows.Batch) error) error {
	if err := p.open(); err != nil {
		return err
	}
	file := p.file
	plan, err := p.plan(to)
	if err != nil {
		return err
	}
	if err := p.reserve(max(p.Size(), file.UncompressedSize())); err != nil {
		return err
	}
	options := decode.Options{
		Columns: plan.picks, TruncateNanos: to.Options.TruncateNanos, Workers: p.limits.Workers, ReadAhead: p.limits.ReadAhead() / 2,
		Limits: p.limits,
	}
	return file.Read(ctx, options, func(batch *rows.Batch, _ int64) error {
		for i, positions := range plan.inner {
			batch.Columns[i] = batch.Columns[i].Inner(positions)
		}
		return emit(plan.caster.Batch(batch))
	})
}

func (p *input) plan(to *format.Target) (made *plan, err error) {
	if last := p.last.Load(); last != nil && last.to == to && last.file.SameSchema(p.file) {
		return last, nil
	}
	chosen, err := convert.Choose(to.Options.Choice, p.file.Schema())
	if err != nil {
		return nil, err
	}
	from, options := schema.FieldsOf(chosen).Clone(), to.Options
	made, options.Choice = &plan{to: to, file: p.file, picks: narrow(p.file.All(), chosen)}, nil
	resolveZones(made.picks, from, to.Columns, options.Naming)
	for i, c := range chosen {
		made.inner = append(made.inner, make([]int, len(c.From)-1))
		for _, position := range slices.Backward(c.From[:len(c.From)-1]) {
			pick := made.picks[i]
			made.picks[i] = decode.Pick{Field: position, Type: schema.StructOf(schema.Field{Type: pick.Type}), Parts: []decode.Pick{pick}}
		}
	}
	if made.caster, err = convert.NewCaster(from, to.Options.MarkHashed(to.Columns), options); err != nil {
		return nil, err
	}
	p.last.Store(made)
	return made, nil
}

// narrow returns the picks of the chosen fields, without the structs that they are flattened out of.
func narrow(all []decode.Pick, chosen []schema.Chosen) []decode.Pick {
	picks := make([]decode.Pick, len(chosen))
	for i, c := range chosen {
		picks[i].Parts = all
		for _, position := range c.From {
			picks[i] = picks[i].Parts[position]
		}
		if c.Parts != nil {
			picks[i].Type, picks[i].Parts = c.Type, narrow(picks[i].Parts, c.Parts)
		}
	}
	return picks
}

// resolveZones lets the table say whether a timestamp has a zone where the file cannot. It changes both picks and from.
func resolveZones(picks []decode.Pick, from, to schema.Schema, naming schema.Naming) {
	var matcher *schema.Matcher
	for i := range picks {
		pick, field := &picks[i], &from[i]
		if !pick.Zoneless && len(pick.Parts) == 0 {
			continue
		}
		if matcher == nil {
			matcher = naming.Matcher(to)
		}
		// A name that does not match is for the caster to report.
		if at, _ := matcher.Find(field.Name); at >= 0 {
			wanted := to[at].Type
			if pick.Zoneless && (wanted.Kind == schema.Timestamp || wanted.Kind == schema.Timestamptz) {
				field.Type = wanted
			}
			resolveZones(pick.Parts, field.Type.Fields, wanted.Fields, naming.Nested())
			pick.Type = field.Type
		}
	}
}
