package writer

import (
	"context"
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
)

// checkWithTarget adds the rows with a value that the target would refuse to the bad ones of a checked batch.
func (s *Slot) checkWithTarget(ctx context.Context, batch *rows.Batch, scope scope) error {
	if s.config.CheckValues == nil {
		return nil
	}
	// A round trip for each single row is worth it only if it could save the load.
	refused, err := s.config.CheckValues(ctx, batch, scope != oneRow || s.config.MaxBadRows > 0)
	owned := map[int]bool{}
	for _, bad := range refused {
		i := s.config.Spec.Schema.Index(bad.Column)
		if mark := batch.Mark(bad.Row); mark == rows.Put || s.rules.columns[i].needs(mark) || s.config.Spec.SoftDelete != 0 {
			batch.Bad = append(batch.Bad, bad)
			continue
		}
		// A delete does not store the value, and must not be lost for it.
		if !owned[i] {
			own := *batch.Columns[i]
			own.Null = slices.Clone(own.Null)
			batch.Columns[i], owned[i] = &own, true
		}
		batch.Columns[i].SetNull(bad.Row)
	}
	sortBad(batch)
	return err
}
