package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/statemachine"
)

// StreamFilter selects streams. Its zero value selects all of the client's target.
type StreamFilter struct {
	Table  string
	States []statemachine.State
	Limit  int
}

// ParseStates reads states' names, in any case.
func ParseStates(names []string) ([]statemachine.State, error) {
	known := []statemachine.State{
		statemachine.Created, statemachine.Sealed, statemachine.CommitSubmitted,
		statemachine.CommitSuccess, statemachine.CommitFailed, statemachine.Cancelled,
	}
	states := make([]statemachine.State, len(names))
	for i, name := range names {
		if states[i] = statemachine.State(strings.ToUpper(name)); !slices.Contains(known, states[i]) {
			return nil, fault.New(fault.Usage, "%q is not a state", name).WithHint("the states are %s", strings.Trim(fmt.Sprint(known), "[]"))
		}
	}
	return states, nil
}

// Streams lists streams, newest first.
func (c *Client) Streams(ctx context.Context, filter StreamFilter) ([]Summary, error) {
	records, err := c.records(ctx, statemachine.Filter{Table: filter.Table, States: filter.States, Limit: filter.Limit})
	summaries := make([]Summary, len(records))
	for i, record := range records {
		summaries[i] = summarize(record)
	}
	return summaries, err
}

func (c *Client) records(ctx context.Context, filter statemachine.Filter) ([]statemachine.Stream, error) {
	back, err := c.open(ctx, read)
	if err != nil {
		return nil, err
	}
	filter.Target = back.target.Identity()
	return back.store.List(ctx, filter)
}

// LatestCommit returns the newest stream of a series that has committed, or the zero value.
func (c *Client) LatestCommit(ctx context.Context, table, series string) (statemachine.Stream, error) {
	// An earlier table of this name has other rows.
	found, err := c.tableState(ctx, table, "")
	if found.Table == nil {
		return statemachine.Stream{}, err
	}
	records, err := c.records(ctx, statemachine.Filter{TableUUID: found.Table.UUID, Series: series, States: []statemachine.State{statemachine.CommitSuccess}, Limit: 1})
	if len(records) > 0 {
		return records[0], nil
	}
	if errors.Is(err, fault.NotFound) {
		err = nil
	}
	return statemachine.Stream{}, err
}

// Unattended returns the ids of the submitted streams whose COPY job no process is running, newest first.
func (c *Client) Unattended(ctx context.Context) ([]string, error) {
	submitted, err := c.records(ctx, statemachine.Filter{States: []statemachine.State{statemachine.CommitSubmitted}})
	var ids []string
	for _, record := range submitted {
		// A load holds its claim from before it submits until it has the outcome.
		if !record.Lease.Live && !record.Claim.Live {
			ids = append(ids, record.ID)
		}
	}
	return ids, err
}
