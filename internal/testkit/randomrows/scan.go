package randomrows

import (
	"context"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/testkit"
)

// Scanner is a target or a client.
type Scanner interface {
	Scan(ctx context.Context, table string, part rows.Selection, begin func(schema.Schema) error, emit func(*rows.Batch) error) error
}

// Scan reads a table with our own reader, and returns its sorted lines. spell is Lines, or made by Joined.
func Scan(t testing.TB, from Scanner, table, snapshotID string, spell func(...*rows.Batch) []string) (lines []string) {
	t.Helper()
	testkit.Check(t, from.Scan(t.Context(), table, rows.Selection{SnapshotID: snapshotID}, func(schema.Schema) error { return nil }, func(batch *rows.Batch) error {
		lines = append(lines, spell(batch)...)
		return nil
	}))
	return Sorted(lines)
}

// Joined spells each value with a function such as scalar.AppendText, and puts commas between them.
func Joined(appendValue func([]byte, *rows.Column, int) []byte) func(...*rows.Batch) []string {
	return func(batches ...*rows.Batch) (lines []string) {
		for _, batch := range batches {
			for row := range batch.Len {
				var line []byte
				for _, column := range batch.Columns {
					line = append(appendValue(line, column, row), ',')
				}
				lines = append(lines, string(line[:len(line)-1]))
			}
		}
		return lines
	}
}
