package load

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// retyper applies chosen types to the fields that a table has.
type retyper struct {
	request source.Request
	// pending are the changes that the table's values must allow.
	pending []pendingRetype
}

type pendingRetype struct {
	field *schema.Field
	to    schema.Type
}

// declareTypes returns the known columns with the types of --type, and for guessed columns those of --schema, wherever the table
// can take them. Without a table, as for a slot, a type can only be confirmed.
func declareTypes(request source.Request, given schema.Schema) (schema.Schema, error) {
	if len(request.Types) == 0 && len(given) == 0 {
		return request.Known, nil
	}
	known, r := request.Known.Clone(), retyper{request: request}
	matcher := schema.Naming{Keep: true}.Matcher(known)
	for _, column := range given {
		if index, _ := matcher.Find(column.Name); index >= 0 && (known[index].WasGuessed() || known[index].Origin.Inherited && known[index].Type.Equal(column.Type)) {
			r.choose(&known[index], column.Type)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(request.Types)) {
		// checkUsed reports a path that is in doubt or leads nowhere.
		if field, _, _ := request.Naming.Lookup(known, path); field != nil && field.ID != 0 {
			r.choose(field, request.Types[path])
		}
	}
	if len(r.pending) == 0 {
		return known, nil
	}
	asked := make([]schema.Field, len(r.pending))
	for i, change := range r.pending {
		asked[i] = schema.Field{ID: change.field.ID, Type: change.to}
	}
	misfits, err := request.Table.Misfits(asked)
	for _, change := range r.pending {
		if !slices.Contains(misfits, change.field.ID) {
			change.field.Declare(change.to)
		} else if change.field.AwaitsType() {
			change.field.Origin.Untyped, change.field.Origin.Fieldless = false, false
		}
	}
	return known, err
}

func (r *retyper) choose(field *schema.Field, to schema.Type) {
	r.pending = slices.DeleteFunc(r.pending, func(earlier pendingRetype) bool { return earlier.field == field })
	switch table := r.request.Table; {
	case field.Type.Kind == to.Kind && to.Kind.Nested():
		field.Declare(field.Type)
		for _, part := range to.Fields {
			if index := schema.Schema(field.Type.Fields).Index(part.Name); index >= 0 {
				r.choose(&field.Type.Fields[index], part.Type)
			}
		}
	case field.Type.Equal(to):
		// A varchar(3), a jsonb or a smallint widens to the plain type. A domain keeps its rules.
		if field.Declare(to); r.request.Grow && field.NativeBase == "" && (to.Kind == schema.String || to.Kind == schema.Int) {
			field.Native = ""
		}
	case table != nil && (field.AwaitsType() || r.request.Grow && (to.IsWiderThan(field.Type) || table.Replaced())):
		r.pending = append(r.pending, pendingRetype{field, to})
	}
}

// misfits explains the values that a column's type is too narrow for, or would alter.
type misfits struct {
	fields map[string]*schema.Field
	// fixed is the table of a stream that was made before its input was seen, so that no column can change.
	fixed string
	// grows says that --evolve was given, and remeasures that a look at the whole input may yet let a guessed type grow.
	grows, remeasures bool
	// notAsText has, by field id, the columns for which a string is no way on.
	notAsText map[int]*fault.Error
}

func newMisfits(columns schema.Schema) *misfits {
	m := &misfits{fields: map[string]*schema.Field{}}
	columns.Walk(func(path string, field *schema.Field) { m.fields[path] = field })
	return m
}

// check gives the bad rows of a batch their hints. A valid value that a guessed type refuses ends the load, since the guess is at
// fault and not the row.
func (m *misfits) check(batch *rows.Batch) error {
	if len(batch.Bad) > 0 {
		batch.Bad = slices.Clone(batch.Bad)
	}
	for i := range batch.Bad {
		bad := &batch.Bad[i]
		switch field := m.fields[bad.Column]; {
		case field == nil:
		case (field.WasGuessed() || field.ID != 0 && field.Origin.Inherited && (field.Type.Exact || field.Type.Verbatim && bad.Wider == "string")) && bad.Wider != "":
			return m.stop(batch, *bad, field)
		case bad.Wider != "" && bad.Hint == "":
			bad.Hint = "widen the column " + m.retype(bad.Column, bad.Wider)
		case field.WasGuessed() && m.notAsText[field.ID] != nil:
			bad.Hint = cmp.Or(bad.Hint, m.notAsText[field.ID].Hint)
		case field.WasGuessed() && field.Type.Kind != schema.String:
			bad.Hint = cmp.Or(bad.Hint, "if it is text that stands for a missing value, name it with --null") + "; to keep it as text, change the column " + m.retype(bad.Column, "string")
		}
	}
	return nil
}

func (m *misfits) stop(batch *rows.Batch, bad rows.BadRow, field *schema.Field) error {
	if m.remeasures && bad.Wider != "string" {
		return source.ErrGuessWrong
	}
	err := fault.New(fault.SchemaMismatch, "in column %q, %s", bad.Column, bad.Reason)
	if batch.Origin != nil {
		err = err.At(batch.Origin.Place(bad.Row))
	}
	keep := "to convert such values, or treat them as bad rows, confirm its type with --type " + shell.Join(bad.Column+"="+field.Type.String())
	switch {
	case m.fixed != "":
		return err.WithHint("%s; or change the column %s", keep, m.retype(bad.Column, bad.Wider))
	case (m.grows || bad.Wider == "string") && m.notAsText[field.ID] != nil:
		return err.WithHint("%s", m.notAsText[field.ID].Hint)
	case m.grows || bad.Wider == "string":
		return err.WithHint("change the column %s; %s", m.retype(bad.Column, "string"), keep)
	default:
		return err.WithHint("let the column grow with --evolve")
	}
}

func (m *misfits) retype(path, to string) string {
	if m.fixed == "" {
		return "with " + schema.RetypeFlags(path, to)
	}
	return "before the stream is created, with: loader table alter " + shell.Join(m.fixed, "--retype", path+"="+to)
}
