package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/statemachine"
)

// RenameTable gives a table another name. Its labels and checkpoints go with it, and its open streams are cancelled.
func (c *Client) RenameTable(ctx context.Context, name, newName string) error {
	if err := c.checkUsersTable(newName); err != nil {
		return err
	}
	table, err := c.Table(ctx, name)
	if err != nil {
		return err
	}
	return c.vacate(ctx, table, "table "+name+" was renamed to "+newName, func(into commit.Target) error { return into.Rename(ctx, table, newName) })
}

// DropTable removes a table that Table returned, and cancels its open streams. With purge it deletes the table's files.
func (c *Client) DropTable(ctx context.Context, table *commit.Table, purge bool) (purged commit.Swept, err error) {
	err = c.vacate(ctx, table, "table "+table.Name+" was dropped", func(from commit.Target) (err error) {
		purged, err = from.Drop(ctx, table, purge)
		return err
	})
	return purged, err
}

// checkUsersTable keeps changes away from the tables that hold the target's or Lakeload's own records.
func (c *Client) checkUsersTable(name string) error {
	if err := CheckTableName(name); err != nil {
		return err
	}
	if slices.ContainsFunc(strings.Split(strings.ToLower(strings.ReplaceAll(name, `"`, "")), "."), c.driver.Reserves) {
		return fault.New(fault.Refused, "the name %s is kept for the records of Lakeload, a catalog or the database", name).
			WithHint("if it is a table of yours, change it in SQL")
	}
	return nil
}

// vacate takes a table away from its name. It waits for no commit: one that is under way could never be traced afterwards.
func (c *Client) vacate(ctx context.Context, table *commit.Table, reason string, act func(commit.Target) error) error {
	if err := c.checkUsersTable(table.Name); err != nil {
		return err
	}
	// The table exists, though this machine may have no state store yet.
	back, err := c.open(ctx, create)
	if err != nil {
		return err
	}
	streams, err := back.store.List(ctx, statemachine.Filter{Target: back.target.Identity(), Table: table.Name, States: []statemachine.State{
		statemachine.Created, statemachine.Sealed, statemachine.CommitSubmitted,
	}})
	if err != nil {
		return err
	}
	for _, record := range streams {
		if record.State == statemachine.CommitSubmitted {
			return fault.New(fault.Refused, "stream %s is committing to table %s", record.ID, table.Name).
				WithHint("let it end, or finish it with `loader stream commit %s`, and try again", record.ID)
		}
	}
	if err := act(back.target); err != nil {
		return err
	}
	for _, record := range streams {
		if record.TableUUID == table.UUID {
			// This frees the label at once. Without it the stream fails at its commit.
			_, _ = back.store.Cancel(ctx, record.ID, reason)
		}
	}
	return nil
}
