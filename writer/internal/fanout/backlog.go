package fanout

import (
	"bufio"
	"hash/crc32"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/disk"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// queue is one partition's waiting rows, oldest first: spilled segments, segments in memory, and recent rows.
type queue struct {
	spilled []extent
	packed  [][]byte
	recent  []int32
	// The flags say that the backlog's list of that name has the queue.
	inRecent, inPacked bool
}

// extent is a segment in the temporary file.
type extent struct {
	offset   int64
	length   uint32
	checksum uint32
}

// backlog holds the rows of the partitions that do not stream. New rows of all of them share one batch, which is
// then cut into a segment for each. So a partition costs no buffer per column, and a segment's size is exact.
//
// Only replay may be called from other goroutines.
type backlog struct {
	limits *resource.Limits
	peers  *peers

	recent, gathered *rows.Batch
	recentBytes      int64
	// inRecent and inPacked list the queues that may have rows of that kind.
	inRecent, inPacked []*queue
	// packedBytes counts the segments in memory that were not taken.
	packedBytes int64
	held        atomic.Int64

	file     *disk.Temp
	fileSize int64
	readers  sync.Pool
}

// peers counts the open backlogs of one resource.Limits.
type peers struct{ count atomic.Int64 }

func newBacklog(columns schema.Schema, limits *resource.Limits) *backlog {
	b := &backlog{limits: limits, recent: rows.NewBatch(columns), gathered: rows.NewBatch(columns)}
	b.peers = resource.Shared(limits, func() *peers { return &peers{} })
	b.peers.count.Add(1)
	b.readers.New = func() any { return &reader{batch: rows.NewBatch(columns)} }
	return b
}

func (b *backlog) hold(n int64) {
	b.held.Add(n)
	b.limits.Hold(n)
}

func (b *backlog) add(q *queue, batch *rows.Batch, chosen []int32) {
	if !q.inRecent {
		q.inRecent, b.inRecent = true, append(b.inRecent, q)
	}
	for i := range chosen {
		q.recent = append(q.recent, int32(b.recent.Len+i))
	}
	appendRows(b.recent, batch, chosen)
}

func (b *backlog) packIfFull() {
	size := int64(b.recent.Size() + 8*b.recent.Len)
	b.hold(size - b.recentBytes)
	if b.recentBytes = size; size >= b.share() {
		b.packAll()
	}
}

func (b *backlog) packAll() {
	for _, q := range b.inRecent {
		b.pack(q)
		q.inRecent = false
	}
	b.recent.Reset()
	b.hold(-b.recentBytes)
	b.inRecent, b.recentBytes = b.inRecent[:0], 0
}

func (b *backlog) pack(q *queue) {
	if len(q.recent) == 0 {
		return
	}
	b.gathered.Reset()
	appendRows(b.gathered, b.recent, q.recent)
	segment := marshal(b.gathered)
	q.packed, q.recent = append(q.packed, segment), nil
	if !q.inPacked {
		q.inPacked, b.inPacked = true, append(b.inPacked, q)
	}
	b.packedBytes += int64(len(segment))
	b.hold(int64(len(segment)))
}

// take empties a queue, and returns its rows for replay.
func (b *backlog) take(q *queue) queue {
	b.pack(q)
	taken := queue{spilled: q.spilled, packed: q.packed}
	q.spilled, q.packed = nil, nil
	for _, segment := range taken.packed {
		b.packedBytes -= int64(len(segment))
	}
	return taken
}

// worthFreeing keeps segments from becoming tiny while others hold the memory.
func (b *backlog) worthFreeing() bool { return b.packedBytes+b.recentBytes >= b.share() }

// share is what a backlog may keep however short memory is.
func (b *backlog) share() int64 { return b.limits.Buffer() / 4 / max(4, b.peers.count.Load()) }

// spill moves the segments in memory to the temporary file.
func (b *backlog) spill() error {
	if b.file == nil {
		file, err := disk.CreateTemp(b.limits.TempDir, "lakeload-partitions-")
		if err != nil {
			return spillFailure(err)
		}
		b.file = file
	}
	out := bufio.NewWriterSize(b.file, 256<<10)
	for _, q := range b.inPacked {
		for _, segment := range q.packed {
			_, _ = out.Write(segment) // Flush repeats the error
			q.spilled = append(q.spilled, extent{offset: b.fileSize, length: uint32(len(segment)), checksum: crc32.ChecksumIEEE(segment)})
			b.fileSize += int64(len(segment))
		}
		q.packed, q.inPacked = nil, false
	}
	b.hold(-b.packedBytes)
	b.inPacked, b.packedBytes = b.inPacked[:0], 0
	return spillFailure(out.Flush())
}

func spillFailure(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Unavailable, "keeping partitions' rows in a temporary file: %w", err).
		WithHint("make room in the temporary folder, or allow more memory")
}

// reader is the memory for one replay.
type reader struct {
	buffer []byte
	batch  *rows.Batch
}

// replay hands over the rows that take returned, in order.
func (b *backlog) replay(q queue, write func(*rows.Batch) error) error {
	r, _ := b.readers.Get().(*reader)
	defer b.readers.Put(r)
	for _, at := range q.spilled {
		r.buffer = slices.Grow(r.buffer[:0], int(at.length))[:at.length]
		if _, err := b.file.ReadAt(r.buffer, at.offset); err != nil {
			return spillFailure(err)
		}
		if crc32.ChecksumIEEE(r.buffer) != at.checksum {
			return fault.New(fault.Unavailable, "a temporary file came back damaged").At(b.file.Name()).WithHint("check that disk, and load again")
		}
		if err := write(unmarshal(r.buffer, r.batch)); err != nil {
			return err
		}
	}
	for i, segment := range q.packed {
		b.hold(-int64(len(segment)))
		q.packed[i] = nil
		if err := write(unmarshal(segment, r.batch)); err != nil {
			return err
		}
	}
	return nil
}

func (b *backlog) close() {
	b.peers.count.Add(-1)
	b.limits.Hold(-b.held.Swap(0))
	if b.file != nil {
		_ = b.file.Close()
		b.file = nil
	}
}
