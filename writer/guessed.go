package writer

import (
	"context"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// writeConverted stages a Go program's rows. A valid value that a guessed type refuses is no bad row, since the guess is at fault.
func (s *Slot) writeConverted(ctx context.Context, batch *rows.Batch, mark rows.Mark, scope scope) (err error) {
	for _, bad := range batch.Bad {
		if bad.Wider == "" {
			continue
		}
		s.config.Spec.Schema.Walk(func(path string, field *schema.Field) {
			if path == bad.Column && field.WasGuessed() {
				alter := func(to string) string {
					return shell.Join("loader", "table", "alter", s.config.Spec.Table.Name, "--retype", path+"="+to)
				}
				err = fault.New(fault.SchemaMismatch, "in column %q, whose type was guessed, %s", path, bad.Reason).
					WithHint("before the stream is created, change the type with `%s`; to convert such values, or treat them as bad rows, confirm it with `%s`",
						alter(bad.Wider), alter(field.Type.String()))
			}
		})
		if err != nil {
			return err
		}
	}
	return s.write(ctx, s.marked(batch, mark), scope)
}
