package spill

import (
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/disk"
)

const blockSize = 64 << 10

// run is a temporary file of sorted records, in blocks that end where a record does.
type run struct {
	file *disk.Temp
	// level counts the merges that the records have been through.
	level  int
	blocks []block
}

type block struct {
	firstKey, lastKey uint64
	offset, size      int64
}

func diskError(err error) error {
	return fault.New(fault.Unavailable, "cannot use a temporary file for what does not fit in memory: %w", err).
		WithHint("make room in the temporary folder, or raise --memory")
}

func newRun(dir string) (*run, error) {
	file, err := disk.CreateTemp(dir, "lakeload-merge-*")
	if err != nil {
		return nil, diskError(err)
	}
	return &run{file: file}, nil
}

func writeRun(dir string, records *Cursor) (*run, error) {
	r, err := newRun(dir)
	if err != nil {
		return nil, err
	}
	if err := r.fill(records); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *run) fill(records *Cursor) error {
	var page Page
	var next block
	for records.Valid() {
		next.firstKey, page.data = records.Key(), page.data[:0]
		for ; records.Valid() && !page.full(); records.Next() {
			next.lastKey = records.Key()
			page.add(records.Key(), records.Payload(), records.heap[0].apart)
		}
		if _, err := r.file.Write(page.data); err != nil {
			return diskError(err)
		}
		next.offset, next.size = next.offset+next.size, int64(len(page.data))
		r.blocks = append(r.blocks, next)
	}
	return records.Err()
}

func (r *run) close() { r.file.Close() }
