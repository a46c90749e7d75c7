package decode

import (
	"encoding/binary"

	"github.com/lakeload/lakeload/internal/data/rows"
)

// dictionary holds a chunk's distinct values, and reads the pages that refer to them.
type dictionary struct {
	loaded  bool
	values  *rows.Column
	longest int

	indexes hybrid
	scratch []uint32
}

func (d *dictionary) load(t *leafType, p page) error {
	if d.loaded || p.encoding != encodingPlain && p.encoding != encodingPlainDictionary || p.entries/8 > len(p.data) {
		return damaged("a dictionary page is malformed or repeated")
	}
	if d.values == nil {
		d.values = rows.NewColumn(t.stored)
	}
	d.values.Truncate(0)
	if err := newPlain(t, p.data, p.entries).read(d.values, p.entries); err != nil {
		return err
	}
	d.values.Len, d.values.Data = p.entries, withRoom(d.values.Data, 0)
	d.loaded, d.longest = true, t.stored.Length
	for i := 1; i < len(d.values.Offsets); i++ {
		d.longest = max(d.longest, int(d.values.Offsets[i]-d.values.Offsets[i-1]))
	}
	return nil
}

func (d *dictionary) reader(data []byte) (valueReader, error) {
	if !d.loaded || len(data) == 0 || data[0] > 32 {
		return nil, damaged("a page refers to a dictionary that is not there")
	}
	d.indexes = hybrid{data: data[1:], width: uint(data[0])}
	return d, nil
}

func (d *dictionary) valueSize() int { return d.longest }

func (d *dictionary) read(to *rows.Column, n int) error {
	d.scratch, _ = extended(d.scratch[:0], n)
	if err := readHybrid(&d.indexes, d.scratch); err != nil {
		return err
	}
	var found bool
	if to.Offsets != nil {
		found = d.gatherBytes(to)
	} else {
		var added []byte
		to.Data, added = extended(to.Data, n*d.longest)
		found = d.gatherFixed(added)
	}
	if !found {
		return damaged("a page refers to a value that its dictionary lacks")
	}
	return nil
}

func (d *dictionary) gatherFixed(to []byte) bool {
	width, added := d.longest, &rows.Column{Len: len(d.scratch), Data: to}
	switch width {
	case 4:
		return gather(rows.Values[int32](added), rows.Values[int32](d.values), d.scratch)
	case 8:
		return gather(rows.Values[int64](added), rows.Values[int64](d.values), d.scratch)
	}
	from := d.values.Data[:cap(d.values.Data)]
	for i, index := range d.scratch {
		if uint(index) >= uint(d.values.Len) {
			return false
		}
		if target, source := to[i*width:], from[int(index)*width:]; width < 8 && len(target) >= 8 {
			binary.LittleEndian.PutUint64(target, binary.LittleEndian.Uint64(source))
		} else {
			copy(target, source[:width])
		}
	}
	return true
}

func gather[T int32 | int64](to, from []T, indexes []uint32) bool {
	to = to[:len(indexes)]
	for i, index := range indexes {
		if uint(index) >= uint(len(from)) {
			return false
		}
		to[i] = from[index]
	}
	return true
}

func (d *dictionary) gatherBytes(to *rows.Column) bool {
	var offsets []int32
	to.Offsets, offsets = extended(to.Offsets, len(d.scratch))
	starts, ends := d.values.Offsets[:d.values.Len], d.values.Offsets[1:][:d.values.Len]
	size, data := len(to.Data), withRoom(to.Data, len(d.scratch)*d.longest)
	from, data := d.values.Data[:cap(d.values.Data)], data[:cap(data)]
	for i, index := range d.scratch {
		if uint(index) >= uint(len(starts)) {
			return false
		}
		length := int(ends[index] - starts[index])
		copyValue(data[size:], from[starts[index]:], length)
		size += length
		offsets[i] = int32(size)
	}
	to.Data = data[:size]
	return true
}
