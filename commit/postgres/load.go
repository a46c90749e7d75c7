package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/fault"
)

// load applies a job's rows inside a transaction, or with preview only counts them.
type load struct {
	session
	*layout
	tx      pgx.Tx
	preview bool
	// created says that this transaction has created the table.
	created bool

	// runs are the staged files in order, cut wherever the set of absent columns changes, and shapes are those sets.
	runs   []run
	shapes [][]int
	files  int
	staged int64

	// source is the temporary table that holds the rows to apply, if they do not go straight into the table.
	source string
	stagedKeys
	counts commit.Counts
	// growth is by how many rows the staged ones make the table grow, and purged how many they delete for good.
	growth, purged int64
	sequences      []*sequence
	notes          []string
}

type run struct {
	shape int
	files []datafile.File
	rows  int64
}

func (l *load) keyed() bool { return len(l.job.Spec.Keys) > 0 }

func (l *load) run(ctx context.Context) error {
	if err := l.checkNoClearValues(ctx); err != nil {
		return err
	}
	if !l.created {
		if dropped, err := l.dropOutdatedKey(ctx); err != nil {
			return err
		} else if !dropped {
			return l.fill(ctx)
		}
	}
	if err := l.identifyByRow(ctx); err != nil {
		return err
	}
	if err := l.fill(ctx); err != nil || !l.keyed() || l.created && !l.job.Spec.Upserts() {
		return err
	}
	return l.addKey(ctx)
}

// evolve changes the table's columns, but leaves their types until the old rows are gone if none of those stays.
func (l *load) evolve(ctx context.Context) (err error) {
	switch {
	case !l.evolves():
		return nil
	case l.preview:
		if err = l.retype(ctx); err == nil {
			l.removal, err = l.removalCondition(l.job.Spec)
		}
		return err
	}
	if err := l.renameAndAdd(ctx, l.tx); err != nil || l.job.Spec.ReplacesTable() {
		return err
	}
	return l.retype(ctx)
}

func (l *load) retype(ctx context.Context) error {
	work := retyping{layout: l.layout, tx: l.tx, tempDir: l.limits.TempDir, preview: l.preview, emptied: l.job.Spec.ReplacesTable(), proveUntyped: true}
	return work.run(ctx)
}

func (l *load) fill(ctx context.Context) error {
	if err := l.evolve(ctx); err != nil {
		return err
	}
	if err := l.listFiles(ctx); err != nil {
		return err
	}
	if err := l.findSequences(ctx); err != nil {
		return err
	}
	l.counts.Inserted, l.growth = l.staged, l.staged
	needsCast := slices.ContainsFunc(l.bindings, func(b *binding) bool { return !b.column.Type.Binary() })
	if l.staged > 0 && (l.keyed() || l.job.Spec.Dynamic || needsCast || slices.ContainsFunc(l.sequences, (*sequence).needsSQL)) {
		if err := l.stage(ctx); err != nil {
			return err
		}
	}
	if err := l.remove(ctx); err != nil || l.preview {
		return err
	}
	if l.job.Spec.ReplacesTable() {
		if err := l.retype(ctx); err != nil {
			return err
		}
	}
	if l.source != "" {
		return l.apply(ctx)
	}
	for _, run := range l.runs {
		if err := l.copyToTable(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

func (l *load) listFiles(ctx context.Context) error {
	for file, err := range l.job.Files(ctx) {
		if err != nil {
			return err
		}
		shape := slices.IndexFunc(l.shapes, func(absent []int) bool { return slices.Equal(absent, file.Absent) })
		if shape < 0 {
			shape, l.shapes = len(l.shapes), append(l.shapes, file.Absent)
		}
		if len(l.runs) == 0 || l.runs[len(l.runs)-1].shape != shape {
			l.runs = append(l.runs, run{shape: shape})
		}
		last := &l.runs[len(l.runs)-1]
		last.files = append(last.files, datafile.File{Location: file.Location, Size: file.Size, Rows: file.Rows})
		last.rows += file.Rows
		l.staged += file.Rows
		l.files++
	}
	return nil
}

// given returns the columns for which the rows of a shape have values. The table's defaults fill in the others.
func (l *load) given(shape int) []*binding {
	return slices.DeleteFunc(slices.Clone(l.bindings), func(b *binding) bool { return slices.Contains(l.shapes[shape], b.field.ID) })
}

// remove deletes the rows that an OVERWRITE or a Replace covers, and applies the guards.
func (l *load) remove(ctx context.Context) (err error) {
	if l.missing {
		return nil
	}
	options, from := l.job.Options, " FROM "+l.table.name.sql()+" AS t"
	removal := l.removal
	if l.job.Spec.Dynamic {
		partitions, err := l.touchedPartitions(ctx)
		if err != nil {
			return err
		}
		removal += " AND (" + partitions + ")"
	}
	// Tombstones may have taken back every staged row.
	isEmpty := l.staged == l.counts.Deletes+l.counts.Superseded
	var before, removed int64
	if options.MaxDelete != nil && (removal != "" || l.growth < 0) {
		if err := l.query(ctx, "SELECT count(*)"+from, &before); err != nil {
			return err
		}
	}
	switch {
	case removal == "":
	case l.preview || isEmpty && !options.AllowEmpty && l.job.Spec.Operation == commit.Overwrite:
		err = l.query(ctx, "SELECT count(*)"+from+" WHERE "+removal, &removed)
	default:
		if removed, err = l.exec(ctx, "DELETE"+from+" WHERE "+removal); err == nil {
			err = l.checkDeleted(ctx, removal)
		}
		err = l.explainIdentity(err)
	}
	if err != nil {
		return err
	}
	if l.job.Spec.Operation == commit.Overwrite && isEmpty && removed > 0 && !options.AllowEmpty {
		return commit.ErrEmptyOverwrite
	}
	l.counts.Deleted += removed
	return options.CheckShrink(before, before-removed+l.growth)
}

func (l *load) exec(ctx context.Context, statement string) (int64, error) {
	tag, err := l.tx.Exec(ctx, statement)
	return tag.RowsAffected(), err
}

// query caches nothing, since the same text can mean other types in the next job's temporary tables.
func (l *load) query(ctx context.Context, query string, into ...any) error {
	return l.tx.QueryRow(ctx, query, pgx.QueryExecModeExec).Scan(into...)
}

func (l *load) report(format string, args ...any) {
	const worthALine = 100_000
	if l.job.Progress != nil && l.staged >= worthALine {
		l.job.Progress(fmt.Sprintf(format, args...))
	}
}

func explainFile(file datafile.File, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.Refused, "a staged file is missing").At(file.Location).WithHint("load the input again")
	}
	return fault.From(err)
}
