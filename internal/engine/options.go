package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/trino"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/statemachine"
)

// StreamOptions describe a stream to create. Columns are named as users name them.
//
// The JSON form goes into the fingerprints of labels, which later releases must reproduce:
// a new field must be left out of it while it has its zero value.
type StreamOptions struct {
	Table     string           `json:"-"`
	Operation commit.Operation `json:"operation"`
	// Schema creates a missing table. With Evolve, it adds to and widens an existing one.
	Schema      schema.Schema `json:"schema,omitempty"`
	Evolve      bool          `json:"evolve,omitempty"`
	PartitionBy string        `json:"partition_by,omitempty"`

	PartitionSpecs []string `json:"partition_specs,omitempty"`
	Dynamic        bool     `json:"dynamic,omitempty"`

	RecordKeys    []string         `json:"record_keys,omitempty"`
	OrderBy       string           `json:"order_by,omitempty"`
	UpdateColumns []string         `json:"update_columns,omitempty"`
	SoftDelete    string           `json:"soft_delete,omitempty"`
	MergeMode     commit.MergeMode `json:"merge_mode,omitempty"`

	Writers       int    `json:"writers,omitempty"`
	MaxBadRows    int64  `json:"max_bad_rows,omitempty"`
	Rejects       string `json:"-"`
	TruncateNanos bool   `json:"truncate_nanos,omitempty"`

	Checkpoint       string `json:"checkpoint,omitempty"`
	CheckpointSource string `json:"checkpoint_source,omitempty"`

	Label string `json:"-"`
	// Fingerprint is what Digest returned.
	Fingerprint string `json:"-"`
	// Series, if set, is shared by the runs of one load, which must not both commit if it is an APPEND.
	Series string `json:"-"`
	// RerunOf is the stream whose place in the order of loads this one keeps.
	RerunOf string `json:"-"`
	// Commit applies wherever the committer's own options are silent.
	Commit commit.Options `json:"-"`

	ReplaceColumn string   `json:"-"`
	ReplaceValues []string `json:"-"`
	// Attachment is kept with the stream for whoever writes to it or resumes it.
	Attachment json.RawMessage `json:"-"`
	// Claimant, if set, holds the stream's claim from the moment that it exists.
	Claimant string `json:"-"`
}

// Digest returns a fingerprint of the options and of whatever else decides the stream's rows.
func (o StreamOptions) Digest(more ...any) (string, error) {
	encoded, err := json.Marshal(append(more, o))
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:]), nil
}

// Validate reports what is wrong with the options whatever the table holds.
func (o StreamOptions) Validate() error {
	if err := CheckTableName(o.Table); err != nil {
		return err
	}
	upsert, overwrite := o.Operation == commit.Upsert, o.Operation == commit.Overwrite
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{o.Operation != commit.Append && !upsert && !overwrite, "the mode must be append, upsert or overwrite"},
		{upsert && len(o.RecordKeys) == 0, "an upsert needs record keys (--key)"},
		{o.Operation == commit.Append && len(o.RecordKeys) > 0, "record keys (--key) go with --mode upsert or overwrite"},
		{o.OrderBy != "" && len(o.RecordKeys) == 0, "--order-by needs --key, with --mode upsert or overwrite"},
		{len(o.UpdateColumns) > 0 && !upsert, "--update-columns goes with --mode upsert"},
		{o.SoftDelete != "" && !upsert, "--soft-delete goes with --mode upsert"},
		{o.MergeMode != "" && o.MergeMode != commit.CopyOnWrite && o.MergeMode != commit.MergeOnRead, "--merge-mode must be copy-on-write or merge-on-read"},
		{o.MergeMode != "" && !upsert, "--merge-mode goes with --mode upsert"},
		{o.Dynamic && !overwrite, "--dynamic goes with --mode overwrite"},
		{o.Dynamic && len(o.PartitionSpecs) > 0, "--dynamic and --partition exclude each other"},
		{o.Writers < 0, "the number of writers cannot be negative"},
		{o.MaxBadRows < 0, "--max-bad-rows cannot be negative"},
		{!isPlainText(o.Label) || len(o.Label) > statemachine.MaxLabel, "a label is at most 1,024 bytes of text, without control characters"},
		{!isPlainText(o.Checkpoint) || len(o.Checkpoint) > statemachine.MaxLabel, "a checkpoint's name is at most 1,024 bytes of text, without control characters"},
	} {
		if rule.broken {
			return fault.New(fault.Usage, "%s", rule.message)
		}
	}
	if o.Writers > statemachine.MaxSlots {
		return fault.New(fault.Limit, "%d writers are more than the limit of %d slots", o.Writers, statemachine.MaxSlots)
	}
	return cmp.Or(rejectsAddress.Check(o.Rejects), checkCommitOptions(o.Commit))
}

func checkCommitOptions(options commit.Options) error {
	if share := options.MaxDelete; share != nil && (*share < 0 || *share > 1 || math.IsNaN(*share)) {
		return fault.New(fault.Usage, "--max-delete must be from 0%% to 100%%")
	}
	if options.Engine == "" {
return nil
}
return trino.CheckAddress(options.Engine)
}

// CheckTableName refuses what is not NS.NAME. Each target may ask for more.
func CheckTableName(name string) error {
	if name == "" {
		return fault.New(fault.Usage, "no table is named").WithHint("name one like --table shop.orders")
	}
	if strings.Contains(name, "://") && fault.Redact(name) != name {
		return fault.New(fault.Usage, "an address stands in place of the table's name").WithHint("write NAMESPACE.NAME, like shop.orders")
	}
	if !strings.Contains(name, ".") || strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".") || !isPlainText(name) {
		return fault.New(fault.Usage, "%q is not a table's name", name).WithHint("write NAMESPACE.NAME, like shop.orders")
	}
	return nil
}

func isPlainText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}
