// Package resource says how much of the machine a job may use.
package resource

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"
)

// DefaultMemory is the default limit on the resident memory of a job.
const DefaultMemory = 512 << 20

// MinMemory is the least that a job can run in.
const MinMemory = 64 << 20

// Limits is shared by everything that one client does. It is safe for concurrent use.
//
// Of Memory, buffered rows (Held) get a third and blocks being read an eighth. The rest is for the program itself
// and the garbage collector's slack.
type Limits struct {
	Memory  int64
	Workers int
	// TempDir takes what does not fit in memory. Empty means the system's.
	TempDir string

	// whole is the Memory of which this is a Share, or 0.
	whole  int64
	held   atomic.Int64
	shared sync.Map
}

// New fills in the defaults for a memory or a number of workers of 0.
func New(memory int64, workers int, tempDir string) *Limits {
	return &Limits{Memory: cmp.Or(memory, DefaultMemory), Workers: cmp.Or(workers, runtime.GOMAXPROCS(0)), TempDir: tempDir}
}

// Buffer returns the bytes that writers and joins may hold between them.
// It is less than a third where the program itself takes much of Memory.
func (l *Limits) Buffer() int64 {
	if l.whole != 0 || l.Memory < MinMemory {
		return l.Memory / 3
	}
	return min(l.Memory/3, (l.Memory-programMemory)*3/8)
}

// ReadAhead returns the bytes that a source may hold in blocks and batches that it has not handed over yet.
func (l *Limits) ReadAhead() int64 { return l.Memory / 8 }

// Hold records that the caller holds n more bytes, or fewer if n is negative. It reports whether all holders together
// are now past Buffer, in which case the caller should flush or spill what it has.
func (l *Limits) Hold(n int64) (over bool) { return l.held.Add(n) > l.Buffer() }

// Shared returns the one T that belongs to these limits, such as a pool of workers. The first call creates it.
func Shared[T any](l *Limits, create func() *T) *T {
	key := (*T)(nil)
	value, found := l.shared.Load(key)
	if !found {
		value, _ = l.shared.LoadOrStore(key, create())
	}
	shared, _ := value.(*T)
	return shared
}
