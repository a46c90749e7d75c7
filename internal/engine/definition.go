package engine

import (
	"context"
	"encoding/json"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/sys/versioned"
	"github.com/lakeload/lakeload/statemachine"
)

// definition is all that a stream fixed when it was created. The state store keeps it as this JSON.
type definition struct {
	Spec *commit.Spec `json:"spec"`
	// RecordKeys and PartitionSpecs are as the creator wrote them.
	RecordKeys     []string `json:"record_keys,omitempty"`
	PartitionSpecs []string `json:"partition_specs,omitempty"`
	MaxBadRows     int64    `json:"max_bad_rows,omitempty"`
	MaxBadShare    float64  `json:"max_bad_share,omitempty"`
	Rejects        string   `json:"rejects,omitempty"`
	TruncateNanos  bool     `json:"truncate_nanos,omitempty"`
	// Checkpoint is the one that the stream started from, with no Version if there was none yet.
	Checkpoint *commit.Checkpoint `json:"checkpoint,omitempty"`
	Commit     commit.Options     `json:"commit"`
	Attachment json.RawMessage    `json:"attachment,omitempty"`
	Defaults   option.Set         `json:"defaults,omitzero"`
}

// FormatVersion keeps the first release from a stream that it would misread. It would ignore Defaults, store NULL for
// a value to keep, insert a NULL key again, and drop a rename, a guard or what the stream has seen, and hash nothing.
func (d definition) FormatVersion() int {
	if d.MaxBadShare > 0 || d.Commit.FormatVersion() > 1 || d.Spec != nil && commit.FirstHashed(d.Spec.Schema) != "" {
		return 2
	}
	if !d.Defaults.IsZero() || d.Spec != nil && (len(d.Spec.Kept)+len(d.Spec.Seen) > 0 || d.Spec.NullKeys || d.Spec.AsUpsert || d.Spec.Mirrored || altersColumns(d.Spec)) {
		return 2
	}
	return 1
}

// altersColumns reports whether a stream does more to its table's columns than add some and make Iceberg's widenings.
func altersColumns(spec *commit.Spec) (alters bool) {
	before := map[int]schema.Field{}
	spec.Table.Schema.Walk(func(_ string, field *schema.Field) { before[field.ID] = *field })
	spec.Schema.Walk(func(_ string, field *schema.Field) {
		if old, found := before[field.ID]; found {
			from, to := old.Type, field.Type
			sameType := from.Kind == to.Kind && to.Kind.Nested() || from.Equal(to)
			alters = alters || old.Name != field.Name || !from.WidensTo(to) && (!sameType || old.Native != field.Native)
		}
	})
	return alters
}

// slotSummary is what the state store keeps of a finished slot, besides its files.
type slotSummary struct {
	Rows     int64 `json:"rows"`
	Rejected int64 `json:"rejected,omitempty"`
	Filtered int64 `json:"filtered,omitempty"`
	Bytes    int64 `json:"bytes"`
	// Rejects is the location of the slot's bad rows.
	Rejects string `json:"rejects,omitempty"`
	// FirstBad is the first of them, if the stream limits their share.
	FirstBad *fault.Error `json:"first_bad,omitempty"`
	// Claims has the input's names for the fields that had none, by field id.
	Claims map[int]string `json:"claims,omitempty"`
	// Spellings has how the slot's text wrote numbers and dates, by field id.
	Spellings map[int]schema.Spelling `json:"spellings,omitempty"`
	// Seen is what the slot adds to the table's Seen.
	Seen []string `json:"seen,omitempty"`
}

// FormatVersion keeps the first release from a commit that would forget Seen.
func (s slotSummary) FormatVersion() int {
	if len(s.Seen) > 0 {
		return 2
	}
	return 1
}

// decode reads one of a stream's stored payloads. One that is not there gives nil.
func decode[T any](streamID string, payload []byte) (*T, error) {
	if len(payload) == 0 {
		return nil, nil
	}
	value := new(T)
	if err := versioned.Unmarshal(payload, value, "the state store's record of stream "+streamID); err != nil {
		return nil, err
	}
	return value, nil
}

func definitionOf(ctx context.Context, store statemachine.Store, streamID string) (*definition, error) {
	record, err := store.Get(ctx, streamID)
	if err != nil {
		return nil, err
	}
	return decodeDefinition(streamID, record.Definition)
}

func specOf(ctx context.Context, store statemachine.Store, streamID string) (*commit.Spec, error) {
	def, err := definitionOf(ctx, store, streamID)
	if err != nil {
		return nil, err
	}
	return def.Spec, nil
}

func decodeDefinition(streamID string, payload []byte) (*definition, error) {
	decoded, err := decode[definition](streamID, payload)
	if err == nil && (decoded == nil || decoded.Spec == nil) {
		return nil, fault.New(fault.Internal, "the state store has no definition of stream %s", streamID)
	}
	return decoded, err
}
