package iceberg

import (
	"context"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
)

// Maintain compacts, expires and removes, in that order. Each step is whole in itself, so any may fail or be cut off.
func (l *lake) Maintain(ctx context.Context, name string, options commit.Maintenance) (done commit.Maintained, err error) {
	t, err := l.load(ctx, name)
	if err != nil {
		return done, err
	}
	if err := l.compact(ctx, t, &done); err != nil {
		return done, err
	}
	if !t.Flag(metadata.GCEnabled, true) {
		return done, nil // The table may share its files with others.
	}
	expired, err := l.expire(ctx, t, options)
	if err != nil {
		return done, err
	}
	done.SnapshotsExpired = len(expired.snapshots)
	done.Removed, err = l.removeUnused(ctx, t, expired, options)
	return done, err
}
