package merge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/sys/parallel"
	"github.com/lakeload/lakeload/internal/sys/spill"
)

// donor is a staged row that applies, as far as the other staged rows decide.
type donor struct {
	number uint64
	// rank is the order value with which it meets the table's row. It is empty if the row cannot lose.
	rank []byte
}

// history follows the rows of one key in input order, as commit.Spec.Folds describes. Its size does not grow with them.
type history struct {
	key []byte
	// order is the greatest order value since the last tombstone, and voided says that there was one.
	order  []byte
	voided bool
	// removal is the last delete that leaves no row, first the row after that, and last the winner.
	removal, first, last *donor
	// givers has, for each column, the last row from first on that gives it.
	givers []*donor
}

func (h *history) apply(r *roles, row candidate, omitted []byte) {
	_, order := splitKeyAndOrder(row[keyAt:])
	switch {
	case row.mark() == rows.Tombstone:
		h.order, h.voided = nil, true
	case bytes.Compare(order, h.order) < 0:
		return
	default:
		h.order = slices.Clone(order)
	}
	if h.last = (&donor{number: row.number()}); !h.voided {
		h.last.rank = h.order
	}
	isPut := row.mark() == rows.Put
	if !isPut && r.flag == none {
		h.removal, h.first = h.last, nil
		clear(h.givers)
		return
	}
	h.first = cmp.Or(h.first, h.last)
	for column := range h.givers {
		if r.gives(isPut, omitted, column, len(order) == 0) {
			h.givers[column] = h.last
		}
	}
}

// A gift is a record whose key is a donor's number. It has the winner's number, the donor's rank, and for each column that
// the winner gets from it a share: twice the column's position, plus 1 if the value replaces the table's.
//
// An inheritance is a record whose key is a winner's number. It has a donor's rank and its shares, each followed by
// the value. One without shares is from a delete, which takes the table's row away unless it loses to it.

func appendSized(dst, data []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

func cutSized(data []byte) (first, rest []byte) { return splitKeyAndOrder(data) }

// folding is a pass over the candidates that finds what the winners get from other rows.
type folding struct {
	*work
	gifts     *spill.Sorter
	page      spill.Page
	histories []history
	record    []byte
	sources   []*donor
	found     bool
}

// findGifts returns nil if there are none.
func (w *work) findGifts(ctx context.Context) (*spill.Sorter, error) {
	f := &folding{work: w, gifts: w.newSorter(), sources: make([]*donor, len(w.columns))}
	err := f.run(ctx)
	if err != nil || !f.found {
		f.gifts.Close()
		return nil, err
	}
	return f.gifts, nil
}

func (f *folding) run(ctx context.Context) error {
	var first []byte
	cursor := f.candidates.Scan(0, math.MaxUint64)
	for n := 0; cursor.Valid(); n++ {
		if n%(1<<16) == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		hash := cursor.Key()
		first = append(first[:0], cursor.Payload()...)
		if cursor.Next(); !cursor.Valid() || cursor.Key() != hash {
			continue
		}
		f.histories = f.histories[:0]
		for f.enter(first); cursor.Valid() && cursor.Key() == hash; cursor.Next() {
			f.enter(cursor.Payload())
		}
		for i := range f.histories {
			if err := f.addGifts(&f.histories[i]); err != nil {
				return err
			}
		}
	}
	return cmp.Or(cursor.Err(), f.gifts.Add(&f.page), f.gifts.Sort())
}

func (f *folding) enter(record []byte) {
	row, omitted := candidate(record[:len(record)-f.omittedSize()]), record[len(record)-f.omittedSize():]
	key, _ := splitKeyAndOrder(row[keyAt:])
	at := slices.IndexFunc(f.histories, func(h history) bool { return bytes.Equal(h.key, key) })
	if at < 0 {
		at, f.histories = len(f.histories), append(f.histories, history{key: slices.Clone(key), givers: make([]*donor, len(f.columns))})
	}
	f.histories[at].apply(&f.roles, row, omitted)
}

func (f *folding) addGifts(h *history) error {
	if h.first == nil {
		return nil
	}
	add := func(from *donor) error {
		f.record = appendSized(binary.LittleEndian.AppendUint64(f.record[:0], h.last.number), from.rank)
		for column, source := range f.sources {
			if share := 2 * uint64(column); source == from {
				if h.givers[column] != nil {
					share++
				}
				f.record, f.sources[column] = binary.AppendUvarint(f.record, share), nil
			}
		}
		f.found = true
		return f.gifts.Put(&f.page, from.number, f.record)
	}
	for column, giver := range h.givers {
		if f.sources[column] = cmp.Or(giver, h.first); f.sources[column] == h.last || column == f.flag || slices.Contains(f.keys, column) {
			f.sources[column] = nil
		}
	}
	for _, source := range f.sources {
		if source == nil {
			continue
		}
		if err := add(source); err != nil {
			return err
		}
	}
	if h.removal != nil && !h.voided {
		return add(h.removal)
	}
	return nil
}

// inherit reads the donors, and orders their values as the winners are.
func (w *work) inherit(ctx context.Context, gifts *spill.Sorter) error {
	w.inheritances = w.newSorter()
	// A NULL in a required column can now come from another file than the winner's.
	if len(w.incomplete) > 0 {
		w.incomplete = w.staged
	}
	optional := datafile.KeyedSchema(w.columns)[:len(w.columns)]
	err := parallel.Each(ctx, w.Limits.Workers, w.staged, func(ctx context.Context, file numberedFile) error {
		cursor := gifts.Scan(file.first, file.end())
		if !cursor.Valid() {
			return cursor.Err()
		}
		var page spill.Page
		var record, value []byte
		return w.readStaged(ctx, whole(file, len(w.staged)), optional, func(batch *rows.Batch, first uint64) error {
			for ; cursor.Valid() && cursor.Key() < first+uint64(batch.Len); cursor.Next() {
				gift := cursor.Payload()
				rank, shares := cutSized(gift[8:])
				for record = appendSized(record[:0], rank); len(shares) > 0; {
					share, width := binary.Uvarint(shares)
					value = appendValue(value[:0], batch.Columns[share/2], int(cursor.Key()-first))
					record, shares = appendSized(append(record, shares[:width]...), value), shares[width:]
				}
				if err := w.inheritances.Put(&page, binary.LittleEndian.Uint64(gift), record); err != nil {
					return err
				}
			}
			return cmp.Or(cursor.Err(), w.inheritances.Add(&page))
		})
	})
	if err != nil {
		return err
	}
	return w.inheritances.Sort()
}
