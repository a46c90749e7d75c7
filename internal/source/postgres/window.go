package postgres

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"sort"
	"strconv"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/rows"
	"github.com/lakeload/lakeload/internal/scalar"
	"github.com/lakeload/lakeload/internal/target"
	"github.com/lakeload/lakeload/internal/versioned"
)

// digest stands for a row in a window. At 96 bits, a window of millions has no two alike by chance.
type digest [12]byte

func compareDigests(a, b digest) int { return bytes.Compare(a[:], b[:]) }

// window lists the rows that a load has seen and that the next will read again. It is the one entry of the checkpoint's
// log: the fields as a line of JSON, and then the digests in order.
type window struct {
	// Value is the checkpoint's when the window was stored. With any other, a user has set the checkpoint since.
	Value bound `json:"value"`
	Floor bound `json:"floor"`
	// Columns make a row's digest: the key and the cursor for an append, and all for an upsert, to which a row that has
	// changed under the same cursor value is new.
	Columns []string `json:"columns"`
	// Overflowed says that there were too many rows to list, which an upsert can afford: it loads them again.
	Overflowed bool `json:"overflowed,omitempty"`

	digests []digest
	// claimed marks the digests that a row of this load has matched.
	claimed []bool
}

// storedWindow returns the window that belongs to a checkpoint's value, or nil.
func storedWindow(from *target.Checkpoint, value bound) (*window, error) {
	if len(from.Log) == 0 {
		return nil, nil
	}
	var w window
	header, list, _ := bytes.Cut(from.Log[len(from.Log)-1], []byte("\n"))
	err := versioned.Unmarshal(header, &w, "checkpoint "+from.Name)
	if errors.Is(err, versioned.ErrNewer) {
		return nil, err
	}
	if err != nil || len(list)%len(digest{}) != 0 {
		return nil, fault.New(fault.BadInput, "its list of rows is damaged").At("checkpoint " + from.Name).WithHint("reset it, and set it again")
	}
	if !sameBound(w.Value, value) {
		return nil, nil
	}
	w.digests = make([]digest, 0, len(list)/len(digest{}))
	for one := range slices.Chunk(list, len(digest{})) {
		w.digests = append(w.digests, digest(one))
	}
	return &w, nil
}

func (w *window) encode() ([]byte, error) {
	entry, err := versioned.Marshal(w)
	entry = append(slices.Grow(entry, 1+len(w.digests)*len(digest{})), '\n')
	slices.SortFunc(w.digests, compareDigests)
	for _, one := range w.digests {
		entry = append(entry, one[:]...)
	}
	return entry, err
}

// claim reports whether the window lists a digest, and whether it lists it less often than it has now been met.
func (w *window) claim(d digest) (listed, surplus bool) {
	first, listed := slices.BinarySearchFunc(w.digests, d, compareDigests)
	// Equal digests are claimed from the front, so the claimed ones count as smaller.
	free := first + sort.Search(len(w.digests)-first, func(i int) bool { return w.digests[first+i] != d || !w.claimed[first+i] })
	if free == len(w.digests) || w.digests[free] != d {
		return listed, listed
	}
	w.claimed[free] = true
	return true, false
}

// digester sums rows up by their values' text, which stays the same when an integer column is widened.
type digester struct{ buffer []byte }

// digest tells a bad row from the same row once it is mended.
func (d *digester) digest(batch *rows.Batch, row int, columns []int, bad bool) digest {
	d.buffer = strconv.AppendBool(d.buffer[:0], bad)
	for _, index := range columns {
		start := len(d.buffer)
		if column := batch.Columns[index]; !column.IsNull(row) {
			d.buffer = scalar.AppendText(append(d.buffer, '='), column, row)
		}
		d.buffer = binary.BigEndian.AppendUint32(d.buffer, uint32(len(d.buffer)-start))
	}
	sum := sha256.Sum256(d.buffer)
	return digest(sum[:len(digest{})])
}
