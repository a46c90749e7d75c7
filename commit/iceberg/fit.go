package iceberg

import (
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// fit says how a stream's columns meet those of its table, which a rival may have changed or created meanwhile.
type fit struct {
	// columns are the table's after the commit.
	columns schema.Schema
	// staged are the stream's columns with the ids in its files, and with the table's names and types.
	staged schema.Schema
	// ids maps each id in the staged files to the table's.
	ids map[int]int
}

// fitter holds what is the same at every depth of the schemas.
type fitter struct {
	ids map[int]int
	// known are the ids that the table had when the stream began. They are matched by id, and the others by name.
	known map[int]bool
	// rival says that the table is not the one that the stream planned, so that it may not be changed.
	rival bool
	// lastTaken is the table's last field id, and lastGiven also counts those of the stream.
	lastTaken, lastGiven int
}

func fitSchema(spec *commit.Spec, t *table) (*fit, error) {
	f := &fitter{
		ids: map[int]int{}, known: map[int]bool{}, rival: t.UUID != spec.Table.UUID,
		lastTaken: t.LastColumnID, lastGiven: max(t.LastColumnID, spec.Schema.MaxID()),
	}
	if !f.rival {
		spec.Table.Schema.Walk(func(_ string, field *schema.Field) { f.known[field.ID] = true })
	}
	staged := spec.Schema.Clone()
	columns, err := f.fitFields(staged, t.columns.Clone(), "")
	if err != nil {
		cause := "the table changed since the stream began"
		if f.rival {
			cause = "another writer created the table first"
		}
		return nil, fault.New(fault.SchemaMismatch, "%s, and %s", cause, err.Message).At(t.place()).WithHint(loadAgain)
	}
	before := t.columns
	if spec.Create && !f.rival {
		before = nil
	}
	if err := metadata.CheckNames(before, columns, t.Specs); err != nil {
		return nil, fault.From(err).At(t.place())
	}
	return &fit{columns: columns, staged: staged, ids: f.ids}, nil
}

func mismatch(format string, args ...any) *fault.Error {
	return fault.New(fault.SchemaMismatch, format, args...)
}

// fitFields changes both lists in place, and returns the table's with the fields that it gains.
func (f *fitter) fitFields(staged, columns schema.Schema, prefix string) (schema.Schema, *fault.Error) {
	index, matched, before := indexFields(columns), make([]bool, len(columns)), len(columns)
	for i := range staged {
		field, path := &staged[i], prefix+staged[i].Name
		position, found := index.find(field, f.known[field.ID])
		switch {
		case found && matched[position]:
			return nil, mismatch("two of the stream's columns now mean %q", prefix+columns[position].Name)
		case found:
			matched[position] = true
			if err := f.fitField(field, &columns[position], path); err != nil {
				return nil, err
			}
		case f.known[field.ID] || f.rival:
			return nil, mismatch("it has no column %q", path)
		default:
			columns = append(columns, f.newField(*field))
		}
	}
	for i, column := range columns[:before] {
		if column.Required && !matched[i] {
			return nil, mismatch("it requires column %q, which the stream lacks", prefix+column.Name)
		}
	}
	return columns, nil
}

func (f *fitter) fitField(staged, column *schema.Field, path string) *fault.Error {
	f.ids[staged.ID], staged.Name = column.ID, column.Name
	var err *fault.Error
	switch from, to := &staged.Type, &column.Type; {
	case column.Required && !staged.Required:
		err = mismatch("its column %q is required, while the stream's may be NULL", path)
	case from.Kind == to.Kind && to.Kind == schema.Struct:
		to.Fields, err = f.fitFields(from.Fields, to.Fields, path+".")
	case from.Kind == to.Kind && to.Kind.Nested():
		for i := 0; i < len(to.Fields) && err == nil; i++ {
			err = f.fitField(&from.Fields[i], &to.Fields[i], path+"."+to.Fields[i].Name)
		}
	case from.Equal(*to), from.WidensTo(*to):
		*from = *to
	case to.WidensTo(*from) && !f.rival:
		*to = *from
	default:
		err = mismatch("its column %q is %s, while the stream's is %s", path, *to, *from)
	}
	return err
}

// newField keeps the ids in the staged files unless a rival has taken them. It is optional, since older rows lack it.
func (f *fitter) newField(staged schema.Field) schema.Field {
	added := schema.Schema{staged}.Clone()
	added.Walk(func(_ string, field *schema.Field) {
		stagedID := field.ID
		if stagedID <= f.lastTaken {
			f.lastGiven++
			field.ID = f.lastGiven
		}
		f.ids[stagedID] = field.ID
	})
	added[0].Required = false
	return added[0]
}

// fieldIndex finds the position of a struct's field.
type fieldIndex struct {
	byID             map[int]int
	byName, byFolded map[string]int
}

func indexFields(fields schema.Schema) fieldIndex {
	index := fieldIndex{byID: map[int]int{}, byName: map[string]int{}, byFolded: map[string]int{}}
	for i, field := range fields {
		index.byID[field.ID], index.byName[field.Name], index.byFolded[strings.ToLower(field.Name)] = i, i, i
	}
	return index
}

func (x fieldIndex) find(field *schema.Field, byID bool) (position int, found bool) {
	if byID {
		position, found = x.byID[field.ID]
	} else if position, found = x.byName[field.Name]; !found {
		position, found = x.byFolded[strings.ToLower(field.Name)]
	}
	return position, found
}

// renumbered reports whether any id in the staged files is not the table's.
func (f *fit) renumbered() bool {
	for staged, inTable := range f.ids {
		if staged != inTable {
			return true
		}
	}
	return false
}

// mapped returns the stream's columns with the table's ids.
func (f *fit) mapped() schema.Schema {
	mapped := f.staged.Clone()
	mapped.Walk(func(_ string, field *schema.Field) { field.ID = f.ids[field.ID] })
	return mapped
}
