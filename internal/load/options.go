package load

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/files"
	"github.com/lakeload/lakeload/internal/source/postgres"
	"github.com/lakeload/lakeload/internal/source/topic"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// Options are a load as users describe it: by flags, by the keys of a sync, or in a request. See Bind.
type Options struct {
	Sources []string
	// Stdin is read for the source "-".
	Stdin io.Reader
	// Upload, if set, takes the place of Stdin.
	Upload *files.Upload
	// ReadLimits, if set, are the source's in place of the client's, for a process that reads many sources at once.
	ReadLimits *resource.Limits

	// Stream holds the options that need no parsing.
	Stream engine.StreamOptions
	Mode   string
	Schema string
	Commit CommitOptions
	Read   ReadOptions
	DryRun bool
}

// CommitOptions go with the COPY job.
type CommitOptions struct {
	AllowEmpty    bool
	KeepSequences bool
	Force         bool
	MaxDelete     string
	Engine        string
	TimeLimit     time.Duration
}

// ReadOptions say how input becomes rows.
//
// The JSON form is stored with streams and goes into the fingerprints of labels, which later releases must reproduce:
// a field must be left out of it while it has its zero value.
type ReadOptions struct {
	Files      files.Options    `json:"files,omitzero"`
	Topic      topic.Options    `json:"topic,omitzero"`
	Postgres   postgres.Options `json:"postgres,omitzero"`
	Names      string           `json:"names,omitempty"`
	Renames    []string         `json:"renames,omitempty"`
	Types      []string         `json:"types,omitempty"`
	DeleteWhen string           `json:"delete_when,omitempty"`
}

// streamOptions parses what needs it, and checks all that can be checked without I/O.
func (o *Options) streamOptions() (options engine.StreamOptions, err error) {
	options = o.Stream
	options.Operation = commit.Operation(strings.ToUpper(o.Mode))
	if o.Mode == "" {
		options.Operation = commit.Append
	}
	if len(o.Sources) > 0 {
		options.Series = cmp.Or(options.Series, options.Label, o.series())
	}
	if options.Operation == commit.Append && o.Read.Postgres.Cursor != "" {
		// Here the keys tell the source which rows it has given already. The append itself matches nothing.
		options.RecordKeys = nil
	}
	if o.Schema != "" {
		if options.Schema, err = schema.Parse(o.Schema); err != nil {
			return options, asUsage(err)
		}
	}
	if options.Commit, err = o.Commit.Resolve(); err != nil {
		return options, err
	}
	if err := options.Validate(); err != nil {
		return options, err
	}
	if (o.Read.Files.Incremental || o.Read.Postgres.Cursor != "") && options.Operation == commit.Overwrite && (options.Dynamic || len(options.PartitionSpecs) > 0) {
		return options, fault.New(fault.Usage, "--incremental and --cursor go with an overwrite only if it replaces the whole table").
			WithHint("overwrite the whole table; to change only some rows of an incremental load's table, use --mode upsert")
	}
	_, err = o.Read.rules(options.Operation)
	return options, err
}

// series sums up what a command names as its input, which stays the same when it is run again on mended files.
func (o *Options) series() string {
	if slices.Contains(o.Sources, "-") {
		return engine.PipeSeries
	}
	named := []string{o.Read.Postgres.Table, o.Read.Postgres.Query}
	for _, address := range o.Sources {
		if absolute, err := filepath.Abs(address); err == nil && !strings.Contains(address, "://") {
			address = absolute
		}
		named = append(named, fault.Redact(address))
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", named)))
}

// KeepsCheckpoint reports whether each run of the load goes on where the last one ended.
func (o *Options) KeepsCheckpoint() bool {
	return o.Read.Files.Incremental || o.Read.Postgres.Cursor != "" || o.reads("kafka", "datahub")
}

// readsFixedInput reports whether two runs with one fingerprint read the same rows.
func (o *Options) readsFixedInput(operation commit.Operation) bool {
	return !o.reads("kafka", "datahub", "postgres", "postgresql") && (!o.Read.Files.Incremental || operation == commit.Overwrite)
}

func (o *Options) reads(schemes ...string) bool {
	return slices.ContainsFunc(o.Sources, func(address string) bool {
		scheme, _, isURL := strings.Cut(address, "://")
		return isURL && slices.Contains(schemes, scheme)
	})
}

var sourceAddress = fault.Address{
	Setting: "a source", Want: "a path, or begin with s3://, postgres://, kafka:// or datahub://", Paths: true,
	Schemes: []string{"s3", "s3a", "file", "postgres", "postgresql", "kafka", "datahub"},
}

func (o *Options) checkAddresses() error {
	if strings.Contains(o.Stream.Table, "://") || strings.Contains(o.Read.Postgres.Table, "://") {
		return fault.New(fault.Usage, "--table and --source-table take a table's name, and not an address")
	}
	for _, address := range o.Sources {
		if err := sourceAddress.Check(address); err != nil {
			return err
		}
	}
	return nil
}

// Validate reports the mistakes that show without reading any input or table.
func (o *Options) Validate() error {
	options, err := o.streamOptions()
	if err != nil {
		return err
	}
	return checkSources(o, options.Operation)
}

func asUsage(err error) error {
	usage := *fault.From(err)
	usage.Code = fault.Usage
	return &usage
}

// Resolve parses the options.
func (o CommitOptions) Resolve() (commit.Options, error) {
	options := commit.Options{AllowEmpty: o.AllowEmpty, KeepSequences: o.KeepSequences, Force: o.Force, Engine: o.Engine}
	if o.MaxDelete == "" {
		return options, nil
	}
	// Without the sign, 10 could as well mean ten rows, and 0.1 a tenth.
	number, isPercent := strings.CutSuffix(strings.TrimSpace(o.MaxDelete), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !isPercent && percent != 0 {
		return options, fault.New(fault.Usage, "--max-delete takes a percentage, like 10%%, and not %q", o.MaxDelete)
	}
	options.MaxDelete = new(percent / 100)
	return options, nil
}

// overlay returns the stored options with those that are set in o on top.
func (o ReadOptions) overlay(stored ReadOptions) (ReadOptions, error) {
	given, err := json.Marshal(o)
	if err != nil {
		return o, err
	}
	return stored, json.Unmarshal(given, &stored)
}
