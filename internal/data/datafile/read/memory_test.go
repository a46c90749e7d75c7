package read

import (
	"sync"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

func TestOnlyAReaderOfLargeRowsHoldsTheGate(t *testing.T) {
	for size, wantHeld := range map[int]bool{1 << 20: false, 2 << 20: true} {
		batch := rows.NewBatch(schema.Schema{{ID: 1, Name: "v", Type: schema.Of(schema.Binary)}})
		batch.Columns[0].AppendBytes(make([]byte, size))
		batch.Len++
		var gate sync.Mutex
		guard := rowGuard{options: &Options{Limits: resource.New(resource.MinMemory, 4, ""), Gate: Gate{AtOnce: 4, Mutex: &gate}}}
		for range 2 {
			if err := guard.admit(batch, 0); err != nil {
				t.Fatal(err)
			}
		}
		free := gate.TryLock()
		if free {
			gate.Unlock()
		}
		if guard.release(); free == wantHeld || !gate.TryLock() {
			t.Errorf("with rows of %d bytes the gate was free: %t, or is still held", size, free)
		}
	}
}
