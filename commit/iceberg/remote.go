package iceberg

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/merge"
	"github.com/lakeload/lakeload/commit/iceberg/trino"
	"github.com/lakeload/lakeload/internal/fault"
)

// bestEffort runs a step of clean-up for a short time, even if ctx has ended. Sweep removes whatever it leaves.
func bestEffort(ctx context.Context, step func(context.Context)) {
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
	// current is the join that has been registered for a round but not merged.
	current *remoteJoin
	// started says that what earlier processes left has been cleared.
	started bool
}

// checkEngine asks Trino about the table as it is. The columns that a stream adds are no obstacle, since the scratch
// table will have them.
func (l *lake) checkEngine(ctx context.Context, spec *commit.Spec, engine string) error {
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

func (e *remote) Count(ctx context.Context, _ merge.Table) (merge.Change, error) {
	err := e.prepare(ctx)
	if err == nil {
		err = e.current.takeTally(ctx)
	}
	if err != nil {
		return merge.Change{}, e.abandon(ctx, err)
	}
	return merge.Change{Counts: e.current.tally.Counts, Growth: e.current.tally.Growth}, nil
}

func (e *remote) Plan(ctx context.Context, table merge.Table) (change merge.Change, err error) {
	if err = e.prepare(ctx); err == nil {
		change, err = e.current.finish(ctx, table)
	}
	if err != nil {
		return merge.Change{}, e.abandon(ctx, err)
	}
	e.release(ctx)
	return change, nil
}

// prepare leaves a current join for this round.
func (e *remote) prepare(ctx context.Context) error {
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
	if !e.started {
		e.round.lake.scratchSpace(e.round.draft.table, e.round.job.StreamID).clear(ctx, e.client, e.round.job.Term)
		e.started = true
	}
	e.current = newRemoteJoin(e.round, e.client)
	return e.current.register(ctx)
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
		bestEffort(ctx, e.current.release)
		e.current = nil
	}
}

func (e *remote) Close() {
	e.release(context.Background())
	e.client.Close()
}

// clear stops the queries and removes the scratch tables that earlier terms of the lease left. A process
// cannot know that it still has the lease, so it must leave alone whatever a later term made.
// Each step has its own time, so that a Trino in trouble cannot keep the tables from going.
func (s scratchSpace) clear(ctx context.Context, client *trino.Client, term int64) {
	var names []catalog.Name
	bestEffort(ctx, func(ctx context.Context) { names, _ = s.list(ctx) })
	names = slices.DeleteFunc(names, func(name catalog.Name) bool { return termOf(name) >= term })
	if len(names) > 0 {
		bestEffort(ctx, func(ctx context.Context) { _ = client.StopQueries(ctx, names) }) // One that goes on fails when it finds its table gone.
		bestEffort(ctx, func(ctx context.Context) { _ = s.remove(ctx, &commit.Swept{}, names...) })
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
