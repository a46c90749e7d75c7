package decode

import (
	"errors"
	"hash/crc32"
	"io"
	"sync/atomic"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

const (
	pageData       = 0
	pageDictionary = 2
	pageDataV2     = 3
)

type encoding int

const (
	encodingPlain           encoding = 0
	encodingPlainDictionary encoding = 2
	encodingRLE             encoding = 3
	encodingBitPacked       encoding = 4
	encodingDelta           encoding = 5
	encodingDeltaLengths    encoding = 6
	encodingDeltaBytes      encoding = 7
	encodingDictionary      encoding = 8
	encodingSplit           encoding = 9
)

// chunkOverrun allows for old Java writers, which left the dictionary page's header out of a chunk's size.
const chunkOverrun = 100

type pageHeader struct {
	kind                 int
	size, compressedSize int
	checksum             uint32
	hasChecksum          bool
	// entries counts levels in a data page, and values in a dictionary.
	entries  int
	encoding encoding
	// A version 1 page names the encodings of its levels, and a version 2 page gives their lengths.
	defEncoding, repEncoding encoding
	defLength, repLength     int
	uncompressed             bool
}

func parsePageHeader(data []byte) (h pageHeader, length int, err error) {
	h = pageHeader{kind: -1, size: -1, compressedSize: -1, entries: -1}
	t := &thrift{data: data, kind: thriftStruct}
	t.fields(func(id int) {
		switch id {
		case 1:
			h.kind = t.int()
		case 2:
			h.size = t.int()
		case 3:
			h.compressedSize = t.int()
		case 4:
			h.checksum, h.hasChecksum = uint32(t.int64()), true
		case 5, 7:
			t.fields(func(field int) { h.parseV1(t, field, id == 5) })
		case 8:
			t.fields(func(field int) { h.parseV2(t, field) })
		}
	})
	if h.kind < 0 || h.size < 0 || h.compressedSize < 0 || h.defLength < 0 || h.repLength < 0 ||
		h.defLength > min(h.size, h.compressedSize)-h.repLength || h.known() && h.entries < 0 {
		t.fail(errMalformed)
	}
	return h, len(data) - len(t.data), t.err
}

func (h *pageHeader) known() bool {
	return h.kind == pageData || h.kind == pageDataV2 || h.kind == pageDictionary
}

func (h *pageHeader) parseV1(t *thrift, field int, hasLevels bool) {
	switch {
	case field == 1:
		h.entries = t.int()
	case field == 2:
		h.encoding = encoding(t.int())
	case field == 3 && hasLevels:
		h.defEncoding = encoding(t.int())
	case field == 4 && hasLevels:
		h.repEncoding = encoding(t.int())
	}
}

func (h *pageHeader) parseV2(t *thrift, field int) {
	switch field {
	case 1:
		h.entries = t.int()
	case 4:
		h.encoding = encoding(t.int())
	case 5:
		h.defLength = t.int()
	case 6:
		h.repLength = t.int()
	case 7:
		h.uncompressed = !t.bool()
	}
}

// page is valid until the next is read.
type page struct {
	pageHeader
	// levels are those of a version 2 page, which stand outside the compressed part.
	levels []byte
	data   []byte
}

// pageStream reads the pages of one chunk after another, through buffers that it keeps.
type pageStream struct {
	source io.ReaderAt
	// window is how much to read at once.
	window int64
	// shared may hold the chunk already, along with its neighbours.
	shared *extent
	own    extent
	buffer []byte
	// pageSize and dictionarySize are the largest so far. Their buffers are kept, and counted in memory.
	memory                   *pageMemory
	pageSize, dictionarySize int

	codec   codec
	at, end int64
}

func (s *pageStream) start(c *chunk, dataEnd int64, shared *extent) error {
	switch {
	case c.inOtherFile:
		return fault.New(fault.Unsupported, "this is a Parquet summary, whose data is in other files").WithHint("load those files instead")
	case c.start < int64(len(magic)) || c.start > dataEnd || c.size > dataEnd-c.start:
		return damaged("a column lies outside the file")
	}
	s.shared, s.codec, s.at, s.end = shared, c.codec, c.start, min(c.start+c.size+chunkOverrun, dataEnd)
	return c.codec.check()
}

// peek returns the next n bytes, and any after them that are at hand.
func (s *pageStream) peek(n int64) ([]byte, error) {
	if n > s.end-s.at {
		return nil, damaged("a page runs past the end of its column")
	}
	held := s.shared
	if !held.holds(s.at, s.at+n) {
		if held = &s.own; !held.holds(s.at, s.at+n) {
			// Taking the next header along saves a small read after a page that is larger than the window.
			if err := held.load(s.source, s.at, min(s.at+max(n+1024, s.window), s.end)); err != nil {
				return nil, err
			}
		}
	}
	return held.slice(s.at, min(s.end, held.end())), nil
}

func (s *pageStream) header() (pageHeader, error) {
	for want := int64(1); ; {
		data, err := s.peek(want)
		if err != nil {
			return pageHeader{}, err
		}
		header, length, err := parsePageHeader(data)
		if have := int64(len(data)); errors.Is(err, errShort) && have < min(s.end-s.at, trustedSize) {
			want = min(2*have, s.end-s.at)
			continue
		} else if err != nil {
			return header, damaged("the page header at byte %d %v", s.at, err)
		}
		s.at += int64(length)
		return header, nil
	}
}

func (s *pageStream) next() (p page, err error) {
	if p.pageHeader, err = s.header(); err != nil {
		return p, err
	}
	if max(p.size, p.compressedSize) > maxPageSize {
		return p, fault.New(fault.Limit, "a Parquet page is larger than the limit of %d MiB", maxPageSize>>20).
			WithHint("unless the file is damaged, write it again with smaller pages")
	}
	if err := s.reserve(&p.pageHeader); err != nil {
		return p, err
	}
	body, err := s.peek(int64(p.compressedSize))
	if err != nil {
		return p, err
	}
	if body = body[:p.compressedSize]; p.hasChecksum && crc32.ChecksumIEEE(body) != p.checksum {
		return p, damaged("the page at byte %d does not match its checksum", s.at)
	}
	s.at += int64(p.compressedSize)
	p.levels, p.data = body[:p.repLength+p.defLength], body[p.repLength+p.defLength:]
	size := p.size - len(p.levels)
	switch {
	case size == 0 || !p.known():
		p.data = p.data[:0]
	case s.codec != codecNone && (!p.uncompressed || size != len(p.data)):
		// Early C++ writers marked every version 2 page as not compressed.
		s.buffer, err = s.codec.decompress(s.buffer, p.data, size)
		p.data = s.buffer
	case size != len(p.data):
		err = damaged("a page is not of its stated size")
	}
	return p, err
}

// pageMemory counts the decompressed pages that a scan holds: a data page and a dictionary for each column.
type pageMemory struct {
	limits *resource.Limits
	held   atomic.Int64
}

func (m *pageMemory) release() {
	if m.limits != nil {
		m.limits.Hold(-m.held.Swap(0))
	}
}

// reserve is called before a page is read. Writers flush when memory is short, so pages may take most of it.
func (s *pageStream) reserve(h *pageHeader) error {
	before := s.pageSize + s.dictionarySize
	if s.pageSize = max(s.pageSize, h.size); s.codec != codecNone && int64(h.compressedSize) > s.window {
		s.pageSize = max(s.pageSize, h.size+h.compressedSize)
	}
	if h.kind == pageDictionary {
		s.dictionarySize = max(s.dictionarySize, h.size)
	}
	grown, limits := int64(s.pageSize+s.dictionarySize-before), s.memory.limits
	if grown == 0 || limits == nil {
		return nil
	}
	limits.Hold(grown)
	if ceiling := limits.Ceiling(1.25); s.memory.held.Add(grown) > ceiling.Bytes() {
		err := ceiling.Refuse("holding one Parquet page of each column", 0)
		return err.WithHint("write the file again with smaller pages or row groups, or %s", err.Hint)
	}
	return nil
}
