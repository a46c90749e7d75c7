package iceberg

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

// originRecord is the value of originsProperty. Fields that have the same type and origin share a group.
type originRecord struct {
	Groups []originGroup `json:"groups"`
}

type originGroup struct {
	IDs []int `json:"ids"`
	// Type is that of the fields when the origin was stored. Another engine's change of type voids the record.
	Type   string        `json:"type"`
	Origin schema.Origin `json:"origin"`
}

// ownType spells a type without its parts, which are fields of their own.
func ownType(t schema.Type) string {
	if t.Kind.Nested() {
		return t.Kind.String()
	}
	return t.String()
}

// withOrigins returns a copy of the columns with what the table remembers of them. A record that cannot be read leaves
// them declared, which lets no load change them unasked.
func (t *table) withOrigins() schema.Schema {
	columns := t.columns.Clone()
	var record originRecord
	if text, found := t.Properties[originsProperty]; !found || versioned.Unmarshal([]byte(text), &record, originsProperty) != nil {
		return columns
	}
	groups := map[int]*originGroup{}
	for i, group := range record.Groups {
		for _, id := range group.IDs {
			groups[id] = &record.Groups[i]
		}
	}
	columns.Walk(func(_ string, field *schema.Field) {
		if group := groups[field.ID]; group != nil && group.Type == ownType(field.Type) {
			field.Origin = group.Origin
		}
		if field.Origin.Hashed != "" && t.clearAgain(field.ID) {
			field.Origin.Hashed = ""
		}
	})
	return columns
}

// encodeOrigins returns "" if there is nothing to remember.
func encodeOrigins(columns schema.Schema) (string, error) {
	var record originRecord
	positions := map[[2]string]int{}
	columns.Walk(func(_ string, field *schema.Field) {
		if field.Origin.IsZero() {
			return
		}
		text, _ := json.Marshal(field.Origin) // The record's own encoding reports a failure.
		key := [2]string{ownType(field.Type), string(text)}
		at, found := positions[key]
		if !found {
			at, positions[key] = len(record.Groups), len(record.Groups)
			record.Groups = append(record.Groups, originGroup{Type: key[0], Origin: field.Origin})
		}
		record.Groups[at].IDs = append(record.Groups[at].IDs, field.ID)
	})
	if len(record.Groups) == 0 {
		return "", nil
	}
	text, err := versioned.Marshal(record)
	return string(text), err
}

// seenRecord is the value of seenProperty. A rollback leaves it alone, since the inputs were seen all the same.
type seenRecord struct {
	Seen []string `json:"seen"`
}

// seen is empty if the record cannot be read, which makes loads stricter and no laxer.
func (t *table) seen() []string {
	var record seenRecord
	if versioned.Unmarshal([]byte(t.Properties[seenProperty]), &record, seenProperty) != nil {
		return nil
	}
	return record.Seen
}

func (d *draft) addSeen(added []string) error {
	before := d.table.seen()
	after := commit.Union(before, added)
	if len(after) == len(before) {
		return nil
	}
	text, err := versioned.Marshal(seenRecord{after})
	d.set[seenProperty] = string(text)
	return err
}

// lineage has, for each field id that a retype gave, the id that the field had first. A rollback leaves it alone, so
// that a stream finds its columns under whichever of their ids the table has now.
type lineage map[int]int

func (t *table) lineage() lineage {
	l := lineage{}
	for pair := range strings.FieldsSeq(t.Properties[lineageProperty]) {
		var id, first int
		if _, err := fmt.Sscanf(pair, "%d:%d", &id, &first); err == nil {
			l[id] = first
		}
	}
	return l
}

func (l lineage) first(id int) int {
	if first, found := l[id]; found {
		return first
	}
	return id
}

func (l lineage) String() string {
	var pairs []string
	for _, id := range slices.Sorted(maps.Keys(l)) {
		pairs = append(pairs, fmt.Sprintf("%d:%d", id, l[id]))
	}
	return strings.Join(pairs, " ")
}
