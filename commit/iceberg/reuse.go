package iceberg

import (
	"context"
	"slices"
	"sync"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// decidingColumns returns the ids of the columns whose bounds tell which of the table's files a job concerns.
func decidingColumns(spec *commit.Spec, t *table) []int {
	ids := slices.Clone(spec.Keys)
	if spec.Replace != nil {
		ids = append(ids, spec.Replace.Column)
	}
	for _, term := range spec.Filter {
		ids = append(ids, term.SourceID)
	}
	for _, field := range t.DefaultSpec().Fields {
		ids = append(ids, field.SourceID)
	}
	return ids
}

// manifestCache keeps what one producer has read and rewritten of a table's manifests, which never change. A further
// attempt then reads and writes only for those that rivals added, however large the table or the commit.
type manifestCache struct {
	// read and written are the table's columns before and after the commit, on which the form of partition values depends.
	read, written schema.Schema
	// statsOf are the ids of the columns whose statistics the producer needs. The others take most of an entry's memory.
	statsOf []int
	// keeping is set by the second reading, since most commits need only one.
	keeping   bool
	rewritten []*rewritten
	// liveRows are those of files that have deletes.
	liveRows map[fileIdentity]int64

	mutex   sync.Mutex
	entries map[string]cachedManifest
	size    int64
}

type cachedManifest struct {
	entries []*manifest.Entry
	size    int64
}

// rewritten is manifests that stand in for some of the parent's.
type rewritten struct {
	// sources has the locations of the files that were dropped from each of those, sorted.
	sources   map[string][]string
	manifests []manifest.File
	removed   totals
}

// contents reads the files of a draft's parent, with a table's types.
func (c *manifestCache) contents(ctx context.Context, t *table, d *draft) (*contents, error) {
	parent, err := t.contents(ctx, d.parent)
	if err != nil {
		return nil, err
	}
	if c.keeping = c.read != nil; !c.read.Equal(t.columns) || !c.written.Equal(d.table.columns) {
		c.read, c.written, c.rewritten, c.entries, c.size = t.columns, d.table.columns, nil, map[string]cachedManifest{}, 0
		c.liveRows = map[fileIdentity]int64{}
	}
	listed := make(map[string]bool, len(parent.manifests))
	for _, m := range parent.manifests {
		listed[m.Location] = true
	}
	for location, cached := range c.entries {
		if !listed[location] {
			delete(c.entries, location)
			c.size -= cached.size
		}
	}
	parent.cache = c
	return parent, nil
}

func (c *contents) liveEntries(ctx context.Context, m manifest.File) ([]*manifest.Entry, error) {
	if c.cache == nil || !c.cache.keeping {
		return c.table.liveEntries(ctx, m)
	}
	return c.cache.liveEntries(ctx, c.table, m)
}

// liveEntries may be called by several goroutines. Past its share of the memory it reads manifests each time.
func (c *manifestCache) liveEntries(ctx context.Context, t *table, m manifest.File) ([]*manifest.Entry, error) {
	c.mutex.Lock()
	cached, found := c.entries[m.Location]
	c.mutex.Unlock()
	if found {
		return cached.entries, nil
	}
	entries, err := t.liveEntries(ctx, m)
	if err != nil {
		return nil, err
	}
	const entrySize, statsSize = 320, 128
	cached.entries = entries
	for _, entry := range entries {
		var kept []datafile.Stats
		for _, stats := range entry.Columns {
			if stats.ID == deletePathID || slices.Contains(c.statsOf, stats.ID) {
				stats.Lower, stats.Upper = slices.Clone(stats.Lower), slices.Clone(stats.Upper)
				kept, cached.size = append(kept, stats), cached.size+int64(statsSize+len(stats.Lower)+len(stats.Upper))
			}
		}
		entry.Columns, entry.SplitOffsets = kept, nil
		cached.size += int64(entrySize + len(entry.Location))
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.size+cached.size <= t.limits.ReadAhead() {
		c.entries[m.Location], c.size = cached, c.size+cached.size
	}
	return entries, nil
}

// liveRows is the table's, but reads each file's deletes once.
func (c *contents) liveRows(ctx context.Context, file *liveFile, options read.Options) (int64, error) {
	if len(file.Deletes) == 0 {
		return file.Rows, nil
	}
	identity := file.identity()
	if count, found := c.cache.liveRows[identity]; found {
		return count, nil
	}
	count, err := c.table.liveRows(ctx, file.Live, options)
	if err == nil {
		c.cache.liveRows[identity] = count
	}
	return count, err
}

// reuseRewritten brings in the manifests that earlier attempts wrote for the same sources and the same dropped files,
// and takes those sources out of the parent. Sweep removes the ones that no longer serve.
func (d *draft) reuseRewritten(parent *contents) {
	unreplaced := make(map[string]bool, len(parent.manifests))
	for _, m := range parent.manifests {
		unreplaced[m.Location] = true
	}
	parent.cache.rewritten = slices.DeleteFunc(parent.cache.rewritten, func(r *rewritten) bool {
		for source, dropped := range r.sources {
			if !unreplaced[source] || !slices.Equal(dropped, parent.droppedFrom(source)) {
				return true
			}
		}
		for source := range r.sources {
			delete(unreplaced, source)
		}
		d.includeRewritten(r)
		return false
	})
	parent.manifests = slices.DeleteFunc(slices.Clone(parent.manifests), func(m manifest.File) bool { return !unreplaced[m.Location] })
}

func (c *contents) droppedFrom(manifest string) []string {
	slices.Sort(c.touched[manifest])
	return c.touched[manifest]
}
