package encode

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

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
