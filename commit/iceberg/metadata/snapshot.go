package metadata

import (
	"encoding/json"
	"iter"
	"slices"
	"strconv"
)

// Snapshot is a table's files at one time.
type Snapshot struct {
	ID           int64             `json:"snapshot-id"`
	ParentID     *int64            `json:"parent-snapshot-id,omitempty"`
	Sequence     int64             `json:"sequence-number"`
	TimestampMS  int64             `json:"timestamp-ms"`
	ManifestList string            `json:"manifest-list"`
	Summary      map[string]string `json:"summary"`
	SchemaID     *int              `json:"schema-id,omitempty"`

	raw json.RawMessage
}

type plainSnapshot Snapshot

// UnmarshalJSON also keeps the text, to write it back as it was.
func (s *Snapshot) UnmarshalJSON(data []byte) error {
	s.raw = slices.Clone(data)
	return json.Unmarshal(data, (*plainSnapshot)(s))
}

// MarshalJSON gives a snapshot that was read its original text.
func (s *Snapshot) MarshalJSON() ([]byte, error) {
	if s.raw != nil {
		return s.raw, nil
	}
	return json.Marshal((*plainSnapshot)(s))
}

// Count returns a number from the summary, or -1 if it has none by that name.
func (s *Snapshot) Count(name string) int64 {
	count, err := strconv.ParseInt(s.Summary[name], 10, 64)
	if err != nil {
		return -1
	}
	return count
}

// Snapshot returns the snapshot with this id, or nil if there is none or it has expired.
func (t *Table) Snapshot(id int64) *Snapshot { return t.byID[id] }

// Head returns the current snapshot, or nil.
func (t *Table) Head() *Snapshot {
	if main, found := t.Refs[Main]; found {
		return t.Snapshot(main.SnapshotID)
	}
	return nil
}

// Parent returns the snapshot that this one was built on, or nil if there is none or it has expired.
func (t *Table) Parent(s *Snapshot) *Snapshot {
	if s.ParentID == nil {
		return nil
	}
	return t.Snapshot(*s.ParentID)
}

// Ancestry yields a snapshot and then its ancestors, as far as they have not expired.
func (t *Table) Ancestry(from *Snapshot) iter.Seq[*Snapshot] {
	return func(yield func(*Snapshot) bool) {
		// The count ends the walk in a damaged file whose parents form a ring.
		for left := len(t.Snapshots); left > 0 && from != nil && yield(from); left-- {
			from = t.Parent(from)
		}
	}
}

// StatisticsFile belongs to a snapshot and expires with it.
type StatisticsFile struct {
	SnapshotID int64  `json:"snapshot-id"`
	Path       string `json:"statistics-path"`

	raw json.RawMessage
}

// UnmarshalJSON also keeps the text, to write it back as it was.
func (f *StatisticsFile) UnmarshalJSON(data []byte) error {
	type plain StatisticsFile
	f.raw = slices.Clone(data)
	return json.Unmarshal(data, (*plain)(f))
}

// MarshalJSON gives the original text.
func (f *StatisticsFile) MarshalJSON() ([]byte, error) { return f.raw, nil }
