package engine

import (
	"context"
	"slices"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/statemachine"
)

// Trouble is why a stream needs a person.
type Trouble string

// The troubles.
const (
	// Failed is a failed commit that can still be retried, and has not been.
	Failed Trouble = "failed"
	// InDoubt is a failed commit that may have applied.
	InDoubt Trouble = "in_doubt"
	// Stuck is a submitted commit whose outcome is overdue.
	Stuck Trouble = "stuck"
	// Abandoned is a load that stopped before its commit.
	Abandoned Trouble = "abandoned"
)

// Troubled is a stream that needs a person.
type Troubled struct {
	Summary
	Trouble Trouble
}

const (
	// overdue is how long a commit may go without an outcome and without a process that holds on to it.
	overdue = 2 * time.Minute
	// doubtShown is how long a commit in doubt counts as a trouble, unless it is dismissed.
	doubtShown = 7 * 24 * time.Hour
)

// Troubled lists the streams that need a person, newest first.
func (c *Client) Troubled(ctx context.Context) ([]Troubled, error) {
	records, err := c.records(ctx, statemachine.Filter{
		Uncollected: true, States: []statemachine.State{statemachine.Created, statemachine.CommitSubmitted, statemachine.CommitFailed},
	})
	if err != nil {
		return nil, err
	}
	store, err := c.openStore(ctx, read)
	if err != nil {
		return nil, err
	}
	var troubled []Troubled
	for _, record := range records {
		trouble := troubleOf(record)
		if trouble == "" {
			continue
		}
		successor, err := c.successor(ctx, store, record)
		if err != nil {
			return nil, err
		}
		if successor == "" {
			troubled = append(troubled, Troubled{Summary: summarize(record), Trouble: trouble})
		}
	}
	return troubled, nil
}

// successor returns a later stream that has made up for a failed one, or answers for it, if there is one: it has taken
// the label over, has committed the same load, or has replaced the whole table that this one would have changed.
func (c *Client) successor(ctx context.Context, store statemachine.Store, failed statemachine.Stream) (string, error) {
	if failed.State != statemachine.CommitFailed || failed.MayHaveApplied || failed.Files != statemachine.FilesKept {
		return "", nil
	}
	if failed.Label != "" {
		if latest, err := c.AttachLabel(ctx, failed.Table, failed.Label); err == nil && latest.id != failed.ID {
			return latest.id, nil
		}
	}
	origin, err := originOf(ctx, store, failed)
	if err != nil {
		return "", err
	}
	later, err := store.List(ctx, statemachine.Filter{
		Target: failed.Target, Table: failed.Table, After: origin.ID, States: []statemachine.State{statemachine.CommitSuccess},
	})
	if err != nil || len(later) == 0 {
		return "", err
	}
	if at := slices.IndexFunc(later, func(s statemachine.Stream) bool {
		return s.Series != "" && s.Series != PipeSeries && s.Series == failed.Series
	}); at >= 0 {
		return later[at].ID, nil
	}
	if spec, err := specOf(ctx, store, failed.ID); err != nil || spec.Operation == commit.Append {
		return "", err
	}
	// A definition can be large, and this runs for each look at the status page.
	const mostRead = 20
	for _, record := range later[max(len(later)-mostRead, 0):] {
		if spec, err := specOf(ctx, store, record.ID); err != nil || spec.ReplacesTable() {
			return record.ID, err
		}
	}
	return "", nil
}

func troubleOf(record statemachine.Stream) Trouble {
	idle := record.ReadAt.Sub(record.UpdatedAt)
	// Each process that takes the lease counts as activity, so one that keeps giving up shows only in the term.
	const manyTerms = 3
	switch state := record.State; {
	case state == statemachine.CommitFailed && record.CancelRequested:
		return ""
	case record.MayHaveApplied && idle < doubtShown:
		return InDoubt
	case state == statemachine.CommitFailed && !record.MayHaveApplied && record.Files == statemachine.FilesKept:
		return Failed
	case state == statemachine.CommitSubmitted && (record.Lease.Term >= manyTerms || !record.Lease.Live && idle > overdue):
		return Stuck
	case state == statemachine.Created && record.Claim.Owner != "" && !record.Claim.Live:
		return Abandoned
	default:
		return ""
	}
}
