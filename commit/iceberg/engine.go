package iceberg

import (
	"context"

	"github.com/lakeload/lakeload/commit/iceberg/merge"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/commit/iceberg/trino"
	"github.com/lakeload/lakeload/internal/fault"
)

// engine joins a job's staged rows with the table's, and writes the files that result. It commits nothing.
// One serves all the rounds of a session, so that it can reuse parts of a join that no longer holds as a whole.
type engine interface {
	// Count returns a Change without files, and writes none.
	Count(ctx context.Context, table merge.Table) (merge.Change, error)
	Plan(ctx context.Context, table merge.Table) (merge.Change, error)
}

// engine returns the engine that the job names, or else the built-in one. A preview and a commit that creates or converts
// its table always get the built-in one, since Trino needs a table to copy and files that it can reach.
func (r *round) engine() (engine, error) {
	f := r.fitted
	if r.job.Options.Engine == "" || r.preview || r.draft.base == nil || len(r.parent.dropped) > 0 {
		return r.merger(), nil
	}
	if f.remote == nil {
		client, err := trino.NewClient(r.job.Options.Engine, r.job.StreamID)
		if err != nil {
			return nil, err
		}
		f.remote = &remote{client: client}
	}
	f.remote.round = r
	return f.remote, nil
}

// merger is the built-in engine, which also tests files for the job's keys when another engine joins.
func (r *round) merger() *merge.Merger {
	f := r.fitted
	if f.builtIn == nil {
		f.builtIn = merge.New(merge.Config{Storage: r.draft.table.Storage, Job: f.job, Prefix: r.producer.newName(f.folder, "merge"), Limits: r.lake.limits})
	}
	return f.builtIn
}

func (t *table) forMerge(files []*liveFile) merge.Table {
	described := merge.Table{
		Schema: t.columns, Partition: t.DefaultSpec().Spec, Properties: t.settings(), NameMapping: t.Properties[metadata.NameMappingProperty],
	}
	for _, file := range files {
		described.Files = append(described.Files, file.Live)
	}
	return described
}

// merge decides an UPSERT, or the Replace of an APPEND.
func (r *round) merge(ctx context.Context) error {
	var files []*liveFile
	if err := r.parent.walk(ctx, func(file *liveFile) error { files = append(files, file); return nil }); err != nil {
		return err
	}
	var guard func(merge.Change) error
	if r.job.Options.MaxDelete != nil {
		// The rows of an APPEND are not the engine's, and so not in its growth.
		guard = func(change merge.Change) error { return r.checkShrink(ctx, files, change.Growth+r.counts.Inserted) }
	}
	change, err := r.join(ctx, files, r.preview, guard)
	if err != nil {
		return err
	}
	change.Counts.Inserted += r.counts.Inserted
	r.counts = change.Counts
	return r.dropNamed(files, change.Remove)
}

// join returns the job's change to the table's files, and runs the engine only if the last join no longer holds.
// A guard, if there is one, sees the counts before any file is written.
func (r *round) join(ctx context.Context, files []*liveFile, onlyCount bool, guard func(merge.Change) error) (change merge.Change, err error) {
	if holds, err := r.joinHolds(ctx, files); err != nil {
		return change, err
	} else if holds {
		if r.joined = r.fitted.lastJoin; guard != nil {
			err = guard(r.joined.change)
		}
		return r.joined.change, err
	}
	engine, err := r.engine()
	if err != nil {
		return change, err
	}
	described := r.draft.table.forMerge(files)
	if onlyCount || guard != nil {
		if change, err = engine.Count(ctx, described); err == nil && guard != nil {
			err = guard(change)
		}
		if err != nil || onlyCount {
			return change, err
		}
	}
	if change, err = engine.Plan(ctx, described); err != nil {
		return change, err
	}
	r.joined = newJoined(change, described)
	r.fitted.lastJoin = r.joined
	r.contention.joins++
	return change, nil
}

func (r *round) checkShrink(ctx context.Context, files []*liveFile, growth int64) error {
	if growth >= 0 {
		return nil
	}
	t, before := r.draft.table, int64(0)
	options := t.readOptions(nil)
	for _, file := range files {
		count, err := r.parent.liveRows(ctx, file, options)
		if err != nil {
			return err
		}
		before += count
	}
	return r.job.Options.CheckShrink(before, before+growth)
}

func (r *round) dropNamed(files []*liveFile, locations []string) error {
	named := make(map[string]bool, len(locations))
	for _, location := range locations {
		named[location] = true
	}
	before := len(r.parent.dropped)
	for _, file := range files {
		if named[file.Location] {
			r.parent.drop(file)
		}
	}
	if len(r.parent.dropped)-before != len(named) {
		return fault.New(fault.Internal, "the join replaced a file that the table does not have")
	}
	return nil
}
