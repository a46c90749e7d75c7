package load

import (
	"context"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/source"
)

// tableState looks at the table and at the load's checkpoint, whose name it may have to settle first.
func (r *run) tableState(ctx context.Context) (engine.TableState, error) {
	if r.mirrored != nil {
		// A mirror judges its checkpoint itself, and its commit makes the table right whatever others have done.
		found, err := r.client.TableState(ctx, r.options.Table, r.options.Checkpoint)
		if r.replaced = found.Checkpoint; r.replaced != nil {
			r.replaced.Source, r.replaced.Stale = r.options.CheckpointSource, false
		}
		return found, err
	}
	locator, locates := r.source.(source.Locator)
	if !r.overwrite && !locates || r.options.Checkpoint == "" {
		return r.client.TableState(ctx, r.options.Table, r.options.Checkpoint)
	}
	found, err := r.client.TableState(ctx, r.options.Table, "")
	if r.replaced = nil; err != nil || found.Table == nil {
		return found, err
	}
	all, err := r.client.Checkpoints(ctx, r.options.Table)
	// An overwrite is also the way on from a damaged checkpoint.
	if err != nil && (!isDamaged(err) || !r.overwrite) {
		return found, err
	}
	if locates {
		if r.options.Checkpoint, r.options.CheckpointSource, err = locator.Locate(ctx, all, r.options.Checkpoint, r.named != ""); err != nil {
			return found, err
		}
	}
	ours := slices.DeleteFunc(slices.Clone(all), func(c commit.Checkpoint) bool { return c.Source != r.options.CheckpointSource })
	// A refresh must set the checkpoint that its entry's next load reads.
	if r.overwrite && r.named == "" && r.refresh == nil && len(ours) == 1 {
		r.options.Checkpoint = ours[0].Name
	}
	at := slices.IndexFunc(all, func(c commit.Checkpoint) bool { return c.Name == r.options.Checkpoint })
	if at < 0 {
		return found, nil
	}
	if found.Checkpoint = &all[at]; r.overwrite {
		if all[at].Source == r.options.CheckpointSource {
			r.replaced = new(all[at])
		}
		// Whatever it counted goes with the table's rows.
		found.Checkpoint.Source, found.Checkpoint.Stale = r.options.CheckpointSource, false
	}
	return found, nil
}
