package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/statemachine"
)

// Both limits keep staged files well inside the three days after which other engines may delete them as orphans.
const (
	// idleLimit is how long an unsubmitted stream may be idle before it expires.
	idleLimit = 48 * time.Hour
	// retryWindow is how long a failed stream keeps its files for a retry.
	retryWindow = 48 * time.Hour
)

// Collected is the outcome of gc.
type Collected struct {
	Expired int   `json:"streams_expired"`
	Streams int   `json:"streams_collected"`
	Files   int   `json:"files_deleted"`
	Bytes   int64 `json:"bytes_deleted"`
}

// GC cancels idle streams, and deletes the files of finished ones that no table uses.
// A stream that cannot be cleaned up does not stop the others.
func (c *Client) GC(ctx context.Context) (Collected, error) {
	var collected Collected
	back, err := c.open(ctx, change)
	if err != nil {
		return collected, err
	}
	errs := []error{reconcileAll(ctx, back)}
	expired, err := back.store.Expire(ctx, back.target.Identity(), idleLimit)
	if err != nil {
		return collected, err
	}
	collected.Expired = len(expired)
	finished, err := back.store.List(ctx, statemachine.Filter{
		Target: back.target.Identity(), Uncollected: true,
		States: []statemachine.State{statemachine.CommitSuccess, statemachine.CommitFailed, statemachine.Cancelled},
	})
	errs = append(errs, err)
	for _, record := range finished {
		if ctx.Err() != nil {
			return collected, context.Cause(ctx)
		}
		if err := collect(ctx, back, record.ID, &collected); err != nil {
			errs = append(errs, fmt.Errorf("stream %s: %w", record.ID, err))
		}
	}
	return collected, errors.Join(errs...)
}

// Collect runs gc for this stream alone.
func (s *Stream) Collect(ctx context.Context) error {
	if err := s.checkMayChange(); err != nil {
		return err
	}
	return collect(ctx, s.backend, s.id, &Collected{})
}

func collect(ctx context.Context, back backend, id string, collected *Collected) error {
	if needed, err := neededForComparison(ctx, back.store, id); needed || err != nil {
		return err
	}
	if claimed, err := back.store.BeginCollect(ctx, id, retryWindow); !claimed {
		return err
	}
	leftovers, err := describeLeftovers(ctx, back.store, id)
	if err != nil {
		// The file list goes when a rival gc finishes, which leaves nothing to do.
		if record, _ := back.store.Peek(ctx, id); record.Files == statemachine.FilesCollected {
			return nil
		}
		return err
	}
	swept, err := back.target.Sweep(ctx, leftovers)
	collected.Files += swept.Files
	collected.Bytes += swept.Bytes
	if err != nil {
		return err
	}
	collected.Streams++
	return back.store.FinishCollect(ctx, id)
}

func describeLeftovers(ctx context.Context, store statemachine.Store, id string) (commit.Leftovers, error) {
	leftovers := commit.Leftovers{StreamID: id}
	for file, err := range commit.StagedFiles(ctx, store, id) {
		if err != nil {
			return leftovers, err
		}
		leftovers.Staged = append(leftovers.Staged, file.Location)
	}
	record, err := store.Get(ctx, id)
	if err != nil {
		return leftovers, err
	}
	def, err := decodeDefinition(id, record.Definition)
	if err != nil {
		return leftovers, err
	}
	leftovers.Spec = def.Spec
	leftovers.Result, err = decode[commit.Result](id, record.Result)
	return leftovers, err
}

// protectedFolders returns the folders of the streams that are unsettled, or needed for comparison with one.
func protectedFolders(ctx context.Context, back backend) (map[string]string, error) {
	records, err := back.store.List(ctx, statemachine.Filter{Target: back.target.Identity(), Uncollected: true, States: unsettled})
	if err != nil {
		return nil, err
	}
	folders := make(map[string]string, len(records))
	// The list grows by the committed streams that an open one may yet be compared with.
	for i, open := 0, len(records); i < len(records); i++ {
		record := records[i]
		if folders[record.ID] != "" {
			continue
		}
		def, err := definitionOf(ctx, back.store, record.ID)
		if err != nil {
			return nil, err
		}
		if folders[record.ID] = def.Spec.Folder; i < open && def.mayCompare(record) {
			later, err := committedSince(ctx, back.store, record)
			if err != nil {
				return nil, err
			}
			records = append(records, later...)
		}
	}
	return folders, nil
}
