package encode

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"golang.org/x/sync/semaphore"

	"github.com/lakeload/lakeload/internal/format/parquet/encode/zframe"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// pool bounds the pages being encoded by all the writers of one resource.Limits. It keeps no goroutines.
type pool struct {
	// queue is weighted by the bytes of the pages that wait or run, and workers counts those that run.
	queue      *semaphore.Weighted
	queueBytes int64
	workers    chan struct{}
	writers    atomic.Int64
}

func poolOf(limits *resource.Limits) *pool {
	return resource.Shared(limits, func() *pool {
		workers := max(limits.Workers, 1)
		queueBytes := max(min(int64(workers)*maxPageBytes, limits.Buffer()/4), 1)
		return &pool{queue: semaphore.NewWeighted(queueBytes), queueBytes: queueBytes, workers: make(chan struct{}, workers)}
	})
}

// start runs a page's task in the background, once the queue has room. A huge page takes the whole queue and runs on the caller's
// goroutine, so that the next one is not copied meanwhile.
func (p *pool) start(running *sync.WaitGroup, size int64, task func()) {
	const goroutineBytes = 16 << 10
	size = min(size+goroutineBytes, p.queueBytes)
	_ = p.queue.Acquire(context.Background(), size) // never fails, and waits only for computation
	run := func() {
		defer p.queue.Release(size)
		task()
	}
	if size == p.queueBytes {
		run()
	} else {
		running.Go(run)
	}
}

// scratch is the working memory for one page.
type scratch struct {
	indexes          []uint32
	body, compressed []byte
	compressor
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// work runs a step as one of the workers. The step must not wait for another.
func (p *pool) work(step func(*scratch)) {
	p.workers <- struct{}{}
	s, _ := scratches.Get().(*scratch)
	step(s)
	if max(cap(s.body), cap(s.compressed)) > 2*maxPageBytes {
		s.body, s.compressed = nil, nil
	}
	scratches.Put(s)
	<-p.workers
}

// codec is a compression codec. The numbers are the format's.
type codec int32

const (
	codecNone   codec = 0
	codecSnappy codec = 1
	codecGzip   codec = 2
	codecBrotli codec = 4
	codecZstd   codec = 6
	codecLZ4    codec = 7
)

// compressor keeps each codec's state from page to page, and sets it up only when a page needs it.
type compressor struct {
	frames    zframe.Encoder
	zstd      *zstd.Encoder
	zstdLevel zstd.EncoderLevel
	gzip      *gzip.Writer
	gzipLevel int
}

// compress returns the compressed page in out, which must be empty. cache may be nil.
func (c *compressor) compress(out []byte, body zframe.Page, o *options, cache *zframe.MethodCache) ([]byte, error) {
	page := body.Data
	switch o.codec {
	case codecZstd:
		if o.level <= 1 && len(page) <= zframe.MaxPage {
			return c.frames.Compress(out, body, cache), nil
		}
		return c.compressZstd(out, page, zstd.EncoderLevelFromZstd(o.level))
	case codecSnappy:
		return s2.EncodeSnappy(out[:cap(out)], page), nil
	case codecGzip:
		return c.compressGzip(out, page, min(max(cmp.Or(o.level, 5), gzip.BestSpeed), gzip.BestCompression))
	case codecBrotli:
		buffer := bytes.NewBuffer(out)
		err := writeAll(brotli.NewWriterLevel(buffer, min(max(o.level, 1), brotli.BestCompression)), page)
		return buffer.Bytes(), err
	case codecLZ4:
		out, _ = extend(out, lz4.CompressBlockBound(len(page)))
		size, err := lz4.CompressBlock(page, out, nil)
		return out[:size], err
	default:
		return append(out, page...), nil
	}
}

func (c *compressor) compressZstd(out, page []byte, level zstd.EncoderLevel) ([]byte, error) {
	if c.zstd == nil || c.zstdLevel != level {
		// Pages have a checksum of their own.
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true), zstd.WithAllLitEntropyCompression(true))
		if err != nil {
			return nil, err
		}
		c.zstd, c.zstdLevel = encoder, level
	}
	return c.zstd.EncodeAll(page, slices.Grow(out, c.zstd.MaxEncodedSize(len(page)))), nil
}

func (c *compressor) compressGzip(out, page []byte, level int) ([]byte, error) {
	if c.gzip == nil || c.gzipLevel != level {
		writer, err := gzip.NewWriterLevel(nil, level)
		if err != nil {
			return nil, err
		}
		c.gzip, c.gzipLevel = writer, level
	}
	buffer := bytes.NewBuffer(out)
	c.gzip.Reset(buffer)
	err := writeAll(c.gzip, page)
	return buffer.Bytes(), err
}

func writeAll(w io.WriteCloser, data []byte) error {
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Close()
}
