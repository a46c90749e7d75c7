package writer

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	arrow15 "github.com/apache/arrow/go/v15/arrow"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
)

func (s *slotWriter) WriteRecord(ctx context.Context, record arrow15.Record, how Rows) error {
	return s.guard(ctx, func() error {
		if record == nil {
			return errNilRecord()
		}
		wrapped, err := convert.WrapV15(record)
		if err != nil {
			return err
		}
		return s.writeArrow(ctx, wrapped, how)
	})
}

func (s *slotWriter) WriteBatch(ctx context.Context, record arrow.RecordBatch, how Rows) error {
	return s.guard(ctx, func() error {
		if record == nil {
			return errNilRecord()
		}
		return s.writeArrow(ctx, record, how)
	})
}

func errNilRecord() error { return fault.New(fault.Usage, "the Arrow record is nil") }

func (s *slotWriter) writeArrow(ctx context.Context, record arrow.RecordBatch, how Rows) (err error) {
	if s.arrow == nil || !s.arrow.Reads(record.Schema()) {
		if s.arrow, err = convert.NewArrow(record.Schema(), s.config.Spec.Schema, s.convertOptions()); err != nil {
			return err
		}
	}
	return s.arrow.Convert(record, func(batch *rows.Batch) error { return s.write(ctx, s.marked(batch, how), wholeInput) })
}

func (s *slotWriter) WriteRow(ctx context.Context, row map[string]any, how Rows) error {
	return s.guard(ctx, func() error {
		batch, err := s.goValues().Row(row)
		if err != nil {
			return err
		}
		batch.Origin = GoOrigin[map[string]any]{row}
		return s.write(ctx, s.marked(batch, how), oneRow)
	})
}

func (s *slotWriter) WriteValues(ctx context.Context, values Values, how Rows) error {
	return s.guard(ctx, func() error {
		return values(s.goValues(), func(batch *rows.Batch) error { return s.write(ctx, s.marked(batch, how), wholeInput) })
	})
}

func (s *slotWriter) convertOptions() convert.Options {
	return convert.Options{TruncateNanos: s.config.TruncateNanos}
}

func (s *slotWriter) goValues() *convert.Values {
	if s.values == nil {
		s.values = convert.NewValues(s.config.Spec.Schema, s.convertOptions())
	}
	return s.values
}

func (s *slotWriter) marked(batch *rows.Batch, how Rows) *rows.Batch {
	if how.Mark != rows.Put {
		s.marks = s.marks[:0]
		for range batch.Len {
			s.marks = append(s.marks, how.Mark)
		}
		batch.Marks = s.marks
	}
	return batch
}
