package merge

import (
	"encoding/binary"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/sys/spill"
)

// stride is how many rows take each step of a look-up together, so that their cache misses overlap.
const stride = 512

// probe is one worker's part in a search.
type probe struct {
	*search
	file             *tableFile
	found, unmatched spill.Page
	// lookups are the rows of the stride in hand that may match, and keyData their keys.
	lookups         []lookup
	keyData, record []byte
}

// lookup is a row of a batch whose key lies at from up to to in probe.keyData.
type lookup struct {
	hash          uint64
	row, from, to int
}

func (p *probe) batch(batch *rows.Batch, positions []int64) error {
	if p.file.only != nil {
		batch, positions = p.file.narrowTo(batch, positions, p.narrowed.columns)
	}
	p.file.seen.Add(int64(batch.Len))
	for from := 0; from < batch.Len; from += stride {
		p.collect(batch, positions, from, min(from+stride, batch.Len))
		if p.tableKeys != nil {
			if err := p.postpone(batch, positions); err != nil {
				return err
			}
		} else if len(p.lookups) > 0 {
			p.lookUp(batch, positions)
		}
		if err := p.handOver((*spill.Sorter).AddIfFull); err != nil {
			return err
		}
	}
	return p.handOver((*spill.Sorter).Add)
}

// collect records the rows that the Replace removes, and lists the others.
func (p *probe) collect(batch *rows.Batch, positions []int64, from, to int) {
	r, lookups, keys := &p.narrowed, p.lookups[:0], p.keyData[:0]
	for row := from; row < to; row++ {
		if p.file.mayReplace {
			if column := batch.Columns[r.replace]; !column.IsNull(row) && p.replaced[string(column.Bytes(row))] {
				addFact(&p.found, p.replacedKey(), p.file.first+uint64(positions[row]), 0)
				continue
			}
		}
		if longer, whole := r.appendKey(keys, batch, row); whole && p.file.mayMatch {
			lookups, keys = append(lookups, lookup{row: row, from: len(keys), to: len(longer)}), longer
		}
	}
	for i := range lookups {
		lookups[i].hash = p.hash(keys[lookups[i].from:lookups[i].to])
	}
	p.lookups, p.keyData = lookups, keys
}

func (p *probe) lookUp(batch *rows.Batch, positions []int64) {
	r := &p.narrowed
	kept, _ := p.winners.sift(p.lookups)
	for _, l := range kept {
		if entry := p.winners.find(l.hash, p.keyData[l.from:l.to]); entry != nil {
			p.record = r.appendOrder(p.record[:0], batch, l.row)
			_, order := p.winners.keyAndOrder(entry)
			found := match{tableRow: p.file.first + uint64(positions[l.row]), order: p.record, traits: r.flagOf(batch, l.row)}
			p.addMatch(&p.found, found, entry.number, order, entry.voids)
		}
	}
}

// postpone leaves the rows that may match to search.join.
func (p *probe) postpone(batch *rows.Batch, positions []int64) error {
	r := &p.narrowed
	for _, l := range p.allWinners.sift(p.lookups) {
		p.record = append(p.record[:0], byte(r.flagOf(batch, l.row)))
		p.record = binary.LittleEndian.AppendUint64(p.record, p.file.first+uint64(positions[l.row]))
		p.record = r.appendKeyAndOrder(p.record, p.keyData[l.from:l.to], batch, l.row)
		if err := p.tableKeys.Put(&p.unmatched, l.hash, p.record); err != nil {
			return err
		}
	}
	return nil
}

func (p *probe) handOver(add func(*spill.Sorter, *spill.Page) error) error {
	if p.tableKeys != nil {
		if err := add(p.tableKeys, &p.unmatched); err != nil {
			return err
		}
	}
	return add(p.matches, &p.found)
}

func (r *roles) flagOf(batch *rows.Batch, row int) traits {
	if r.flag != none && !batch.Columns[r.flag].IsNull(row) && rows.Values[bool](batch.Columns[r.flag])[row] {
		return wasFlagged
	}
	return 0
}
