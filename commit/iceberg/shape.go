package iceberg

import (
	"maps"

	"github.com/lakeload/lakeload/internal/data/schema"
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
		Properties: differences(before.restorable(), after.restorable(), sameText),
		Origins:    differences(originsByID(before.withOrigins()), originsByID(after.withOrigins()), schema.Origin.Equal),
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

func sameText(a, b string) bool { return a == b }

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
