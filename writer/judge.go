package writer

import (
	"context"

	"github.com/lakeload/lakeload/internal/data/rows"
)

// Judge counts the bad rows that Write would find in a batch, and refuses it if there are more than are tolerated.
// It stages nothing, and its error does not end the slot.
func (s *Slot) Judge(ctx context.Context, batch *rows.Batch, tolerated int64) (bad int64, err error) {
	if err := s.checkMemory(batch); err != nil || batch.Len == 0 {
		return 0, err
	}
	checked, err := s.rules.check(s.withoutGenerated(batch), wholeInput)
	if err == nil {
		err = s.checkWithTarget(ctx, checked, wholeInput)
	}
	if err != nil {
		return 0, err
	}
	if bad = int64(len(checked.Bad)); bad > tolerated {
		last := checked.Bad[tolerated]
		return bad, s.rejects.refuse(placeOf(batch, last.Row), last)
	}
	return bad, nil
}
