package postgres

import (
	"bytes"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

// window lists the rows that a load has seen and that the next will read again.
//
// It is the checkpoint's log. An entry is the fields as a line of JSON, the marks that it adds, and those that it
// removes. The last entry's fields count. In format 1 there is one entry, with plain hashes after the line.
type window struct {
	// Value is the checkpoint's when the window was stored. With any other, a user has set the checkpoint since.
	Value bound `json:"value"`
	// Floor is nil for a window with no lower end.
	Floor bound `json:"floor"`
	// Columns make a row's mark: the key and the cursor for an append, and all for an upsert, to which a row that has
	// changed under the same cursor value is new.
	Columns []string `json:"columns"`
	// Overflowed says that there were too many rows to list, which an upsert can afford: it loads them again.
	Overflowed bool `json:"overflowed,omitempty"`
	// Cursor and Lookback are for an overwrite that names no cursor.
	Cursor   string  `json:"cursor,omitempty"`
	Lookback string  `json:"lookback,omitempty"`
	Horizon  horizon `json:"horizon,omitzero"`
	// Lineage is nil in format 1.
	Lineage *lineage `json:"lineage,omitempty"`
	// Added is the size of the entry's first list, and Sum the CRC-32 of both.
	Added int    `json:"added,omitempty"`
	Sum   uint32 `json:"sum,omitempty"`

	marks packed
}

// FormatVersion keeps a release that expects plain hashes from reading packed marks.
func (window) FormatVersion() int { return 2 }

func (w *window) hashed() bool { return w.Lineage == nil }

// readEntry returns an entry's fields, and what follows them.
func readEntry(from *commit.Checkpoint, entry []byte) (*window, []byte, error) {
	var w window
	header, lists, _ := bytes.Cut(entry, []byte("\n"))
	err := versioned.Unmarshal(header, &w, "checkpoint "+from.Name)
	if errors.Is(err, versioned.ErrNewer) {
		return nil, nil, err
	}
	whole := len(lists)%hashSize == 0
	if !w.hashed() {
		whole = w.Sum == crc32.ChecksumIEEE(lists) && w.Added >= 0 && w.Added <= len(lists)
	}
	if err != nil || !whole {
		return nil, nil, fault.New(fault.BadInput, "its list of rows is damaged").At("checkpoint " + from.Name).WithHint(startAgain)
	}
	return &w, lists, nil
}

// storedWindow returns the window that belongs to a checkpoint's value, or nil.
func storedWindow(from *commit.Checkpoint, value bound) (w *window, err error) {
	var added, removed collector
	for _, entry := range from.Log {
		var lists []byte
		if w, lists, err = readEntry(from, entry); err != nil {
			return nil, err
		}
		if w.hashed() {
			for sum := range slices.Chunk(lists, hashSize) {
				added.add(markOfHash(sum))
			}
			continue
		}
		added.addList(lists[:w.Added])
		removed.addList(lists[w.Added:])
	}
	if w == nil || !sameBound(w.Value, value) {
		return nil, nil
	}
	w.marks = added.finish().minus(removed.finish())
	return w, nil
}

// smallWindow is the size up to which a window is stored whole each time.
const smallWindow = 16 << 10

// entry returns what turns the log of old, which may be nil, into that of w, and whether it replaces that log.
// A table keeps replaced logs for rollbacks, so a large window that changes little is stored as its changes.
func (w *window) entry(old *window, log [][]byte) (entry []byte, replaces bool, err error) {
	added, removed, replaces := w.marks, packed(nil), true
	if old != nil && !old.hashed() && len(w.marks) > smallWindow {
		more, fewer := w.marks.minus(old.marks), old.marks.minus(w.marks)
		size := len(more) + len(fewer)
		for _, earlier := range log {
			size += len(earlier)
		}
		if size < len(w.marks)*3/2 {
			added, removed, replaces = more, fewer, false
		}
	}
	w.Added, w.Sum = len(added), crc32.Update(crc32.ChecksumIEEE(added), crc32.IEEETable, removed)
	header, err := versioned.Marshal(w)
	return slices.Concat(header, []byte("\n"), added, removed), replaces, err
}
