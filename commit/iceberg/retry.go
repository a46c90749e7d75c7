package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/retry"
)

// Limits on persist. A conflict means that somebody else got on, so it deserves more patience than a server in trouble.
const (
	conflictPatience = 5 * time.Minute
	maxOutages       = 6
)

// persist repeats an attempt for as long as trying again may help. The COPY job has a loop of its own.
func persist(ctx context.Context, attempt func() error) error {
	outages := 0
	policy := retry.Policy{First: 10 * time.Millisecond, Max: catalog.LongestPause, Jitter: 0.5, Limit: conflictPatience}
	return policy.Do(ctx, attempt, func(err error) bool {
		if !errors.Is(err, catalog.ErrConflict) {
			outages++
		}
		return errors.Is(err, fault.Unavailable) && outages < maxOutages
	})
}

// persistOn gives each attempt a fresh reading of one and the same table.
func (l *lake) persistOn(ctx context.Context, first *table, attempt func(*table) error) error {
	return persist(ctx, func() error {
		t, err := l.load(ctx, first.name.String())
		switch {
		case err != nil:
			return err
		case t.UUID != first.UUID:
			return fault.New(fault.Refused, "the table was dropped and created again meanwhile").At(t.place())
		}
		return l.conflictIfChanged(ctx, t, attempt(t))
	})
}

// conflictIfChanged turns a missing file into a conflict if the table has changed since it was read,
// because a rival's expiry may have deleted a file that only the older reading lists.
func (l *lake) conflictIfChanged(ctx context.Context, read *table, err error) error {
	if read == nil || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	current, loadErr := l.catalog.Load(ctx, read.name)
	if errors.Is(loadErr, fault.Unavailable) {
		return loadErr
	}
	if loadErr == nil && (current.File != read.File || current.LastUpdatedMS != read.LastUpdatedMS) {
		return fault.New(fault.Unavailable, "%w", catalog.ErrConflict).At(read.place())
	}
	return err
}

// unknownIf says that a change may have applied, if it was sent and no answer settled that.
func unknownIf(sent bool, err error, hint string) error {
	unclear := errors.Is(err, fault.Unavailable) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	if !sent || !unclear {
		return err
	}
	return errUnknown(err, hint)
}

func errUnknown(err error, hint string) error {
	return fault.New(fault.OutcomeUnknown, "the commit may or may not have applied: %s", fault.From(err).Message).WithHint("%s", hint)
}
