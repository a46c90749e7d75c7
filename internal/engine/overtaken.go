package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/engine/overlap"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/statemachine"
)

// guard keeps a commit that comes late from undoing or doubling a load that was created after its own.
//
// The store orders the loads, and a retry keeps the place of the stream that it adopts. A later load's staged files say
// what it touched, since only they show its deletes; gc keeps them for that. Where they are gone, it has overtaken.
type guard struct {
	stream  *Stream
	unasked bool
	// staged is nil until it is needed. cleared holds the later streams that touch nothing of it.
	staged  *overlap.Stream
	cleared map[string]bool
}

func (g *guard) check(ctx context.Context, record *statemachine.Stream) error {
	s := g.stream
	if g.unasked && s.def.runsAgain(*record) {
		return fault.New(fault.Interrupted, "the load stopped during its commit, and has changed nothing").WithHint("run that load again")
	}
	if !s.def.mayBeOvertaken(*record) {
		return nil
	}
	resumed := record.RetryOf != "" || record.RerunOf != "" || record.Lease.Term > 1 || record.Claim.Renewals > 0 && !s.created
	if !resumed && s.submitted.Load() {
		return nil
	}
	origin, err := originOf(ctx, s.store, *record)
	if err != nil {
		return err
	}
	later, err := s.laterCommits(ctx, origin)
	if err == nil && !resumed {
		// This is the first try, run for the process that submitted it. Only loads created since then can overtake it.
		later, err = g.sinceSubmission(ctx, later)
	}
	if err != nil {
		return err
	}
	compare, laterLoads := g.compareRanges, len(later)
	if s.def.Spec.Operation == commit.Append {
		compare = g.compareRows
		if later, err = s.addEarlierRuns(ctx, origin, later); err != nil {
			return err
		}
	}
	for i, rival := range later {
		if g.cleared[rival.ID] {
			continue
		}
		// A sync's entry is loaded one way or the other, even if its source was corrected in between.
		how := "has loaded the same source again"
		if s.def.Spec.Operation != commit.Append || i >= laterLoads || record.Label == "" || rival.Series != record.Series {
			if how, err = compare(ctx, rival); err != nil {
				return err
			}
		}
		if g.cleared[rival.ID] = how == ""; how == "" {
			continue
		}
		if inEffect, err := s.isInEffect(ctx, rival); err != nil {
			return err
		} else if inEffect {
			return fault.New(fault.Overtaken, "since this load began, stream %s %s, so these older rows were not loaded", rival.ID, how).
				WithHint("if the table lacks anything, load the source as it is now; only to load these very rows all the same, retry this stream with --force")
		}
	}
	return nil
}

// PipeSeries is that of a load from standard input, whose runs need have nothing in common.
const PipeSeries = "-"

// mayBeOvertaken is false for an APPEND whose checkpoint guards it, or whose caller alone knows what its rows are.
func (d *definition) mayBeOvertaken(record statemachine.Stream) bool {
	return d.Spec.Operation != commit.Append || d.Checkpoint == nil && record.Series != ""
}

// runsAgain reports whether repeating the stream's load would load its rows again, since no label or checkpoint stops that.
func (d *definition) runsAgain(record statemachine.Stream) bool {
	return record.Claim.Renewals > 0 && record.Label == "" && (d.Checkpoint == nil || d.Spec.Operation == commit.Overwrite)
}

// originOf returns the first try at a stream's input, or the latest retry of it that was forced.
func originOf(ctx context.Context, store statemachine.Store, record statemachine.Stream) (statemachine.Stream, error) {
	for record.RetryOf != "" || record.RerunOf != "" {
		options, err := decode[commit.Options](record.ID, record.CommitOptions)
		if err != nil || options != nil && options.Force {
			return record, err
		}
		if record, err = store.Peek(ctx, cmp.Or(record.RetryOf, record.RerunOf)); err != nil {
			return record, err
		}
	}
	return record, nil
}

// laterCommits returns the loads after origin that have sent a commit to the table. One whose commit only the table
// knows of, as after the store was restored, has no State, and is placed by the time in its id.
func (s *Stream) laterCommits(ctx context.Context, origin statemachine.Stream) (later []statemachine.Stream, err error) {
	applied, err := s.target.LoadsAfter(ctx, origin.Table, origin.ID)
	if errors.Is(err, fault.NotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	listed, err := s.store.List(ctx, statemachine.Filter{Target: origin.Target, After: origin.ID})
	if err != nil {
		return nil, err
	}
	after, inTable := map[string]bool{}, map[string]bool{}
	for _, record := range listed {
		after[record.ID] = true
	}
	for _, id := range applied {
		if inTable[id] = true; after[id] {
			continue
		}
		if _, err := s.store.Peek(ctx, id); errors.Is(err, fault.NotFound) {
			later = append(later, statemachine.Stream{ID: id, CreatedAt: origin.ReadAt})
		} else if err != nil {
			return nil, err
		}
	}
	for _, record := range listed {
		sent := record.State == statemachine.CommitSuccess || record.State == statemachine.CommitSubmitted && record.Intent != nil
		if !inTable[record.ID] && (!sent || record.Table != origin.Table) {
			continue
		}
		first, err := originOf(ctx, s.store, record)
		if err != nil {
			return nil, err
		}
		if !sent {
			record.State = ""
		}
		if after[first.ID] && record.ID != s.id {
			later = append(later, record)
		}
	}
	return later, nil
}

// addEarlierRuns adds the runs of origin's load that were created before it, but have committed since.
func (s *Stream) addEarlierRuns(ctx context.Context, origin statemachine.Stream, later []statemachine.Stream) ([]statemachine.Stream, error) {
	const recentRuns = 100
	runs, err := s.store.List(ctx, statemachine.Filter{
		Target: origin.Target, Table: origin.Table, Series: origin.Series, States: []statemachine.State{statemachine.CommitSuccess}, Limit: recentRuns,
	})
	return append(later, slices.DeleteFunc(runs, func(run statemachine.Stream) bool { return run.UpdatedAt.Before(origin.CreatedAt) })...), err
}

func (g *guard) sinceSubmission(ctx context.Context, later []statemachine.Stream) ([]statemachine.Stream, error) {
	steps, err := g.stream.store.History(ctx, g.stream.id)
	var submitted time.Time
	for _, step := range steps {
		if step.To == statemachine.CommitSubmitted {
			submitted = step.At
		}
	}
	return slices.DeleteFunc(later, func(rival statemachine.Stream) bool { return rival.CreatedAt.Before(submitted) }), err
}

// isInEffect reports whether a later load's commit is part of the table, whether or not the store has heard of it yet.
func (s *Stream) isInEffect(ctx context.Context, rival statemachine.Stream) (bool, error) {
	if rival.State == "" {
		return true, nil
	}
	result, err := decode[commit.Result](rival.ID, rival.Result)
	if err == nil && result == nil {
		var spec *commit.Spec
		if spec, err = specOf(ctx, s.store, rival.ID); err == nil {
			result, err = s.target.Trace(ctx, rival.ID, spec)
		}
		if errors.Is(err, fault.Untraceable) {
			return true, nil
		}
	}
	if err != nil || result == nil {
		return false, err
	}
	table, err := s.target.Describe(ctx, s.def.Spec.Table.Name)
	if err != nil || table.UUID != result.TableUUID {
		return false, err
	}
	status, err := s.target.CommitStatus(ctx, table.Name, rival.ID, *result)
	return status != commit.Undone && status != commit.Lost, err
}
