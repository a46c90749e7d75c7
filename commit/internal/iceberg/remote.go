package iceberg

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/lakeload/lakeload/commit/internal/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/internal/iceberg/merge"
	"github.com/lakeload/lakeload/commit/internal/iceberg/trino"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/target"
)

// briefly runs a step of the clean-up that a job does on its way, also after ctx has ended. What it leaves, Sweep removes.
func briefly(ctx context.Context, step func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	step(ctx)
}

// remote is the engine that has Trino run the join.
//
// Trino merges into a scratch copy of the table, and the job commits the files that this gains as it would any others.
// No statement names the real table, so a query that outlives its process can only write files that nobody will list.
type remote struct {
	client *trino.Client
	// round is the one that is being planned.
	round *round
	// current is the join that has been registered for a round but not merged, and last the latest that was merged.
	current *remoteJoin
	last    *joined
	// started says that what earlier processes left has been cleared.
	started bool
}

// joined is a finished join, with what it depends on.
type joined struct {
	change merge.Change
	// shape has no files. searched holds the identities of all that were searched, and matched those that mattered.
	shape    merge.Table
	searched map[string]bool
	matched  []string
}

// checkEngine asks Trino about the table as it is. The columns that a stream adds are no obstacle, since the scratch
// table will have them.
func (l *lake) checkEngine(ctx context.Context, spec *target.Spec, engine string) error {
	if engine == "" {
		return nil
	}
	client, err := trino.NewClient(engine, "")
	if err != nil {
		return err
	}
	defer client.Close()
	if len(spec.Keys) == 0 {
		return fault.New(fault.Usage, "--engine runs the join of a load with record keys (--key), and this one has none").WithHint("leave it out")
	}
	t, err := l.find(ctx, spec.Table.Name)
	switch {
	case err != nil:
		return err
	case t == nil:
		return client.CheckCatalog(ctx)
	}
	if err := checkSuitsTrino(t, spec); err != nil {
		return err
	}
	if err := checkNoEqualityDeletes(ctx, t, spec, "load again; or load without --engine"); err != nil {
		return err
	}
	if t.Head() == nil {
		return client.CheckTable(ctx, t.name, nil)
	}
	return client.CheckTable(ctx, t.name, &t.Head().ID)
}

func (e *remote) Count(ctx context.Context, table merge.Table) (merge.Change, error) {
	err := e.prepare(ctx, table)
	if err == nil && e.current != nil {
		err = e.current.takeSurvey(ctx)
	}
	switch {
	case err != nil:
		return merge.Change{}, e.abandon(ctx, err)
	case e.current == nil:
		return merge.Change{Counts: e.last.change.Counts, Growth: e.last.change.Growth}, nil
	default:
		return merge.Change{Counts: e.current.survey.Counts, Growth: e.current.survey.Growth}, nil
	}
}

func (e *remote) Plan(ctx context.Context, table merge.Table) (merge.Change, error) {
	if err := e.prepare(ctx, table); err != nil {
		return merge.Change{}, e.abandon(ctx, err)
	}
	if j := e.current; j != nil {
		change, err := j.finish(ctx, table)
		if err != nil {
			return merge.Change{}, e.abandon(ctx, err)
		}
		e.last = &joined{change: change, shape: shapeOf(table), searched: identities(table)}
		for _, file := range table.Files {
			if _, found := j.survey.Edited[file.Location]; found {
				e.last.matched = append(e.last.matched, file.Identity())
			}
		}
		e.release(ctx)
	}
	return e.last.change, nil
}

// prepare leaves either a current join for this round, or none if the last one still holds.
func (e *remote) prepare(ctx context.Context, table merge.Table) error {
	if e.current != nil && e.current.round == e.round {
		return nil
	}
	e.release(ctx)
	// A rival may have changed the table since the stream was checked.
	base, job := e.round.draft.base, e.round.fitted.job
	if err := checkSuitsTrino(base, job.Spec); err != nil {
		return err
	}
	if err := checkNoEqualityDeletes(ctx, base, job.Spec, "run `loader stream retry "+job.StreamID+"`"); err != nil {
		return err
	}
	unsearched, mayHold := e.last.compare(table)
	if mayHold && len(unsearched) == 0 {
		return nil
	}
	if !e.started {
		e.round.lake.scratchSpace(e.round.draft.table, e.round.job.StreamID).clear(ctx, e.client, e.round.job.Term)
		e.started = true
	}
	e.current = newRemoteJoin(e.round, e.client)
	if err := e.current.register(ctx); err != nil {
		return err
	}
	if !mayHold || e.round.job.Spec.Replace != nil {
		return nil
	}
	// Without this, a long join could never commit to a table that takes frequent loads of other keys.
	holdsKey, err := e.current.HoldsKey(ctx, unsearched)
	if err == nil && !holdsKey {
		e.last.searched = identities(table)
		e.release(ctx)
	}
	return err
}

// compare returns the files that the join has not searched, and whether it holds if those have no row that matters.
func (j *joined) compare(table merge.Table) (unsearched []string, mayHold bool) {
	if j == nil || !j.shape.Schema.Equal(table.Schema) || !maps.Equal(j.shape.Properties, shapeOf(table).Properties) {
		return nil, false
	}
	present := identities(table)
	for _, file := range table.Files {
		if !j.searched[file.Identity()] {
			unsearched = append(unsearched, file.Location)
		}
	}
	return unsearched, !slices.ContainsFunc(j.matched, func(identity string) bool { return !present[identity] })
}

func shapeOf(table merge.Table) merge.Table {
	table.Files = nil
	return table
}

func identities(table merge.Table) map[string]bool {
	set := make(map[string]bool, len(table.Files))
	for _, file := range table.Files {
		set[file.Identity()] = true
	}
	return set
}

// abandon cleans up after an error, and tells the way out of one of Trino's.
func (e *remote) abandon(ctx context.Context, err error) error {
	e.release(ctx)
	if failure, ok := errors.AsType[*fault.Error](err); ok && failure.Code == fault.Refused && failure.Hint == "" {
		return failure.WithHint("the rows are still staged: run `loader stream retry %s`", e.round.job.StreamID)
	}
	return err
}

func (e *remote) release(ctx context.Context) {
	if e.current != nil {
		briefly(ctx, e.current.release)
		e.current = nil
	}
}

func (e *remote) Close() {
	e.release(context.Background())
	e.client.Close()
}

// clear stops the queries and removes the scratch tables that the terms before one left for the stream. A process
// cannot know that it still has the lease, so it must leave alone whatever a later term made.
// Each step has its own time, so that a Trino in trouble cannot keep the tables from going.
func (s scratchSpace) clear(ctx context.Context, client *trino.Client, term int64) {
	var names []catalog.Name
	briefly(ctx, func(ctx context.Context) { names, _ = s.list(ctx) })
	names = slices.DeleteFunc(names, func(name catalog.Name) bool { return termOf(name) >= term })
	if len(names) > 0 {
		briefly(ctx, func(ctx context.Context) { _ = client.StopQueries(ctx, names) }) // One that goes on fails when it finds its table gone.
		briefly(ctx, func(ctx context.Context) { _ = s.remove(ctx, &target.Swept{}, names...) })
	}
}

// clearAfterOthers serves a stream that ended without a join here, as one does that is cancelled after a crash.
// Until the stream has ended, its scratch tables may be those of a process that took over from this one.
func (s *session) clearAfterOthers(ctx context.Context) {
	if s.job.Options.Engine == "" || s.job.Recorded == nil {
		return
	}
	if ended, _ := s.job.Recorded(ctx, []string{s.job.StreamID}); len(ended) == 0 {
		return
	}
	client, err := trino.NewClient(s.job.Options.Engine, s.job.StreamID)
	if err != nil {
		return
	}
	defer client.Close()
	if t, _ := s.lake.find(ctx, s.job.Spec.Table.Name); t != nil {
		s.lake.scratchSpace(t, s.job.StreamID).clear(ctx, client, math.MaxInt64)
	}
}
