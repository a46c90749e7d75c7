package iceberg

import (
	"context"
	"slices"

	"github.com/lakeload/lakeload/commit/iceberg/merge"
	"github.com/lakeload/lakeload/internal/data/datafile"
)

// joined is a finished join, on either engine, with what it depends on. It holds for a later head unless a rival has
//
//   - added or deleted a row that the job matches,
//   - removed a file that holds such a row, as a compaction or a copy-on-write change does,
//   - deleted any row of a file that the job replaces, since the job's copy still has that row, or
//   - changed the table's shape, other than by adding an optional column.
type joined struct {
	change merge.Change
	shape  merge.Table
	// searched has each data file whose rows the change accounts for, with the delete files that it had then.
	searched map[string][]*datafile.File
	// matched has those of them that hold a row of the job, and says which the change removes.
	matched map[string]bool
	// added is nil until the change's files have been listed in manifests.
	added *addition
}

func newJoined(change merge.Change, table merge.Table) *joined {
	j := &joined{change: change, shape: table.Shape(), searched: make(map[string][]*datafile.File, len(table.Files)), matched: map[string]bool{}}
	j.account(table.Files)
	for _, location := range change.Matched {
		j.matched[location] = false
	}
	for _, location := range change.Remove {
		j.matched[location] = true
	}
	return j
}

func (j *joined) account(files []datafile.Live) {
	for _, file := range files {
		j.searched[file.Location] = file.Deletes
	}
}

// joinHolds reports whether the last join is right for the table's present files. It reads only what rivals changed.
func (r *round) joinHolds(ctx context.Context, files []*liveFile) (bool, error) {
	j, table := r.fitted.lastJoin, r.draft.table.forMerge(nil)
	if j == nil || !table.Extends(j.shape) {
		return false, nil
	}
	var rival merge.Rival
	var changed []datafile.Live
	present := make(map[string]bool, len(j.matched))
	for _, file := range files {
		before, searched := j.searched[file.Location]
		further, onlyGrew := furtherDeletes(before, file.Deletes)
		switch removed, matched := j.matched[file.Location]; {
		case !matched && searched && onlyGrew:
		case !matched:
			rival.Added, changed = append(rival.Added, file.Live), append(changed, file.Live)
		// A file that the table lists twice holds its rows twice.
		case present[file.Location], !onlyGrew, removed && len(further) > 0:
			return false, nil
		default:
			if present[file.Location] = true; len(further) > 0 {
				rival.Deleted, changed = append(rival.Deleted, datafile.Live{File: file.File, Deletes: further, Constants: file.Constants}), append(changed, file.Live)
			}
		}
	}
	if len(present) < len(j.matched) {
		return false, nil
	}
	if touches, err := r.merger().Touches(ctx, table, rival); touches || err != nil {
		return false, err
	}
	j.account(changed)
	return true, nil
}

// furtherDeletes returns the delete files that a data file has gained, and whether it still has all the earlier ones.
func furtherDeletes(before, now []*datafile.File) (further []*datafile.File, onlyGrew bool) {
	same := func(a, b *datafile.File) bool { return a.Location == b.Location }
	if len(now) >= len(before) && slices.EqualFunc(before, now[:len(before)], same) {
		return now[len(before):], true
	}
	missing := make(map[string]bool, len(before))
	for _, file := range before {
		missing[file.Location] = true
	}
	for _, file := range now {
		if !missing[file.Location] {
			further = append(further, file)
		}
		delete(missing, file.Location)
	}
	return further, len(missing) == 0
}

// addTo adds the join's files to a draft. The first attempt writes their manifests, which outlive it.
func (j *joined) addTo(ctx context.Context, d *draft) (err error) {
	if j.added == nil {
		before := len(d.written)
		if j.added, err = d.writeAddition(ctx, each(j.change.Add)); err != nil {
			return err
		}
		d.written = d.written[:before]
	}
	d.include(j.added)
	return nil
}
