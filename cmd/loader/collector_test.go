package main

import "testing"

func TestBuffersDoNotAddToTheGarbageAllowed(t *testing.T) {
	for _, c := range []struct{ live, withPointers, wantGarbage uint64 }{{1, 1, 8}, {50, 2, 64}, {200, 2, 66}, {100, 90, 271}} {
		if got := c.live * uint64(collectorPercent(c.live<<20, c.withPointers<<20)) / 100; got != c.wantGarbage {
			t.Errorf("%+v: %d MiB are allowed", c, got)
		}
	}
}
