package bulkload

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	arrow15 "github.com/apache/arrow/go/v15/arrow"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/writer"
)

// Writer stages the rows of one slot. Calls from several goroutines take turns; for parallelism, open more slots.
//
// Columns match by name: exactly, or else ignoring case, spaces and separators. A value may have another type than its
// column if it fits exactly. No write keeps what it was given, so the caller may release or reuse it at once.
// The first error sticks: the attempt is then over, and the slot must be opened again.
type Writer struct {
	engine *engine.Writer
}

// WriteRecord stages an Arrow v15 record.
func (w *Writer) WriteRecord(ctx context.Context, record arrow15.Record) error {
	return w.write(ctx, func(slot *writer.Slot) error { return slot.WriteRecord(ctx, record, rows.Put) })
}

// WriteBatch stages an Arrow v18 record batch.
func (w *Writer) WriteBatch(ctx context.Context, batch arrow.RecordBatch) error {
	return w.write(ctx, func(slot *writer.Slot) error { return slot.WriteBatch(ctx, batch, rows.Put) })
}

// WriteRow stages one row, by column name. Nil is NULL. A time.Time fills a date or a timestamp, a time.Duration a time,
// a string any column that it spells exactly (a decimal, say), a slice a list, and a map a map or a struct.
// A column whose type a load has guessed takes no value that it would alter, such as the string "007" in a long.
func (w *Writer) WriteRow(ctx context.Context, row map[string]any) error {
	return w.write(ctx, func(slot *writer.Slot) error { return slot.WriteRow(ctx, row, rows.Put) })
}

// WriteStructs stages one row for each struct. An exported field fills the column that its `lakeload:"name"` tag or
// else its own name matches; the tag "-" leaves it out. Values are as for WriteRow, and a nil pointer is NULL.
func WriteStructs[T any](ctx context.Context, w *Writer, structs []T) error {
	return w.write(ctx, func(slot *writer.Slot) error { return writer.WriteStructs(ctx, slot, structs, rows.Put) })
}

// DeleteRecord is WriteRecord for rows that delete their keys. In an Upsert, a delete competes with the other rows of
// its key like any row. It needs only the record keys and the OrderBy column.
func (w *Writer) DeleteRecord(ctx context.Context, record arrow15.Record) error {
	return w.write(ctx, func(slot *writer.Slot) error { return slot.WriteRecord(ctx, record, rows.Delete) })
}

// DeleteBatch is WriteBatch for rows that delete their keys.
func (w *Writer) DeleteBatch(ctx context.Context, batch arrow.RecordBatch) error {
	return w.write(ctx, func(slot *writer.Slot) error { return slot.WriteBatch(ctx, batch, rows.Delete) })
}

// DeleteRow is WriteRow for a row that deletes its key.
func (w *Writer) DeleteRow(ctx context.Context, row map[string]any) error {
	return w.write(ctx, func(slot *writer.Slot) error { return slot.WriteRow(ctx, row, rows.Delete) })
}

// DeleteStructs is WriteStructs for rows that delete their keys.
func DeleteStructs[T any](ctx context.Context, w *Writer, structs []T) error {
	return w.write(ctx, func(slot *writer.Slot) error { return writer.WriteStructs(ctx, slot, structs, rows.Delete) })
}

func (w *Writer) write(ctx context.Context, write func(*writer.Slot) error) error {
	return public(w.engine.Write(ctx, write))
}

// Finish makes the staged rows durable and records them as the slot's. They stay invisible until the commit.
// It fails with ErrFenced if the slot was opened again meanwhile. It can be repeated.
func (w *Writer) Finish(ctx context.Context) error { return public(w.engine.Finish(ctx)) }

// Abort gives the attempt up, which leaves the slot unfinished. It does nothing after Finish, so it can be deferred.
func (w *Writer) Abort() { w.engine.Abort() }
