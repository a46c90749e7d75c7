package read

import (
	"container/list"
	"sync"

	"github.com/lakeload/lakeload/internal/sys/resource"
)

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
