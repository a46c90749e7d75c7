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
// It is stored as the checkpoint's log. An entry is a header, which is these fields as a line of JSON, then the keys that the
// entry adds, and then those that it removes. Only the last entry's header counts. Format 1 has one entry, with plain hashes
// after the header.
type window struct {
	// Value is the checkpoint's value when the window was stored. If the two differ, a user has set the checkpoint since.
	Value bound `json:"value"`
	// Floor is nil for a window with no lower end.
	Floor bound `json:"floor"`
	// Columns go into a row's key. An append uses the record key and the cursor. An upsert uses all columns, so that it loads a
	// row that has changed under the same cursor value.
	Columns []string `json:"columns"`
	// Source describes all of the source's columns. It is empty in format 1.
	Source []identity `json:"source,omitempty"`
	// Where has a digest of each of --where's terms.
	Where []string `json:"where,omitempty"`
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

	keys keyList
}

// FormatVersion keeps a release that expects plain hashes from reading key lists.
func (window) FormatVersion() int { return 2 }

func (w *window) hashed() bool { return w.Lineage == nil }

// readEntry returns an entry's header, and the lists that follow it.
func readEntry(from *commit.Checkpoint, entry []byte) (*window, []byte, error) {
	var w window
	header, lists, _ := bytes.Cut(entry, []byte("\n"))
	err := versioned.Unmarshal(header, &w, "checkpoint "+from.Name)
	if errors.Is(err, versioned.ErrNewer) {
		return nil, nil, err
	}
	intact := len(lists)%hashSize == 0
	if !w.hashed() {
		intact = w.Sum == crc32.ChecksumIEEE(lists) && w.Added >= 0 && w.Added <= len(lists)
	}
	if err != nil || !intact {
		return nil, nil, fault.New(fault.BadInput, "its list of rows is damaged").At("checkpoint " + from.Name).WithHint(startAgain)
	}
	return &w, lists, nil
}

// lastHeader returns the header of a checkpoint's last log entry, or nil if there is none or it is damaged.
func lastHeader(from *commit.Checkpoint) *window {
	if from == nil || len(from.Log) == 0 {
		return nil
	}
	w, _, _ := readEntry(from, from.Log[len(from.Log)-1])
	return w
}

// storedWindow returns the window that belongs to a checkpoint's value, or nil.
func storedWindow(from *commit.Checkpoint, value bound) (w *window, err error) {
	var added, removed keySorter
	for _, entry := range from.Log {
		var lists []byte
		if w, lists, err = readEntry(from, entry); err != nil {
			return nil, err
		}
		if w.hashed() {
			for sum := range slices.Chunk(lists, hashSize) {
				added.add(keyOfHash(sum))
			}
			continue
		}
		added.addList(lists[:w.Added])
		removed.addList(lists[w.Added:])
	}
	if w == nil || !sameBound(w.Value, value) {
		return nil, nil
	}
	w.keys = added.finish().minus(removed.finish())
	return w, nil
}

// smallWindow is the size up to which a window is stored whole each time.
const smallWindow = 16 << 10

// entry returns the log entry that turns old, which may be nil, into w, and whether the entry replaces the whole log. A table
// keeps replaced logs for rollbacks, so a large window that changes little is stored as its changes.
func (w *window) entry(old *window, log [][]byte) (entry []byte, replaces bool, err error) {
	added, removed, replaces := w.keys, keyList(nil), true
	if old != nil && !old.hashed() && len(w.keys) > smallWindow {
		more, fewer := w.keys.minus(old.keys), old.keys.minus(w.keys)
		size := len(more) + len(fewer)
		for _, earlier := range log {
			size += len(earlier)
		}
		if size < len(w.keys)*3/2 {
			added, removed, replaces = more, fewer, false
		}
	}
	w.Added, w.Sum = len(added), crc32.Update(crc32.ChecksumIEEE(added), crc32.IEEETable, removed)
	header, err := versioned.Marshal(w)
	return slices.Concat(header, []byte("\n"), added, removed), replaces, err
}
