package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// evolution takes a table from one set of columns to another.
type evolution struct {
	before, after *table
	updates       []metadata.Update
	changes       []schema.Change

	// retypes are the changes of type for which Iceberg has no promotion.
	retypes []*retype
	// stored are the columns as the old files can be read: after's, but with the old ids and types of retyped fields.
	stored schema.Schema
	// newIDs has the ids that retyped fields get, by their old ones.
	newIDs map[int]int
	// allStale says that no old file can stay, whatever it holds.
	allStale bool
}

// retype is a field whose stored values cannot be read as its new type.
type retype struct {
	path     string
	id       int
	from, to schema.Type
	// keepsID says that a partition spec or a sort order names the field (see checkBound).
	keepsID       bool
	presumedEmpty bool
	// mayBeAbsent says that a file can do without the field if it has one of siblings, which are nil at the top level.
	// A struct needs some field to tell whether it is NULL, and a list or a map needs all its parts.
	mayBeAbsent bool
	siblings    schema.Schema
}

// evolve plans the change to a fit's columns, and gives the fit their final ids. It reads no file.
func (l *lake) evolve(t *table, fit *fit) (_ *evolution, err error) {
	e := &evolution{before: t, after: t, newIDs: map[int]int{}}
	set, unset := map[string]string{}, []string(nil)
	if !fit.columns.Equal(t.columns) {
		if set, unset, err = e.changeSchema(fit); err != nil {
			return nil, fault.From(err).At(t.place())
		}
	}
	switch origins, err := encodeOrigins(fit.columns); {
	case err != nil:
		return nil, err
	case origins == t.Properties[originsProperty]:
	case origins == "":
		unset = append(unset, originsProperty)
	default:
		set[originsProperty] = origins
	}
	// The first release would store clear text. This stays, since a rollback may bring a hashed field back.
	if commit.FirstHashed(fit.columns) != "" && t.Properties[formatProperty] != "2" {
		set[formatProperty] = "2"
	}
	if e.updates = append(e.updates, metadata.ChangeProperties(set, unset)...); len(e.updates) > 0 {
		e.after, err = l.updated(t, e.updates)
	}
	return e, err
}

// updated returns a table as some updates leave it.
func (l *lake) updated(t *table, updates []metadata.Update) (*table, error) {
	after, err := t.Apply(updates, 0)
	if err != nil {
		return nil, err
	}
	return l.newTable(t.name, &catalog.Table{Table: after, File: t.File, Storage: t.Storage})
}

// withSchema returns the table as it reads the files of an earlier schema.
func (l *lake) withSchema(t *table, earlier *metadata.Schema) (*table, error) {
	columns, err := earlier.Columns()
	if err != nil || earlier.ID == t.CurrentSchemaID {
		return t, err
	}
	set, unset, err := t.followColumns(columns)
	if err != nil {
		return nil, err
	}
	return l.updated(t, append(t.UseSchema(earlier, 0), metadata.ChangeProperties(set, unset)...))
}

// changeSchema returns the changes to properties that go with the new schema.
func (e *evolution) changeSchema(fit *fit) (set map[string]string, unset []string, err error) {
	t := e.before
	e.changes, e.stored = schema.Diff(t.columns, fit.columns), fit.columns.Clone()
	e.findRetypes(t.columns, e.stored, nil, "")
	if err := metadata.CheckNames(t.columns, fit.columns, t.Specs); err != nil {
		return nil, nil, err
	}
	if err := e.checkBound(fit.columns); err != nil {
		return nil, nil, err
	}
	lastID, ids := max(t.LastColumnID, fit.columns.MaxID()), t.lineage()
	for _, r := range e.retypes {
		if r.presumedEmpty = fit.presumedEmpty[r.id]; r.keepsID {
			e.allStale = true
		} else {
			lastID++
			e.newIDs[r.id], ids[lastID] = lastID, ids.first(r.id)
		}
	}
	fit.renumber(e.newIDs)
	spelled, err := metadata.NewSchema(t.NextSchemaID(), fit.columns, t.CurrentSchema().Renumbered(e.newIDs))
	if err != nil {
		return nil, nil, err
	}
	e.updates = t.UseSchema(spelled, lastID)
	if set, unset, err = t.followLineage(fit.columns, ids); err != nil {
		return nil, nil, err
	}
	if len(e.newIDs) > 0 {
		set[lineageProperty] = ids.String()
	}
	// A file without ids knows its columns only by their names, so those cannot pass to another field while it stays.
	e.allStale = e.allStale || metadata.TakesNames(t.Properties[metadata.NameMappingProperty], fit.columns)
	return set, unset, nil
}

// findRetypes gives the retyped fields among stored their old types. The parent is nil at the top level.
func (e *evolution) findRetypes(old, stored schema.Schema, parent *schema.Field, prefix string) {
	earlier := make(map[int]schema.Type, len(old))
	for _, field := range old {
		earlier[field.ID] = field.Type
	}
	for i := range stored {
		field := &stored[i]
		switch from, found := earlier[field.ID]; {
		case !found, from.Equal(field.Type), from.WidensTo(field.Type):
		case from.Kind == field.Type.Kind && from.Kind.Nested():
			e.findRetypes(from.Fields, field.Type.Fields, field, prefix+field.Name+".")
		default:
			r := &retype{path: prefix + field.Name, id: field.ID, from: from, to: field.Type, mayBeAbsent: !field.Required}
			if parent != nil {
				r.mayBeAbsent, r.siblings = r.mayBeAbsent && parent.Type.Kind == schema.Struct, stored
			}
			e.retypes, field.Type = append(e.retypes, r), from
		}
	}
}

// followColumns returns the changes to the properties that name columns, for a table that is to have other columns.
func (t *table) followColumns(columns schema.Schema) (set map[string]string, unset []string, err error) {
	return t.followLineage(columns, t.lineage())
}

func (t *table) followLineage(columns schema.Schema, ids lineage) (set map[string]string, unset []string, err error) {
	set = map[string]string{}
	if mapping, found := t.Properties[metadata.NameMappingProperty]; found {
		if set[metadata.NameMappingProperty], err = metadata.ExtendNameMapping(mapping, columns); err != nil {
			return nil, nil, err
		}
	}
	paths, moved := map[int]string{}, map[string]string{}
	columns.Walk(func(path string, field *schema.Field) { paths[ids.first(field.ID)] = path })
	t.columns.WalkPaths(func(path, short string, field *schema.Field) {
		// Those of a dropped column stay, so that a rollback does not bring it back without them.
		if now, found := paths[ids.first(field.ID)]; found && now != path {
			moved[path], moved[short] = now, now
		}
	})
	for _, name := range slices.Sorted(maps.Keys(t.Properties)) {
		if setting, path, found := strings.Cut(name, ".column."); found && strings.HasPrefix(setting, "write.") && moved[path] != "" {
			set[setting+".column."+moved[path]], unset = t.Properties[name], append(unset, name)
		}
	}
	return set, slices.DeleteFunc(unset, func(name string) bool { _, kept := set[name]; return kept }), nil
}

// alterDraft returns a draft that gives the table other columns, and holds the same rows.
func (l *lake) alterDraft(ctx context.Context, p *producer, t *table, change commit.Alteration) (*draft, []schema.Change, error) {
	fit, err := fitAlteration(change, t)
	if err = cmp.Or(t.checkHeadReadable(), err); err != nil {
		return nil, nil, err
	}
	e, err := l.evolve(t, fit)
	if err != nil {
		return nil, nil, err
	}
	d := p.newDraft(t, e.after, e.updates)
	parent, err := e.reader().contents(ctx, d.parent)
	if err != nil {
		return nil, nil, err
	}
	if err := d.convert(ctx, e, parent, convertOptions{folder: p.dataFolder(t)}); err != nil {
		if !p.conversion.offered {
			bestEffort(ctx, func(ctx context.Context) {
				_ = sweepFolder(ctx, t.Storage, p.dataFolder(t), everyFile, &commit.Swept{})
			})
		}
		return nil, nil, err
	}
	d.noteChanges(e.changes)
	return d, e.changes, d.carry(ctx, parent, 0)
}

// noteChanges is for an action. A stream's result has its changes.
func (d *draft) noteChanges(changes []schema.Change) {
	if text, err := json.Marshal(changes); err == nil && len(changes) > 0 {
		d.snapshot.Summary[summaryChanges] = string(text)
	}
}

// reader returns the table that can read the old manifests, whose partition values have the old types.
func (e *evolution) reader() *table {
	if e.allStale {
		return e.before
	}
	return e.after
}

// revives reports whether the table has a field, or a narrower type, that an earlier reading had given up. Only a
// rollback does that, and then files that were written for the earlier reading would lose values or be unreadable.
func (t *table) revives(earlier *table) (revives bool) {
	if t.CurrentSchemaID == earlier.CurrentSchemaID {
		return false
	}
	then := fieldsByID(earlier.columns)
	t.columns.Walk(func(_ string, field *schema.Field) {
		if old := then[field.ID]; old == nil {
			revives = revives || field.ID <= earlier.LastColumnID
		} else if ownType(old.Type) != ownType(field.Type) {
			revives = revives || !old.Type.WidensTo(field.Type)
		}
	})
	return revives
}
