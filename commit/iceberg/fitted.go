package iceberg

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/merge"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/parquet/encode"
)

// fitted is a job whose files and field ids suit the table. It also keeps the work that a later attempt may reuse.
type fitted struct {
	// table and fit are what it was fitted to.
	table *table
	fit   *fit

	job *commit.Job
	// rewritten says that the job's files are copies of the staged ones.
	rewritten bool
	// folder takes the data files that the session writes.
	folder string

	// added is in manifests that follow addedMetrics.
	added        *addition
	addedMetrics encode.Metrics

	builtIn *merge.Merger
	remote  *remote
	// partitions are those that the job's files are in, with the types of partitionColumns.
	partitions       *partition.Set
	partitionColumns schema.Schema

	// lastJoin and manifests depend on the table's head, and may serve for a later one. lastJoin is nil until a join has finished.
	lastJoin  *joined
	manifests manifestCache
}

func (f *fitted) close() {
	if f != nil && f.builtIn != nil {
		f.builtIn.Close()
	}
	if f != nil && f.remote != nil {
		f.remote.Close()
	}
}

func (f *fitted) serves(t *table, fit *fit) bool {
	return f.table.UUID == t.UUID && f.table.DefaultSpecID == t.DefaultSpecID && !t.revives(f.table) &&
		maps.Equal(f.fit.ids, fit.ids) && maps.Equal(f.fit.converted, fit.converted)
}

// fitStaged sets s.fitted. The staged files serve as they are unless the table has other field ids or types for them,
// or a rival has changed where or how the table keeps its files.
func (s *session) fitStaged(ctx context.Context, t *table, fit *fit) error {
	if f := s.fitted; f != nil && f.serves(t, fit) {
		f.table = t
		return nil
	}
	s.fitted.close()
	s.fitted = nil
	spec := s.job.Spec
	rival, keyed := t.UUID != spec.Table.UUID, len(spec.Keys) > 0
	samePartitions := slices.EqualFunc(spec.Table.Partition.Fields, t.DefaultSpec().Fields, func(staged, current partition.Field) bool {
		return staged.Transform == current.Transform && (fit.ids[staged.SourceID] == current.SourceID || staged.Transform == partition.Void)
	})
	if spec.Dynamic && !samePartitions {
		return fault.New(fault.Refused, "the table is no longer partitioned as the stream found it, so a dynamic OVERWRITE would replace other rows").
			At(t.place()).WithHint(loadAgain)
	}
	f := &fitted{table: t, fit: fit, job: s.job, folder: spec.Folder}
	if rival {
		f.folder = s.producer.dataFolder(t)
	}
	// An APPEND may add files of a spec that is no longer the default.
	stagedSpec := spec.Table.Partition.ID
	specServes := !rival && (stagedSpec == t.DefaultSpecID || spec.Operation == commit.Append && t.Spec(stagedSpec) != nil)
	if !fit.asStaged() || !keyed && !specServes {
		fittedSpec, err := renumberSpec(*spec, t, fit)
		if err != nil {
			return err
		}
		files, err := s.rewriteStaged(ctx, t, fit, s.producer.newName(f.folder, "copy"))
		if err != nil {
			return err
		}
		job := *s.job
		job.Spec, job.Files = fittedSpec, func(context.Context) iter.Seq2[datafile.File, error] { return each(files) }
		f.job, f.rewritten = &job, true
	}
	f.manifests.statsOf = decidingColumns(f.job.Spec, t)
	s.fitted = f
	return nil
}

// rewriteStaged copies the staged rows, in order, into files with the table's field ids and partitions.
func (s *session) rewriteStaged(ctx context.Context, t *table, fit *fit, prefix string) ([]datafile.File, error) {
	if s.job.Progress != nil {
		s.job.Progress(fmt.Sprintf("writing the %d staged rows again, to suit %s", s.stagedSummary.rows, t.name))
	}
	from, to, spec := fit.staged, fit.mapped(), t.DefaultSpec().Spec
	if len(s.job.Spec.Keys) > 0 {
		from, to, spec = datafile.KeyedSchema(from), datafile.KeyedSchema(to), partition.Spec{}
	} else {
		to = withMissing(to, t.columns)
	}
	out, options := t.newFiles(prefix, to, spec), t.readOptions(from)
	defer out.Abort()
	exact := newConverter(renumbered(from, fit.ids), to)
	change := func(batch *rows.Batch) (*rows.Batch, error) {
		converted, err := exact(batch)
		if err != nil {
			return nil, errChanged(t, "%s", fault.From(err).Message)
		}
		return converted, nil
	}
	for file, err := range s.job.Files(ctx) {
		if err == nil {
			err = copyRows(ctx, s.stagedSummary.storage, datafile.Live{File: file}, options, change, out)
		}
		if err != nil {
			return nil, err
		}
	}
	return out.Finish(ctx)
}

func errChanged(t *table, format string, args ...any) error {
	return mismatch("the table changed since the stream began, and its "+format, args...).At(t.place()).WithHint(loadAgain)
}

// withMissing adds the table's other columns, since its partitions may depend on them.
func withMissing(columns, inTable schema.Schema) schema.Schema {
	present := fieldsByID(columns)
	for _, column := range inTable {
		if present[column.ID] == nil {
			columns = append(columns, column)
		}
	}
	return columns
}

// renumberSpec returns the spec that the stream would have had with the table's field ids and types.
func renumberSpec(spec commit.Spec, t *table, fit *fit) (_ *commit.Spec, err error) {
	renumber := func(ids []int) (renumbered []int) {
		for _, id := range ids {
			renumbered = append(renumbered, fit.ids[id])
		}
		return renumbered
	}
	if spec.Filter, err = fitFilter(&spec, t, fit); err != nil {
		return nil, err
	}
	spec.Table, spec.Schema = *t.describe(), fit.mapped()
	spec.Keys, spec.UpdateColumns = renumber(spec.Keys), renumber(spec.UpdateColumns)
	spec.Kept, spec.Nulled = renumber(spec.Kept), renumber(spec.Nulled)
	spec.OrderBy, spec.SoftDelete = fit.ids[spec.OrderBy], fit.ids[spec.SoftDelete]
	if spec.Replace != nil {
		spec.Replace = &commit.Replace{Column: fit.ids[spec.Replace.Column], Values: spec.Replace.Values}
	}
	return &spec, nil
}

// fitFilter refuses an OVERWRITE whose partitions would hold other rows now: another type has other buckets and ranges.
func fitFilter(spec *commit.Spec, t *table, fit *fit) (_ partition.Filter, err error) {
	from, to := fieldsByID(fit.staged), fieldsByID(fit.columns)
	errMoved := func(id int) error {
		return errChanged(t, "column %q is %s now, so the OVERWRITE would replace other rows", from[id].Name, to[fit.ids[id]].Type)
	}
	regroups := func(transform string) bool { return strings.Contains(transform, "[") }
	for _, field := range spec.Table.Partition.Fields {
		if spec.Dynamic && fit.converted[field.SourceID] && regroups(field.Transform) {
			return nil, errMoved(field.SourceID)
		}
	}
	filter := slices.Clone(spec.Filter)
	for i, term := range filter {
		id := term.SourceID
		if fit.converted[id] && term.Transform == partition.Identity {
			filter[i].Value, err = convertSingle(term.Value, from[id].Type, to[fit.ids[id]].Type)
		}
		if filter[i].SourceID = fit.ids[id]; err != nil || fit.converted[id] && regroups(term.Transform) {
			return nil, errMoved(id)
		}
	}
	return filter, nil
}

// addition returns the manifests of the job's own files. The first round writes them, and they outlive its attempt.
func (f *fitted) addition(ctx context.Context, d *draft) (_ *addition, err error) {
	if metrics := encode.NewMetrics(d.table.columns, d.table.Properties); f.added == nil || !maps.Equal(metrics, f.addedMetrics) {
		before := len(d.written)
		if f.added, err = d.writeAddition(ctx, f.job.Files(ctx)); err != nil {
			return nil, err
		}
		d.written, f.addedMetrics = d.written[:before], metrics
	}
	return f.added, nil
}
