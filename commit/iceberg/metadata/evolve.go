package metadata

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// UseSchema makes a schema the current one. If the table has had the very same, that one comes back under its own id,
// since Java's catalogs add no schema twice.
func (t *Table) UseSchema(s *Schema, lastColumnID int) []Update {
	for _, old := range t.Schemas {
		if lastColumnID <= t.LastColumnID && old.same(s) {
			return []Update{newUpdate("set-current-schema", map[string]any{"schema-id": old.ID}, func(t *Table) error { t.CurrentSchemaID = old.ID; return nil })}
		}
	}
	return SetSchema(s, lastColumnID)
}

func (s *Schema) same(other *Schema) bool {
	ours, err := s.Columns()
	theirs, otherErr := other.Columns()
	return err == nil && otherErr == nil && ours.Equal(theirs) && slices.Equal(docs(ours), docs(theirs)) && slices.Equal(s.Identifiers(), other.Identifiers())
}

func docs(columns schema.Schema) (texts []string) {
	columns.Walk(func(_ string, field *schema.Field) { texts = append(texts, field.Doc) })
	return texts
}

// Identifiers returns the ids of the fields that another engine has declared to identify a row, sorted.
func (s *Schema) Identifiers() []int {
	var read struct {
		IDs []int `json:"identifier-field-ids"`
	}
	_ = json.Unmarshal(s.raw, &read) // What is no list of ids names no field.
	slices.Sort(read.IDs)
	return read.IDs
}

// UseSpec makes later rows be partitioned by some fields. A field that an earlier spec had keeps its id and name, and
// any other gets ones that no spec has had, since engines gather the fields of all specs in one struct. Nor does it get
// a name that another column has had, which Java would refuse once a rollback brought that column back.
func (t *Table) UseSpec(fields []partition.Field) []Update {
	spec, lastID := &Spec{Spec: partition.Spec{Fields: slices.Clone(fields)}}, max(t.LastPartitionID, FirstPartitionFieldID-1)
	var known []partition.Field
	for _, old := range slices.Backward(t.Specs) {
		spec.ID, known = max(spec.ID, old.ID+1), append(known, old.Fields...)
	}
	for i, field := range fields {
		if at := slices.IndexFunc(known, func(old partition.Field) bool {
			return old.SourceID == field.SourceID && old.Transform == field.Transform
		}); at >= 0 {
			spec.Fields[i] = known[at]
			continue
		}
		lastID++
		if field.ID = lastID; t.namedOtherColumn(field) || slices.ContainsFunc(known, func(old partition.Field) bool { return schema.AvroName(old.Name) == schema.AvroName(field.Name) }) {
			field.Name += "_" + strconv.Itoa(field.ID)
		}
		spec.Fields[i] = field
	}
	if at := slices.IndexFunc(t.Specs, func(old *Spec) bool { return slices.Equal(old.Fields, spec.Fields) }); at >= 0 {
		return []Update{SetDefaultSpec(t.Specs[at].ID)}
	}
	return SetSpec(spec)
}

func (t *Table) namedOtherColumn(level partition.Field) (named bool) {
	for _, old := range t.Schemas {
		columns, _ := old.Columns() // A schema that cannot be read cannot come back.
		columns.Walk(func(path string, field *schema.Field) {
			named = named || path == level.Name && field.ID != level.SourceID
		})
	}
	return named
}

// SetSpec adds a partition spec that the table has never had, and makes it the default.
func SetSpec(spec *Spec) []Update {
	return []Update{
		newUpdate("add-spec", map[string]any{"spec": spec}, func(t *Table) error {
			t.Specs = append(t.Specs, spec)
			for _, field := range spec.Fields {
				t.LastPartitionID = max(t.LastPartitionID, field.ID)
			}
			return nil
		}),
		newUpdate("set-default-spec", map[string]any{"spec-id": lastAdded}, func(t *Table) error { t.DefaultSpecID = spec.ID; return nil }),
	}
}

// SetDefaultSpec makes one of the table's specs the default.
func SetDefaultSpec(id int) Update {
	return newUpdate("set-default-spec", map[string]any{"spec-id": id}, func(t *Table) error { t.DefaultSpecID = id; return nil })
}
