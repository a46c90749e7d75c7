package files

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/lakeload/lakeload/internal/fault"
)

// maxReread limits how much of a file a plain overwrite reads again for its checksum, where the format read it out of
// order. That much is still in the page cache. Past the limit the file gets no checksum, so a touch counts as a change.
const maxReread = defaultSlotSize

var (
	hashers     = sync.Pool{New: func() any { return xxh3.New() }}
	hashBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}
)

// runningSum sums up a file from its start, as far as the reads of it follow each other. It is safe for concurrent use.
type runningSum struct {
	size int64

	mu   sync.Mutex
	next int64
	// hasher is held only between the first byte and the last, since a slot may have very many files.
	hasher *xxh3.Hasher
	sum    [16]byte
	// trailer gets the last 8 bytes of a gzip file.
	trailer uint64
	isGzip  bool
}

func (r *runningSum) add(p []byte, offset int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.next - offset
	if known < 0 || known >= int64(len(p)) {
		return
	}
	if r.hasher == nil {
		r.hasher, _ = hashers.Get().(*xxh3.Hasher)
		r.hasher.Reset()
		r.isGzip = compressionOf(p) == gzipped
	}
	_, _ = r.hasher.Write(p[known:])
	for i := max(int(known), len(p)-8); r.isGzip && i < len(p); i++ {
		r.trailer = r.trailer>>8 | uint64(p[i])<<56
	}
	if r.next = offset + int64(len(p)); r.next == r.size {
		r.sum = r.hasher.Sum128().Bytes()
		hashers.Put(r.hasher)
		r.hasher = nil
	}
}

func (r *runningSum) state() (next int64, sum [16]byte, trailer uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.size == 0 {
		return 0, xxh3.Hash128(nil).Bytes(), 0
	}
	return r.next, r.sum, r.trailer
}

// hash sums up the stored bytes, once.
func (f *file) hash(ctx context.Context) error {
	if f.summed {
		return nil
	}
	err := f.finishSum(ctx, &runningSum{size: f.size}, f.size)
	if f.refusal != nil || f.member != nil && errors.Is(err, fault.BadInput) {
		// What cannot be unpacked has no sum. Like any broken file, it fails when it is read.
		f.refusal, f.summed, err = cmp.Or(f.refusal, err), true, nil
	}
	return err
}

// finishSum reads what a sum has not seen of the file, unless that is more than limit.
func (f *file) finishSum(ctx context.Context, r *runningSum, limit int64) error {
	switch next, _, _ := r.state(); {
	case f.size-next > limit:
		return nil
	case next < f.size:
		stored, err := f.open(ctx, &meter{sum: r})
		if err != nil {
			return err
		}
		defer stored.Close()
		buffer, _ := hashBuffers.Get().(*[256 << 10]byte)
		defer hashBuffers.Put(buffer)
		for ; next < f.size; next += int64(len(buffer)) {
			if _, err := stored.ReadAt(buffer[:min(f.size-next, int64(len(buffer)))], next); err != nil {
				return err
			}
		}
	}
	_, f.sum, f.trailer = r.state()
	f.summed = true
	return nil
}

// finishSums gives the files that an overwrite has just read their sums, for its checkpoint.
func (s *files) finishSums(ctx context.Context, run []*file, meters []meter) error {
	sums := make(map[*file]*runningSum, len(run))
	for i, f := range run {
		sums[f] = meters[i].sum
	}
	return s.each(ctx, run, func(f *file, ctx context.Context) error {
		switch {
		case sums[f] == nil:
			return nil
		case s.options.Incremental, f.spool != nil:
			return f.finishSum(ctx, sums[f], f.size)
		default:
			return f.finishSum(ctx, sums[f], maxReread)
		}
	})
}
