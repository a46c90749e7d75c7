// Package metadata is an Iceberg table's metadata file, format v2, and the updates that a commit makes to it.
//
// What this package does not understand it writes back as it was read, since other engines share the table.
package metadata

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/lakeload/lakeload/internal/fault"
)

// FormatVersion is the one version of the table format that is read and written.
const FormatVersion = 2

// Main is the branch that holds a table's current state.
const Main = "main"

// Table is one version of a table's metadata. It is immutable: Apply returns another.
type Table struct {
	UUID            string
	Location        string
	LastSequence    int64
	LastUpdatedMS   int64
	LastColumnID    int
	Schemas         []*Schema
	CurrentSchemaID int
	Specs           []*Spec
	DefaultSpecID   int
	LastPartitionID int
	Properties      map[string]string
	Snapshots       []*Snapshot
	Refs            map[string]Ref
	SnapshotLog     []SnapshotLogEntry
	MetadataLog     []MetadataLogEntry
	// Statistics and PartitionStatistics are files that other engines attached to snapshots.
	Statistics, PartitionStatistics []*StatisticsFile

	others map[string]json.RawMessage
	byID   map[int64]*Snapshot
}

// Ref is a branch or a tag.
type Ref struct {
	SnapshotID         int64  `json:"snapshot-id"`
	Type               string `json:"type"`
	MinSnapshotsToKeep *int   `json:"min-snapshots-to-keep,omitempty"`
	MaxSnapshotAgeMS   *int64 `json:"max-snapshot-age-ms,omitempty"`
	MaxRefAgeMS        *int64 `json:"max-ref-age-ms,omitempty"`
}

// The types of Ref.
const (
	Branch = "branch"
	Tag    = "tag"
)

// SnapshotLogEntry says when a snapshot became the current one.
type SnapshotLogEntry struct {
	SnapshotID  int64 `json:"snapshot-id"`
	TimestampMS int64 `json:"timestamp-ms"`
}

// MetadataLogEntry is an earlier metadata file.
type MetadataLogEntry struct {
	File        string `json:"metadata-file"`
	TimestampMS int64  `json:"timestamp-ms"`
}

// fields names the parts of the file that Table holds in fields of its own.
func (t *Table) fields() map[string]any {
	return map[string]any{
		"table-uuid": &t.UUID, "location": &t.Location,
		"last-sequence-number": &t.LastSequence, "last-updated-ms": &t.LastUpdatedMS, "last-column-id": &t.LastColumnID,
		"schemas": &t.Schemas, "current-schema-id": &t.CurrentSchemaID,
		"partition-specs": &t.Specs, "default-spec-id": &t.DefaultSpecID, "last-partition-id": &t.LastPartitionID,
		"properties": &t.Properties, "snapshots": &t.Snapshots, "refs": &t.Refs,
		"snapshot-log": &t.SnapshotLog, "metadata-log": &t.MetadataLog,
		"statistics": &t.Statistics, "partition-statistics": &t.PartitionStatistics,
	}
}

// Empty returns what the updates of a commit that creates a table apply to.
func Empty() *Table { return &Table{LastPartitionID: FirstPartitionFieldID - 1} }

// WithoutHistory returns another table with the same schemas, specs and sort orders, which names none of this one's
// files. Its sequence numbers go on from this one's.
func (t *Table) WithoutHistory(uuid, location string, properties map[string]string) *Table {
	return &Table{
		UUID: uuid, Location: location, Properties: properties, LastSequence: t.LastSequence,
		LastColumnID: t.LastColumnID, Schemas: t.Schemas, CurrentSchemaID: t.CurrentSchemaID,
		Specs: t.Specs, DefaultSpecID: t.DefaultSpecID, LastPartitionID: t.LastPartitionID, others: t.others,
	}
}

// Parse reads a metadata file. Any format version but ours is an Unsupported error.
func Parse(data []byte) (*Table, error) {
	t := Empty()
	if err := json.Unmarshal(data, &t.others); err != nil {
		return nil, damaged(err)
	}
	if version := string(t.others["format-version"]); version != fmt.Sprint(FormatVersion) {
		return nil, wrongVersion(version)
	}
	for name, field := range t.fields() {
		if raw, found := t.others[name]; found {
			if err := json.Unmarshal(raw, field); err != nil {
				return nil, damaged(fmt.Errorf("%s: %w", name, err))
			}
			delete(t.others, name)
		}
	}
	if slices.Contains(t.Snapshots, nil) || slices.Contains(t.Schemas, nil) || slices.Contains(t.Specs, nil) ||
		slices.Contains(t.Statistics, nil) || slices.Contains(t.PartitionStatistics, nil) {
		return nil, damaged(fmt.Errorf("a list holds null"))
	}
	t.index()
	if err := t.adoptCurrentSnapshot(); err != nil {
		return nil, damaged(fmt.Errorf("current-snapshot-id: %w", err))
	}
	return t, t.validate()
}

// adoptCurrentSnapshot gives a main branch to a table whose writer did not know of branches.
func (t *Table) adoptCurrentSnapshot() error {
	var current *int64
	if raw, found := t.others["current-snapshot-id"]; found {
		if err := json.Unmarshal(raw, &current); err != nil {
			return err
		}
	}
	delete(t.others, "current-snapshot-id")
	if _, hasMain := t.Refs[Main]; hasMain || current == nil || *current == -1 {
		return nil
	}
	if t.Refs == nil {
		t.Refs = map[string]Ref{}
	}
	t.Refs[Main] = Ref{SnapshotID: *current, Type: Branch}
	return nil
}

func (t *Table) index() {
	t.byID = make(map[int64]*Snapshot, len(t.Snapshots))
	for _, snapshot := range t.Snapshots {
		t.byID[snapshot.ID] = snapshot
	}
}

func (t *Table) validate() error {
	switch {
	case t.UUID == "" || t.Location == "":
		return damaged(fmt.Errorf("it has no UUID or no location"))
	case t.Schema(t.CurrentSchemaID) == nil:
		return damaged(fmt.Errorf("the current schema, %d, is missing", t.CurrentSchemaID))
	case t.Spec(t.DefaultSpecID) == nil:
		return damaged(fmt.Errorf("the default partition spec, %d, is missing", t.DefaultSpecID))
	}
	if main, found := t.Refs[Main]; found && t.Snapshot(main.SnapshotID) == nil {
		return damaged(fmt.Errorf("the current snapshot, %d, is missing", main.SnapshotID))
	}
	return nil
}

func damaged(err error) error {
	return fault.New(fault.Unsupported, "the table's metadata is damaged: %w", err)
}

func wrongVersion(version string) error {
	if version == "" {
		return damaged(fmt.Errorf("it has no format version"))
	}
	hint := "load into a table of format v2"
	if version == "1" {
		hint = "upgrade it with another engine, by setting its property format-version to 2"
	}
	return fault.New(fault.Unsupported, "the table is in Iceberg format v%.8s, and Lakeload handles only v2", version).WithHint("%s", hint)
}

// Encode returns the metadata file.
func (t *Table) Encode() ([]byte, error) {
	filled := *t
	filled.SnapshotLog, filled.MetadataLog = orEmpty(t.SnapshotLog), orEmpty(t.MetadataLog)
	filled.Statistics, filled.PartitionStatistics = orEmpty(t.Statistics), orEmpty(t.PartitionStatistics)
	file := filled.fields()
	for name, raw := range t.others {
		file[name] = raw
	}
	file["format-version"], file["current-snapshot-id"] = FormatVersion, int64(-1)
	if head := t.Head(); head != nil {
		file["current-snapshot-id"] = head.ID
	}
	delete(file, "snapshots")
	text, err := json.Marshal(file)
	if err != nil {
		return nil, err
	}
	return t.appendSnapshots(text[:len(text)-len("}")])
}

// appendSnapshots ends the file with the snapshots' texts as they are. They are most of it, and encoding/json would
// scan each again.
func (t *Table) appendSnapshots(file []byte) ([]byte, error) {
	texts := make([][]byte, len(t.Snapshots))
	for i, snapshot := range t.Snapshots {
		var err error
		if texts[i], err = snapshot.MarshalJSON(); err != nil {
			return nil, err
		}
	}
	return slices.Concat(file, []byte(`,"snapshots":[`), bytes.Join(texts, []byte(",")), []byte("]}")), nil
}

// orEmpty keeps null, which Java's parser refuses, out of the file.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// Schema returns the schema with this id, or nil.
func (t *Table) Schema(id int) *Schema {
	if i := slices.IndexFunc(t.Schemas, func(s *Schema) bool { return s.ID == id }); i >= 0 {
		return t.Schemas[i]
	}
	return nil
}

// CurrentSchema is never nil.
func (t *Table) CurrentSchema() *Schema { return t.Schema(t.CurrentSchemaID) }

// Spec returns the partition spec with this id, or nil.
func (t *Table) Spec(id int) *Spec {
	if i := slices.IndexFunc(t.Specs, func(s *Spec) bool { return s.ID == id }); i >= 0 {
		return t.Specs[i]
	}
	return nil
}

// DefaultSpec is never nil.
func (t *Table) DefaultSpec() *Spec { return t.Spec(t.DefaultSpecID) }

// NextSchemaID returns the id for a schema to be added.
func (t *Table) NextSchemaID() int {
	next := 0
	for _, s := range t.Schemas {
		next = max(next, s.ID+1)
	}
	return next
}
