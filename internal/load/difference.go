package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/diff"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
	"github.com/lakeload/lakeload/writer"
)

// Mirrored makes a load one table's part of a mirror.
type Mirrored struct {
	// Open gives the source, in place of the options' address.
	Open func(env source.Env) source.Source
	// Compare has the source's rows compared with the table's first. An upsert then stages only the difference, deletes included,
	// and an overwrite does nothing if there is none. Memory is the bytes that the comparison may take.
	Compare bool
	Memory  int64
	// Cleared names columns of the table that are to be NULL, even if the source no longer has them.
	Cleared []string
	// OnMismatch, if set, is told of a difference, and nothing is loaded.
	OnMismatch func(Mismatch)
}

// Mismatch is how a table differs from its source.
type Mismatch struct {
	// Rows counts the keys whose rows differ, and Keys spells the first of them. A table without a key has neither.
	Rows int64    `json:"rows,omitempty"`
	Keys []string `json:"first_keys,omitempty"`
	// Columns is what the table's columns lack.
	Columns []schema.Change `json:"columns,omitempty"`
}

const shownKeys = 5

// comparison reads a table and its source in the same form: that of the stream's columns which the mirror fills.
type comparison struct {
	*run
	spec      *commit.Spec
	projected projection
	// positions has those columns' positions in the spec.
	positions []int
	// cleared has the positions, among those, of the columns that are to be NULL.
	cleared []int
	job     diff.Job
	found   *diff.Difference
}

// compare reports whether a load that is to compare has anything to commit. options are those of its stream.
func (r *run) compare(ctx context.Context, table *commit.Table, options *engine.StreamOptions, columns schema.Schema, supplied suppliedColumns) (commits bool, err error) {
	r.dropComparison()
	c, err := r.newComparison(table, options, columns, supplied)
	if err != nil {
		return false, err
	}
	r.observer.restart(0)
	r.observer.step("")
	var equal bool
	if len(c.job.Key) == 0 {
		// An overwrite needs no old value to convert.
		if equal, err = c.job.Equal(ctx); errors.Is(err, errUnconverted) {
			err = nil
		}
	} else if c.found, err = c.job.Compare(ctx); err == nil {
		r.compared, equal, options.Writers = c, c.found.IsEmpty(), 1
	}
	if errors.Is(err, diff.ErrNullKey) {
		err = fault.New(fault.SchemaMismatch, "the table has rows without a value for its key, %s", strings.Join(options.RecordKeys, ", "))
	} else if errors.Is(err, diff.ErrSharedKey) {
		err = fault.New(fault.SchemaMismatch, "two of the source's rows may have one key in the table, since an infinite time becomes a finite one")
	}
	switch same := equal && !evolves(c.spec); {
	case err != nil:
		return false, err
	case r.mirrored.OnMismatch == nil:
		return !same || r.plan.Moved, nil
	case same:
		return false, nil
	}
	mismatch, err := c.mismatch()
	r.mirrored.OnMismatch(mismatch)
	return false, err
}

func (r *run) dropComparison() {
	if r.compared != nil {
		r.compared.found.Close()
		r.compared = nil
	}
}

func (r *run) newComparison(table *commit.Table, options *engine.StreamOptions, columns schema.Schema, supplied suppliedColumns) (c *comparison, err error) {
	c = &comparison{run: r, spec: &commit.Spec{Table: *table, Schema: options.Schema}}
	if c.projected, err = r.rules.project(columns, c.spec, time.Time{}); err != nil {
		return nil, err
	}
	c.job = diff.Job{Table: c.readTable, Source: c.readSource, Limits: r.client.Limits(), Memory: r.mirrored.Memory}
	for position, field := range options.Schema {
		// A column that the source has dropped keeps its values, but one that is now left out loses them.
		switch {
		case supplied[field.Name] || isAdded(r.rules.added, field.Name):
		case slices.Contains(r.leftOut, field.Name), slices.Contains(r.mirrored.Cleared, field.Name):
			c.cleared = append(c.cleared, len(c.positions))
		default:
			continue
		}
		c.positions, c.job.Columns = append(c.positions, position), append(c.job.Columns, field)
	}
	matcher := schema.Naming{Keep: true}.Matcher(c.job.Columns)
	for _, name := range options.RecordKeys {
		at, err := matcher.Find(name)
		if at < 0 {
			return nil, errors.Join(err, fault.New(fault.SchemaMismatch, "the key %q is not a column of the table", name))
		}
		kind := c.job.Columns[at].Type.Kind
		c.job.Key = append(c.job.Key, at)
		c.job.MayShareKeys = c.job.MayShareKeys || !options.Mirrored && (kind == schema.Date || kind == schema.Timestamp || kind == schema.Timestamptz)
	}
	if options.Operation == commit.Overwrite {
		c.job.Key = nil
	}
	return c, nil
}

var errUnconverted = fault.New(fault.SchemaMismatch, "the table's values do not convert to the source's new type")

// readTable deals a snapshot's files out to as many readers as the source has.
func (c *comparison) readTable(ctx context.Context, emit func([]*rows.Column) error) error {
	head := c.spec.Table.Head
	if head == nil || head.ID == "" || min(int64(c.plan.Parallel), head.Files) < 2 {
		return c.readPart(ctx, rows.Selection{}, emit)
	}
	group, ctx := errgroup.WithContext(ctx)
	for reader := range c.plan.Parallel {
		files := 0
		group.Go(func() error {
			return c.readPart(ctx, rows.Selection{SnapshotID: head.ID, Skip: func(*datafile.Live) bool {
				files++
				return files%c.plan.Parallel != reader
			}}, emit)
		})
	}
	return group.Wait()
}

// readPart leaves out the rows that are soft-deleted.
func (c *comparison) readPart(ctx context.Context, part rows.Selection, emit func([]*rows.Column) error) error {
	part.AsMirrored = true
	for _, field := range c.job.Columns {
		part.Columns = append(part.Columns, field.ID)
	}
	// A batch needs a column to have rows, and all of the compared ones may be new.
	part.Columns = append(part.Columns, c.spec.Table.Schema[0].ID)
	var filter rows.Filter
	var keep []bool
	columns, from, retypes, flag := make([]*rows.Column, len(c.job.Columns)), []int{}, []convert.Retype{}, -1
	return c.client.Scan(ctx, c.options.Table, part, func(stored schema.Schema) error {
		for _, field := range c.job.Columns {
			at, retype := stored.IndexOfID(field.ID), convert.Retype(nil)
			if at >= 0 && !stored[at].Type.Equal(field.Type) {
				retype = convert.NewRetype(field.Name, stored[at].Type, field.Type)
			} else if at >= 0 && c.options.SoftDelete != "" && isAdded(c.rules.added, field.Name) {
				flag = at
			}
			from, retypes = append(from, at), append(retypes, retype)
		}
		return nil
	}, func(batch *rows.Batch) (err error) {
		if keep = keep[:0]; flag >= 0 {
			for row, deleted := range rows.Values[bool](batch.Columns[flag]) {
				keep = append(keep, !deleted || batch.Columns[flag].IsNull(row))
			}
			for _, i := range c.cleared {
				if from[i] >= 0 && hasValueUnless(batch.Columns[from[i]], keep) {
					return fault.New(fault.SchemaMismatch, "column %q is left out, but soft-deleted rows have values in it", c.job.Columns[i].Name).
						WithHint("remove it with `%s`", shell.Join("loader", "table", "alter", c.options.Table, "--drop-column", c.job.Columns[i].Name))
				}
			}
			batch = filter.Keep(batch, keep)
		}
		for i, at := range from {
			switch {
			case at < 0:
				columns[i] = rows.Nulls(c.job.Columns[i].Type, batch.Len)
			case retypes[i] == nil:
				columns[i] = batch.Columns[at]
			default:
				if columns[i], err = retypes[i](batch.Columns[at]); err != nil {
					return fmt.Errorf("%w: %w", errUnconverted, err)
				}
			}
		}
		return emit(columns)
	})
}

func hasValueUnless(column *rows.Column, passed []bool) bool {
	for row, skip := range passed {
		if !skip && !column.IsNull(row) {
			return true
		}
	}
	return false
}

// readSource stops at the first bad row, since a mirror may lack none.
func (c *comparison) readSource(ctx context.Context, emit func([]*rows.Column) error) error {
	return c.eachSlot(ctx, func(ctx context.Context, slot int) error {
		columns := make([]*rows.Column, len(c.positions))
		return c.read(ctx, c.projected, slot, func(batch *rows.Batch) error {
			if len(batch.Bad) > 0 {
				bad := batch.Bad[0]
				return writer.Reject{Location: batch.Origin.Place(bad.Row), Column: bad.Column, Reason: bad.Reason, Hint: bad.Hint}.Fault()
			}
			for i, position := range c.positions {
				if columns[i] = batch.Columns[position]; columns[i] == nil {
					columns[i] = rows.Nulls(c.job.Columns[i].Type, batch.Len)
				}
			}
			return emit(columns)
		})
	})
}

// stage writes the difference as a stream's only slot.
func (c *comparison) stage(ctx context.Context, stream *engine.Stream, options engine.WriterOptions) error {
	w, err := stream.OpenWriter(ctx, 0, options)
	if err != nil {
		return err
	}
	defer w.Abort()
	err = c.found.Each(func(batch *rows.Batch) error {
		all := &rows.Batch{Len: batch.Len, Marks: batch.Marks, Columns: make([]*rows.Column, len(stream.Spec().InputSchema()))}
		for i, position := range c.positions {
			all.Columns[position] = batch.Columns[i]
		}
		return w.Write(ctx, func(staging *writer.Slot) error { return staging.Write(ctx, all) })
	})
	if err != nil {
		return err
	}
	return w.Finish(ctx)
}

func (c *comparison) mismatch() (Mismatch, error) {
	m := Mismatch{Columns: schema.Diff(c.spec.Table.Schema, c.spec.Schema)}
	if c.found == nil {
		return m, nil
	}
	err := c.found.Each(func(batch *rows.Batch) error {
		for row := 0; row < batch.Len && len(m.Keys) < shownKeys; row++ {
			var parts []string
			for _, at := range c.job.Key {
				parts = append(parts, fmt.Sprintf("%s=%.100s", c.job.Columns[at].Name, scalar.AppendText(nil, batch.Columns[at], row)))
			}
			m.Keys = append(m.Keys, strings.Join(parts, " "))
		}
		m.Rows += int64(batch.Len)
		return nil
	})
	return m, err
}
