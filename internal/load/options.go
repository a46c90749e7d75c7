package load

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/source/files"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/sys/scheme"
)

// Options describe a load: its input, and what the user gave.
type Options struct {
	Sources []string
	Given   option.Set
	// Series, if set, is shared by the runs of one load, in place of its label or its sources.
	Series string
	// Stdin is read for the source "-".
	Stdin io.Reader
	// Upload, if set, takes the place of Stdin.
	Upload *files.Upload
	// ReadLimits, if set, are the source's in place of the client's, for a process that reads many sources at once.
	ReadLimits *resource.Limits

	// Mirrored is nil for a load that is no part of a mirror.
	Mirrored *Mirrored
	// refresh is set by ForRefresh.
	refresh *Refresh
	// sharedRecords says that any --records is a stream's, and not this slot's own.
	sharedRecords bool
}

// Operation returns what the load does to its table.
func (o *Options) Operation() commit.Operation {
	return cmp.Or(commit.Operation(o.Given.Text("mode")), commit.Append)
}

// replacesTable reports whether the load is an OVERWRITE of the whole table.
func (o *Options) replacesTable() bool {
	return o.Operation() == commit.Overwrite && !o.Given.Has("dynamic") && !o.Given.Has("partition")
}

// forStream returns the given options as the stream takes them.
func (o *Options) forStream() option.Set {
	if o.Operation() == commit.Append && o.Given.Has("cursor") {
		// Here the keys tell the source which rows it has given already. The append itself matches nothing.
		return o.Given.Without("key")
	}
	return o.Given
}

// streamOptions checks all that can be checked without I/O, apart from the sources.
func (o *Options) streamOptions() (engine.StreamOptions, error) {
	options, err := engine.OptionsOf(o.forStream())
	if err != nil {
		return options, err
	}
	options.Series = cmp.Or(o.Series, options.Label, o.series())
	if (o.Given.Has("incremental") || o.Given.Has("cursor")) && options.Operation == commit.Overwrite && !o.replacesTable() {
		return options, fault.New(fault.Usage, "--incremental and --cursor go with an overwrite only if it replaces the whole table").
			WithHint("overwrite the whole table; to change only some rows of an incremental load's table, use --mode upsert")
	}
	_, err = rulesOf(o.Given, options.Operation)
	if o.becomesOverwrite() {
		options.Operation, options.AsUpsert = commit.Overwrite, options.Operation == commit.Upsert
	}
	return options, err
}

// series sums up what a command names as its input, which stays the same when it is run again on mended files.
func (o *Options) series() string {
	if slices.Contains(o.Sources, "-") {
		return engine.PipeSeries
	}
	named := []string{o.Given.Text("source-table"), o.Given.Text("query")}
	for _, address := range o.Sources {
		if absolute, err := filepath.Abs(address); err == nil && !strings.Contains(address, "://") {
			address = absolute
		}
		named = append(named, fault.Redact(scheme.Canonical(address)))
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", named)))
}

// KeepsCheckpoint reports whether each run of the load goes on where the last one ended.
func (o *Options) KeepsCheckpoint() bool {
	return o.Given.Has("incremental") || o.Given.Has("cursor") || o.sourceType().kind == option.Topics
}

// readsFixedInput reports whether two runs with one fingerprint read the same rows.
func (o *Options) readsFixedInput() bool {
	return o.sourceType().kind == option.Files && (!o.Given.Has("incremental") || o.Operation() == commit.Overwrite || o.becomesOverwrite())
}

// Validate reports the mistakes that show without reading any input or table.
func (o *Options) Validate() error {
	if _, err := o.streamOptions(); err != nil {
		return err
	}
	return o.checkSources()
}

func asUsage(err error) error {
	usage := *fault.From(err)
	usage.Code = fault.Usage
	return &usage
}
