package engine

import (
	"context"
	"time"

	"github.com/lakeload/lakeload/internal/statestore"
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
	// doubtShown is how long a commit in doubt counts as a trouble. Nothing records that somebody has looked into it.
	doubtShown = 7 * 24 * time.Hour
)

// Troubled lists the streams that need a person, newest first.
func (c *Client) Troubled(ctx context.Context) ([]Troubled, error) {
	records, err := c.records(ctx, statestore.Filter{
		Uncollected: true, States: []statestore.State{statestore.Created, statestore.CommitSubmitted, statestore.CommitFailed},
	})
	var troubled []Troubled
	for _, record := range records {
		trouble := troubleOf(record)
		if trouble == "" {
			continue
		}
		// A later stream that took the label over has made up for this one, or answers for it.
		if trouble == Failed && record.Label != "" {
			if latest, err := c.AttachLabel(ctx, record.Table, record.Label); err == nil && latest.id != record.ID {
				continue
			}
		}
		troubled = append(troubled, Troubled{Summary: summarize(record), Trouble: trouble})
	}
	return troubled, err
}

func troubleOf(record statestore.Stream) Trouble {
	idle := record.ReadAt.Sub(record.UpdatedAt)
	// Each process that takes the lease counts as activity, so one that keeps giving up shows only in the term.
	const manyTerms = 3
	switch state := record.State; {
	case record.MayHaveApplied && idle < doubtShown:
		return InDoubt
	case state == statestore.CommitFailed && !record.MayHaveApplied && record.Files == statestore.FilesKept:
		return Failed
	case state == statestore.CommitSubmitted && (record.Lease.Term >= manyTerms || !record.Lease.Live && idle > overdue):
		return Stuck
	case state == statestore.Created && record.Claim.Owner != "" && !record.Claim.Live:
		return Abandoned
	default:
		return ""
	}
}
