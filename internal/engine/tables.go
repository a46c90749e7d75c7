package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// Tables lists the target's tables by name.
func (c *Client) Tables(ctx context.Context) ([]string, error) {
	from, err := c.openTarget(ctx, read)
	if err != nil {
		return nil, err
	}
	return from.Tables(ctx)
}

// openFor opens the target for a call about one table.
func (c *Client) openFor(ctx context.Context, table string, need access) (commit.Target, error) {
	if err := CheckTableName(table); err != nil {
		return nil, err
	}
	return c.openTarget(ctx, need)
}

// Table describes a table.
func (c *Client) Table(ctx context.Context, name string) (*commit.Table, error) {
	from, err := c.openFor(ctx, name, read)
	if err != nil {
		return nil, err
	}
	return from.Describe(ctx, name)
}

// CreateTable creates an empty table.
func (c *Client) CreateTable(ctx context.Context, name string, columns schema.Schema, partitionBy string, properties map[string]string) (*commit.Table, error) {
	if err := columns.Validate(); err != nil {
		return nil, err
	}
	into, err := c.openFor(ctx, name, create)
	if err != nil {
		return nil, err
	}
	table, err := into.PlanTable(ctx, name, columns.AwaitClaims(), partitionBy)
	if err != nil {
		return nil, err
	}
	if len(properties) > 0 && !c.driver.Properties {
		return nil, fault.New(fault.Usage, "%s have no properties", c.driver.Kind)
	}
	if table.Properties == nil {
		table.Properties = map[string]string{}
	}
	maps.Copy(table.Properties, properties)
	if err := into.CreateTable(ctx, table); err != nil {
		return nil, err
	}
	return into.Describe(ctx, name)
}

// History returns a table's commits, oldest first.
func (c *Client) History(ctx context.Context, table string) ([]commit.Snapshot, error) {
	from, err := c.openFor(ctx, table, read)
	if err != nil {
		return nil, err
	}
	return from.History(ctx, table)
}

// Scan reads a table, as commit.Target's Scan does.
func (c *Client) Scan(ctx context.Context, table string, part rows.Selection, start func(schema.Schema) error, emit func(*rows.Batch) error) error {
	if part.SnapshotID != "" && !c.driver.Snapshots {
		return c.errUnsupported("--snapshot").WithHint("leave it out")
	}
	from, err := c.openFor(ctx, table, read)
	if err != nil {
		return err
	}
	return from.Scan(ctx, table, part, start, emit)
}

// Rollback moves a table and its checkpoints to another state. Before may also be a label. The labels of the streams
// that it undoes are free afterwards, and those of the streams that it redoes are held again.
func (c *Client) Rollback(ctx context.Context, table string, to commit.Rollback) (commit.RolledBack, error) {
	switch {
	case !c.driver.Rollback:
		return commit.RolledBack{}, c.errUnsupported("rollback")
	case to.Before != "" && to.Snapshot != "":
		return commit.RolledBack{}, fault.New(fault.Usage, "--before and --to both say where to go").WithHint("keep one of them")
	case to.Before == "" && to.Snapshot == "":
		return commit.RolledBack{}, fault.New(fault.Usage, "the load to undo is not named, nor a snapshot to return to").
			WithHint("give --before a stream's id or label, or --to a snapshot, as in: loader table history %s", shell.Join(table))
	}
	need := change
	if to.DryRun {
		need = read
	}
	into, err := c.openFor(ctx, table, need)
	if err == nil && to.Before != "" {
		to.Before, err = c.commitNamed(ctx, into, table, to.Before)
	}
	if err != nil {
		return commit.RolledBack{}, err
	}
	return into.Rollback(ctx, table, to)
}

// commitNamed returns the id of the stream that has a label, and any other name as it is.
func (c *Client) commitNamed(ctx context.Context, from commit.Target, table, name string) (string, error) {
	history, err := from.History(ctx, table)
	if err != nil {
		return "", err
	}
	for _, snapshot := range slices.Backward(history) {
		if snapshot.Label == name && !snapshot.Undone {
			return snapshot.StreamID, nil
		}
	}
	// The snapshot is expired or undone, or the name is an id. The target says which, given the stream.
	switch stream, err := c.AttachLabel(ctx, table, name); {
	case err == nil:
		return stream.id, nil
	case errors.Is(err, fault.NotFound):
		return name, nil
	default:
		return "", err
	}
}

// MaintenanceOf returns the given options of maintenance, with their defaults.
func MaintenanceOf(given option.Set) commit.Maintenance {
	options := commit.Maintenance{OrphanAge: 72 * time.Hour}
	given.Fill(&options)
	return options
}

// Maintain compacts a table, expires its snapshots and removes its orphans, sparing the files of live streams.
func (c *Client) Maintain(ctx context.Context, table string, options commit.Maintenance) (commit.Maintained, error) {
	if !c.driver.Maintenance {
		return commit.Maintained{}, c.errUnsupported("maintenance")
	}
	if err := CheckTableName(table); err != nil {
		return commit.Maintained{}, err
	}
	back, err := c.open(ctx, change)
	if err != nil {
		return commit.Maintained{}, err
	}
	options.Protected = func(ctx context.Context) (map[string]string, error) { return protectedFolders(ctx, back) }
	return back.target.Maintain(ctx, table, options)
}
