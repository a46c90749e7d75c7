package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/statemachine"
)

// LabelHolder returns the stream that holds the options' label on a table, or nil if the label is free.
// The stream comes with LabelConflict if its fingerprint is another, and else with AlreadyCommitted if it has committed.
func (c *Client) LabelHolder(ctx context.Context, found TableState, options StreamOptions) (*Stream, error) {
	if options.Label == "" || c.scratch == "" && (c.lake.checkHas(c.config.State) != nil || c.lake.checkHas(c.config.Catalog) != nil) {
		return nil, nil
	}
	back, err := c.open(ctx, create)
	if err != nil {
		return nil, err
	}
	record, err := back.store.FindLabel(ctx, back.target.Identity(), options.Table, found.tableUUID(), options.Label)
	if errors.Is(err, fault.NotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if record.HoldsLabel {
		if stream, err := c.confirmHolder(ctx, back, found, options, record); stream != nil || err != nil {
			return stream, err
		}
	}
	return c.redoneHolder(ctx, back, found, options)
}

// confirmHolder asks the table about the stream to which the store gives a label. It returns nil if the label is free.
func (c *Client) confirmHolder(ctx context.Context, back backend, found TableState, options StreamOptions, record statemachine.Stream) (*Stream, error) {
	stream, err := c.newStream(back, record)
	if err != nil {
		return nil, err
	}
	if record, err = reconcile(ctx, back, record, stream.def.Spec); err != nil {
		return nil, err
	}
	stream.current.Store(record.State != statemachine.CommitSubmitted)
	committed := record.State == statemachine.CommitSuccess
	// A label held on an earlier table of this name is free on this one.
	if record.TableUUID != found.tableUUID() && (committed || !stream.def.Spec.Create) {
		return nil, nil
	}
	if committed {
		if inEffect, err := keepsLabel(ctx, back, options.Table, record); !inEffect {
			return nil, err
		}
	}
	return stream, checkHolder(record, options)
}

// redoneHolder finds a stream whose label a rollback freed, and whose commit has been brought back since.
func (c *Client) redoneHolder(ctx context.Context, back backend, found TableState, options StreamOptions) (*Stream, error) {
	if found.Table == nil || !c.driver.Rollback {
		return nil, nil
	}
	earlier, err := back.store.List(ctx, statemachine.Filter{
		Target: back.target.Identity(), TableUUID: found.Table.UUID, Label: options.Label, States: []statemachine.State{statemachine.CommitSuccess},
	})
	for _, listed := range earlier {
		record, err := back.store.Get(ctx, listed.ID)
		if err != nil {
			return nil, err
		}
		switch status, err := commitStatus(ctx, back, options.Table, record); {
		case err != nil:
			return nil, err
		case status == commit.InEffect:
			return c.confirmHolder(ctx, back, found, options, record)
		}
	}
	return nil, err
}

func checkHolder(holder statemachine.Stream, options StreamOptions) error {
	switch {
	case holder.Fingerprint != options.Fingerprint && !slices.Contains(options.Aliases, holder.Fingerprint):
		return fault.New(fault.LabelConflict, "label %q belongs to stream %s (%s), which has other input or other options", options.Label, holder.ID, holder.State).
			WithHint("if its rows are not those of that stream, give this load another label")
	case holder.State == statemachine.CommitSuccess:
		return fault.New(fault.AlreadyCommitted, "label %q was committed by stream %s", options.Label, holder.ID)
	}
	return nil
}

// keepsLabel asks the table whether a labelled commit is still part of it, and frees the label if we rolled it back.
// The table is the authority, so a rollback that died before it reached the store frees the label all the same.
func keepsLabel(ctx context.Context, back backend, table string, record statemachine.Stream) (bool, error) {
	status, err := commitStatus(ctx, back, table, record)
	switch {
	case err != nil:
		return false, err
	case status == commit.Undone:
		return false, back.store.ReleaseLabel(ctx, record.ID)
	case status == commit.Lost:
		return false, fault.New(fault.LabelConflict, "label %q was committed by stream %s, but table %s has since been rolled back past that commit, by another engine or a restore", record.Label, record.ID, table).
			WithHint("its rows are gone, unless something has loaded them since; to load them again, use another label")
	}
	return true, nil
}

// yieldToFirstLoad covers a rival with the same label that created the table after we found it missing and before our
// stream was stored. The commit would refuse our stream; this spares staging it.
func (c *Client) yieldToFirstLoad(ctx context.Context, ours *Stream, options StreamOptions) (*Stream, error) {
	found, err := c.TableState(ctx, options.Table, "")
	if err != nil || found.Table == nil {
		return nil, err
	}
	record, err := ours.store.FindLabel(ctx, ours.target.Identity(), options.Table, found.Table.UUID, options.Label)
	if err != nil || record.ID == ours.id || !record.HoldsLabel {
		return nil, err
	}
	if _, err := ours.Cancel(ctx, "another stream with this label created the table"); err != nil {
		return nil, err
	}
	return c.LabelHolder(ctx, found, options)
}

// AttachLabel returns the stream that holds a label on a table, or else the last one that did.
func (c *Client) AttachLabel(ctx context.Context, table, label string) (*Stream, error) {
	if err := CheckTableName(table); err != nil {
		return nil, err
	}
	back, err := c.open(ctx, read)
	if err != nil {
		return nil, err
	}
	found, err := c.tableState(ctx, table, "")
	if err != nil {
		return nil, err
	}
	record, err := back.store.FindLabel(ctx, back.target.Identity(), table, found.tableUUID(), label)
	if err != nil {
		return nil, err
	}
	return c.newStream(back, record)
}
