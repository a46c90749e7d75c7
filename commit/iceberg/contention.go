package iceberg

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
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

// turnProperty asks other commits to wait for one that keeps losing. Its value is a stream's id and when the turn ends.
//
// A rival that rewrites a file makes our copy of it useless, so a loop of small commits could beat a large one for
// ever. A turn is only advice, on which no guarantee depends. Other engines ignore it.
const turnProperty = "lakeload.turn"

const (
	// A session takes a turn once it has made so many joins since its last, or so many attempts and for so long.
	joinsPerTurn, attemptsPerTurn = 2, 5
	patience                      = 15 * time.Second
	// maxTurns spares the other loads if the rival is one that never waits.
	maxTurns                  = 3
	shortestTurn, longestTurn = 5 * time.Second, 90 * time.Second
)

// contention counts the work that a session has lost to rivals.
type contention struct {
	// since is when it made its first attempt, or took its last turn.
	since                  time.Time
	joins, attempts, turns int
	// longestPlan is how long the slowest reading took to plan.
	longestPlan time.Duration
}

func (e *contention) starved() bool {
	return e.turns < maxTurns && (e.joins >= joinsPerTurn || e.attempts >= attemptsPerTurn && time.Since(e.since) > patience)
}

// turnHolder returns the stream whose turn it is, or "". An end that lies too far ahead is a wrong clock's.
func (t *table) turnHolder() string {
	stream, text, _ := strings.Cut(t.Properties[turnProperty], " until ")
	end, err := time.Parse(time.RFC3339, text)
	if left := time.Until(end); err != nil || left <= 0 || left > 2*longestTurn {
		return ""
	}
	return stream
}

// checkTurn returns a conflict while another stream has the turn.
func (t *table) checkTurn(streamID string) error {
	if t == nil {
		return nil
	}
	holder := t.turnHolder()
	if holder == "" || holder == streamID {
		return nil
	}
	waiting := fault.New(fault.Unavailable, "%w", catalog.ErrConflict).At(t.place())
	waiting.Message = "stream " + holder + " has the turn to commit, having lost to other loads too often"
	return waiting
}

// takeTurn commits the property alone, which is quicker than any rival's commit.
func (v *view) takeTurn(ctx context.Context) error {
	e := &v.contention
	end := time.Now().Add(min(shortestTurn+3*e.longestPlan, longestTurn))
	turn := map[string]string{turnProperty: v.job.StreamID + " until " + end.UTC().Format(time.RFC3339)}
	if err := v.lake.changeProperties(ctx, v.table, turn, nil); err != nil {
		return err
	}
	*e = contention{since: time.Now(), turns: e.turns + 1, longestPlan: e.longestPlan}
	if v.job.Progress != nil {
		v.job.Progress("other loads keep committing first: asking them to wait")
	}
	return nil
}

// endTurn serves a job that gives up. Otherwise its commit ends the turn, or time does.
func (s *session) endTurn(ctx context.Context) {
	if s.contention.turns == 0 {
		return
	}
	if t, _ := s.lake.find(ctx, s.job.Spec.Table.Name); t != nil && t.turnHolder() == s.job.StreamID {
		_ = s.lake.changeProperties(ctx, t, nil, []string{turnProperty})
	}
}

func (l *lake) changeProperties(ctx context.Context, t *table, set map[string]string, unset []string) error {
	return l.catalog.Commit(ctx, catalog.Commit{Name: t.name, Base: t.Table, Requirements: t.RequireUnchanged(), Updates: metadata.ChangeProperties(set, unset)})
}
