package spill

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

type record struct {
	key     uint64
	payload string
}

func compareRecords(a, b record) int {
	return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.payload, b.payload))
}

func fill(t *testing.T, sorter *Sorter, random *rand.Rand) (added []record) {
	t.Helper()
	var page Page
	for i := range 11_000 {
		payload := bytes.Repeat([]byte{byte(i)}, random.IntN(40))
		if i%5000 == 0 {
			payload = bytes.Repeat([]byte{byte(random.Uint32())}, 2*blockSize+i)
		}
		added = append(added, record{random.Uint64() >> (1 + random.IntN(63)), string(payload)})
		if err := sorter.Put(&page, added[i].key, payload); err != nil {
			t.Fatal(err)
		}
		if i%5 == 4 {
			if err := sorter.Add(&page); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := sorter.Sort(); err != nil {
		t.Fatal(err)
	}
	return added
}

func TestScansMatchASort(t *testing.T) {
	for budget, levels := range map[int64]int{1: 2, 200 << 10: 0, 1 << 30: 0} {
		random, limits := rand.New(rand.NewPCG(1, 2)), resource.New(0, 1, t.TempDir())
		sorter := NewSorter(limits, budget)
		all := slices.Concat(fill(t, sorter, random), fill(t, sorter, random))
		slices.SortFunc(all, compareRecords)
		if spilled := len(sorter.runs) > 0; spilled != (budget < 1<<30) || spilled && sorter.runs[0].level != levels {
			t.Errorf("budget %d gave %d runs", budget, len(sorter.runs))
		}
		for _, span := range [][2]uint64{{0, math.MaxUint64}, {1, 2}, {all[9000].key, all[15000].key}, {math.MaxInt64, math.MaxUint64}} {
			var got []record
			for c := sorter.Scan(span[0], span[1]); c.Valid(); c.Next() {
				got = append(got, record{c.Key(), string(c.Payload())})
			}
			ordered := slices.IsSortedFunc(got, func(a, b record) int { return cmp.Compare(a.key, b.key) })
			slices.SortFunc(got, compareRecords)
			want := slices.DeleteFunc(slices.Clone(all), func(r record) bool { return r.key < span[0] || r.key >= span[1] })
			if !ordered || !slices.Equal(got, want) {
				t.Errorf("budget %d, keys %v: got %d records, want %d; in order: %t", budget, span, len(got), len(want), ordered)
			}
		}
		if sorter.Close(); limits.Hold(limits.Buffer()) {
			t.Error("memory is held after Close")
		}
	}
}

func TestSkipToFindsTheNextKey(t *testing.T) {
	random, sorter := rand.New(rand.NewPCG(1, 2)), NewSorter(resource.New(0, 1, t.TempDir()), 400<<10)
	defer sorter.Close()
	all := slices.Concat(fill(t, sorter, random), fill(t, sorter, random))
	slices.SortFunc(all, compareRecords)
	for _, stride := range []int{1, 7, 900, 8000} {
		c := sorter.Scan(0, math.MaxUint64)
		for i := 0; i < len(all); i += stride {
			c.SkipTo(all[i].key)
			if _, found := slices.BinarySearchFunc(all, record{c.Key(), string(c.Payload())}, compareRecords); !found || c.Key() != all[i].key {
				t.Fatalf("stride %d: came to key %d, want %d; the record was added: %t", stride, c.Key(), all[i].key, found)
			}
		}
	}
}

func TestACursorHoldsOneLargePayloadAtATime(t *testing.T) {
	const records, size = 20, 1 << 20
	sorter, payload := NewSorter(resource.New(0, 1, t.TempDir()), 1), make([]byte, size)
	defer sorter.Close()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var page Page
	for key := range uint64(records) {
		if err := cmp.Or(sorter.Put(&page, key, payload), sorter.Add(&page)); err != nil {
			t.Fatal(err)
		}
	}
	read := 0
	for c := sorter.Scan(0, records); c.Valid(); c.Next() {
		read += len(c.Payload())
	}
	// Under the race detector, growing a slice allocates twice.
	if runtime.ReadMemStats(&after); read != records*size || after.TotalAlloc-before.TotalAlloc > 3*size {
		t.Errorf("reading %d bytes allocated %d", read, after.TotalAlloc-before.TotalAlloc)
	}
}

func TestDiskFaultsAreReported(t *testing.T) {
	var page Page
	page.Add(1, nil)
	nowhere := NewSorter(resource.New(0, 1, filepath.Join(t.TempDir(), "missing")), 1)
	if err := nowhere.Add(&page); !errors.Is(err, fault.Unavailable) {
		t.Errorf("writing: got error %v", err)
	}
	sorter := NewSorter(resource.New(0, 1, t.TempDir()), 1<<10)
	defer sorter.Close()
	fill(t, sorter, rand.New(rand.NewPCG(1, 2)))
	if err := sorter.runs[0].file.Truncate(10); err != nil {
		t.Fatal(err)
	}
	if c := sorter.Scan(0, math.MaxUint64); c.Valid() || !errors.Is(c.Err(), fault.Unavailable) {
		t.Errorf("reading: got error %v", c.Err())
	}
}
