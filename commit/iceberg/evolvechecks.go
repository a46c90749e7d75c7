package iceberg

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// checkBound refuses columns with which other engines could not open the table.
//
// Java binds every partition spec and sort order that a table ever had to its current schema, and none can be removed.
// So a field that one names can neither go nor get a new id. It is retyped under its own id, and no old file stays.
func (e *evolution) checkBound(columns schema.Schema) error {
	t, bound := e.before, e.before.boundFields()
	identifiers, after := t.CurrentSchema().Identifiers(), fieldsByID(columns)
	var err error
	t.columns.Walk(func(path string, field *schema.Field) {
		isSource := func(f partition.Field) bool { return f.SourceID == field.ID }
		switch now := after[field.ID]; {
		case now == nil && slices.ContainsFunc(bound, isSource):
			err = errBound("the table is or was partitioned or sorted by column %q, so other engines could not open it without", path).
				WithHint("keep the column, or load the rows into a new table")
		case now != nil && field.Required && !now.Required && holdsAny(*field, identifiers):
			err = errBound("column %q is or holds one of the table's identifier fields, which cannot be NULL", path).
				WithHint("change the identifier fields with the engine that set them")
		case slices.Contains(identifiers, field.ID) && (now == nil || now.Type.Kind.Nested() || now.Type.Kind == schema.Float || now.Type.Kind == schema.Double):
			err = errBound("column %q is one of the table's identifier fields, which cannot be dropped, nested or floating-point", path).
				WithHint("make it a decimal or a string, or change the identifier fields with the engine that set them")
		}
	})
	for _, r := range e.retypes {
		for _, field := range bound {
			if field.SourceID != r.id {
				continue
			}
			r.keepsID = true
			if _, unfit := field.ResultType(columns); unfit != nil {
				err = errBound("the table is or was partitioned or sorted by %s of column %q, which therefore cannot become %s", field.Transform, r.path, r.to).
					WithHint("%s", boundHint(field.Transform, r))
			}
		}
	}
	return err
}

// boundFields returns the fields of every partition spec and sort order that the table has had.
func (t *table) boundFields() []partition.Field {
	bound := t.SortFields()
	for _, spec := range t.Specs {
		bound = append(bound, spec.Fields...)
	}
	return bound
}

func errBound(format string, args ...any) *fault.Error {
	return fault.New(fault.Refused, format, args...)
}

func boundHint(transform string, r *retype) string {
	if r.to.Kind == schema.Double && (strings.HasPrefix(transform, "bucket") || strings.HasPrefix(transform, "truncate")) {
		return "make it a decimal instead, in a load with --evolve --type " + shell.Join(r.path+"=decimal(38,9)")
	}
	if r.from.Kind == schema.String {
		return "keep it as text, in a load with --type " + shell.Join(r.path+"=string")
	}
	return "load the rows into a new table"
}

// checkOthers stops a load from taking a column's values away from other engines. Our rollback brings the old field back
// with the old files. Their rollbacks, tags and branches would show the old files under the new schema.
//
// A field without values has nothing to lose. An OVERWRITE of the whole table is meant to lose the old rows, and goes
// ahead unless a tag or a branch keeps them.
func (l *lake) checkOthers(ctx context.Context, e *evolution, c *conversion, replacing bool) error {
	if len(e.retypes) == 0 {
		return nil
	}
	t, reason := e.before, e.before.otherEngines()
	var kept []*metadata.Snapshot
	for _, name := range slices.Sorted(maps.Keys(t.Refs)) {
		if ref := t.Refs[name]; name != metadata.Main {
			reason, kept = fmt.Sprintf("the %s %q", ref.Type, name), append(kept, t.Snapshot(ref.SnapshotID))
		}
	}
	if reason != "" && !replacing {
		kept = append(kept, t.Head())
	}
	for _, snapshot := range slices.DeleteFunc(kept, func(s *metadata.Snapshot) bool { return s == nil }) {
		_, then, err := l.asOf(t, formatID(snapshot.ID))
		if err != nil {
			return err
		}
		switch r, err := c.firstFilled(ctx, e, then, snapshot); {
		case err != nil:
			return err
		case r != nil && r.presumedEmpty && snapshot == t.Head() && !replacing:
			return e.errNotEmpty(r)
		case r != nil:
			return e.errShared(r, reason, replacing)
		}
	}
	return nil
}

func (e *evolution) errShared(r *retype, reason string, replacing bool) error {
	err := fault.New(fault.Refused, "column %q must change from %s to %s, which takes new files; the table has %s, and "+
		"other engines' rollbacks, tags and branches would not bring the old column back", r.path, r.from, r.to, reason).At(e.before.place())
	if replacing {
		// The old values need not convert for an OVERWRITE, but must for the command.
		return err.WithHint("remove the table's tags and branches, or run `%s`; then load again", e.retypeCommand(r.path, r.to))
	}
	return err.WithHint("to go ahead, run `%s`, then load again", e.retypeCommand(r.path, r.to))
}

// otherEngines names a sign, among the snapshots that have not expired, that another engine changes the table.
func (t *table) otherEngines() string {
	current := map[int64]bool{}
	for ancestor := range t.Ancestry(t.Head()) {
		current[ancestor.ID] = true
	}
	for _, snapshot := range t.Snapshots {
		switch stream := snapshot.Summary[summaryStream]; {
		case stream == "" && snapshot.Summary[summaryAction] == "":
			return "commits of another engine"
		case stream != "" && !current[snapshot.ID] && !t.markedUndone(stream) && t.lost(snapshot.ID, snapshot.Sequence):
			return "been rolled back by another engine"
		}
	}
	return ""
}

// checkHeadReadable refuses a table that another engine has taken back past a retype, which leaves the new schema in
// force. The column then looks empty, and whatever copied those files would lose its values for good.
func (t *table) checkHeadReadable() (err error) {
	head := t.Head()
	if head == nil || head.SchemaID == nil || *head.SchemaID == t.CurrentSchemaID || t.Schema(*head.SchemaID) == nil {
		return nil
	}
	then, err := t.Schema(*head.SchemaID).Columns()
	ids, now := t.lineage(), map[int]*schema.Field{}
	t.columns.Walk(func(_ string, field *schema.Field) { now[ids.first(field.ID)] = field })
	then.Walk(func(path string, old *schema.Field) {
		if field := now[ids.first(old.ID)]; field != nil && (field.ID != old.ID || ownType(field.Type) != ownType(old.Type) && !old.Type.WidensTo(field.Type)) {
			err = fault.New(fault.Refused, "another engine took the table back to before column %q changed from %s to %s, but left the new column in its place",
				path, old.Type, field.Type).At(t.place()).
				WithHint("bring the old column back with `%s`", shell.Join("loader", "table", "rollback", t.name.String(), "--to", formatID(head.ID)))
		}
	})
	return err
}

func (e *evolution) retypeCommand(path string, to schema.Type) string {
	return shell.Join("loader", "table", "alter", e.before.name.String(), "--retype", path+"="+to.String())
}

func (e *evolution) errNotEmpty(r *retype) error {
	err := mismatch("column %q was to become %s since it had never held a value, but it holds one", r.path, r.to).At(e.before.place())
	if !fieldsByID(e.before.withOrigins())[r.id].Origin.Untyped {
		return err.WithHint(loadAgain)
	}
	return err.WithHint("keep it as text with `%s`, or convert its values with `%s`; then load again",
		e.retypeCommand(r.path, r.from), e.retypeCommand(r.path, r.to))
}

func holdsAny(field schema.Field, ids []int) bool {
	parts := fieldsByID(schema.Schema{field})
	return slices.ContainsFunc(ids, func(id int) bool { return parts[id] != nil })
}
