package source

import (
	"maps"
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// markEpochs tells the columns that count time since 1970 their unit.
func (r Request) markEpochs(columns schema.Schema) error {
	for _, name := range slices.Sorted(maps.Keys(r.Epochs)) {
		field, path, err := r.Naming.Lookup(columns, name)
		switch {
		case err != nil:
			return err
		case field == nil:
			return fault.New(fault.SchemaMismatch, "--epoch names column %q, which the input does not have", name).WithHint("check its spelling")
		case field.Type.Kind != schema.Timestamptz && field.Type.Kind != schema.Timestamp:
			return fault.New(fault.SchemaMismatch, "--epoch gives times, but column %q is %s", path, field.Type).
				WithHint("load them into a new column with --rename %s --evolve, or load all of the table again with --mode overwrite --evolve",
					shell.Join(name+"="+field.Name+"_time"))
		}
		field.Type.Epoch = r.Epochs[name]
	}
	return nil
}
