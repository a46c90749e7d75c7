package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

var pacing sync.Once

// tuneCollector keeps the heap within what --memory leaves once the program's own pages are counted.
// The runtime's variables win if they are set.
func tuneCollector(memory int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		const ownPages = 48 << 20
		debug.SetMemoryLimit(min(memory*3/4, max(memory-ownPages, memory/2)))
	}
	if os.Getenv("GOGC") == "" {
		pacing.Do(func() { pace(struct{}{}) })
	}
}

// pace sets when the next collection starts, and has itself called again after that.
func pace(struct{}) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	debug.SetGCPercent(collectorPercent(heap[0].Value.Uint64(), heap[1].Value.Uint64()))
	runtime.AddCleanup(new(*int), pace, struct{}{})
}

// collectorPercent allows garbage in proportion to the heap that has pointers, which is what a collection costs.
// Most of a load's heap is buffers without any. A multiple of those would magnify their every swing,
// so that a long load would peak far above a short one.
func collectorPercent(live, withPointers uint64) int {
	// The percentage also scales the runtime's least heap, of 4 MiB.
	const leastGarbage, greatestPercent = 64 << 20, 800
	return int(min(100*max(leastGarbage, 3*withPointers)/max(live, 1)+1, greatestPercent))
}
