package merge

import (
	"context"
	"slices"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/parallel"
)

// mayLackRequired reports whether a staged file's statistics leave room for a NULL in a required column.
// Writers allow one in a delete and in a row that need not give the column, since only the match tells whether it is stored.
func (r *roles) mayLackRequired(file *datafile.File) bool {
	for i, field := range r.columns {
		filled := func(stats datafile.Stats) bool { return stats.ID == field.ID && stats.Nulls == 0 }
		if field.Required && i != r.flag && (r.nullKeys || !slices.Contains(r.keys, i)) && !slices.ContainsFunc(file.Columns, filled) {
			return true
		}
	}
	return false
}

// checkRequired refuses a job that would store a NULL in a required column.
func (w *work) checkRequired(ctx context.Context, files tableFiles) error {
	var required []int
	for i, field := range w.columns {
		if field.Required && i != w.flag {
			required = append(required, i)
		}
	}
	r := w.narrow(required...)
	optional := w.stagedColumns(r.columns)
	return parallel.Each(ctx, w.Limits.Workers, w.incomplete, func(ctx context.Context, file numberedFile) error {
		facts, winner := w.facts.Scan(2*file.first, 2*file.end()), w.newHeir(file.first, file.end())
		return w.readStaged(ctx, whole(file, len(w.incomplete)), optional, func(batch *rows.Batch, first uint64) error {
			for facts.Valid() && facts.Key() < 2*(first+uint64(batch.Len)) {
				d := nextDecision(facts, files)
				if w.actionOf(d)&(insert|change) == 0 {
					continue
				}
				row := int(d.number - first)
				if err := winner.moveTo(d, batch, row); err != nil {
					return err
				}
				for i, field := range r.columns {
					if field.Required && winner.takesNull(w.columns.IndexOfID(field.ID), batch.Columns[i].IsNull(row)) {
						return LackingValue(r.keyText(batch, row), field.Name)
					}
				}
			}
			return facts.Err()
		})
	})
}

// LackingValue refuses a row without a value for a required column.
func LackingValue(key, column string) error {
	return fault.New(fault.Refused, "column %q is required, but the new row with the key %s has no value for it", column, key).
		WithHint("a row whose key the table lacks must have every required column")
}
