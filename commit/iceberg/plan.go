package iceberg

import (
	"cmp"
	"context"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

// round is the work of planning a job against one reading of its table.
type round struct {
	*session
	draft     *draft
	evolution *evolution
	// parent is the table's files at its head, with those that the job drops.
	parent *contents
	// preview says that only the counts are wanted.
	preview bool

	counts commit.Counts
	// joined is nil if the job has no join, or a preview has only counted.
	joined *joined
}

func (l *lake) Preview(ctx context.Context, job *commit.Job) (counts commit.Counts, err error) {
	s := l.begin(job)
	defer s.Close()
	err = persist(ctx, func() error {
		t, err := l.find(ctx, job.Spec.Table.Name)
		if err != nil {
			return err
		}
		r, err := s.decide(ctx, t, true)
		if err == nil {
			counts = r.counts
		}
		return l.conflictIfChanged(ctx, t, err)
	})
	return counts, err
}

// decide makes every check, and settles which files the job adds and drops. The table is nil if there is none.
func (s *session) decide(ctx context.Context, found *table, preview bool) (*round, error) {
	spec := s.job.Spec
	t, creation, err := s.tableFor(ctx, found)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(t.checkLabel(s.job), t.checkCheckpoint(s.job.MovesOn())); err != nil {
		return nil, err
	}
	if err := s.checkStaged(ctx); err != nil {
		return nil, err
	}
	fit, e, err := s.lake.evolveFor(ctx, spec, s.stagedSummary.filled, t, &s.producer.conversion)
	if err != nil {
		return nil, err
	}
	d := s.producer.newDraft(found, e.after, append(creation, e.updates...))
	d.noteHashes(fit.newlyHashed)
	r := &round{session: s, draft: d, evolution: e, preview: preview}
	if err := s.fitStaged(ctx, d.table, fit); err != nil {
		return nil, err
	}
	if r.parent, err = s.fitted.manifests.contents(ctx, e.reader(), d); err != nil {
		return nil, err
	}
	if len(spec.Keys) == 0 {
		r.counts.Inserted = s.stagedSummary.rows
	}
	if spec.Operation == commit.Overwrite {
		return r, r.overwrite(ctx)
	}
	if err = r.convert(ctx, nil); err == nil && (len(spec.Keys) > 0 || spec.Replace != nil) {
		err = r.merge(ctx)
	}
	return r, err
}

// tableFor checks the table's identity. If there is none, it returns the planned one and the updates that create it.
func (s *session) tableFor(ctx context.Context, found *table) (*table, []metadata.Update, error) {
	switch spec := s.job.Spec; {
	case found == nil && spec.Create:
		return s.lake.plannedTable(ctx, &spec.Table)
	case found == nil:
		return nil, nil, fault.New(fault.NotFound, "table %s was dropped or renamed since the stream began", spec.Table.Name).WithHint(loadAgain)
	case found.UUID != spec.Table.UUID && !spec.Create:
		return nil, nil, fault.New(fault.Refused, "table %s was dropped and created again since the stream began", spec.Table.Name).WithHint(loadAgain)
	}
	return found, nil, nil
}

const loadAgain = "run the load again as a new stream"

// evolveFor plans what a stream does to the table's columns.
func (l *lake) evolveFor(ctx context.Context, spec *commit.Spec, filled map[int]bool, t *table, c *conversion) (*fit, *evolution, error) {
	if err := t.checkHeadReadable(); err != nil && !spec.ReplacesTable() {
		return nil, nil, err
	}
	fit, err := fitSchema(spec, filled, t)
	if err == nil && !spec.ReplacesTable() {
		err = t.checkNoClearValues(ctx, fit.newlyHashed)
	}
	if err != nil {
		return nil, nil, err
	}
	e, err := l.evolve(t, fit)
	if err != nil {
		return nil, nil, err
	}
	return fit, e, l.checkOthers(ctx, e, c, spec.ReplacesTable())
}

// convert gives the table's files the commit's types. A preview writes them only if its counts depend on those.
func (r *round) convert(ctx context.Context, goes func(*liveFile) bool) error {
	spec, e, deciding := r.fitted.job.Spec, r.evolution, r.fitted.manifests.statsOf
	counted := spec.Operation != commit.Append || spec.Replace != nil
	decides := slices.ContainsFunc(e.retypes, func(retyped *retype) bool {
		id := cmp.Or(e.newIDs[retyped.id], retyped.id)
		return id == spec.OrderBy || id == spec.SoftDelete || slices.Contains(deciding, id)
	})
	options := convertOptions{folder: r.fitted.folder, goes: goes, dry: r.preview && (!counted || !decides && !e.allStale), progress: r.job.Progress}
	if counted {
		options.statsOf = deciding
	}
	return r.draft.convert(ctx, e, r.parent, options)
}

// writeManifests stores the manifests of what was decided, unless an earlier attempt has.
func (r *round) writeManifests(ctx context.Context) error {
	d := r.draft
	if len(r.job.Spec.Keys) == 0 {
		staged, err := r.fitted.addition(ctx, d)
		if err != nil {
			return err
		}
		d.include(staged)
	}
	if r.joined != nil {
		if err := r.joined.addTo(ctx, d); err != nil {
			return err
		}
	}
	return d.carry(ctx, r.parent, d.table.mergeThreshold())
}

// write stores the manifest list, and returns the commit.
func (r *round) write(ctx context.Context) (*plan, error) {
	d := r.draft
	p := &plan{catalog: r.lake.catalog, intent: commit.Intent{TableUUID: d.table.UUID, Create: d.base == nil, Sequence: d.snapshot.Sequence}}
	if d.parent != nil {
		p.intent.Head = formatID(d.parent.ID)
	}
	p.result = commit.Result{
		TableUUID: d.table.UUID, SnapshotID: formatID(d.snapshot.ID), Sequence: d.snapshot.Sequence,
		Counts: r.counts, Files: d.added.files(), Rewritten: r.fitted.rewritten || len(r.job.Spec.Keys) > 0,
	}
	if d.base != nil {
		p.result.SchemaChanges = r.evolution.changes
	}
	err := r.record(ctx, &p.result)
	if err == nil {
		p.commit, err = d.finish(ctx)
	}
	return p, err
}

// record puts the receipt, the token and the checkpoint into the commit.
func (r *round) record(ctx context.Context, result *commit.Result) error {
	d := r.draft
	d.snapshot.Summary[summaryStream] = r.job.StreamID
	if r.job.Label != "" {
		d.snapshot.Summary[summaryLabel] = r.job.Label
	}
	if err := d.addReceipt(ctx, r.job, result); err != nil {
		return err
	}
	token, err := versioned.Marshal(result)
	if err != nil {
		return err
	}
	d.snapshot.Summary[summaryResult] = string(token)
	d.set[tokenPrefix+r.job.StreamID] = string(token)
	d.unset = append(d.unset, d.table.recordedTokens(ctx, r.job)...)
	if _, found := d.table.Properties[turnProperty]; found {
		d.unset = append(d.unset, turnProperty)
	}
	if r.job.Spec.ReplacesTable() {
		if err := d.markOverwritten(r.job.StreamID); err != nil {
			return err
		}
	}
	return cmp.Or(d.addSeen(r.job.Spec.Seen), d.changeCheckpoint(r.job.Checkpoint))
}
