package iceberg

import (
	"context"
	"errors"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/internal/fault"
)

// maxReadings bounds how often one round catches up with its rivals.
const maxReadings = 4

// Plan must finish soon after the reading that its commit requires, or a loop of small commits would always come between.
//
// So once an attempt has lost, Plan does the work that rivals have caused, and then looks whether the table has moved on
// meanwhile. If so it plans for the new reading, which costs only what changed since. Each reading is checked for the
// token and by the job's guard, and the plan rests on the last alone.
func (v *view) Plan(ctx context.Context) (commit.Plan, error) {
	p, err := v.catchUp(ctx)
	if err != nil && !errors.Is(err, fault.Unavailable) {
		bestEffort(ctx, v.endTurn)
	}
	return p, err
}

func (v *view) catchUp(ctx context.Context) (commit.Plan, error) {
	for readings := 1; ; readings++ {
		if err := v.table.checkTurn(v.job.StreamID); err != nil {
			return nil, err
		}
		var r *round
		var err error
		if v.table != nil && v.contention.starved() && v.table.turnHolder() == "" {
			err = v.takeTurn(ctx)
		} else if r, err = v.prepare(ctx); err == nil && (v.contention.since.IsZero() || v.table == nil || readings >= maxReadings) {
			return v.finish(ctx, r)
		}
		if err != nil {
			return nil, err
		}
		next, err := v.readAgain(ctx)
		if err != nil {
			return nil, err
		}
		if r != nil && next.table.sameReading(v.table) {
			return v.finish(ctx, r)
		}
		if v.job.Guard != nil {
			if err := v.job.Guard(ctx); err != nil {
				return nil, err
			}
		}
		v = next
	}
}

// prepare writes only what later attempts can use too.
func (v *view) prepare(ctx context.Context) (*round, error) {
	began := time.Now()
	r, err := v.decide(ctx, v.table, false)
	if err == nil {
		if err = r.writeManifests(ctx); err != nil {
			r.draft.discard(context.WithoutCancel(ctx))
		}
	}
	v.contention.longestPlan = max(v.contention.longestPlan, time.Since(began))
	return r, v.lake.conflictIfChanged(ctx, v.table, err)
}

func (v *view) finish(ctx context.Context, r *round) (commit.Plan, error) {
	p, err := r.write(ctx)
	if err != nil {
		r.draft.discard(context.WithoutCancel(ctx))
		return nil, v.lake.conflictIfChanged(ctx, v.table, err)
	}
	v.attempts = append(v.attempts, r.draft)
	e := &v.contention
	if e.attempts++; e.since.IsZero() {
		e.since = time.Now()
	}
	return p, nil
}

// readAgain leaves a token, or a table that is gone or replaced, to the COPY job's next round.
func (v *view) readAgain(ctx context.Context) (*view, error) {
	loaded, err := v.Load(ctx)
	if err != nil {
		return nil, err
	}
	next := loaded.(*view)
	if next.applied != nil || next.table == nil || next.table.UUID != v.table.UUID {
		return nil, fault.New(fault.Unavailable, "%w", catalog.ErrConflict).At(v.table.place())
	}
	return next, nil
}

func (t *table) sameReading(other *table) bool {
	return t.File == other.File && t.LastUpdatedMS == other.LastUpdatedMS && t.LastSequence == other.LastSequence
}
