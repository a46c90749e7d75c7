package iceberg

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/commit/iceberg/merge"
	"github.com/lakeload/lakeload/commit/iceberg/trino"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
)

// remoteJoin is one round's join on Trino, with its two scratch tables.
type remoteJoin struct {
	trino.Join
	round *round
	space scratchSpace
	// tally is nil until it has been taken, or deduced from the merge.
	tally *trino.Tally
	// output is the folder that Trino writes to. Unless planned is set, no commit can list a file there.
	output  string
	planned bool
}

func newRemoteJoin(r *round, client *trino.Client) *remoteJoin {
	space := r.lake.scratchSpace(r.draft.table, r.job.StreamID)
	return &remoteJoin{
		Join: trino.Join{
			Client: client, Job: r.fitted.job, Columns: r.draft.table.columns, StagedRows: r.stagedSummary.rows, FirstSnapshot: firstScratchSnapshot,
			Table: space.newName(r.producer, r.job.Term, "table"), Staged: space.newName(r.producer, r.job.Term, "staged"),
		},
		round: r, space: space, output: r.producer.newName(r.fitted.folder, "trino"),
	}
}

// register makes the scratch tables, and finds out what it can about the staged rows without a query.
func (j *remoteJoin) register(ctx context.Context) (err error) {
	config := merge.Config{Storage: j.space.storage, Job: j.Job, Limits: j.round.lake.limits}
	if j.Distinct, err = merge.ProveDistinct(ctx, config, j.Columns); err != nil {
		return err
	}
	err = j.space.createOver(ctx, j.Staged, trino.StagedSchema(j.Columns), func(yield func(datafile.File, error) bool) {
		for file, err := range j.Job.Files(ctx) {
			j.HighestMark = max(j.HighestMark, highestMark(&file))
			j.noteNullKeys(&file)
			// Bounds would tell Trino's planner little, and may be those of a type that has been widened since.
			if !yield(datafile.File{Location: file.Location, Size: file.Size, Rows: file.Rows, SplitOffsets: file.SplitOffsets}, err) {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	manifests := j.round.parent.manifests
	if j.Job.Spec.Operation == commit.Overwrite {
		manifests = nil
	}
	return j.space.createLike(ctx, j.Table, j.round.draft.table, manifests, j.output)
}

func (j *remoteJoin) noteNullKeys(staged *datafile.File) {
	for _, id := range j.Job.Spec.Keys {
		filled := func(stats datafile.Stats) bool { return stats.ID == id && stats.Nulls == 0 }
		if j.Job.Spec.NullKeys && !slices.ContainsFunc(staged.Columns, filled) && !slices.Contains(j.NullKeys, id) {
			j.NullKeys = append(j.NullKeys, id)
		}
	}
}

func highestMark(staged *datafile.File) rows.Mark {
	for _, column := range staged.Columns {
		if column.ID == datafile.MarkID && len(column.Upper) == 4 {
			return rows.Mark(min(binary.LittleEndian.Uint32(column.Upper), uint32(rows.Tombstone)))
		}
	}
	return rows.Tombstone
}

func (j *remoteJoin) takeTally(ctx context.Context) error {
	if j.tally != nil {
		return nil
	}
	tally, err := j.Tally(ctx)
	if err == nil {
		j.tally = &tally
	}
	return err
}

// scratchFiles is what the scratch copy of the table lists after Trino's statements.
type scratchFiles struct {
	// kept holds the locations of the real table's files that are still there.
	kept map[string]bool
	// data and deletes are those that Trino wrote.
	data, deletes []*manifest.Entry
}

func (j *remoteJoin) readFiles(ctx context.Context) (scratchFiles, error) {
	files := scratchFiles{kept: map[string]bool{}}
	err := j.space.read(ctx, j.Table, func(entry *manifest.Entry) {
		switch {
		case entry.Sequence <= j.round.draft.table.LastSequence:
			files.kept[entry.Location] = true
		case entry.Content == datafile.Data:
			files.data = append(files.data, entry)
		default:
			files.deletes = append(files.deletes, entry)
		}
	})
	return files, err
}

// merge leaves the scratch table with the rows that the real one is to have, and j.tally set.
func (j *remoteJoin) merge(ctx context.Context, table merge.Table) (files scratchFiles, err error) {
	if j.NeedsTally() {
		if err := j.takeTally(ctx); err != nil {
			return files, err
		}
	}
	if err := j.Merge(ctx); err != nil {
		return files, err
	}
	if files, err = j.readFiles(ctx); err != nil || j.tally != nil {
		return files, err
	}
	lost, err := j.lostRows(ctx, table, files)
	j.tally = new(j.Deduce(lost))
	return files, err
}

// finish has Trino write the files, and reads from the scratch table which they are.
func (j *remoteJoin) finish(ctx context.Context, table merge.Table) (change merge.Change, err error) {
	mode, err := merge.Mode(j.Job.Spec, table.Properties)
	if err != nil {
		return change, err
	}
	files, err := j.merge(ctx, table)
	if err != nil {
		return change, err
	}
	change.Counts, change.Growth, change.Matched = j.tally.Counts, j.tally.Growth, slices.Sorted(maps.Keys(j.tally.Edited))
	copied := map[string]bool{}
	for _, file := range table.Files {
		if !files.kept[file.Location] {
			change.Remove = append(change.Remove, file.Location)
		} else if mode == commit.CopyOnWrite && j.tally.Edited[file.Location] > 0 {
			change.Remove, copied[file.Location] = append(change.Remove, file.Location), true
		}
	}
	if len(copied) > 0 {
		if err := j.CopyLiveRows(ctx, slices.Sorted(maps.Keys(copied))); err != nil {
			return change, err
		}
		if files, err = j.readFiles(ctx); err != nil {
			return change, err
		}
	}
	if err := j.verify(ctx, table, files, copied); err != nil {
		return change, err
	}
	var spent []string
	for _, entry := range slices.Concat(files.data, files.deletes) {
		if entry.Content != datafile.Data && mode == commit.CopyOnWrite {
			spent = append(spent, entry.Location)
		} else {
			change.Add = append(change.Add, entry.File)
		}
	}
	j.planned = true
	_ = j.space.storage.Delete(ctx, spent...) // Sweep finds what is left.
	return change, nil
}

func (j *remoteJoin) release(ctx context.Context) {
	var swept commit.Swept
	_ = j.space.remove(ctx, &swept, j.Table, j.Staged) // Sweep finds what is left.
	if !j.planned {
		_ = sweepFolder(ctx, j.space.storage, j.output, everyFile, &swept)
	}
}
