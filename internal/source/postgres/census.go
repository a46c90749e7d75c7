package postgres

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/sys/disk"
)

// whereabouts says where a key was seen. It takes the place of the lowest bits of the key's hash.
type whereabouts uint64

const (
	inTable whereabouts = 1 << iota
	inSource
	// inCheckpoint goes with inSource, for a row that an earlier load should have brought.
	inCheckpoint
	anywhere = inTable | inSource | inCheckpoint
)

// keyCensus compares the source's keys with the table's. Their hashes go to temporary files, of which it holds one at a time.
type keyCensus struct {
	parts []censusPart
	text  []byte
}

type censusPart struct {
	file *disk.Temp
	out  *bufio.Writer
}

// keyCounts has the number of distinct keys for each whereabouts.
type keyCounts [anywhere + 1]int

func newKeyCensus(folder string) (*keyCensus, error) {
	const parts = 64
	census := &keyCensus{}
	for range parts {
		file, err := disk.CreateTemp(folder, "lakeload-keys-*")
		if err != nil {
			census.close()
			return nil, fmt.Errorf("comparing the source's keys with the table's: %w", err)
		}
		census.parts = append(census.parts, censusPart{file, bufio.NewWriter(file)})
	}
	return census, nil
}

func (c *keyCensus) close() {
	for _, part := range c.parts {
		_ = part.file.Close() // Nothing in it is needed any more.
	}
}

func (c *keyCensus) add(keys *rows.Column, row int, seen whereabouts) {
	var hash uint64
	if !keys.IsNull(row) {
		c.text = scalar.AppendText(c.text[:0], keys, row)
		hash = xxh3.Hash(c.text)
	}
	out := c.parts[hash>>32%uint64(len(c.parts))].out
	// A bufio.Writer keeps its first error for Flush.
	_, _ = out.Write(binary.LittleEndian.AppendUint64(out.AvailableBuffer(), hash&^uint64(anywhere)|uint64(seen)))
}

func (c *keyCensus) count() (counts keyCounts, err error) {
	for _, part := range c.parts {
		entries, err := part.read()
		if err != nil {
			return counts, fmt.Errorf("comparing the source's keys with the table's: %w", err)
		}
		slices.Sort(entries)
		var seen whereabouts
		for i, entry := range entries {
			if seen |= entry & anywhere; i+1 == len(entries) || entries[i+1]&^anywhere != entry&^anywhere {
				counts[seen]++
				seen = 0
			}
		}
	}
	return counts, nil
}

func (p censusPart) read() ([]whereabouts, error) {
	if err := p.out.Flush(); err != nil {
		return nil, err
	}
	size, err := p.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, err
	}
	entries := make([]whereabouts, size/8)
	return entries, binary.Read(io.NewSectionReader(p.file, 0, size), binary.LittleEndian, entries)
}
