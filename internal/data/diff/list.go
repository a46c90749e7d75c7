package diff

import (
	"encoding/binary"
	"math"
	"math/bits"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/lakeload/lakeload/internal/sys/spill"
)

type digest = xxh3.Uint128

// list is entries in a spool, each a digest and a record. Many goroutines may add to it, each by a page of its own.
type list struct {
	spool spill.Spool
	count atomic.Int64
}

type page struct {
	data  []byte
	count int64
}

const pageSize = 256 << 10

func (l *list) add(p *page, d digest, record []byte) error {
	p.data = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(p.data, d.Hi), d.Lo)
	p.data = append(binary.AppendUvarint(p.data, uint64(len(record))), record...)
	if p.count++; len(p.data) < pageSize {
		return nil
	}
	return l.flush(p)
}

func (l *list) flush(p *page) error {
	l.count.Add(p.count)
	err := l.spool.Add(p.data)
	p.data, p.count = p.data[:0], 0
	return err
}

// each visits the entries, in the same order every time.
func (l *list) each(visit func(d digest, record []byte) error) error {
	return l.spool.Each(func(data []byte) error {
		for len(data) > 0 {
			d := digest{Hi: binary.LittleEndian.Uint64(data), Lo: binary.LittleEndian.Uint64(data[8:])}
			length, width := binary.Uvarint(data[16:])
			data = data[16+width:]
			if err := visit(d, data[:length]); err != nil {
				return err
			}
			data = data[length:]
		}
		return nil
	})
}

// index finds a digest's number in a list. One half of the digest picks the slot and the slot holds the other, so the chance
// of a false find is a few in 2^64, however long the list is.
type index []slot

type slot struct {
	low, high uint32
	// number counts from 1, and is 0 in a free slot.
	number uint32
}

const (
	slotSize = 12
	// warmed is how many slots are touched at once, so that their cache misses overlap.
	warmed = 64
)

func slotsFor(count int64) int64 { return count + count/3 + 1 }

// index returns nil if it would take more than so many bytes. It knows a repeated digest only by its first number.
func (l *list) index(memory int64) (index, error) {
	count := l.count.Load()
	if slotsFor(count)*slotSize > memory || count >= math.MaxUint32 {
		return nil, nil
	}
	x, pending, number := make(index, slotsFor(count)), make([]digest, 0, warmed), uint32(0)
	insert := func() {
		x.warm(pending)
		for _, d := range pending {
			if number++; x.slotOf(d).number == 0 {
				*x.slotOf(d) = slot{uint32(d.Lo), uint32(d.Lo >> 32), number}
			}
		}
		pending = pending[:0]
	}
	err := l.each(func(d digest, _ []byte) error {
		if pending = append(pending, d); len(pending) == warmed {
			insert()
		}
		return nil
	})
	insert()
	return x, err
}

func (x index) home(d digest) int {
	at, _ := bits.Mul64(d.Hi, uint64(len(x)))
	return int(at)
}

// warm is not inlined, so that its loads stay.
//
//go:noinline
func (x index) warm(digests []digest) (sum uint32) {
	for _, d := range digests {
		sum += x[x.home(d)].number
	}
	return sum
}

// slotOf returns the digest's slot, or else a free one.
func (x index) slotOf(d digest) *slot {
	for at := x.home(d); ; {
		if s := &x[at]; s.number == 0 || s.low == uint32(d.Lo) && s.high == uint32(d.Lo>>32) {
			return s
		}
		if at++; at == len(x) {
			at = 0
		}
	}
}
