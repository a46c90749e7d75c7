package resource

import (
	"cmp"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/lakeload/lakeload/internal/fault"
)

// programMemory is what the program takes before it holds any row.
const programMemory = 32 << 20

// Ceiling bounds something that must be held whole, and so cannot wait for memory or spill. The zero Ceiling allows any size.
type Ceiling struct {
	memory int64
	copies float64
}

// Ceiling returns the ceiling for a value that is held in so many copies at once.
func (l *Limits) Ceiling(copies float64) Ceiling {
	return Ceiling{memory: max(cmp.Or(l.whole, l.Memory), MinMemory), copies: copies}
}

// Row is the ceiling of one row, which is held as input, as values, as a page and compressed.
func (l *Limits) Row() Ceiling { return l.Ceiling(6) }

// Share returns the limits for one of n equal users. Its ceilings are those of the whole.
func (l *Limits) Share(n int) *Limits {
	return &Limits{Memory: l.Memory / int64(n), Workers: l.Workers, TempDir: l.TempDir, whole: cmp.Or(l.whole, l.Memory)}
}

// Bytes returns the greatest size that is allowed.
func (c Ceiling) Bytes() int64 {
	if c.memory == 0 {
		return math.MaxInt64
	}
	return int64(float64(c.memory-programMemory) / c.copies)
}

// Refuse is the error for something, such as "the row", that is past the ceiling. Its size is 0 if it is not known.
func (c Ceiling) Refuse(what string, size int64) *fault.Error {
	err := fault.New(fault.Limit, "%s takes more than the limit of %s that a --memory of %s leaves for it",
		what, humanize.IBytes(uint64(c.Bytes())), humanize.IBytes(uint64(c.memory)))
	if size == 0 {
		c.memory *= 4
		return err.WithHint("raise --memory: %dMiB would leave %s", c.memory>>20, humanize.IBytes(uint64(c.Bytes())))
	}
	return err.WithHint("it takes %s, so pass --memory %dMiB or more", humanize.IBytes(uint64(size)), (int64(float64(size)*c.copies)+programMemory)>>20+1)
}
