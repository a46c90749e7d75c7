package engine

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// Checkpoints returns a table's checkpoints, by name.
func (c *Client) Checkpoints(ctx context.Context, table string) ([]commit.Checkpoint, error) {
	from, err := c.openFor(ctx, table, read)
	if err != nil {
		return nil, err
	}
	return from.Checkpoints(ctx, table)
}

func findCheckpoint(ctx context.Context, from commit.Target, table, name string) (*commit.Checkpoint, error) {
	all, err := from.Checkpoints(ctx, table)
	index := slices.IndexFunc(all, func(c commit.Checkpoint) bool { return c.Name == name })
	if err != nil || index < 0 {
		return nil, err
	}
	return &all[index], nil
}

// MoveCheckpoint commits a new value for a checkpoint, or removes it if the value is nil, and changes no row.
// It is a stream like any other, so it has a token, shows in the history and can be rolled back.
// An empty source keeps the checkpoint's own.
func (c *Client) MoveCheckpoint(ctx context.Context, table, name, source string, value json.RawMessage) (Result, error) {
	found, err := c.TableState(ctx, table, name)
	if err == nil && found.Table == nil {
		found.Table, err = c.Table(ctx, table)
	}
	if err != nil {
		return Result{}, err
	}
	options := StreamOptions{Table: table, Operation: commit.Append, Checkpoint: name, CheckpointSource: source}
	// It has no rows, so it keeps the columns as they are, hashed or not.
	options.Schema, options.Resolved, options.Hashes = found.Table.Schema, true, true
	switch from := found.Checkpoint; {
	case from != nil:
		// Saying where the source stands is the way out of both refusals.
		from.Stale, from.Overwritten = false, false
		if source != "" {
			from.Source = source
		}
		options.CheckpointSource = from.Source
	case value == nil:
		return Result{}, fault.New(fault.NotFound, "table %s has no checkpoint %q", table, name).
			WithHint("list them with: loader checkpoint show %s", shell.Join(table))
	}
	if value != nil && !json.Valid(value) {
		return Result{}, fault.New(fault.Usage, "a checkpoint's value must be JSON").WithHint("see its form with: loader checkpoint show %s", shell.Join(table))
	}
	stream, _, err := c.CreateStream(ctx, found, options)
	if err != nil {
		return Result{}, err
	}
	if err := stream.SetCheckpoint(ctx, commit.CheckpointChange{Value: value, ClearLog: value == nil}); err != nil {
		return Result{StreamID: stream.id}, err
	}
	return stream.Commit(ctx, option.Set{}, WaitOptions{})
}
