package iceberg

import (
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// fit says how a stream's columns meet those of its table, which a rival may have changed or created meanwhile.
type fit struct {
	// columns are the table's after the commit, with their origins. A retyped field keeps its id until renumber.
	columns schema.Schema
	// staged are the stream's columns with the ids in its files, and with the table's names. They have the table's types
	// too, unless they are converted.
	staged schema.Schema
	// ids maps each id in the staged files to the table's.
	ids map[int]int
	// converted has the ids in the staged files of the fields whose values must be converted to the table's type.
	converted map[int]bool
	// presumedEmpty has the table's fields that get a type only because they are thought to have no value.
	presumedEmpty map[int]bool
	// newlyHashed has the paths of the table's fields that the stream starts to hash, by id.
	newlyHashed map[int]string
}

// fitter compares three schemas: the table's when the stream began, the stream's, and the table's now.
type fitter struct {
	fit
	// known are the fields that the table had when the stream began. They are matched by id, and the others by name.
	known   map[int]*schema.Field
	lineage lineage
	// rival says that the table is not the one that the stream planned, so that it gains no column and no type grows.
	rival bool
	// altering says that there are no staged rows, and that a known field which is left out is dropped.
	altering bool
	// replacing says that none of the table's rows stays.
	replacing bool
	// lastTaken is the table's last field id, and lastGiven also counts those of the stream.
	lastTaken, lastGiven int
}

func newFitter(found *commit.Table, wanted schema.Schema, t *table) *fitter {
	f := &fitter{
		fit:   fit{staged: wanted.Clone(), ids: map[int]int{}, converted: map[int]bool{}, presumedEmpty: map[int]bool{}, newlyHashed: map[int]string{}},
		known: map[int]*schema.Field{}, lineage: t.lineage(), rival: t.UUID != found.UUID,
		lastTaken: t.LastColumnID, lastGiven: max(t.LastColumnID, wanted.MaxID()),
	}
	if !f.rival {
		f.known = fieldsByID(found.Schema)
	}
	return f
}

func fieldsByID(columns schema.Schema) map[int]*schema.Field {
	fields := map[int]*schema.Field{}
	columns.Walk(func(_ string, field *schema.Field) { fields[field.ID] = field })
	return fields
}

// fitSchema fits a stream. filled has the ids of the fields that its files are known to have values for.
func fitSchema(spec *commit.Spec, filled map[int]bool, t *table) (*fit, error) {
	f := newFitter(&spec.Table, spec.Schema, t)
	f.replacing = spec.ReplacesTable()
	f.staged.Walk(func(_ string, field *schema.Field) { field.Origin.Untyped = field.Origin.Untyped && !filled[field.ID] })
	var err *fault.Error
	if f.columns, err = f.fitFields(f.staged, t.withOrigins(), ""); err == nil {
		err = f.checkRoles(spec, t)
	}
	if err != nil {
		cause := "the table changed since the stream began"
		if f.rival {
			cause = "another writer created the table first"
		}
		return nil, mismatch("%s, and %s", cause, err.Message).At(t.place()).WithHint(loadAgain)
	}
	return &f.fit, nil
}

func fitAlteration(change commit.Alteration, t *table) (*fit, error) {
	wanted := change.Schema.AssignIDs(max(change.Table.LastFieldID, change.Schema.MaxID()))
	f := newFitter(&change.Table, wanted, t)
	f.altering = true
	var err *fault.Error
	if f.columns, err = f.fitFields(f.staged, t.withOrigins(), ""); err != nil {
		return nil, mismatch("the table changed meanwhile, and %s", err.Message).At(t.place()).WithHint("run the command again")
	}
	return &f.fit, nil
}

func mismatch(format string, args ...any) *fault.Error {
	return fault.New(fault.SchemaMismatch, format, args...)
}

// fitFields changes both lists in place, and returns the table's with the fields that it gains. The known fields go
// first, since a new one may take a name that they give up.
func (f *fitter) fitFields(staged, columns schema.Schema, prefix string) (schema.Schema, *fault.Error) {
	positions, matched := make(map[int]int, len(columns)), map[int]bool{}
	for i, column := range columns {
		positions[f.lineage.first(column.ID)] = i
	}
	for i := range staged {
		field := &staged[i]
		if f.known[field.ID] == nil {
			continue
		}
		position, found := positions[f.lineage.first(field.ID)]
		if !found {
			return nil, mismatch("it has no column %q", prefix+field.Name)
		}
		matched[columns[position].ID] = true
		if err := f.fitField(field, &columns[position], prefix); err != nil {
			return nil, err
		}
	}
	if f.altering {
		columns = slices.DeleteFunc(columns, func(column schema.Field) bool { return f.known[column.ID] != nil && !matched[column.ID] })
	}
	return f.fitNewFields(staged, columns, matched, prefix)
}

func (f *fitter) fitNewFields(staged, columns schema.Schema, matched map[int]bool, prefix string) (schema.Schema, *fault.Error) {
	byName, byFolded := make(map[string]int, len(columns)), make(map[string]int, len(columns))
	for i, column := range columns {
		byName[column.Name], byFolded[strings.ToLower(column.Name)] = i, i
	}
	for i := range staged {
		field := &staged[i]
		if f.known[field.ID] != nil {
			continue
		}
		position, found := byName[field.Name]
		if !found {
			position, found = byFolded[strings.ToLower(field.Name)]
		}
		switch {
		case found && matched[columns[position].ID]:
			return nil, mismatch("two of the stream's columns now mean %q", prefix+columns[position].Name)
		case found:
			matched[columns[position].ID] = true
			if err := f.fitField(field, &columns[position], prefix); err != nil {
				return nil, err
			}
		case f.rival:
			return nil, mismatch("it has no column %q", prefix+field.Name)
		default:
			// It is optional, since older rows lack it.
			added := f.newFields(schema.Schema{*field})[0]
			added.Required = false
			columns = append(columns, added)
		}
	}
	for _, column := range columns {
		if column.Required && !matched[column.ID] && !f.altering {
			return nil, mismatch("it requires column %q, which the stream lacks", prefix+column.Name)
		}
	}
	return columns, nil
}

func (f *fitter) fitField(staged, column *schema.Field, prefix string) (err *fault.Error) {
	known := f.known[staged.ID]
	if known != nil && staged.Name != known.Name {
		if column.Name != known.Name && column.Name != staged.Name {
			return mismatch("its column %q was renamed to %q", prefix+known.Name, prefix+column.Name)
		}
		column.Name = staged.Name
	}
	if f.altering && known != nil && known.Required && !staged.Required {
		column.Required = false
	}
	f.ids[staged.ID], staged.Name = column.ID, column.Name
	path, origin := prefix+column.Name, mergedOrigin(staged, known, column)
	if err := f.fitHashed(staged, known, column, path); err != nil {
		return err
	}
	switch from, to := &staged.Type, &column.Type; {
	case staged.Origin.Clashes(column.Origin):
		err = mismatch("its column %q holds the input's %q, and not %q", path, column.Origin.InputName, staged.Origin.InputName)
	case column.Required && !staged.Required && !f.altering:
		err = mismatch("its column %q is required, while the stream's may be NULL", path)
	case from.Kind == to.Kind && to.Kind == schema.Struct:
		to.Fields, err = f.fitFields(from.Fields, to.Fields, path+".")
	case from.Kind == to.Kind && to.Kind.Nested():
		for i := 0; i < len(to.Fields) && err == nil; i++ {
			err = f.fitField(&from.Fields[i], &to.Fields[i], path+".")
		}
	case !from.Equal(*to):
		err = f.fitType(staged, known, column, path)
	}
	column.Origin = origin
	return err
}

// newFields returns a copy that keeps the ids in the staged files, unless the table has used them.
func (f *fitter) newFields(staged schema.Schema) schema.Schema {
	added := staged.Clone()
	added.Walk(func(_ string, field *schema.Field) {
		stagedID := field.ID
		if stagedID <= f.lastTaken {
			f.lastGiven++
			field.ID = f.lastGiven
		}
		f.ids[stagedID] = field.ID
	})
	return added
}

// renumber gives retyped fields their new ids.
func (f *fit) renumber(newIDs map[int]int) {
	f.columns = renumbered(f.columns, newIDs)
	for staged, inTable := range f.ids {
		if id, found := newIDs[inTable]; found {
			f.ids[staged] = id
		}
	}
}

// renumbered returns a copy in which the fields that are in ids have the ids that it gives.
func renumbered(columns schema.Schema, ids map[int]int) schema.Schema {
	columns = columns.Clone()
	columns.Walk(func(_ string, field *schema.Field) {
		if id, found := ids[field.ID]; found {
			field.ID = id
		}
	})
	return columns
}

// asStaged reports whether the staged files have the table's ids, and types that it can read.
func (f *fit) asStaged() bool {
	for staged, inTable := range f.ids {
		if staged != inTable {
			return false
		}
	}
	return len(f.converted) == 0
}

// mapped returns the stream's columns with the table's ids and types.
func (f *fit) mapped() schema.Schema {
	mapped := f.staged.Clone()
	f.mapFields(mapped, fieldsByID(f.columns))
	return mapped
}

func (f *fit) mapFields(fields schema.Schema, inTable map[int]*schema.Field) {
	for i, staged := range fields {
		if fields[i].ID = f.ids[staged.ID]; f.converted[staged.ID] {
			fields[i].Type = inTable[fields[i].ID].Type
		} else {
			f.mapFields(staged.Type.Fields, inTable)
		}
	}
}
