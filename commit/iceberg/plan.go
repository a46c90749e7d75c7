package iceberg

import (
	"cmp"
	"context"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

// round is the work of planning a job against one reading of its table.
type round struct {
	*session
	draft *draft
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
	d, fit, err := s.startDraft(ctx, found)
	if err != nil {
		return nil, err
	}
	r := &round{session: s, draft: d, preview: preview}
	if err := cmp.Or(d.table.checkLabel(s.job), d.table.checkCheckpoint(s.job.MovesOn())); err != nil {
		return nil, err
	}
	if err := s.checkStaged(ctx); err != nil {
		return nil, err
	}
	if err := s.fitStaged(ctx, d.table, fit); err != nil {
		return nil, err
	}
	if r.parent, err = s.fitted.manifests.contents(ctx, d); err != nil {
		return nil, err
	}
	spec := s.job.Spec
	if len(spec.Keys) == 0 {
		r.counts.Inserted = s.stagedSummary.rows
	}
	switch {
	case spec.Operation == commit.Overwrite:
		err = r.overwrite(ctx)
	case len(spec.Keys) > 0 || spec.Replace != nil:
		err = r.merge(ctx)
	}
	return r, err
}

// startDraft checks the table's identity and schema. The draft has the updates that create or evolve the table.
func (s *session) startDraft(ctx context.Context, found *table) (_ *draft, _ *fit, err error) {
	spec := s.job.Spec
	var updates []metadata.Update
	t := found
	switch {
	case found == nil && spec.Create:
		if t, updates, err = s.lake.plannedTable(ctx, &spec.Table); err != nil {
			return nil, nil, err
		}
	case found == nil:
		return nil, nil, fault.New(fault.NotFound, "table %s was dropped or renamed since the stream began", spec.Table.Name).WithHint(loadAgain)
	case found.UUID != spec.Table.UUID && !spec.Create:
		return nil, nil, fault.New(fault.Refused, "table %s was dropped and created again since the stream began", spec.Table.Name).WithHint(loadAgain)
	}
	fit, err := fitSchema(spec, t)
	if err != nil {
		return nil, nil, err
	}
	if !fit.columns.Equal(t.columns) {
		var evolution []metadata.Update
		if t, evolution, err = s.lake.evolve(t, fit); err != nil {
			return nil, nil, err
		}
		updates = append(updates, evolution...)
	}
	return s.producer.newDraft(found, t, updates), fit, nil
}

const loadAgain = "run the load again as a new stream"

// evolve returns the table with the fit's columns, and the updates that make it so.
func (l *lake) evolve(t *table, fit *fit) (*table, []metadata.Update, error) {
	evolved, err := metadata.NewSchema(t.NextSchemaID(), fit.columns, t.CurrentSchema())
	if err != nil {
		return nil, nil, err
	}
	updates := metadata.SetSchema(evolved, max(t.LastColumnID, fit.columns.MaxID()))
	if mapping, found := t.Properties[metadata.NameMappingProperty]; found {
		if mapping, err = metadata.ExtendNameMapping(mapping, fit.columns); err != nil {
			return nil, nil, err
		}
		updates = append(updates, metadata.ChangeProperties(map[string]string{metadata.NameMappingProperty: mapping}, nil)...)
	}
	after, err := t.Apply(updates, 0)
	if err != nil {
		return nil, nil, err
	}
	t, err = l.newTable(t.name, &catalog.Table{Table: after, File: t.File, Storage: t.Storage})
	return t, updates, err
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
	return d.changeCheckpoint(r.job.Checkpoint)
}
