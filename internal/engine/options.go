package engine

import (
	"cmp"
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/trino"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/statemachine"
)

// StreamOptions describe a stream to create. Columns are named as users name them.
type StreamOptions struct {
	Table     string           `option:"table"`
	Operation commit.Operation `option:"mode"`
	// Schema creates a missing table. With Evolve, it adds to and widens an existing one.
	Schema schema.Schema `option:"schema"`
	Evolve bool          `option:"evolve"`
	// Mapping, like Schema, gives their types to the table's columns that await one.
	Mapping schema.Mapping
	// Resolved says that Schema is the table's own, by field id, as the commit is to leave it.
	Resolved    bool
	PartitionBy string `option:"partition-by"`

	PartitionSpecs []string `option:"partition"`
	Dynamic        bool     `option:"dynamic"`

	RecordKeys    []string         `option:"key"`
	OrderBy       string           `option:"order-by"`
	UpdateColumns []string         `option:"update-columns"`
	SoftDelete    string           `option:"soft-delete"`
	MergeMode     commit.MergeMode `option:"merge-mode"`
	Missing       string           `option:"missing"`
	NullKeys      string           `option:"null-keys"`
	// Supplier is the address of the topic or source table, as in schema.Origin. By default, the columns that it has supplied
	// may be missing, and then get NULL.
	Supplier string
	// Dropped names missing columns that keep their values where they would get NULL.
	Dropped []string
	// Seen is what the commit adds to the table's Seen.
	Seen []string
	// Hashes says that the stream's writers hash the fields that are marked in a Resolved Schema. OptionsOf sets it.
	Hashes bool
	// MarkHashed gets the columns of a stream that is not Resolved, without marks, and marks those that its writers will hash.
	MarkHashed func(columns schema.Schema) error
	// OnlyTombstones says that the source has no other deletes.
	OnlyTombstones bool

	// AsUpsert makes an OVERWRITE leave what an UPSERT with these options would leave in an empty table.
	AsUpsert bool
	// Mirrored is commit.Spec's.
	Mirrored bool

	Writers       int     `option:"writers"`
	MaxBadRows    int64   `option:"max-bad-rows"`
	MaxBadShare   float64 `option:"max-bad-rows"`
	Rejects       string  `option:"rejects"`
	TruncateNanos bool    `option:"truncate-nanos"`

	Checkpoint       string `option:"checkpoint"`
	CheckpointSource string

	Label string `option:"label"`
	// Fingerprint is stored with the label. A stream that has the label with any of Aliases is the same load too.
	Fingerprint string
	Aliases     []string
	// Series, if set, is shared by the runs of one load, which must not both commit if it is an APPEND.
	Series string
	// RerunOf is the stream whose place in the order of loads this one keeps.
	RerunOf string
	// Commit and Defaults apply where a committer or a writer gives no value. Defaults has the options that are
	// stored by name.
	Commit   commit.Options
	Defaults option.Set

	ReplaceColumn string
	ReplaceValues []string
	// Attachment is kept with the stream for whoever writes to it or resumes it.
	Attachment json.RawMessage
	// Claimant, if set, holds the stream's claim from the moment that it exists.
	Claimant string
}

// OptionsOf returns the stream's share of the given options, checked.
func OptionsOf(given option.Set) (StreamOptions, error) {
	options := StreamOptions{Operation: commit.Append, Hashes: given.Has("hash")}
	given.Fill(&options)
	return options, options.Validate()
}

// Validate reports the options that do not go together, whatever the table holds.
func (o StreamOptions) Validate() error {
	if err := CheckTableName(o.Table); err != nil {
		return err
	}
	upsert, overwrite := o.Operation == commit.Upsert || o.AsUpsert, o.Operation == commit.Overwrite
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{upsert && len(o.RecordKeys) == 0, "an upsert needs --key, the columns that identify a row"},
		{o.Operation == commit.Append && len(o.RecordKeys) > 0, "--key goes with --mode upsert or overwrite"},
		{o.OrderBy != "" && len(o.RecordKeys) == 0, "--order-by needs --key, with --mode upsert or overwrite"},
		{len(o.UpdateColumns) > 0 && !upsert, "--update-columns goes with --mode upsert"},
		{o.Missing != "" && !upsert, "--missing goes with --mode upsert"},
		{o.NullKeys != "" && len(o.RecordKeys) == 0, "--null-keys needs --key, with --mode upsert or overwrite"},
		{o.SoftDelete != "" && !upsert, "--soft-delete goes with --mode upsert"},
		{o.MergeMode != "" && !upsert, "--merge-mode goes with --mode upsert"},
		{o.Dynamic && !overwrite, "--dynamic goes with --mode overwrite"},
		{o.Dynamic && len(o.PartitionSpecs) > 0, "--dynamic and --partition exclude each other"},
		{!isPlainText(o.Label) || len(o.Label) > statemachine.MaxLabel, "--label is at most 1,024 bytes of text, without control characters"},
		{!isPlainText(o.Checkpoint) || len(o.Checkpoint) > statemachine.MaxLabel, "--checkpoint is at most 1,024 bytes of text, without control characters"},
	} {
		if rule.broken {
			return fault.New(fault.Usage, "%s", rule.message)
		}
	}
	if o.Writers > statemachine.MaxSlots {
		return fault.New(fault.Limit, "%d writers are more than the limit of %d slots", o.Writers, statemachine.MaxSlots)
	}
	return cmp.Or(rejectsAddress.Check(o.Rejects), checkEngine(o.Commit.Engine))
}

func checkEngine(address string) error {
	if address == "" {
		return nil
	}
	return trino.CheckAddress(address)
}

// CheckTableName refuses what is not NS.NAME. Each target may ask for more.
func CheckTableName(name string) error {
	if name == "" {
		return fault.New(fault.Usage, "no table is named").WithHint("name one with --table, like shop.orders").About("table")
	}
	if strings.Contains(name, "://") && fault.Redact(name) != name {
		return fault.New(fault.Usage, "an address stands in place of the table's name").WithHint("write NAMESPACE.NAME, like shop.orders").About("table")
	}
	if !strings.Contains(name, ".") || strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".") || !isPlainText(name) {
		return fault.New(fault.Usage, "%q is not a table's name", name).WithHint("write NAMESPACE.NAME, like shop.orders").About("table")
	}
	return nil
}

func isPlainText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}
