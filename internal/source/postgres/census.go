package postgres

import (
	"math"

	"github.com/zeebo/xxh3"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/sys/spill"
)

// whereabouts says where a key was seen. It takes the place of the lowest bits of the key's hash.
type whereabouts uint64

const (
	inTable whereabouts = 1 << iota
	inSource
	// inCheckpoint goes with inSource, for a row that an earlier load should have brought.
	inCheckpoint
	// filtered is for a row that --where drops. It counts only as a match for one of the table's.
	filtered
	anywhere = inTable | inSource | inCheckpoint
	allBits  = anywhere | filtered
)

// keyCensus compares the source's keys with the table's, by sorting their hashes.
type keyCensus struct {
	sorter *spill.Sorter
	page   spill.Page
	text   []byte
}

// keyCounts has the number of distinct keys for each whereabouts.
type keyCounts [anywhere + 1]int

// add gives the keys to the sorter, each with the whereabouts that seen returns for its row. It leaves out those that have none.
func (c *keyCensus) add(keys *rows.Column, seen func(row int) whereabouts) error {
	for row := range keys.Len {
		var hash uint64
		if !keys.IsNull(row) {
			c.text = scalar.AppendText(c.text[:0], keys, row)
			hash = xxh3.Hash(c.text)
		}
		if where := seen(row); where != 0 {
			c.page.Add(hash&^uint64(allBits)|uint64(where), nil)
		}
	}
	return c.sorter.Add(&c.page)
}

func (c *keyCensus) count() (counts keyCounts, err error) {
	if err := c.sorter.Sort(); err != nil {
		return counts, err
	}
	entries := c.sorter.Scan(0, math.MaxUint64)
	for entries.Valid() {
		var seen whereabouts
		for hash := whereabouts(entries.Key()) &^ allBits; entries.Valid() && whereabouts(entries.Key())&^allBits == hash; entries.Next() {
			seen |= whereabouts(entries.Key()) & allBits
		}
		if seen == inTable|filtered {
			seen |= inSource
		}
		counts[seen&anywhere]++
	}
	return counts, entries.Err()
}
