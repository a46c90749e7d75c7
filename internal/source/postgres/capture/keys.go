package capture

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/lakeload/lakeload/internal/sys/spill"
)

// A key is its values in the server's binary form, each after its length, as in an array. In the sorter it lies under its table's
// number and its place, after one byte that is +1 for an insert, -1 for a delete and 0 for an update.
const placeBits = 48

func appendValue(dst, value []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(value))), value...)
}

// placeOf keeps whole numbers in order, so that their rows are found with few reads.
func placeOf(key []byte) uint64 {
	var place uint64
	switch size := binary.BigEndian.Uint32(key); {
	case size == 4 && len(key) == 8:
		place = uint64(binary.BigEndian.Uint32(key[4:]))
	case size == 8 && len(key) == 12:
		place = binary.BigEndian.Uint64(key[4:])
	default:
		place = xxh3.Hash(key)
	}
	return place & (1<<placeBits - 1)
}

// Keys hands out a table's changed keys in chunks, each key once. It is safe for concurrent use.
type Keys struct {
	mu      sync.Mutex
	records *spill.Cursor
	columns int
	gone    bool
	group   []tally
}

type tally struct {
	key   []byte
	delta int
}

// Gone returns the keys that the table had at its position and no longer has, and Touched all others. A key that came and went
// in between is among those, and finds no row.
func (t *Track) Gone() *Keys { return t.scan(true) }

// Touched is the counterpart of Gone.
func (t *Track) Touched() *Keys { return t.scan(false) }

func (t *Track) scan(gone bool) *Keys {
	return &Keys{records: t.keys.Scan(t.number<<placeBits, (t.number+1)<<placeBits), columns: len(t.Key), gone: gone}
}

// Next returns, for each column of the key, the elements of a binary array with so many values. The count is 0 at the end.
func (k *Keys) Next() (elements [][]byte, count int, err error) {
	const chunkKeys, chunkBytes = 1 << 14, 1 << 20
	k.mu.Lock()
	defer k.mu.Unlock()
	elements = make([][]byte, k.columns)
	for size := 0; k.records.Valid() && count < chunkKeys && size < chunkBytes; {
		for _, t := range k.nextGroup() {
			if t.delta < 0 != k.gone {
				continue
			}
			count, size = count+1, size+len(t.key)
			for column, rest := 0, t.key; column < k.columns; column++ {
				end := 4 + binary.BigEndian.Uint32(rest)
				elements[column], rest = append(elements[column], rest[:end]...), rest[end:]
			}
		}
	}
	return elements, count, k.records.Err()
}

// nextGroup sums up the changes of the keys at one place.
func (k *Keys) nextGroup() []tally {
	k.group = k.group[:0]
	for place := k.records.Key(); k.records.Valid() && k.records.Key() == place; k.records.Next() {
		delta, key := int8(k.records.Payload()[0]), k.records.Payload()[1:]
		at := slices.IndexFunc(k.group, func(t tally) bool { return bytes.Equal(t.key, key) })
		if at < 0 {
			at, k.group = len(k.group), slices.Grow(k.group, 1)[:len(k.group)+1]
			k.group[at] = tally{key: append(k.group[at].key[:0], key...)}
		}
		k.group[at].delta += int(delta)
	}
	return k.group
}
