package iceberg

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

// shapes are the changes of a table's snapshots, by snapshot id.
type shapes struct {
	*table
	changes map[int64]shapeChange
	// reshaping are the alters, and the loads that did more to the columns than add some.
	reshaping map[int64]bool
	// withdrawn are the fields that those brought in and that go with them: all but what a load merely added.
	withdrawn map[int]bool
}

func (t *table) shapes() (*shapes, error) {
	s := &shapes{table: t, changes: map[int64]shapeChange{}, reshaping: map[int64]bool{}, withdrawn: map[int]bool{}}
	for _, snapshot := range t.Snapshots {
		var change shapeChange
		if text, found := snapshot.Summary[summaryShape]; found {
			if err := versioned.Unmarshal([]byte(text), &change, "the summary of snapshot "+formatID(snapshot.ID)); err != nil {
				return nil, fault.From(err).At(t.place())
			}
		}
		if s.changes[snapshot.ID] = change; change.Schema == nil {
			continue
		}
		// A column that took its name from another in the name mapping would show that one's values in the old files.
		mapping := change.Properties[metadata.NameMappingProperty][0]
		added, tookNames := map[string]bool{}, mapping != nil && metadata.TakesNames(*mapping, s.columnsOf(change.Schema[1]))
		for _, made := range describeSnapshot(snapshot).SchemaChanges {
			if made.Kind == schema.Added && snapshot.Summary[summaryAction] != alterAction && !tookNames {
				added[made.Column] = true
			} else {
				s.reshaping[snapshot.ID] = true
			}
		}
		if !s.reshaping[snapshot.ID] {
			continue
		}
		before, after := s.columnsOf(change.Schema[0]), s.columnsOf(change.Schema[1])
		had := fieldsByID(before)
		after.Walk(func(path string, field *schema.Field) {
			if _, old := had[field.ID]; !old && !added[path] {
				s.withdrawn[field.ID] = true
			}
		})
	}
	return s, nil
}

// columnsOf returns nil for a schema that another engine has removed.
func (s *shapes) columnsOf(schemaID int) (columns schema.Schema) {
	if found := s.Schema(schemaID); found != nil {
		columns, _ = found.Columns()
	}
	return columns
}

func (s *shapes) reshapes(snapshot *metadata.Snapshot) bool { return s.reshaping[snapshot.ID] }

// schemaFor returns the id of the schema that a route leads to. Other engines' changes to the columns stay, unless one
// of ours is in the way.
func (s *shapes) schemaFor(r route) int {
	id := s.CurrentSchemaID
	if at := slices.IndexFunc(r.undone, s.reshapes); at >= 0 {
		id = s.changes[r.undone[at].ID].Schema[0]
	}
	if r.to == nil || r.to.SchemaID == nil {
		return id
	}
	// Another engine's rollback leaves the columns of a later commit over the files of an earlier one.
	stranded := slices.ContainsFunc(s.Snapshots, func(later *metadata.Snapshot) bool {
		return s.reshapes(later) && later.Sequence > r.to.Sequence && !slices.Contains(r.undone, later) && !s.markedUndone(later.Summary[summaryStream])
	})
	if slices.ContainsFunc(r.redone, s.reshapes) || (stranded || len(r.redone) > 0) && !reads(s.columnsOf(id), s.columnsOf(*r.to.SchemaID)) {
		return *r.to.SchemaID
	}
	return id
}

// reads reports whether columns show every value of the files that were written with others.
func reads(columns, written schema.Schema) bool {
	return !slices.ContainsFunc(written, func(field schema.Field) bool {
		at := columns.IndexOfID(field.ID)
		if at < 0 || columns[at].Required && !field.Required {
			return true
		}
		from, to := field.Type, columns[at].Type
		if from.Kind == to.Kind && to.Kind.Nested() {
			return !reads(to.Fields, from.Fields)
		}
		return !from.Equal(to) && !from.WidensTo(to)
	})
}

// withAdded returns earlier columns, followed by those of now that were merely added and whose names are free.
// A field that a partition spec or a sort order names stays in any case, since Java binds them all to the current schema.
func (s *shapes) withAdded(then, now schema.Schema) schema.Schema {
	for _, field := range now {
		taken := slices.ContainsFunc(then, func(old schema.Field) bool { return schema.Lower(old.Name) == schema.Lower(field.Name) })
		switch at := then.IndexOfID(field.ID); {
		case at >= 0 && field.Type.Kind.Nested() && field.Type.Kind == then[at].Type.Kind:
			then[at].Type.Fields = s.withAdded(then[at].Type.Fields, field.Type.Fields)
		case at < 0 && (s.isBound(field) || !taken && !s.withdrawn[field.ID]):
			if field.Required = false; taken {
				field.Name += "_" + strconv.Itoa(field.ID)
			}
			then = append(then, field)
		}
	}
	return then
}

func (s *shapes) isBound(field schema.Field) bool {
	parts := fieldsByID(schema.Schema{field})
	return slices.ContainsFunc(s.boundFields(), func(level partition.Field) bool { return parts[level.SourceID] != nil })
}

// replay returns the default spec, the properties and the origins at the route's end.
func (s *shapes) replay(r route) (specID int, properties map[string]*string, origins map[int]schema.Origin) {
	specID, properties, origins = s.DefaultSpecID, map[string]*string{}, originsByID(s.withOrigins())
	present := fieldsByID(s.columns)
	take := func(change shapeChange, side int) {
		if change.Spec != nil && s.Spec(change.Spec[side]) != nil {
			specID = change.Spec[side]
		}
		for name, pair := range change.Properties {
			properties[name] = pair[side]
		}
		for id, pair := range change.Origins {
			if pair[side] != nil {
				origins[id] = *pair[side]
			} else if origin := origins[id]; side == 0 && present[id] != nil {
				// The column stays, without the values that showed its spelling or made it a string.
				if origin.Spelling = (schema.Spelling{}); origin.Guessed && present[id].Type.Kind == schema.String {
					origin.Untyped, origin.Fieldless = true, false
				}
				origins[id] = origin
			}
		}
	}
	for _, snapshot := range slices.Backward(r.undone) {
		take(s.changes[snapshot.ID], 0)
	}
	for _, snapshot := range r.redone {
		take(s.changes[snapshot.ID], 1)
	}
	return specID, properties, origins
}

// restoreShape returns the table with the columns, partitioning and properties of a route's end, and the updates that make it so.
func (l *lake) restoreShape(t *table, r route) (_ *table, updates []metadata.Update, _ error) {
	s, err := t.shapes()
	if err != nil {
		return nil, nil, err
	}
	schemaID := s.schemaFor(r)
	then := s.columnsOf(schemaID)
	if then == nil {
		return nil, nil, fault.New(fault.Refused, "cannot roll back: another engine has removed the columns of that time, schema %d", schemaID).At(t.place())
	}
	for _, snapshot := range r.redone {
		// Any field that a redone commit had, and its successors lack, was dropped or replaced.
		if s.reshapes(snapshot) {
			s.columnsOf(s.changes[snapshot.ID].Schema[0]).Walk(func(_ string, field *schema.Field) { s.withdrawn[field.ID] = true })
		}
	}
	columns := s.withAdded(then, t.columns.Clone())
	specID, properties, origins := s.replay(r)
	columns.Walk(func(_ string, field *schema.Field) { field.Origin = origins[field.ID] })
	if !columns.Equal(t.columns) {
		if err := t.checkRestored(columns); err != nil {
			return nil, nil, err
		}
		restored, err := metadata.NewSchema(t.NextSchemaID(), columns, t.Schema(schemaID))
		if err != nil {
			return nil, nil, err
		}
		updates = t.UseSchema(restored, t.LastColumnID)
	}
	if specID != t.DefaultSpecID {
		updates = append(updates, metadata.SetDefaultSpec(specID))
	}
	settings, err := t.restoreProperties(columns, properties)
	if err != nil {
		return nil, nil, err
	}
	after, err := l.updated(t, append(updates, settings...))
	return after, append(updates, settings...), err
}

// checkRestored refuses columns with which other engines could not open the table.
func (t *table) checkRestored(columns schema.Schema) error {
	err, restored := metadata.CheckNames(t.columns, columns, t.Specs), fieldsByID(columns)
	for _, level := range t.boundFields() {
		if _, unfit := level.ResultType(columns); unfit != nil && restored[level.SourceID] != nil {
			err = fault.New(fault.Refused, "the table has since been partitioned or sorted by %s of column %q, which the old type does not allow",
				level.Transform, restored[level.SourceID].Name)
		}
	}
	if err == nil {
		return nil
	}
	return fault.New(fault.Refused, "cannot bring the old columns back: %s", fault.From(err).Message).At(t.place()).
		WithHint("read the old rows with loader scan --snapshot, and load them into a new table")
}

// restoreProperties returns the updates for some properties, nil being none, and for those that describe the columns.
func (t *table) restoreProperties(columns schema.Schema, wanted map[string]*string) ([]metadata.Update, error) {
	properties := maps.Clone(t.Properties)
	if !columns.Equal(t.columns) {
		set, unset, err := t.followColumns(columns)
		if err != nil {
			return nil, err
		}
		maps.Copy(properties, set)
		maps.DeleteFunc(properties, func(name, _ string) bool { return slices.Contains(unset, name) })
	}
	origins, err := encodeOrigins(columns)
	if wanted[originsProperty] = nil; origins != "" {
		wanted[originsProperty] = &origins
	}
	for name, value := range wanted {
		if delete(properties, name); value != nil {
			properties[name] = *value
		}
	}
	// A mapping of that time lacks the columns that stay.
	if mapping := wanted[metadata.NameMappingProperty]; mapping != nil && err == nil {
		properties[metadata.NameMappingProperty], err = metadata.ExtendNameMapping(*mapping, columns)
	}
	set, unset := map[string]string{}, []string(nil)
	for name, pair := range differences(t.Properties, properties, sameText) {
		if pair[1] == nil {
			unset = append(unset, name)
		} else {
			set[name] = *pair[1]
		}
	}
	return metadata.ChangeProperties(set, unset), err
}

// changesByName is schema.Diff for columns among which a retyped one may have another id.
func changesByName(before, after schema.Schema) []schema.Change {
	ids, kept, matched := map[string]int{}, fieldsByID(after), after.Clone()
	before.Walk(func(path string, field *schema.Field) {
		if _, stays := kept[field.ID]; !stays {
			ids[strings.ToLower(path)] = field.ID
		}
	})
	had := fieldsByID(before)
	matched.Walk(func(path string, field *schema.Field) {
		if _, old := had[field.ID]; !old && ids[strings.ToLower(path)] != 0 {
			field.ID = ids[strings.ToLower(path)]
		}
	})
	return schema.Diff(before, matched)
}
