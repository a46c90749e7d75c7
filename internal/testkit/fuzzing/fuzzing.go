// Package fuzzing has what the fuzz targets of several parsers share.
package fuzzing

import (
	"runtime/metrics"
	"testing"
)

// Bounded fails if parsing an input of this size allocates out of all proportion to it. Nothing else may run meanwhile.
func Bounded(t *testing.T, size int, parse func()) {
	t.Helper()
	const fixed, perByte = 16 << 20, 4 << 10
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	before := sample[0].Value.Uint64()
	parse()
	metrics.Read(sample)
	if allocated := sample[0].Value.Uint64() - before; allocated > fixed+perByte*uint64(size) {
		t.Fatalf("%d bytes of input took %d MiB", size, allocated>>20)
	}
}
