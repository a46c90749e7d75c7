package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/statemachine"
)

// DryRun returns a client that sees the same tables but keeps its streams in memory and their files in a temporary
// folder, which Close removes. Its streams are previewed, never committed.
func (c *Client) DryRun(ctx context.Context) (*Client, error) {
	scratch, err := os.MkdirTemp(c.limits.TempDir, "lakeload-dry-run-")
	if err != nil {
		return nil, err
	}
	dry := &Client{config: c.config, lake: c.lake, driver: c.driver, limits: c.limits, scratch: scratch}
	dry.driver.dataInLake = false // so that it makes no lake
	dry.store, err = statemachine.Open(ctx, ":memory:", statemachine.Options{Create: true})
	if err == nil {
		_, err = dry.openTarget(ctx, read)
	}
	if errors.Is(err, fault.NotFound) && c.driver.createdOnDemand {
		dry.config.Catalog = filepath.Join(scratch, catalogFile)
		_, err = dry.openTarget(ctx, create)
	}
	if err != nil {
		return nil, errors.Join(err, dry.Close())
	}
	return dry, nil
}

// Preview seals the stream and counts what its commit would do.
func (s *Stream) Preview(ctx context.Context) (Result, error) {
	if err := s.Seal(ctx); err != nil {
		return Result{}, err
	}
	record, err := s.store.Get(ctx, s.id)
	if err != nil {
		return Result{}, err
	}
	result, err := s.stagedResult(ctx, record)
	if err != nil {
		return Result{}, err
	}
	result.Counts, err = commit.Preview(ctx, commit.Submission{Store: s.store, Target: s.target, StreamID: s.id, Spec: s.def.Spec}, s.def.Commit)
	return result, err
}
