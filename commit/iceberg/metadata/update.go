package metadata

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Update is one change to a table. Its JSON is that of the REST catalog specification.
type Update struct {
	message map[string]any
	apply   func(*Table) error
}

// MarshalJSON gives the update as a REST catalog takes it.
func (u Update) MarshalJSON() ([]byte, error) { return json.Marshal(u.message) }

func newUpdate(action string, message map[string]any, apply func(*Table) error) Update {
	message["action"] = action
	return Update{message, apply}
}

// lastAdded stands for the id of the schema, spec or order that the same commit added.
const lastAdded = -1

// Apply returns the table after the updates, last updated at a time.
func (t *Table) Apply(updates []Update, nowMS int64) (*Table, error) {
	next := *t
	next.Properties, next.Refs, next.others = cloneMap(t.Properties), cloneMap(t.Refs), cloneMap(t.others)
	next.byID = cloneMap(t.byID)
	next.Schemas, next.Specs, next.Snapshots = slices.Clone(t.Schemas), slices.Clone(t.Specs), slices.Clone(t.Snapshots)
	next.SnapshotLog, next.MetadataLog = slices.Clone(t.SnapshotLog), slices.Clone(t.MetadataLog)
	next.Statistics, next.PartitionStatistics = slices.Clone(t.Statistics), slices.Clone(t.PartitionStatistics)
	next.LastUpdatedMS = max(nowMS, t.LastUpdatedMS)
	for _, update := range updates {
		if err := update.apply(&next); err != nil {
			return nil, fmt.Errorf("%s: %w", update.message["action"], err)
		}
	}
	return &next, next.validate()
}

func cloneMap[K comparable, V any](m map[K]V) map[K]V {
	if m == nil {
		return map[K]V{}
	}
	return maps.Clone(m)
}

// Create returns the updates that make Empty a table, unsorted and without snapshots.
func Create(uuid, location string, first *Schema, lastColumnID int, spec *Spec) []Update {
	unsorted := json.RawMessage(`{"order-id":0,"fields":[]}`)
	nothing := func(*Table) error { return nil }
	return slices.Concat([]Update{
		newUpdate("assign-uuid", map[string]any{"uuid": uuid}, func(t *Table) error { t.UUID = uuid; return nil }),
		newUpdate("upgrade-format-version", map[string]any{"format-version": FormatVersion}, nothing),
	}, SetSchema(first, lastColumnID), SetSpec(spec), []Update{
		newUpdate("add-sort-order", map[string]any{"sort-order": unsorted}, func(t *Table) error {
			t.others["sort-orders"] = json.RawMessage("[" + string(unsorted) + "]")
			return nil
		}),
		newUpdate("set-default-sort-order", map[string]any{"sort-order-id": lastAdded}, func(t *Table) error {
			t.others["default-sort-order-id"] = json.RawMessage("0")
			return nil
		}),
		newUpdate("set-location", map[string]any{"location": location}, func(t *Table) error { t.Location = location; return nil }),
	})
}

// SetSchema adds a schema and makes it the current one.
func SetSchema(s *Schema, lastColumnID int) []Update {
	return []Update{
		newUpdate("add-schema", map[string]any{"schema": s, "last-column-id": lastColumnID}, func(t *Table) error {
			t.Schemas, t.LastColumnID = append(t.Schemas, s), max(t.LastColumnID, lastColumnID)
			return nil
		}),
		newUpdate("set-current-schema", map[string]any{"schema-id": lastAdded}, func(t *Table) error { t.CurrentSchemaID = s.ID; return nil }),
	}
}

// AddSnapshot adds a snapshot, whose sequence number must be new.
func AddSnapshot(s *Snapshot) Update {
	return newUpdate("add-snapshot", map[string]any{"snapshot": s}, func(t *Table) error {
		if s.Sequence <= t.LastSequence || t.Snapshot(s.ID) != nil {
			return fmt.Errorf("snapshot %d or its sequence number %d is taken", s.ID, s.Sequence)
		}
		added := *s
		var err error
		if added.raw, err = s.MarshalJSON(); err != nil {
			return err
		}
		t.Snapshots, t.byID[s.ID] = append(t.Snapshots, &added), &added
		t.LastSequence, t.LastUpdatedMS = s.Sequence, max(t.LastUpdatedMS, s.TimestampMS)
		return nil
	})
}

// SetRef points a branch or tag at a snapshot, which must exist.
func SetRef(name string, ref Ref) Update {
	message := map[string]any{"ref-name": name, "type": ref.Type, "snapshot-id": ref.SnapshotID}
	setIfGiven(message, "min-snapshots-to-keep", ref.MinSnapshotsToKeep)
	setIfGiven(message, "max-snapshot-age-ms", ref.MaxSnapshotAgeMS)
	setIfGiven(message, "max-ref-age-ms", ref.MaxRefAgeMS)
	return newUpdate("set-snapshot-ref", message, func(t *Table) error {
		snapshot := t.Snapshot(ref.SnapshotID)
		if snapshot == nil {
			return fmt.Errorf("there is no snapshot %d", ref.SnapshotID)
		}
		t.Refs[name] = ref
		if name == Main {
			t.SnapshotLog = append(t.SnapshotLog, SnapshotLogEntry{SnapshotID: snapshot.ID, TimestampMS: snapshot.TimestampMS})
		}
		return nil
	})
}

func setIfGiven[T any](message map[string]any, name string, value *T) {
	if value != nil {
		message[name] = *value
	}
}

// RemoveRef removes a branch or tag.
func RemoveRef(name string) Update {
	return newUpdate("remove-snapshot-ref", map[string]any{"ref-name": name}, func(t *Table) error {
		delete(t.Refs, name)
		return nil
	})
}

// RemoveSnapshots expires snapshots. There is an update for each, since Java's parser takes only one id in each.
func RemoveSnapshots(ids []int64) []Update {
	updates := make([]Update, len(ids))
	for i, id := range ids {
		updates[i] = newUpdate("remove-snapshots", map[string]any{"snapshot-ids": []int64{id}}, func(t *Table) error {
			delete(t.byID, id)
			if i == len(ids)-1 {
				t.dropUnindexedSnapshots()
			}
			return nil
		})
	}
	return updates
}

func (t *Table) dropUnindexedSnapshots() {
	t.Snapshots = slices.DeleteFunc(t.Snapshots, func(s *Snapshot) bool { return t.byID[s.ID] == nil })
	orphaned := func(f *StatisticsFile) bool { return t.byID[f.SnapshotID] == nil }
	t.Statistics, t.PartitionStatistics = slices.DeleteFunc(t.Statistics, orphaned), slices.DeleteFunc(t.PartitionStatistics, orphaned)
	// A gap in the log would send a query for a time within it to the wrong snapshot, so all before the gap goes too.
	for i, entry := range slices.Backward(t.SnapshotLog) {
		if t.byID[entry.SnapshotID] == nil {
			t.SnapshotLog = t.SnapshotLog[i+1:]
			break
		}
	}
}

// ChangeProperties removes some properties and sets others.
func ChangeProperties(set map[string]string, remove []string) (updates []Update) {
	if len(remove) > 0 {
		updates = append(updates, newUpdate("remove-properties", map[string]any{"removals": remove}, func(t *Table) error {
			for _, name := range remove {
				delete(t.Properties, name)
			}
			return nil
		}))
	}
	if len(set) > 0 {
		updates = append(updates, newUpdate("set-properties", map[string]any{"updates": set}, func(t *Table) error {
			maps.Copy(t.Properties, set)
			return nil
		}))
	}
	return updates
}

// Requirement is a condition on a commit, as the REST catalog specification spells it.
type Requirement map[string]any

// RequireAbsent is the requirement of a commit that creates its table.
func RequireAbsent() []Requirement { return []Requirement{{"type": "assert-create"}} }

// RequireUnchanged requires all that a plan depends on. The last column id is among it because a rival that adds
// and then drops a column brings the old schema id back.
func (t *Table) RequireUnchanged() []Requirement {
	return []Requirement{
		{"type": "assert-table-uuid", "uuid": t.UUID},
		t.RequireRef(Main),
		{"type": "assert-current-schema-id", "current-schema-id": t.CurrentSchemaID},
		{"type": "assert-last-assigned-field-id", "last-assigned-field-id": t.LastColumnID},
		{"type": "assert-default-spec-id", "default-spec-id": t.DefaultSpecID},
	}
}

// RequireRef requires a branch or tag to be where it is, or still not to exist.
func (t *Table) RequireRef(name string) Requirement {
	requirement := Requirement{"type": "assert-ref-snapshot-id", "ref": name, "snapshot-id": nil}
	if ref, found := t.Refs[name]; found {
		requirement["snapshot-id"] = ref.SnapshotID
	}
	return requirement
}
