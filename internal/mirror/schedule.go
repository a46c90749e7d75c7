package mirror

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/semaphore"

	"github.com/lakeload/lakeload/internal/source/postgres"
	"github.com/lakeload/lakeload/internal/sys/retry"
)

// loadAll loads several tables at a time. The run has so many connections, and a table takes as many of them as it has ranges, with that
// share of the memory. So small tables go side by side, and a large one has the machine to itself.
func (r *run) loadAll(ctx context.Context, tables []*table) {
	room := semaphore.NewWeighted(int64(r.capacity()))
	var done atomic.Int64
	defer r.showProgress(ctx, tables, &done)()
	var loading sync.WaitGroup
	for _, t := range slices.SortedStableFunc(slices.Values(tables), func(a, b *table) int { return cmp.Compare(a.ranges, b.ranges) }) {
		weight := int64(t.connections())
		t.progress.OnNote = func(text string) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.tell(t.name + ": " + text)
		}
		// After a cancel each table fails at once, and so gets its result.
		_ = room.Acquire(context.WithoutCancel(ctx), weight)
		loading.Go(func() {
			defer room.Release(weight)
			t.load(ctx)
			done.Add(1)
		})
	}
	loading.Wait()
}

func (r *run) capacity() int { return postgres.Connections(r.client.Limits()) }

func (t *table) connections() int { return min(max(t.ranges, 1), t.capacity()) }

// memory is what the table's comparison may take. Nothing else of its load holds rows meanwhile.
func (t *table) memory() int64 {
	return t.client.Limits().Buffer() * int64(t.connections()) / int64(t.capacity())
}

func (r *run) showProgress(ctx context.Context, tables []*table, done *atomic.Int64) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var showing sync.WaitGroup
	showing.Go(func() {
		for pause := time.Duration(0); retry.Sleep(ctx, pause) == nil; pause = 200 * time.Millisecond {
			var read int64
			for _, t := range tables {
				read += t.progress.Rows.Load()
			}
			r.step(fmt.Sprintf("mirroring: %d of %d tables done, %s rows read", done.Load(), len(tables), humanize.Comma(read)))
		}
	})
	return func() {
		cancel()
		showing.Wait()
	}
}
