package files

import (
	"cmp"
	"context"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/format/text"
)

func (s *files) Read(ctx context.Context, slot int, emit func(*rows.Batch) error) error {
	if slot < 0 || slot >= len(s.slots) || s.formats == nil {
		return fault.New(fault.Internal, "slot %d was not planned and discovered", slot)
	}
	for rest := s.slots[slot]; len(rest) > 0; {
		end := slices.IndexFunc(rest, func(f *file) bool { return f.format != rest[0].format })
		if end < 0 {
			end = len(rest)
		}
		if err := s.readRun(ctx, rest[:end], emit); err != nil {
			return s.advise(ctx, err)
		}
		rest = rest[end:]
	}
	return nil
}

// readRun reads files of one format. A file that changed explains whatever else went wrong, so that is reported first.
func (s *files) readRun(ctx context.Context, run []*file, emit func(*rows.Batch) error) (err error) {
	meters := make([]meter, len(run))
	inputs := make([]format.File, len(run))
	for i, f := range run {
		meters[i].advance = s.env.Advance
		meters[i].left.Store(f.size)
		if s.env.Overwrite && !f.summed {
			meters[i].sum = &runningSum{size: f.size}
		}
		inputs[i] = s.input(f, &meters[i])
	}
	if reader := s.formats[run[0].format]; reader != nil {
		filler := s.added.filler()
		err = reader.Read(ctx, inputs, s.columns, func(i int, batch *rows.Batch) error {
			if !run[i].format.isText() {
				if err := s.checkRowSizes(batch); err != nil {
					return err
				}
			}
			filled, err := filler.fill(run[i], batch)
			if err != nil {
				return err
			}
			return emit(filled)
		})
	}
	if err == nil && s.env.Overwrite {
		err = s.finishSums(ctx, run, meters)
	}
	if changed := s.each(ctx, run, (*file).checkUnchanged); changed != nil && (err == nil || ctx.Err() == nil) {
		return changed
	}
	for i := 0; i < len(run) && err == nil; i++ {
		// A format may stop at its own end mark, but an upload that breaks off after that has failed all the same.
		if _, err = run[i].whole(ctx); run[i].upload == nil {
			meters[i].add(run[i].size)
		}
	}
	return err
}

// checkRowSizes holds rows that have no text to the limit on a record, by the size of their values.
func (s *files) checkRowSizes(batch *rows.Batch) error {
	limit := cmp.Or(s.options.Text.MaxRecordSize, text.DefaultMaxRecordSize)
	if row := batch.FirstLarger(int(limit)); row >= 0 {
		return fault.New(fault.Limit, "the row is larger than the limit of %s", humanize.IBytes(uint64(limit))).
			At(batch.Origin.Place(row)).WithHint("raise --max-record-size")
	}
	return nil
}
