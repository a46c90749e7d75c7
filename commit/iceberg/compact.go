package iceberg

import (
	"context"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/sys/parallel"
	"github.com/lakeload/lakeload/staging"
	"github.com/lakeload/lakeload/writer"
)

const (
	compactAction   = "compact"
	defaultFileSize = 128 << 20
	// compactCopies is how many times its size a row takes while it is read, freed of deleted neighbours and written.
	compactCopies = 8
)

// bin is whole data files, and the files that hold their live rows.
type bin struct {
	inputs  []*liveFile
	size    int64
	prefix  string
	outputs []datafile.File
}

// compact writes its files once. After a rival's commit it keeps the bins whose inputs the rival left alone, and leaves
// the others for next time, so that steady traffic cannot starve it.
func (l *lake) compact(ctx context.Context, first *table, done *commit.Maintained) error {
	producer := newActionProducer(compactAction)
	var bins []*bin
	var planned *table
	err := l.persistOn(ctx, first, func(t *table) (err error) {
		planned = t
		bins, err = t.rewriteBins(ctx, producer)
		return err
	})
	if err != nil {
		return err
	}
	var outcome commit.Maintained
	var cache manifestCache
	sent := false
	err = l.persistOn(ctx, first, func(t *table) error {
		if t.Snapshot(producer.snapshotID) != nil {
			return nil
		}
		if err := t.checkTurn(""); err != nil {
			return err
		}
		if t.revives(planned) {
			bins = nil
		}
		d := producer.actionDraft(t, compactAction)
		needed, err := d.replaceBins(ctx, bins, &cache)
		outcome = commit.Maintained{
			FilesCompacted: int(d.removed[dataFiles]), FilesWritten: int(d.added[dataFiles]), DeleteFilesGone: int(d.removed[deleteFiles]),
		}
		if err != nil || !needed {
			return err
		}
		commit, err := d.finish(ctx)
		if err != nil {
			return err
		}
		sent = true
		return l.catalog.Commit(ctx, commit)
	})
	if err == nil {
		*done = outcome
	}
	return unknownIf(sent, err, "the rows are the same either way; run loader table maintain again")
}

func (t *table) rewriteBins(ctx context.Context, producer *producer) ([]*bin, error) {
	if err := t.checkHeadReadable(); err != nil {
		return nil, err
	}
	listed, err := t.contents(ctx, t.Head())
	if err != nil {
		return nil, err
	}
	files, err := listed.collect(ctx)
	if err != nil {
		return nil, err
	}
	bins := t.compactionBins(files)
	for _, b := range bins {
		b.prefix = producer.newName(producer.dataFolder(t), "part")
	}
	return bins, t.writeBins(ctx, bins, t.readOptions(t.columns), newConverter(t.columns, t.columns))
}

func (t *table) compactionBins(files []*liveFile) []*bin {
	fileSize, listed := t.Number(metadata.TargetFileSize, defaultFileSize), map[string]int{}
	mustGo := func(file *liveFile) bool { return len(file.Deletes) > 0 || file.SpecID != t.DefaultSpecID }
	for _, file := range files {
		listed[file.Location]++
	}
	// Dropping a file that was added twice would drop both of its entries.
	bins := t.pack(slices.DeleteFunc(files, func(file *liveFile) bool {
		return file.Format != "" || listed[file.Location] > 1 || file.Size >= fileSize/2 && !mustGo(file)
	}))
	return slices.DeleteFunc(bins, func(b *bin) bool { return len(b.inputs) == 1 && !mustGo(b.inputs[0]) })
}

// pack fills bins with files in their order of age, which keeps rows that were loaded together side by side.
func (t *table) pack(files []*liveFile) (bins []*bin) {
	fileSize, open := t.Number(metadata.TargetFileSize, defaultFileSize), map[partitionKey]*bin{}
	for _, file := range files {
		key := partitionOf(&file.File)
		if file.SpecID != t.DefaultSpecID {
			key.values = "" // Its rows are split afresh anyway.
		}
		if open[key] == nil || open[key].size+file.Size > fileSize {
			open[key] = &bin{}
			bins = append(bins, open[key])
		}
		open[key].inputs, open[key].size = append(open[key].inputs, file), open[key].size+file.Size
	}
	return bins
}

// writeBins sets the bins' outputs. The converter takes what the options read to the table's columns.
func (t *table) writeBins(ctx context.Context, bins []*bin, options read.Options, change converter) error {
	options.Copies = compactCopies
	return parallel.Each(ctx, t.shareOut(&options, len(bins)), bins, func(ctx context.Context, b *bin) (err error) {
		out := t.newFiles(b.prefix, t.columns, t.DefaultSpec().Spec)
		defer out.Abort()
		for _, file := range b.inputs {
			if err := copyRows(ctx, t.Storage, file.Live, options, change, out); err != nil {
				return err
			}
		}
		b.outputs, err = out.Finish(ctx)
		return err
	})
}

func copyRows(ctx context.Context, storage staging.Storage, file datafile.Live, options read.Options, change converter, out *writer.Files) error {
	return read.Live(ctx, storage, file, options, func(batch *rows.Batch, _ []int64) error {
		converted, err := change(batch)
		if err != nil {
			return err
		}
		return out.Write(ctx, converted)
	})
}

// replaceBins fills the draft, and reports whether it is worth committing.
func (d *draft) replaceBins(ctx context.Context, bins []*bin, cache *manifestCache) (needed bool, err error) {
	parent, err := cache.contents(ctx, d.table, d)
	if err != nil {
		return false, err
	}
	files, err := parent.collect(ctx)
	if err != nil {
		return false, err
	}
	live := make(map[string]*liveFile, len(files))
	for _, file := range files {
		live[file.Location] = file
	}
	var outputs []datafile.File
	for _, b := range bins {
		if slices.ContainsFunc(b.inputs, func(input *liveFile) bool { return !sameRows(input, live[input.Location]) }) {
			continue
		}
		for _, input := range b.inputs {
			parent.drop(live[input.Location])
		}
		outputs = append(outputs, b.outputs...)
	}
	// A compaction leaves two small manifests, of old files and of new ones, and those are not worth another.
	const mergeFrom = 2
	if parent.dropIdleDeletes(); len(parent.toRewrite(mergeFrom+1)) == 0 {
		return false, nil
	}
	d.snapshot.Summary[summaryOperation] = "replace"
	if err := d.add(ctx, each(outputs)); err != nil {
		return false, err
	}
	return true, d.carry(ctx, parent, mergeFrom)
}

// sameRows reports whether a file is still in the table, with the deletes that it was read with.
func sameRows(then, now *liveFile) bool {
	if now == nil {
		return false
	}
	further, onlyGrew := furtherDeletes(then.Deletes, now.Deletes)
	return onlyGrew && len(further) == 0
}
