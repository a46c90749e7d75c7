package read

import (
	"container/list"
	"context"
	"slices"
	"sync"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/staging"
)

// The ids that Iceberg reserves for the columns of a position delete file.
const (
	deletePathID     = 2147483546
	deletePositionID = 2147483545
)

// entryOverhead is about what a map takes for an entry, besides its content.
const entryOverhead = 48

// Deleted returns the positions that a file's position deletes name, in order and each once.
func Deleted(ctx context.Context, storage staging.Storage, live datafile.Live, options Options) ([]int64, error) {
	r := newReader(storage, live, options)
	var positions []int64
	for _, file := range live.Deletes {
		if file.Content != datafile.PositionDeletes {
			continue
		}
		loaded, err := r.loadDeletes(ctx, file)
		if err != nil {
			return nil, err
		}
		positions = append(positions, loaded.positions[live.Location]...)
	}
	slices.Sort(positions)
	return slices.Compact(positions), nil
}

func (r *reader) loadDeletes(ctx context.Context, file *datafile.File) (*deletes, error) {
	return r.options.Deletes.get(file.Location, r.options.Limits, func() (*deletes, error) {
		loaded := &deletes{size: entryOverhead}
		return loaded, r.open(ctx, file, func(opened *parquetFile) error {
			if file.Content == datafile.EqualityDeletes {
				return loaded.keepEquality(ctx, opened, file.EqualityIDs)
			}
			return loaded.readPositions(ctx, opened, r.options.Deletes.only)
		})
	})
}

func (d *deletes) readPositions(ctx context.Context, file *parquetFile, only string) error {
	columns := schema.Schema{
		{ID: deletePathID, Name: "file_path", Type: schema.Of(schema.String)},
		{ID: deletePositionID, Name: "pos", Type: schema.Of(schema.Long)},
	}
	elsewhere := func(group Group) bool {
		lower, upper := group.Bounds(0)
		return only != "" && lower != nil && (only < string(lower) || only > string(upper))
	}
	d.positions = map[string][]int64{}
	return file.read(ctx, columns, nil, elsewhere, func(batch *rows.Batch, _ int64) error {
		paths, positions := batch.Columns[0], rows.Values[int64](batch.Columns[1])
		if paths.HasNulls() || batch.Columns[1].HasNulls() {
			return malformedDeletes(file, "it lacks a path or a position")
		}
		for from, to := 0, 0; from < batch.Len; from = to {
			path := string(paths.Bytes(from))
			for to < batch.Len && string(paths.Bytes(to)) == path {
				to++
			}
			if only == "" || path == only {
				d.positions[path] = append(d.positions[path], positions[from:to]...)
				d.size += int64(8*(to-from) + len(path) + entryOverhead)
			}
		}
		return nil
	})
}

func malformedDeletes(file *parquetFile, why string) error {
	return fault.New(fault.BadInput, "the delete file is malformed: %s", why).At(file.location).
		WithHint("compact the table with the engine that wrote it")
}

// DeleteCache keeps the delete files that were used last, since one may cover many data files. It serves one table with
// one schema. The zero value is ready for use, also by several goroutines.
type DeleteCache struct {
	// only, if set, is the one data file that the cache is asked about.
	only string

	// large admits one reader at a time to equality deletes that are too large for the cache.
	large sync.Mutex

	mutex   sync.Mutex
	entries map[string]*list.Element
	// recent has the entries, the least recently used last.
	recent list.List
	size   int64
}

// deletes is the content of one delete file.
type deletes struct {
	// positions are by data file.
	positions map[string][]int64
	equality  *equalityDeletes
	// tooLarge is set, and equality is nil, for equality deletes that do not fit in memory.
	tooLarge bool
	size     int64
}

type cacheEntry struct {
	location string
	// loading lets one caller read the file while the others wait.
	loading sync.Mutex
	content *deletes
	// counted is what the entry adds to the cache's size. The cache's mutex guards it.
	counted int64
}

// get does not cache an error, which may be the caller's own cancellation.
func (c *DeleteCache) get(location string, limits *resource.Limits, load func() (*deletes, error)) (*deletes, error) {
	entry := c.entry(location)
	entry.loading.Lock()
	defer entry.loading.Unlock()
	if entry.content == nil {
		content, err := load()
		if err != nil {
			return nil, err
		}
		entry.content = content
		c.account(entry, limits.ReadAhead())
	}
	return entry.content, nil
}

func (c *DeleteCache) entry(location string) *cacheEntry {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.entries == nil {
		c.entries = map[string]*list.Element{}
	}
	if c.entries[location] == nil {
		c.entries[location] = c.recent.PushFront(&cacheEntry{location: location})
	}
	c.recent.MoveToFront(c.entries[location])
	return c.entries[location].Value.(*cacheEntry)
}

// account counts a loaded entry, and drops others until the cache is within its limit.
func (c *DeleteCache) account(entry *cacheEntry, limit int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if element := c.entries[entry.location]; element == nil || element.Value != entry {
		return
	}
	entry.counted = entry.content.size
	for c.size += entry.counted; c.size > limit && c.recent.Len() > 1; {
		dropped := c.recent.Remove(c.recent.Back()).(*cacheEntry)
		delete(c.entries, dropped.location)
		c.size -= dropped.counted
	}
}
