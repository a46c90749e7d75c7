package merge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"math"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/parallel"
	"github.com/lakeload/lakeload/internal/sys/spill"
)

// A candidate is a staged row as a record: its place in input order, its mark, its number, its key and its order value.
// It is sorted by its key's hash, with tombstones first, so that what they void is known before any row competes.
// If the job folds, the rows of a hash are in input order instead, and each record ends with what its row omits.
type candidate []byte

const (
	markAt   = 8 + 4 + 8
	numberAt = markAt + 1
	keyAt    = numberAt + 8
)

func (c candidate) place() []byte   { return c[:markAt] }
func (c candidate) mark() rows.Mark { return rows.Mark(c[markAt]) }
func (c candidate) number() uint64  { return binary.LittleEndian.Uint64(c[numberAt:]) }

// choose finds the winner of each staged key.
func (w *work) choose(ctx context.Context) error {
	if len(w.keys) == 0 {
		return nil
	}
	w.progress(int64(w.stagedRows), "choosing one row for each key among %d", w.stagedRows)
	if w.candidates = w.newSorter(); w.folds {
		w.candidates.Ties = markAt
	}
	if err := parallel.Each(ctx, w.Limits.Workers, cut(w.staged, w.Limits.Workers), w.readCandidates); err != nil {
		return err
	}
	if err := w.candidates.Sort(); err != nil {
		return err
	}
	if !w.folds {
		return w.findWinners(ctx)
	}
	gifts, err := w.findGifts(ctx)
	if err != nil {
		return err
	}
	if gifts == nil {
		return w.findWinners(ctx)
	}
	defer gifts.Close()
	if err := w.findWinners(ctx); err != nil {
		return err
	}
	return w.inherit(ctx, gifts)
}

func (w *work) findWinners(ctx context.Context) error {
	parts := 0
	err := w.eachPart(ctx, func() (bool, error) {
		if parts++; parts == 1 && w.winners.size() > w.partSize() {
			w.allWinners = newHashFilter(w.stagedRows, w.Limits.Buffer()/8)
			w.Limits.Hold(w.allWinners.size())
		}
		if w.allWinners != nil {
			w.allWinners.add(w.winners.entries)
		}
		return true, w.recordWinners()
	})
	if err != nil {
		return err
	}
	if parts > 1 {
		w.winners.release()
		return w.candidates.Evict()
	}
	w.candidates.Close()
	w.candidates = nil
	return nil
}

func (w *work) listStaged(ctx context.Context) error {
	for file, err := range w.Job.Files(ctx) {
		if err != nil {
			return err
		}
		bare := datafile.File{Location: file.Location, Size: file.Size, Rows: file.Rows}
		numbered := numberedFile{Live: &datafile.Live{File: bare}, first: w.stagedRows}
		w.staged, w.stagedRows = append(w.staged, numbered), numbered.end()
		if w.mayLackRequired(&file) {
			w.incomplete = append(w.incomplete, numbered)
		}
	}
	return nil
}

func (w *work) readCandidates(ctx context.Context, p piece) error {
	r := w.narrow()
	var page spill.Page
	var key, record []byte
	keyed := datafile.KeyedSchema(r.columns)
	if len(w.keptAt) == 0 {
		keyed = keyed[:len(keyed)-1]
	}
	return w.readStaged(ctx, p, keyed, func(batch *rows.Batch, first uint64) error {
		trailer := batch.Columns[len(r.columns):]
		marks, sequences := rows.Values[int32](trailer[0]), rows.Values[int64](trailer[1])
		slots, slotRows := rows.Values[int32](trailer[2]), rows.Values[int64](trailer[3])
		for row := range batch.Len {
			var whole bool
			if key, whole = r.appendKey(key[:0], batch, row); !whole || uint32(marks[row]) > uint32(rows.Tombstone) {
				return fault.New(fault.Internal, "a staged row has no key, or an unknown mark").At(p.Location)
			}
			record = appendInt64(appendInt32(appendInt64(record[:0], sequences[row]), slots[row]), slotRows[row])
			record = binary.LittleEndian.AppendUint64(append(record, byte(marks[row])), first+uint64(row))
			record = w.appendOmitted(r.appendKeyAndOrder(record, key, batch, row), batch, row)
			sortKey := w.hash(key) << 1
			if w.folds || rows.Mark(marks[row]) != rows.Tombstone {
				sortKey++
			}
			if err := w.candidates.Put(&page, sortKey, record); err != nil {
				return err
			}
		}
		return w.candidates.Add(&page)
	})
}

// eachPart fills w.winners with as many winners as fit, in the order of their hashes, and calls visit,
// until it has gone through all or visit wants no more.
func (w *work) eachPart(ctx context.Context, visit func() (more bool, err error)) error {
	budget := w.partSize()
	current := contest{suffix: w.omittedSize()}
	for cursor := w.candidates.Scan(0, math.MaxUint64); ; {
		w.winners.reset(w.Limits, min(int64(w.stagedRows), budget/winnerSize))
		for cursor.Valid() && w.winners.size() <= budget {
			hash := cursor.Key() >> 1
			current.run(cursor, hash)
			for _, l := range current.leaders {
				w.winners.add(hash, l.best, l.voids())
			}
		}
		if err := cmp.Or(cursor.Err(), context.Cause(ctx)); err != nil {
			return err
		}
		w.winners.index(w.keyForm())
		if more, err := visit(); err != nil || !more || !cursor.Valid() {
			return err
		}
	}
}

// contest folds the candidates that share a hash, which nearly always have one key.
type contest struct {
	leaders []leader
	// suffix is how many bytes follow the candidate in a record.
	suffix int
}

// leader is the best row of a key so far.
type leader struct {
	best candidate
	// cut is the place of the key's last tombstone, or empty.
	cut []byte
}

func (l *leader) voids() bool { return len(l.cut) > 0 }

// run folds the candidates with a hash, if the cursor stands on the first of them, and leaves it behind them.
func (c *contest) run(candidates *spill.Cursor, hash uint64) {
	for c.leaders = c.leaders[:0]; candidates.Valid() && candidates.Key()>>1 == hash; candidates.Next() {
		record := candidates.Payload()
		c.enter(record[:len(record)-c.suffix])
	}
}

func (c *contest) enter(next candidate) {
	key, order := splitKeyAndOrder(next[keyAt:])
	for i := range c.leaders {
		l := &c.leaders[i]
		if bestKey, bestOrder := splitKeyAndOrder(l.best[keyAt:]); bytes.Equal(key, bestKey) {
			if l.yieldsTo(next, bytes.Compare(order, bestOrder)) {
				l.take(next)
			}
			return
		}
	}
	// Growing within the capacity keeps the buffers of earlier leaders.
	if len(c.leaders) == cap(c.leaders) {
		c.leaders = append(c.leaders, leader{})
	} else {
		c.leaders = c.leaders[:len(c.leaders)+1]
	}
	l := &c.leaders[len(c.leaders)-1]
	l.cut = l.cut[:0]
	l.take(next)
}

func (l *leader) yieldsTo(next candidate, byOrder int) bool {
	switch {
	case bytes.Compare(next.place(), l.cut) < 0:
		return false
	case l.best.mark() == rows.Tombstone, next.mark() == rows.Tombstone:
		return true
	case byOrder != 0:
		return byOrder > 0
	default:
		return bytes.Compare(next.place(), l.best.place()) > 0
	}
}

func (l *leader) take(next candidate) {
	l.best = append(l.best[:0], next...)
	if next.mark() == rows.Tombstone {
		l.cut = append(l.cut[:0], next.place()...)
	}
}
