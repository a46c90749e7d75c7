// Package stored has the JSON forms of options, which streams keep and labels' fingerprints are made from.
//
// Every release must give the same bytes for the same options, so these structs never change. An option that has no
// field here is stored by its name, as an option.Set.
package stored

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/option"
)

// Read is how input becomes rows.
type Read struct {
	Files Files `json:"files,omitzero"`
	Topic struct {
		From        string `json:"from,omitempty" option:"from"`
		Envelope    string `json:"envelope,omitempty" option:"envelope"`
		MetaColumns bool   `json:"meta_columns,omitempty" option:"meta-columns"`
	} `json:"topic,omitzero"`
	Postgres struct {
		Table            string `json:"table,omitempty" option:"source-table"`
		Query            string `json:"query,omitempty" option:"query"`
		Cursor           string `json:"cursor,omitempty" option:"cursor"`
		Lookback         string `json:"lookback,omitempty" option:"lookback"`
		AllowRowSecurity bool   `json:"allow_row_security,omitempty" option:"allow-row-security"`
	} `json:"postgres,omitzero"`
	Names      string   `json:"names,omitempty" option:"names"`
	Renames    []string `json:"renames,omitempty" option:"rename"`
	Types      []string `json:"types,omitempty" option:"type"`
	DeleteWhen string   `json:"delete_when,omitempty" option:"delete-when"`
}

// Files is how files are read.
type Files struct {
	Format string `json:"format,omitempty" option:"format"`
	Text   struct {
		Delimiter     string   `json:"delimiter,omitempty" option:"delimiter"`
		SkipRows      *int     `json:"skip_rows,omitempty" option:"skip-rows"`
		NoHeader      bool     `json:"no_header,omitempty" option:"no-header"`
		Encoding      string   `json:"encoding,omitempty" option:"encoding"`
		DecimalComma  *bool    `json:"decimal_comma,omitempty" option:"decimal-comma"`
		DateFormat    string   `json:"date_format,omitempty" option:"date-format"`
		Timezone      string   `json:"timezone,omitempty" option:"timezone"`
		Nulls         []string `json:"nulls,omitempty" option:"null"`
		KeepEmptyRows bool     `json:"keep_empty_rows,omitempty" option:"keep-empty-rows"`
		MaxRecordSize int64    `json:"max_record_size,omitempty" option:"max-record-size"`
	} `json:"text,omitzero"`
	Incremental bool   `json:"incremental,omitempty" option:"incremental"`
	OnChanged   string `json:"on_changed,omitempty" option:"on-changed"`
	FileColumn  string `json:"file_column,omitempty" option:"file-column"`
}

type stream struct {
	Operation        string        `json:"operation" option:"mode"`
	Schema           schema.Schema `json:"schema,omitempty" option:"schema"`
	Evolve           bool          `json:"evolve,omitempty" option:"evolve"`
	PartitionBy      string        `json:"partition_by,omitempty" option:"partition-by"`
	PartitionSpecs   []string      `json:"partition_specs,omitempty" option:"partition"`
	Dynamic          bool          `json:"dynamic,omitempty" option:"dynamic"`
	RecordKeys       []string      `json:"record_keys,omitempty" option:"key"`
	OrderBy          string        `json:"order_by,omitempty" option:"order-by"`
	UpdateColumns    []string      `json:"update_columns,omitempty" option:"update-columns"`
	SoftDelete       string        `json:"soft_delete,omitempty" option:"soft-delete"`
	MergeMode        string        `json:"merge_mode,omitempty" option:"merge-mode"`
	Writers          int           `json:"writers,omitempty" option:"writers"`
	MaxBadRows       int64         `json:"max_bad_rows,omitempty" option:"max-bad-rows"`
	MaxBadShare      float64       `json:"max_bad_share,omitempty" option:"max-bad-rows"`
	TruncateNanos    bool          `json:"truncate_nanos,omitempty" option:"truncate-nanos"`
	Checkpoint       string        `json:"checkpoint,omitempty" option:"checkpoint"`
	CheckpointSource string        `json:"checkpoint_source,omitempty"`
	// Input is stored beside this struct.
	Input string `json:"-" option:"fingerprint"`
}

// LoadFingerprint sums up a whole load, given its source's sum of the input.
func LoadFingerprint(given option.Set, checkpointSource, input string) (string, error) {
	given = given.Where(func(o *option.Option) bool { return !o.Is(option.Incidental) })
	return digest(given, checkpointSource, "load", input, option.Into[Read](given))
}

// StreamFingerprints sums up a stream that its creator's processes fill. The first sum is the one to store.
// A second is the same stream's as the first release stored it for the Go API.
func StreamFingerprints(given option.Set, checkpointSource string) ([]string, error) {
	input := given.Text("fingerprint")
	parts := []any{"stream", option.Into[Read](given)}
	if input != "" {
		parts = append(parts, input)
	}
	sum, err := digest(given, checkpointSource, parts...)
	if err != nil || !given.Where(func(o *option.Option) bool { return o.Stage == option.Read }).IsZero() {
		return []string{sum}, err
	}
	earlier, err := digest(given, checkpointSource, input)
	return []string{sum, earlier}, err
}

func digest(given option.Set, checkpointSource string, parts ...any) (string, error) {
	shape := stream{Operation: "APPEND", CheckpointSource: checkpointSource}
	given.Fill(&shape)
	parts = append(parts, shape)
	byName := given.Where(func(o *option.Option) bool {
		return !o.Is(option.Incidental) && !option.Binds(shape, o) && !option.Binds(Read{}, o)
	})
	if !byName.IsZero() {
		parts = append(parts, byName)
	}
	encoded, err := json.Marshal(parts)
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:]), err
}
