package merge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/spill"
)

// traits are what is known of a winner and of the table's row for its key.
type traits byte

const (
	deletes traits = 1 << iota
	voids
	// loses says that the table's row has the greater order value, and wasFlagged that it is soft-deleted already.
	loses
	wasFlagged
)

// A fact's payload is traits and, unless it is a winner's own, a table row's number and perhaps its order value. Its key
// is 2n for the winner with the staged number n, and 2n+1 for its matches. The rows that a Replace removes come after all of those.
func (w *work) replacedKey() uint64 { return 2 * w.stagedRows }

func addFact(page *spill.Page, key, tableRow uint64, t traits, order ...byte) {
	payload := [1 + 8]byte{byte(t)}
	binary.LittleEndian.PutUint64(payload[1:], tableRow)
	page.Add(key, append(payload[:], order...))
}

func readFact(payload []byte) (tableRow uint64, t traits) {
	return binary.LittleEndian.Uint64(payload[1:]), traits(payload[0])
}

func (w *work) recordWinners() error {
	var page spill.Page
	for _, entry := range w.winners.entries {
		var t traits
		if entry.deletes {
			t |= deletes
		}
		if entry.voids {
			t |= voids
		}
		page.Add(2*entry.number, []byte{byte(t)})
		if err := w.facts.AddIfFull(&page); err != nil {
			return err
		}
	}
	return w.facts.Add(&page)
}

// match is a row of the table that has a winner's key.
type match struct {
	tableRow uint64
	order    []byte
	traits   traits
}

// addMatch records a match for the winner with a staged number and an order value.
func (w *work) addMatch(page *spill.Page, m match, number uint64, order []byte, voids bool) {
	if m.traits&wasFlagged != 0 && w.Job.Spec.OnlyTombstones {
		m.order = nil
	}
	if !voids && len(m.order) > 0 && bytes.Compare(order, m.order) < 0 {
		m.traits |= loses
	}
	if w.inheritances == nil {
		m.order = nil
	}
	addFact(page, 2*number+1, m.tableRow, m.traits, m.order...)
}

// decision is a winner with its match.
type decision struct {
	number uint64
	traits traits
	// file is nil if the table lacks the key, and other unless it has the key twice.
	file, other *tableFile
	tableRow    uint64
	// tableOrder is there only if some winner inherits, since its donors may lose where it does not.
	tableOrder []byte
}

// nextDecision reads the facts of the winner that the cursor stands on. Matches count only in the given files.
func nextDecision(facts *spill.Cursor, files tableFiles) decision {
	d := decision{number: facts.Key() / 2, traits: traits(facts.Payload()[0])}
	for facts.Next(); facts.Valid() && facts.Key() == 2*d.number+1; facts.Next() {
		tableRow, t := readFact(facts.Payload())
		if file := files.holding(tableRow); file != nil {
			d.file, d.other, d.tableRow, d.traits = file, d.file, tableRow, d.traits|t
			if order := facts.Payload()[1+8:]; len(order) > 0 {
				d.tableOrder = slices.Clone(order)
			}
		}
	}
	return d
}

// action is what a decision does. It is some of these, or nothing.
type action byte

const (
	// insert writes the staged row as it is.
	insert action = 1 << iota
	// remove takes the table's row away.
	remove
	// change gives the table's row some or all of the staged row's values.
	change
)

func (w *work) actionOf(d decision) action {
	hardDelete := d.traits&deletes != 0 && w.flag == none
	switch {
	case d.traits&loses != 0, hardDelete && d.file == nil:
		return 0
	case hardDelete:
		return remove
	case d.file == nil:
		return insert
	case w.mode == commit.MergeOnRead && d.traits&deletes == 0 && (!w.partial || w.startsAfresh(d)):
		return remove | insert // nothing of the old row is needed, so it is not read
	default:
		return change
	}
}

// tally counts what the job does to the table and to each of its files.
func (w *work) tally(ctx context.Context, files tableFiles) (Change, error) {
	for _, file := range files {
		file.touched, file.removed, file.changed = false, 0, 0
	}
	var result Change
	facts := w.facts.Scan(0, w.replacedKey())
	for n := 0; facts.Valid(); n++ {
		if n%(1<<16) == 0 && ctx.Err() != nil {
			return Change{}, context.Cause(ctx)
		}
		d := nextDecision(facts, files)
		if d.other != nil {
			return Change{}, w.duplicateKey(ctx, d)
		}
		result.count(d, w.actionOf(d))
	}
	counts := &result.Counts
	counts.Superseded = int64(w.stagedRows) - counts.Inserted - counts.Updated - counts.Deletes
	err := w.eachReplaced(files, func(file *tableFile, _ uint64) error {
		file.touched = true
		file.removed++
		counts.Deleted++
		result.Growth--
		return nil
	})
	return result, cmp.Or(facts.Err(), err)
}

func (c *Change) count(d decision, a action) {
	if d.file != nil {
		d.file.touched = true
	}
	if a&insert != 0 {
		c.Growth++
	}
	if a&remove != 0 {
		c.Growth--
		d.file.removed++
	}
	if a&change != 0 {
		d.file.changed++
	}
	switch {
	case d.traits&loses != 0:
	case d.traits&deletes != 0:
		c.Counts.Deletes++
		if d.file != nil && d.traits&wasFlagged == 0 {
			c.Counts.Deleted++
		}
	case d.file == nil:
		c.Counts.Inserted++
	default:
		c.Counts.Updated++
	}
}

func (w *work) eachReplaced(files tableFiles, visit func(file *tableFile, tableRow uint64) error) error {
	facts := w.facts.Scan(w.replacedKey(), w.replacedKey()+1)
	for ; facts.Valid(); facts.Next() {
		tableRow, _ := readFact(facts.Payload())
		if file := files.holding(tableRow); file != nil {
			if err := visit(file, tableRow); err != nil {
				return err
			}
		}
	}
	return facts.Err()
}

// duplicateKey reads the key back from its staged file, to name it.
func (w *work) duplicateKey(ctx context.Context, d decision) error {
	r, key := w.narrow(), ""
	for _, file := range w.staged {
		if d.number < file.first || d.number >= file.end() {
			continue
		}
		err := w.readStaged(ctx, whole(file, 1), datafile.KeyedSchema(r.columns), func(batch *rows.Batch, first uint64) error {
			if d.number >= first && d.number < first+uint64(batch.Len) {
				key = r.keyText(batch, int(d.number-first))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return DuplicateKey(key, d.file.Location)
}

// DuplicateKey refuses a key that the table has twice, once of them in a file.
func DuplicateKey(key, file string) error {
	return fault.New(fault.Refused, "the table has several rows with the key %s", key).At(file).
		WithHint("choose key columns that tell the rows apart, or remove the duplicates with an OVERWRITE that has --key")
}
