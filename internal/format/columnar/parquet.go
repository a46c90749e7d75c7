package columnar

import (
	"context"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/parquet/decode"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/staging"
)

// NewParquet returns the format of Parquet files.
func NewParquet(env source.Env) source.Format {
	series := new(decode.Series)
	return newFormat(env, func(ctx context.Context, env source.Env, file source.File, reserve func(int64) error) (input, error) {
		object, err := file.OpenAt(ctx)
		return &parquetInput{Object: object, name: file.Name, series: series, limits: env.Limits, reserve: reserve}, err
	})
}

type parquetInput struct {
	staging.Object
	name    string
	series  *decode.Series
	limits  *resource.Limits
	reserve func(int64) error
	file    *decode.File
}

// parquetPlan is how files with the schema of one file are read into a target.
type parquetPlan struct {
	file   *decode.File
	picks  []decode.Pick
	caster *convert.Caster
}

func (p *parquetInput) open() (err error) {
	if p.file == nil {
		p.file, err = p.series.Open(p.name, p, p.Size())
	}
	return err
}

func (p *parquetInput) columns(toRead bool) (schema.Schema, error) {
	if !toRead {
		return p.series.Schema(p.name, p, p.Size())
	}
	if err := p.open(); err != nil {
		return nil, err
	}
	return p.file.Schema(), nil
}

func (p *parquetInput) read(ctx context.Context, to *target, emit func(*rows.Batch) error) error {
	if err := p.open(); err != nil {
		return err
	}
	file := p.file
	plan, err := to.planParquet(file)
	if err != nil {
		return err
	}
	if err := p.reserve(max(p.Size(), file.UncompressedSize())); err != nil {
		return err
	}
	options := decode.Options{
		Columns: plan.picks, TruncateNanos: to.options.TruncateNanos, Workers: p.limits.Workers, ReadAhead: p.limits.ReadAhead() / 2,
		Limits: p.limits,
	}
	return file.Read(ctx, options, func(batch *rows.Batch, _ int64) error { return emit(plan.caster.Batch(batch)) })
}

func (to *target) planParquet(file *decode.File) (plan *parquetPlan, err error) {
	if last := to.lastParquet.Load(); last != nil && last.file.SameSchema(file) {
		return last, nil
	}
	plan = &parquetPlan{file: file, picks: file.All()}
	from := file.Schema().Clone()
	settleZones(plan.picks, from, to.columns, to.options.Naming)
	if plan.caster, err = convert.NewCaster(from, to.columns, to.options); err != nil {
		return nil, err
	}
	to.lastParquet.Store(plan)
	return plan, nil
}

// settleZones lets the table say whether a timestamp has a zone where the file cannot. It changes picks and from alike.
func settleZones(picks []decode.Pick, from, to schema.Schema, naming schema.Naming) {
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
			settleZones(pick.Parts, field.Type.Fields, wanted.Fields, naming.Nested())
			pick.Type = field.Type
		}
	}
}
