package metadata

import (
	"encoding/json"
	"slices"

	"github.com/lakeload/lakeload/internal/data/partition"
)

// FirstPartitionFieldID is where the ids of partition fields start.
const FirstPartitionFieldID = 1000

// Spec is a partition spec as table metadata spells it.
type Spec struct {
	partition.Spec

	raw json.RawMessage
}

type specJSON struct {
	ID     int             `json:"spec-id"`
	Fields []specFieldJSON `json:"fields"`
}

type specFieldJSON struct {
	ID        int    `json:"field-id"`
	SourceID  int    `json:"source-id"`
	Name      string `json:"name"`
	Transform string `json:"transform"`
}

// UnmarshalJSON also keeps the text, to write it back as it was.
func (s *Spec) UnmarshalJSON(data []byte) error {
	var read specJSON
	if err := json.Unmarshal(data, &read); err != nil {
		return err
	}
	*s = Spec{Spec: partition.Spec{ID: read.ID}, raw: slices.Clone(data)}
	for i, field := range read.Fields {
		if field.ID == 0 { // Format v1 left the ids implicit.
			field.ID = FirstPartitionFieldID + i
		}
		s.Fields = append(s.Fields, partition.Field(field))
	}
	return nil
}

// MarshalJSON gives a spec that was read its original text.
func (s *Spec) MarshalJSON() ([]byte, error) {
	if s.raw != nil {
		return s.raw, nil
	}
	return json.Marshal(specJSON{ID: s.ID, Fields: s.fieldsJSON()})
}

// EncodeFields returns the list of fields, as a manifest's header holds it.
func (s *Spec) EncodeFields() ([]byte, error) { return json.Marshal(s.fieldsJSON()) }

func (s *Spec) fieldsJSON() []specFieldJSON {
	fields := make([]specFieldJSON, len(s.Fields))
	for i, field := range s.Fields {
		fields[i] = specFieldJSON(field)
	}
	return fields
}

// SortFields returns the source and the transform of each field of every sort order that the table has had.
func (t *Table) SortFields() (fields []partition.Field) {
	var orders []specJSON
	_ = json.Unmarshal(t.others["sort-orders"], &orders) // What no engine can read names no field.
	for _, order := range orders {
		for _, field := range order.Fields {
			fields = append(fields, partition.Field(field))
		}
	}
	return fields
}
