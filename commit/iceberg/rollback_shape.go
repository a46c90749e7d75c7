package iceberg

import (
	"maps"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

// summaryShape is a shapeChange. Iceberg ties only the rows to a snapshot, so a rollback learns the rest from this.
const summaryShape = "lakeload.shape"

// shapeChange is what a commit of ours changed beside the rows. Each pair is the value before and after, or nil for none.
type shapeChange struct {
	Schema     *[2]int                   `json:"schema,omitempty"`
	Spec       *[2]int                   `json:"spec,omitempty"`
	Properties map[string][2]*string     `json:"properties,omitempty"`
	Origins    map[int][2]*schema.Origin `json:"origins,omitempty"`
}

// noteShape records how the draft's table differs from the one that was read.
func (d *draft) noteShape() error {
	before, after := d.base, d.table
	if before == nil || before == after || d.snapshot.Summary[summaryAction] == rollbackAction {
		return nil
	}
	change := shapeChange{
		Properties: differences(before.restorable(), after.restorable(), func(a, b string) bool { return a == b }),
		Origins:    differences(originsByID(before.columns), originsByID(after.columns), schema.Origin.Equal),
	}
	if before.CurrentSchemaID != after.CurrentSchemaID {
		change.Schema = &[2]int{before.CurrentSchemaID, after.CurrentSchemaID}
	}
	if before.DefaultSpecID != after.DefaultSpecID {
		change.Spec = &[2]int{before.DefaultSpecID, after.DefaultSpecID}
	}
	text, err := versioned.Marshal(change)
	d.snapshot.Summary[summaryShape] = string(text)
	return err
}

// restorable returns the settings that a rollback brings back. A secret is not copied into the history.
func (t *table) restorable() map[string]string {
	settings := maps.Clone(t.Properties)
	maps.DeleteFunc(settings, func(name, _ string) bool { return isOurs(name) || isSecret(name) })
	return settings
}

func originsByID(columns schema.Schema) map[int]schema.Origin {
	origins := map[int]schema.Origin{}
	columns.Walk(func(_ string, field *schema.Field) { origins[field.ID] = field.Origin })
	return origins
}

func differences[K comparable, V any](before, after map[K]V, equal func(a, b V) bool) map[K][2]*V {
	pairs := map[K][2]*V{}
	for key, old := range before {
		if value, kept := after[key]; !kept {
			pairs[key] = [2]*V{&old, nil}
		} else if !equal(old, value) {
			pairs[key] = [2]*V{&old, &value}
		}
	}
	for key, value := range after {
		if _, had := before[key]; !had {
			pairs[key] = [2]*V{nil, &value}
		}
	}
	return pairs
}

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
		added := map[string]bool{}
		for _, made := range describeSnapshot(snapshot).SchemaChanges {
			if made.Kind == schema.Added && snapshot.Summary[summaryAction] != alterAction {
				added[made.Column] = true
			} else {
				s.reshaping[snapshot.ID] = true
			}
		}
		if !s.reshaping[snapshot.ID] {
			continue
		}
		before, after := s.columnsOf(change.Schema[0]), s.columnsOf(change.Schema[1])
		had := originsByID(before)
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
		if at < 0 {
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
// So are the sources of partition fields, without which some engines cannot read the specs.
func (s *shapes) withAdded(then, now schema.Schema) schema.Schema {
	for _, field := range now {
		partitions := slices.ContainsFunc(s.Specs, func(spec *metadata.Spec) bool {
			return slices.ContainsFunc(spec.Fields, func(level partition.Field) bool { return level.SourceID == field.ID })
		})
		if at := then.IndexOfID(field.ID); at >= 0 {
			if kind := field.Type.Kind; kind.Nested() && kind == then[at].Type.Kind {
				then[at].Type.Fields = s.withAdded(then[at].Type.Fields, field.Type.Fields)
			}
		} else if (partitions || !s.withdrawn[field.ID]) && !slices.ContainsFunc(then, func(old schema.Field) bool { return schema.Lower(old.Name) == schema.Lower(field.Name) }) {
			field.Required = false
			then = append(then, field)
		}
	}
	return then
}

// replay returns the default spec, the properties and the origins at the route's end.
func (s *shapes) replay(r route) (specID int, properties map[string]*string, origins map[int]schema.Origin) {
	specID, properties, origins = s.DefaultSpecID, map[string]*string{}, originsByID(s.columns)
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
	columns := s.withAdded(then, t.columns.Clone())
	specID, properties, origins := s.replay(r)
	columns.Walk(func(_ string, field *schema.Field) { field.Origin = origins[field.ID] })
	if !columns.Equal(t.columns) {
		if _, err := partition.NewSet(t.Spec(specID).Spec, columns); err != nil {
			return nil, nil, fault.New(fault.Refused, "cannot roll back: another engine has since partitioned the table by a column that would go").At(t.place()).
				WithHint("first change that with loader table alter --partition-by")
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

// updated returns a table as it is after some updates.
func (l *lake) updated(t *table, updates []metadata.Update) (*table, error) {
	after, err := t.Apply(updates, 0)
	if err != nil {
		return nil, err
	}
	return l.newTable(t.name, &catalog.Table{Table: after, File: t.File, Storage: t.Storage})
}

// changesByName is schema.Diff for columns among which a retyped one may have another id.
func changesByName(before, after schema.Schema) []schema.Change {
	ids, kept, matched := map[string]int{}, originsByID(after), after.Clone()
	before.Walk(func(path string, field *schema.Field) {
		if _, stays := kept[field.ID]; !stays {
			ids[strings.ToLower(path)] = field.ID
		}
	})
	had := originsByID(before)
	matched.Walk(func(path string, field *schema.Field) {
		if _, old := had[field.ID]; !old && ids[strings.ToLower(path)] != 0 {
			field.ID = ids[strings.ToLower(path)]
		}
	})
	return schema.Diff(before, matched)
}
