package decode

import (
	"encoding/binary"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
)

// valueReader decodes the values of one page, which has none for its NULLs.
type valueReader interface {
	// read appends n physical values to a column's Data and Offsets. It leaves Len alone.
	read(to *rows.Column, n int) error
	// valueSize bounds the output: n values take at most n*valueSize() bytes plus the size of the page.
	valueSize() int
}

// newValueReader picks the reader for a page's encoding. entries is at least the number of its values.
func (l *leafReader) newValueReader(e encoding, data []byte, entries int) (valueReader, error) {
	physical, width := l.node.leaf.physical, l.node.leaf.stored.Length
	switch {
	case e == encodingPlain:
		return newPlain(l.node.leaf, data, entries), nil
	case e == encodingDictionary || e == encodingPlainDictionary:
		return l.dictionary.reader(data)
	case e == encodingRLE && physical == physicalBoolean:
		runs, _, err := cutPrefixed(data)
		return &booleans{hybrid{data: runs, width: 1}}, err
	case e == encodingDelta && (physical == physicalInt32 || physical == physicalInt64):
		integers := &deltaIntegers{width: width}
		return integers, integers.start(data, entries)
	case e == encodingDeltaLengths && physical == physicalBytes:
		return newDeltaLengths(data, entries)
	case e == encodingDeltaBytes && (physical == physicalBytes || physical == physicalFixed):
		return newDeltaBytes(data, entries, width)
	case e == encodingSplit && width > 0 && physical != physicalBoolean:
		if len(data)%width != 0 {
			return nil, errEndOfPage()
		}
		return &splitStreams{data: data, width: width}, nil
	default:
		return nil, fault.New(fault.Unsupported, "Parquet encoding %d is not known for a column of this type", e).
			WithHint("unless the file is damaged, write it again with a standard encoding")
	}
}

// cutPrefixed splits off a part that follows its own length.
func cutPrefixed(data []byte) (part, rest []byte, err error) {
	if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-4) {
		return nil, nil, errEndOfPage()
	}
	end := 4 + binary.LittleEndian.Uint32(data)
	return data[4:end], data[end:], nil
}

func newPlain(t *leafType, data []byte, entries int) valueReader {
	switch t.physical {
	case physicalBoolean:
		return &booleans{hybrid{packed: data, width: 1, left: min(8*len(data), entries)}}
	case physicalBytes:
		return &plainBytes{data: data, average: len(data) / max(entries, 1)}
	default:
		return &plainFixed{data: data, width: t.stored.Length}
	}
}

type booleans struct{ bits hybrid }

func (b *booleans) valueSize() int { return 1 }

func (b *booleans) read(to *rows.Column, n int) error {
	var added []byte
	to.Data, added = extended(to.Data, n)
	return readHybrid(&b.bits, added)
}

type plainFixed struct {
	data  []byte
	width int
}

func (p *plainFixed) valueSize() int { return p.width }

func (p *plainFixed) read(to *rows.Column, n int) error {
	if n > len(p.data)/p.width {
		return errEndOfPage()
	}
	to.Data, p.data = append(to.Data, p.data[:n*p.width]...), p.data[n*p.width:]
	return nil
}

type plainBytes struct {
	data    []byte
	average int
}

func (p *plainBytes) valueSize() int { return p.average }

func (p *plainBytes) read(to *rows.Column, n int) error {
	if n > len(p.data)/4 {
		return errEndOfPage()
	}
	var offsets []int32
	to.Offsets, offsets = extended(to.Offsets, n)
	end, at, size := len(p.data), 0, len(to.Data)
	from, data := p.data[:end+slack], withRoom(to.Data, min(n*p.average, end))
	data = data[:cap(data)]
	for i := range offsets {
		length := int(binary.LittleEndian.Uint32(from[at:]))
		if at += 4; length < 0 || length > end-at {
			return errEndOfPage()
		}
		if size+length+slack > len(data) {
			data = withRoom(data[:size], length)
			data = data[:cap(data)]
		}
		copyValue(data[size:], from[at:], length)
		at, size = at+length, size+length
		offsets[i] = int32(size)
	}
	to.Data, p.data = data[:size], p.data[at:]
	return nil
}

// copyValue copies a short value with a few moves of fixed size, which overshoot into the slack of both buffers.
func copyValue(to, from []byte, length int) {
	if length > 48 {
		copy(to, from[:length])
		return
	}
	target, source := (*[48]byte)(to), (*[48]byte)(from)
	*(*[16]byte)(target[:]) = *(*[16]byte)(source[:])
	*(*[16]byte)(target[16:]) = *(*[16]byte)(source[16:])
	*(*[16]byte)(target[32:]) = *(*[16]byte)(source[32:])
}

// splitStreams reads BYTE_STREAM_SPLIT: the first bytes of all values, then the second bytes, and so on.
type splitStreams struct {
	data      []byte
	width, at int
}

func (s *splitStreams) valueSize() int { return s.width }

func (s *splitStreams) read(to *rows.Column, n int) error {
	count := len(s.data) / s.width
	if n > count-s.at {
		return errEndOfPage()
	}
	var added []byte
	to.Data, added = extended(to.Data, n*s.width)
	for stream := range s.width {
		for i, part := range s.data[stream*count+s.at:][:n] {
			added[i*s.width+stream] = part
		}
	}
	s.at += n
	return nil
}
