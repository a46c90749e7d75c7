package read

import (
	"fmt"
	"sync"

	"github.com/lakeload/lakeload/internal/data/rows"
)

// Gate is shared by the readers of AtOnce files. The memory has room for the copies of one very large row, so a reader
// that meets one has the gate to itself for the rest of its file, and the others wait if they meet one too.
type Gate struct {
	AtOnce int
	Mutex  *sync.Mutex
}

// rowGuard holds the rows of one file to the memory.
type rowGuard struct {
	options  *Options
	location string
	passed   bool
}

func (g *rowGuard) admit(batch *rows.Batch, first int64) error {
	ceiling, gate := g.options.Limits.Row(), g.options.Gate
	if g.options.Copies > 0 {
		ceiling = g.options.Limits.Ceiling(g.options.Copies)
	}
	if row := batch.FirstLarger(int(ceiling.Bytes())); row >= 0 {
		return ceiling.Refuse("the row", int64(batch.SizeOf(row, row+1))).At(fmt.Sprintf("%s, row %d", g.location, first+int64(row)+1))
	}
	if gate.AtOnce > 1 && !g.passed && batch.FirstLarger(int(ceiling.Bytes())/gate.AtOnce) >= 0 {
		gate.Mutex.Lock()
		g.passed = true
	}
	return nil
}

func (g *rowGuard) leave() {
	if g.passed {
		g.options.Gate.Mutex.Unlock()
	}
}
