package read

import (
	"fmt"
	"sync"

	"github.com/lakeload/lakeload/internal/data/rows"
)

// Gate is shared by the readers of AtOnce files. Memory has room for only one very large row, so a reader that meets one holds
// Mutex for the rest of its file. Another reader waits for it only if it meets such a row too.
type Gate struct {
	AtOnce int
	Mutex  *sync.Mutex
}

// rowGuard keeps the rows of one file within the memory limit.
type rowGuard struct {
	options  *Options
	location string
	locked   bool
}

func (g *rowGuard) admit(batch *rows.Batch, first int64) error {
	ceiling, gate := g.options.Limits.Row(), g.options.Gate
	if g.options.Copies > 0 {
		ceiling = g.options.Limits.Ceiling(g.options.Copies)
	}
	if row := batch.FirstLarger(int(ceiling.Bytes())); row >= 0 {
		return ceiling.Refuse("the row", int64(batch.SizeOf(row, row+1))).At(fmt.Sprintf("%s, row %d", g.location, first+int64(row)+1))
	}
	if gate.AtOnce > 1 && !g.locked && batch.FirstLarger(int(ceiling.Bytes())/gate.AtOnce) >= 0 {
		gate.Mutex.Lock()
		g.locked = true
	}
	return nil
}

func (g *rowGuard) release() {
	if g.locked {
		g.options.Gate.Mutex.Unlock()
	}
}
