package iceberg

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/parallel"
)

// conversion is what a producer has done to its table's files for a retype. A further attempt converts only the files
// that rivals have added or changed.
type conversion struct {
	// stored, columns and specID are what it was done for.
	stored, columns schema.Schema
	specID          int
	bins            []*bin
	// filled has a retyped field that a file has a value for, or nil.
	filled map[fileIdentity]*retype
	// offered says that some draft has listed converted files.
	offered bool
}

// fileIdentity is the same for two files only if they have the same live rows.
type fileIdentity [sha256.Size]byte

// identity is a digest, since it covers every delete file, and some apply to the whole table.
func (f *liveFile) identity() fileIdentity { return sha256.Sum256([]byte(f.Identity())) }

func (c *conversion) prepare(e *evolution) {
	if c.filled == nil || !c.stored.Equal(e.stored) || !c.columns.Equal(e.after.columns) || c.specID != e.after.DefaultSpecID {
		*c = conversion{stored: e.stored, columns: e.after.columns, specID: e.after.DefaultSpecID, filled: map[fileIdentity]*retype{}, offered: c.offered}
	}
}

type convertOptions struct {
	folder string
	// goes, if set, picks the files that the commit drops anyway.
	goes func(*liveFile) bool
	// statsOf are the ids of the columns whose statistics later walks need.
	statsOf []int
	// dry only checks that the values convert, and leaves the files as they are.
	dry      bool
	progress func(line string)
}

// convert replaces the parent's files that the new columns cannot read. Later walks visit the copies in their place,
// so that a job applies to the converted table, and carry adds those that it has not dropped.
func (d *draft) convert(ctx context.Context, e *evolution, parent *contents, options convertOptions) error {
	if len(e.retypes) == 0 && !e.allStale {
		return nil
	}
	c := &d.producer.conversion
	c.prepare(e)
	kept, stale, err := c.sort(ctx, e, parent, options)
	if err != nil {
		return err
	}
	if options.dry {
		parent.files = slices.Concat(kept, stale)
		return e.checkValues(ctx, stale)
	}
	bins := e.after.pack(c.keepBins(stale))
	if options.progress != nil && len(bins) > 0 {
		options.progress(fmt.Sprintf("the columns of %s change: writing its rows again", e.before.name))
	}
	for _, b := range bins {
		b.prefix = d.producer.newName(options.folder, "retyped")
	}
	if err := e.after.writeBins(ctx, bins, e.before.readOptions(e.stored), e.explained(newConverter(renumbered(e.stored, e.newIDs), e.after.columns))); err != nil {
		return err
	}
	c.bins, c.offered = append(c.bins, bins...), true
	for _, file := range stale {
		parent.drop(file)
	}
	for _, b := range c.bins {
		for _, file := range b.outputs {
			parent.copies, kept = append(parent.copies, file), append(kept, &liveFile{Live: datafile.Live{File: file}})
		}
	}
	parent.files = kept
	return nil
}

// sort tells the files that may stay from those that must be converted.
func (c *conversion) sort(ctx context.Context, e *evolution, parent *contents, options convertOptions) (kept, stale []*liveFile, err error) {
	var unsure []*liveFile
	misshapen := map[*liveFile]bool{}
	kept = []*liveFile{}
	err = parent.walk(ctx, func(file *liveFile) error {
		if options.goes != nil && options.goes(file) {
			kept = append(kept, file)
			return nil
		}
		c.noteCounts(e, file)
		misshapen[file], unsure = !e.mayStay(file), append(unsure, file)
		var needed []datafile.Stats
		for _, stats := range file.Columns {
			if slices.Contains(options.statsOf, stats.ID) {
				needed = append(needed, stats)
			}
		}
		file.Columns = needed
		return nil
	})
	if err == nil {
		err = c.probe(ctx, e, unsure)
	}
	if err == nil {
		err = c.checkEmpty(e, unsure)
	}
	for _, file := range unsure {
		if misshapen[file] || c.filled[file.identity()] != nil {
			stale = append(stale, file)
		} else {
			kept = append(kept, file)
		}
	}
	slices.SortStableFunc(stale, byAge)
	return kept, stale, err
}

// mayStay reports whether every engine reads a file rightly under the new columns, if its retyped fields are empty.
func (e *evolution) mayStay(file *liveFile) bool {
	renumbered := func(id int) bool { return e.newIDs[id] != 0 }
	if e.allStale || slices.ContainsFunc(file.Deletes, func(deletes *datafile.File) bool { return slices.ContainsFunc(deletes.EqualityIDs, renumbered) }) {
		return false
	}
	staysInFile := func(sibling schema.Field) bool {
		return !renumbered(sibling.ID) && statsOf(&file.File, sibling.ID) != nil
	}
	return !slices.ContainsFunc(e.retypes, func(r *retype) bool {
		// Trino looks up a file's bounds by name, and would meet those of deleted values in the old type.
		stats := statsOf(&file.File, r.id)
		hidesValues := len(file.Deletes) > 0 && (!counted(stats) || stats.Values != stats.Nulls)
		return hidesValues || !r.mayBeAbsent || r.siblings != nil && !slices.ContainsFunc(r.siblings, staysInFile)
	})
}

// keepBins forgets the bins whose inputs are no longer all stale, and returns the files that the others do not cover.
func (c *conversion) keepBins(stale []*liveFile) []*liveFile {
	// A table may list a file twice, and then holds its rows twice.
	uncovered := make(map[fileIdentity]int, len(stale))
	for _, file := range stale {
		uncovered[file.identity()]++
	}
	c.bins = slices.DeleteFunc(c.bins, func(b *bin) (outdated bool) {
		for _, input := range b.inputs {
			uncovered[input.identity()]--
			outdated = outdated || uncovered[input.identity()] < 0
		}
		for i := 0; i < len(b.inputs) && outdated; i++ {
			uncovered[b.inputs[i].identity()]++
		}
		return outdated
	})
	return slices.DeleteFunc(slices.Clone(stale), func(file *liveFile) bool {
		uncovered[file.identity()]--
		return uncovered[file.identity()] < 0
	})
}

// checkValues converts the retyped columns of some files, and writes nothing.
func (e *evolution) checkValues(ctx context.Context, files []*liveFile) error {
	var stored, to schema.Schema
	for i, column := range renumbered(e.stored, e.newIDs) {
		if !column.Type.Equal(e.after.columns[i].Type) {
			stored, to = append(stored, e.stored[i]), append(to, e.after.columns[i])
		}
	}
	change, options := e.explained(newConverter(renumbered(stored, e.newIDs), to)), e.before.readOptions(stored)
	return parallel.Each(ctx, e.before.shareOut(&options, len(files)), files, func(ctx context.Context, file *liveFile) error {
		return read.Live(ctx, e.before.Storage, file.Live, options, func(batch *rows.Batch, _ []int64) error {
			_, err := change(batch)
			return err
		})
	})
}

// converter gives a batch's columns other types, exactly. It is safe for concurrent use.
type converter func(*rows.Batch) (*rows.Batch, error)

// newConverter takes the same columns, with the same ids, in two sets of types. Any further ones in to become NULL.
func newConverter(from, to schema.Schema) converter {
	retypes := make([]convert.Retype, len(from))
	for i, column := range from {
		retypes[i] = convert.NewRetype(to[i].Name, column.Type, to[i].Type)
	}
	return func(batch *rows.Batch) (_ *rows.Batch, err error) {
		converted := &rows.Batch{Len: batch.Len, Columns: make([]*rows.Column, len(to))}
		for i := 0; i < len(retypes) && err == nil; i++ {
			converted.Columns[i], err = retypes[i](batch.Columns[i])
		}
		return converted, err
	}
}

func (e *evolution) explained(change converter) converter {
	return func(batch *rows.Batch) (*rows.Batch, error) {
		converted, err := change(batch)
		if err != nil {
			return nil, fault.From(err).At(e.before.place()).
				WithHint("choose a type that holds the table's values too, such as string: in a load with --evolve --type, or with --retype")
		}
		return converted, nil
	}
}

// retypeEntry makes the entry of a dropped file, which was read with an older table's types, suit the draft's.
// Other engines read it only to find conflicts and files to delete.
func (d *draft) retypeEntry(entry *manifest.Entry, older *table) error {
	from, err := older.layout(entry.SpecID)
	if err != nil {
		return err
	}
	to, err := d.table.layout(entry.SpecID)
	if err != nil {
		return err
	}
	entry.Columns = nil
	for i, value := range entry.Partition {
		// A value that does not convert was overwritten, and becomes NULL.
		entry.Partition[i], _ = convertSingle(value, from.Types[i], to.Types[i])
	}
	return nil
}

// convertSingle converts a value in Iceberg's single-value form.
func convertSingle(value []byte, from, to schema.Type) ([]byte, error) {
	column := rows.NewColumn(from)
	err := column.AppendSingle(value)
	if err == nil {
		column, err = convert.NewRetype("", from, to)(column)
	}
	if err != nil {
		return nil, err
	}
	return column.Single(0), nil
}
