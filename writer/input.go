package writer

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	arrow15 "github.com/apache/arrow/go/v15/arrow"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
)

// WriteRecord stages an Arrow v15 record, matching its columns by name. Every row gets the mark; only an UPSERT takes deletes.
func (s *Slot) WriteRecord(ctx context.Context, record arrow15.Record, mark rows.Mark) error {
	return s.guard(ctx, func() error {
		if record == nil {
			return errNilRecord()
		}
		wrapped, err := convert.WrapV15(record)
		if err != nil {
			return err
		}
		return s.writeArrow(ctx, wrapped, mark)
	})
}

// WriteBatch is WriteRecord for Arrow v18.
func (s *Slot) WriteBatch(ctx context.Context, record arrow.RecordBatch, mark rows.Mark) error {
	return s.guard(ctx, func() error {
		if record == nil {
			return errNilRecord()
		}
		return s.writeArrow(ctx, record, mark)
	})
}

func errNilRecord() error { return fault.New(fault.Usage, "the Arrow record is nil") }

func (s *Slot) writeArrow(ctx context.Context, record arrow.RecordBatch, mark rows.Mark) (err error) {
	if s.arrow == nil || !s.arrow.Reads(record.Schema()) {
		if s.arrow, err = convert.NewArrow(record.Schema(), s.config.Spec.InputSchema().Unrounded(), s.convertOptions()); err != nil {
			return err
		}
	}
	return s.arrow.Convert(record, func(batch *rows.Batch) error { return s.writeConverted(ctx, batch, mark, wholeInput) })
}

// WriteRow stages one row, given by column name. A nil value is NULL; a column without a key is missing.
func (s *Slot) WriteRow(ctx context.Context, row map[string]any, mark rows.Mark) error {
	return s.guard(ctx, func() error {
		batch, err := s.goValues().Row(row)
		if err != nil {
			return err
		}
		batch.Origin = goOrigin[map[string]any]{row}
		return s.writeConverted(ctx, batch, mark, oneRow)
	})
}

func (s *Slot) convertOptions() convert.Options {
	return convert.Options{TruncateNanos: s.config.TruncateNanos}
}

func (s *Slot) goValues() *convert.Values {
	if s.values == nil {
		s.values = convert.NewValues(s.config.Spec.InputSchema().Unrounded(), s.convertOptions())
	}
	return s.values
}

func (s *Slot) marked(batch *rows.Batch, mark rows.Mark) *rows.Batch {
	if mark != rows.Put {
		s.marks = s.marks[:0]
		for range batch.Len {
			s.marks = append(s.marks, mark)
		}
		batch.Marks = s.marks
	}
	return batch
}

// WriteStructs stages structs, or pointers to them. A field's column is named by its tag, `lakeload:"name"`,
// or else matched by the field's own name; the tag "-" leaves a field out.
func WriteStructs[T any](ctx context.Context, s *Slot, structs []T, mark rows.Mark) error {
	return s.guard(ctx, func() error {
		rest := structs
		return convert.Structs(s.goValues(), structs, func(batch *rows.Batch) error {
			batch.Origin, rest = goOrigin[T](rest), rest[batch.Len:]
			return s.writeConverted(ctx, batch, mark, wholeInput)
		})
	})
}

// goOrigin shows a bad row as the caller gave it, since the batch cannot hold the value at fault.
type goOrigin[T any] []T

func (goOrigin[T]) Place(int) string { return "" }

func (o goOrigin[T]) Text(row int) []byte {
	text, err := json.Marshal(o[row])
	if err != nil {
		return fmt.Appendf(nil, "%+v", o[row])
	}
	return text
}
