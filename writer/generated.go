package writer

import (
	"fmt"

	"github.com/lakeload/lakeload/internal/data/rows"
)

// withoutGenerated drops the columns that the table computes itself, which may follow the stream's in a batch.
func (s *Slot) withoutGenerated(batch *rows.Batch) *rows.Batch {
	stored, generated := len(s.config.Spec.Schema), s.config.Spec.Table.Generated
	if len(generated) == 0 || len(batch.Columns) != stored+len(generated) {
		return batch
	}
	for i, column := range batch.Columns[stored:] {
		if name := generated[i].Name; column != nil && s.config.Note != nil && !s.notedGenerated[name] {
			s.notedGenerated[name] = true
			s.config.Note(fmt.Sprintf("the server generates column %q, so the input's values for it are left out", name))
		}
	}
	trimmed := *batch
	trimmed.Columns = batch.Columns[:stored]
	return &trimmed
}
