package load

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// checkReplaced makes sure that the file column finds the earlier rows of each changed file. It may have been renamed, or
// dropped and added again. A file that it does not name has no rows only if it names the file of every row.
func (r *run) checkReplaced(ctx context.Context, table *commit.Table) error {
	if len(r.plan.ReplaceValues) == 0 || table == nil {
		return nil
	}
	unseen := map[string]bool{}
	for _, address := range r.plan.ReplaceValues {
		unseen[address] = true
	}
	index, err := schema.Naming{Keep: true}.Matcher(table.Schema).Find(r.plan.ReplaceColumn)
	unnamed := index < 0 || table.Schema[index].Type.Kind != schema.String
	if err == nil && !unnamed {
		selection := rows.Selection{Columns: []int{table.Schema[index].ID}}
		err = r.client.Scan(ctx, r.options.Table, selection, func(schema.Schema) error { return nil }, func(batch *rows.Batch) error {
			for row, files := 0, batch.Columns[0]; row < batch.Len; row++ {
				if files.IsNull(row) || !bytes.ContainsRune(files.Bytes(row), '/') {
					unnamed = true
				} else if unseen[string(files.Bytes(row))] {
					delete(unseen, string(files.Bytes(row)))
				}
			}
			if len(unseen) == 0 {
				return errSeenEnough
			}
			return nil
		})
	}
	if errors.Is(err, errSeenEnough) {
		return nil
	}
	if err != nil || !unnamed {
		return err
	}
	lost := r.plan.ReplaceValues[slices.IndexFunc(r.plan.ReplaceValues, func(address string) bool { return unseen[address] })]
	return fault.New(fault.BadInput, "the file has changed, but no row names it in a column %q, so its rows cannot be found", r.plan.ReplaceColumn).At(lost).
		WithHint("if the column was renamed, give --file-column its new name; to start again, load all of the table's files with --mode overwrite --evolve")
}
