package iceberg

import (
	"context"
	"iter"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// overwrite decides an OVERWRITE. It drops whole files, whoever committed them and when.
func (r *round) overwrite(ctx context.Context) error {
	incoming := r.stagedSummary.rows
	if len(r.job.Spec.Keys) > 0 {
		if err := r.keepOnePerKey(ctx); err != nil {
			return err
		}
		incoming = r.counts.Inserted
	}
	if incoming == 0 && r.job.Spec.Dynamic {
		return r.convert(ctx, nil)
	}
	replaced, err := r.replacedPartitions(ctx)
	if err == nil && replaced != nil {
		err = r.convertOutside(ctx, replaced)
	}
	if err != nil {
		return err
	}
	kept, err := r.dropInside(ctx, replaced)
	switch {
	case err != nil:
		return err
	case incoming == 0 && r.counts.Deleted > 0 && !r.job.Options.AllowEmpty:
		return commit.ErrEmptyOverwrite
	}
	return r.job.Options.CheckShrink(kept+r.counts.Deleted, kept+incoming)
}

// convertOutside leaves the replaced files as they are, unless it takes a conversion to tell which those are.
func (r *round) convertOutside(ctx context.Context, replaced *partition.Set) error {
	if slices.ContainsFunc(r.evolution.retypes, func(retyped *retype) bool { return retyped.keepsID }) {
		return r.convert(ctx, nil)
	}
	return r.convert(ctx, func(file *liveFile) bool {
		return replaced.Classify(r.draft.table.Spec(file.SpecID).Spec, &file.File) == partition.Inside
	})
}

func (r *round) keepOnePerKey(ctx context.Context) error {
	// Only the files tell which partitions get rows. A preview leaves them in the stream's folder.
	change, err := r.join(ctx, nil, r.preview && !r.job.Spec.Dynamic, nil)
	r.counts = change.Counts
	return err
}

// replacedPartitions returns nil for the whole table.
func (r *round) replacedPartitions(ctx context.Context) (_ *partition.Set, err error) {
	t, f := r.draft.table, r.fitted
	switch spec := f.job.Spec; {
	case spec.Dynamic && len(spec.Keys) > 0:
		return t.partitionsOf(each(r.joined.change.Add))
	case spec.Dynamic:
		if f.partitions == nil || !f.partitionColumns.Equal(t.columns) {
			f.partitionColumns = t.columns
			f.partitions, err = t.partitionsOf(f.job.Files(ctx))
		}
		return f.partitions, err
	case len(spec.Filter) > 0:
		return spec.Filter.Set(t.columns)
	default:
		return nil, nil
	}
}

func (t *table) partitionsOf(files iter.Seq2[datafile.File, error]) (*partition.Set, error) {
	set, err := partition.NewSet(t.DefaultSpec().Spec, t.columns)
	if err != nil {
		return nil, err
	}
	for file, err := range files {
		if err == nil {
			err = set.Add(file.Partition)
		}
		if err != nil {
			return nil, err
		}
	}
	return set, nil
}

// dropInside drops the files in the partitions and counts their rows. It returns the rows that stay, if a guard needs them.
func (r *round) dropInside(ctx context.Context, replaced *partition.Set) (kept int64, err error) {
	t := r.draft.table
	options := t.readOptions(nil)
	err = r.parent.walk(ctx, func(file *liveFile) error {
		overlap, total := partition.Inside, &r.counts.Deleted
		if replaced != nil {
			overlap = replaced.Classify(t.Spec(file.SpecID).Spec, &file.File)
		}
		switch {
		case overlap == partition.Straddles:
			return fault.New(fault.Refused, "a file of an older partitioning may hold rows both inside and outside the partitions to replace").
				At(file.Location).WithHint("split it with `loader table maintain %s`, then load again", shell.Join(t.name.String()))
		case overlap == partition.Inside:
			r.parent.drop(file)
		case r.job.Options.MaxDelete == nil:
			return nil
		default:
			total = &kept
		}
		count, err := r.parent.liveRows(ctx, file, options)
		*total += count
		return err
	})
	return kept, err
}
