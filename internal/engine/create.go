package engine

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/google/uuid"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/sys/shell"
	"github.com/lakeload/lakeload/internal/sys/versioned"
	"github.com/lakeload/lakeload/statemachine"
)

// TableState is a table as a load found it. The load reads its input for this table and from this checkpoint,
// and its stream is created against the same.
type TableState struct {
	// Table and Checkpoint are nil if they do not exist.
	Table      *commit.Table
	Checkpoint *commit.Checkpoint
}

// TableState looks at a table that is to be loaded and, if one is named, at its checkpoint. It creates no lake.
func (c *Client) TableState(ctx context.Context, table, checkpoint string) (TableState, error) {
	if err := c.checkNotMoved(); err != nil {
		return TableState{}, err
	}
	return c.tableState(ctx, table, checkpoint)
}

func (c *Client) tableState(ctx context.Context, table, checkpoint string) (TableState, error) {
	if c.lake.checkHas(c.config.Catalog) != nil && c.scratch == "" {
		return TableState{}, nil
	}
	into, err := c.openTarget(ctx, read)
	// The first stream creates a SQL catalog's tables, and says so if the database itself is missing.
	if errors.Is(err, fault.NotFound) && c.driver.createdOnDemand {
		return TableState{}, nil
	}
	if err != nil {
		return TableState{}, err
	}
	described, err := into.Describe(ctx, table)
	if errors.Is(err, fault.NotFound) {
		return TableState{}, nil
	}
	if err != nil || checkpoint == "" {
		return TableState{Table: described}, err
	}
	found, err := findCheckpoint(ctx, into, table, checkpoint)
	return TableState{Table: described, Checkpoint: found}, err
}

func (b TableState) tableUUID() string {
	if b.Table == nil {
		return ""
	}
	return b.Table.UUID
}

// Check refuses to start a stream from a checkpoint that does not say where its source stands.
func (b TableState) Check(options StreamOptions) error {
	from := b.Checkpoint
	switch {
	case from == nil:
		return nil
	case from.Stale && options.Operation != commit.Overwrite:
		cause := "another engine rolled table %s back or forward past checkpoint %q"
		if from.Overwritten {
			cause = "table %s was overwritten from elsewhere after checkpoint %q"
		}
		return fault.New(fault.CheckpointMoved, cause+", which no longer says what the table holds", options.Table, from.Name).
			WithHint("if no other source feeds the table, start again with --mode overwrite; otherwise say where it stands in this one (`loader checkpoint set --help`)")
	case from.Source != options.CheckpointSource:
		moved := shell.Join("loader", "checkpoint", "set", options.Table, string(from.Value), "--checkpoint", from.Name, "--source", options.CheckpointSource)
		return fault.New(fault.CheckpointMoved, "checkpoint %q of table %s belongs to source %q, not to %q", from.Name, options.Table, from.Source, options.CheckpointSource).
			WithHint("replace all its rows with --mode overwrite; or give a further source its own --checkpoint NAME; or, if the same source has only moved, run: %s", moved)
	}
	return nil
}

// CreateStream creates a stream, or returns the one that holds the label; see LabelHolder for the errors that come with it.
func (c *Client) CreateStream(ctx context.Context, found TableState, options StreamOptions) (stream *Stream, created bool, err error) {
	given, err := option.From(options)
	if err = cmp.Or(err, options.Validate(), given.Check(c.driver.Kind)); err != nil {
		return nil, false, err
	}
	if holder, err := c.LabelHolder(ctx, found, options); holder != nil || err != nil {
		return holder, false, err
	}
	if err := found.Check(options); err != nil {
		return nil, false, err
	}
	if found.Table == nil && len(options.Schema) == 0 {
		_, err := streamColumns(nil, options)
		return nil, false, err
	}
	back, err := c.open(ctx, create)
	if err != nil {
		return nil, false, err
	}
	record, err := c.define(ctx, back, found, options)
	if err != nil {
		return nil, false, err
	}
	if record, created, err = back.store.Create(ctx, record); err != nil {
		return nil, false, err
	}
	if stream, err = c.newStream(back, record); err != nil {
		return nil, false, err
	}
	if !created {
		return stream, false, checkHolder(record, options)
	}
	stream.current.Store(true)
	stream.created = true
	if found.Table == nil && options.Label != "" {
		if earlier, err := c.yieldToFirstLoad(ctx, stream, options); earlier != nil || err != nil {
			return earlier, false, err
		}
	}
	return stream, true, nil
}

// define makes the record of a new stream.
func (c *Client) define(ctx context.Context, back backend, found TableState, options StreamOptions) (record statemachine.Stream, err error) {
	id, err := newStreamID()
	if err != nil {
		return record, err
	}
	def := definition{
		RecordKeys: options.RecordKeys, PartitionSpecs: options.PartitionSpecs,
		MaxBadRows: options.MaxBadRows, MaxBadShare: options.MaxBadShare, TruncateNanos: options.TruncateNanos,
		Commit: options.Commit, Attachment: options.Attachment, Defaults: options.Defaults,
	}
	if def.Rejects, err = rejectsLocation(options.Rejects); err != nil {
		return record, err
	}
	if def.Spec, err = buildSpec(ctx, back.target, found.Table, options); err != nil {
		return record, err
	}
	def.Spec.Folder = strings.TrimSuffix(def.Spec.Table.DataLocation, "/") + "/" + id
	if c.scratch != "" {
		def.Spec.Folder = c.scratch + string(os.PathSeparator) + id
	}
	if def.Checkpoint = found.Checkpoint; def.Checkpoint == nil && options.Checkpoint != "" {
		def.Checkpoint = &commit.Checkpoint{Name: options.Checkpoint, Source: options.CheckpointSource}
	}
	if err := back.target.Check(ctx, def.Spec, options.Commit); err != nil {
		return record, err
	}
	record = statemachine.Stream{
		ID: id, Target: back.target.Identity(), Table: options.Table, TableUUID: found.tableUUID(),
		Label: options.Label, Fingerprint: options.Fingerprint, Series: options.Series, RerunOf: options.RerunOf,
		Writers: options.Writers,
		Claim:   statemachine.Claim{Owner: options.Claimant, TTL: claimTTL},
	}
	record.Definition, err = versioned.Marshal(def)
	return record, err
}

// newStreamID returns a version 7 UUID, so that ids sort by age.
func newStreamID() (string, error) {
	id, err := uuid.NewV7()
	return id.String(), err
}
