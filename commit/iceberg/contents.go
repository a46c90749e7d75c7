package iceberg

import (
	"cmp"
	"context"
	"slices"

	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/sys/parallel"
)

// contents is the files of a snapshot, and which of them a commit drops. Only the delete files are held in memory.
type contents struct {
	table *table
	// manifests are those that list a live file, oldest first.
	manifests []manifest.File
	// deletes is nil until the first walk.
	deletes *deleteIndex
	dropped map[string]bool
	// touched has the same locations, by that of the manifest that lists them.
	touched map[string][]string
	// files, unless it is nil, are the data files as a conversion has left them. copies are those of them that it wrote.
	files  []*liveFile
	copies []datafile.File
	// cache is nil unless further attempts may follow.
	cache *manifestCache
}

// liveFile is a data file of a snapshot.
type liveFile struct {
	datafile.Live
	sequence int64
	// manifest is empty for a conversion's copy.
	manifest string
}

func byAge(a, b *liveFile) int { return cmp.Compare(a.sequence, b.sequence) }

// contents reads a snapshot's manifest list. A nil snapshot has no files.
func (t *table) contents(ctx context.Context, snapshot *metadata.Snapshot) (*contents, error) {
	manifests, err := manifest.ReadList(ctx, t.Storage, snapshot)
	manifests = slices.DeleteFunc(manifests, func(m manifest.File) bool { return m.LiveFiles() == 0 })
	slices.SortStableFunc(manifests, func(a, b manifest.File) int { return cmp.Compare(a.MinSequence, b.MinSequence) })
	return &contents{table: t, manifests: manifests, dropped: map[string]bool{}, touched: map[string][]string{}}, err
}

// maxEntriesAhead bounds the memory of the manifests that are read at once.
const (
	maxEntriesAhead = 2 * manifest.MaxEntries
	maxReads        = 16
)

// readManifests visits the live entries of manifests in order, while it reads ahead.
func (t *table) readManifests(ctx context.Context, manifests []manifest.File, visit func(from *manifest.File, entry *manifest.Entry) error) error {
	return visitEntries(ctx, manifests, t.liveEntries, visit)
}

func visitEntries(ctx context.Context, manifests []manifest.File, liveEntries func(context.Context, manifest.File) ([]*manifest.Entry, error),
	visit func(from *manifest.File, entry *manifest.Entry) error,
) error {
	largest := 1
	for _, m := range manifests {
		largest = max(largest, m.LiveFiles())
	}
	width, next := min(max(maxEntriesAhead/largest, 1), maxReads, len(manifests)), 0
	return parallel.Ordered(ctx, width, width, func(ctx context.Context, submit func(func() ([]*manifest.Entry, error)) error) error {
		for _, m := range manifests {
			if err := submit(func() ([]*manifest.Entry, error) { return liveEntries(ctx, m) }); err != nil {
				return err
			}
		}
		return nil
	}, func(entries []*manifest.Entry) error {
		from := &manifests[next]
		next++
		for _, entry := range entries {
			if err := visit(from, entry); err != nil {
				return err
			}
		}
		return nil
	})
}

// readLocations visits the locations of live files. It suits manifests of any age, whatever types their partitions had.
func (t *table) readLocations(ctx context.Context, manifests []manifest.File, visit func(location string) error) error {
	return visitEntries(ctx, manifests, func(ctx context.Context, m manifest.File) ([]*manifest.Entry, error) {
		return t.readLive(ctx, m, &manifest.Layout{})
	}, func(_ *manifest.File, entry *manifest.Entry) error { return visit(entry.Location) })
}

func (t *table) liveEntries(ctx context.Context, m manifest.File) ([]*manifest.Entry, error) {
	layout, err := t.layout(m.SpecID)
	if err != nil {
		return nil, err
	}
	return t.readLive(ctx, m, layout)
}

func (t *table) readLive(ctx context.Context, m manifest.File, layout *manifest.Layout) (entries []*manifest.Entry, err error) {
	err = manifest.Read(ctx, t.Storage, m, layout, func(entry *manifest.Entry) error {
		if entry.Status != manifest.Deleted {
			entries = append(entries, entry)
		}
		return nil
	})
	return entries, err
}

func (c *contents) manifestsOf(content manifest.Content) []manifest.File {
	return slices.DeleteFunc(slices.Clone(c.manifests), func(m manifest.File) bool { return m.Content != content })
}

// walk visits every data file. It may be called once, besides a conversion's, and files may be dropped during or after it.
func (c *contents) walk(ctx context.Context, visit func(*liveFile) error) error {
	if c.files != nil {
		for _, file := range c.files {
			if err := visit(file); err != nil {
				return err
			}
		}
		return nil
	}
	c.deletes = newDeleteIndex()
	err := visitEntries(ctx, c.manifestsOf(manifest.Deletes), c.liveEntries, func(from *manifest.File, entry *manifest.Entry) error {
		c.deletes.add(entry, from.Location, c.table.Spec(entry.SpecID).Partitioned())
		return nil
	})
	if err != nil {
		return err
	}
	return visitEntries(ctx, c.manifestsOf(manifest.Data), c.liveEntries, func(from *manifest.File, entry *manifest.Entry) error {
		live := datafile.Live{File: entry.File, Deletes: c.deletes.claim(entry), Constants: c.table.constants(&entry.File)}
		return visit(&liveFile{Live: live, sequence: entry.Sequence, manifest: from.Location})
	})
}

// collect returns every data file, oldest first, without the statistics that take most of the memory.
func (c *contents) collect(ctx context.Context) (files []*liveFile, err error) {
	err = c.walk(ctx, func(file *liveFile) error {
		file.Columns = nil
		files = append(files, file)
		return nil
	})
	slices.SortStableFunc(files, byAge)
	return files, err
}

func (t *table) constants(file *datafile.File) (constants map[int][]byte) {
	for i, field := range t.Spec(file.SpecID).Fields {
		if field.Transform == "identity" {
			if constants == nil {
				constants = map[int][]byte{}
			}
			constants[field.SourceID] = file.Partition[i]
		}
	}
	return constants
}

func (c *contents) drop(file *liveFile) {
	c.dropped[file.Location], c.touched[file.manifest] = true, append(c.touched[file.manifest], file.Location)
	c.deletes.release(file.Deletes)
}

// dropIdleDeletes drops the delete files that apply to no data file that stays. Only a whole walk shows which those are.
func (c *contents) dropIdleDeletes() {
	if c.deletes == nil {
		return
	}
	for _, file := range c.deletes.byFile {
		if file.claims == 0 {
			// No later call drops it again.
			file.claims--
			c.dropped[file.Location], c.touched[file.manifest] = true, append(c.touched[file.manifest], file.Location)
		}
	}
}

// liveRows counts the rows of a data file that no delete file removes. The options name no columns.
func (t *table) liveRows(ctx context.Context, file datafile.Live, options read.Options) (count int64, err error) {
	if len(file.Deletes) == 0 {
		return file.Rows, nil
	}
	err = read.Live(ctx, t.Storage, file, options, func(batch *rows.Batch, _ []int64) error {
		count += int64(batch.Len)
		return nil
	})
	return count, err
}
