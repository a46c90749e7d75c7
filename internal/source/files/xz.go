package files

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// dictionaryShare of the memory may go to an xz dictionary. By default that admits xz -9, and at the least plain xz.
const dictionaryShare = 8

func (f *file) maxDictionary() int64 {
	if f.listing == nil {
		return resource.DefaultMemory / dictionaryShare
	}
	return f.listing.memory / dictionaryShare
}

// dictionaryError is the size of a dictionary that is past the limit.
type dictionaryError int64

func (e dictionaryError) Error() string {
	return "the xz stream needs a dictionary of " + humanize.IBytes(uint64(e))
}

func (e dictionaryError) explain(f *file) error {
	return fault.New(fault.Limit, "%w, and the limit is %s, an eighth of --memory", e, humanize.IBytes(uint64(f.maxDictionary()))).At(f.name).
		WithHint("pass --memory %dMiB, or decompress it first", (int64(e)*dictionaryShare+1<<20-1)>>20)
}

func newXZ(raw *bufio.Reader, maxDictionary int64) (io.Reader, error) {
	input := &xzInput{raw: raw, maxDictionary: maxDictionary}
	// The library takes the larger of DictCap and what a block asks for.
	stream, err := xz.ReaderConfig{DictCap: lzma.MinDictCap}.NewReader(input)
	return readerFunc(func(p []byte) (int, error) {
		n, err := stream.Read(p)
		if errors.Is(err, io.EOF) && !input.ended {
			err = io.ErrUnexpectedEOF
		}
		return n, err
	}), err
}

// xzInput watches what the library reads, since that allocates any dictionary that a block asks for, and takes a file
// that is cut off before a block for a whole one. It reads a block's header as one byte and the rest, and a stream's
// footer in one piece. Their checksums tell them from data.
type xzInput struct {
	raw           *bufio.Reader
	maxDictionary int64
	// last is the latest byte that was read by itself.
	last byte
	// ended says that nothing but padding has followed a footer.
	ended bool
}

func (x *xzInput) Read(p []byte) (n int, err error) {
	if len(p) == 1 {
		if x.last, err = x.raw.ReadByte(); err != nil {
			return 0, err
		}
		p[0], x.ended = x.last, false
		return 1, nil
	}
	if n, err = io.ReadFull(x.raw, p); errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	read := p[:n]
	if n == 0 || x.ended && string(read) == "\x00\x00\x00\x00" {
		return n, err
	}
	x.ended = n == 12 && string(read[10:]) == "YZ" && crc32.ChecksumIEEE(read[4:10]) == binary.LittleEndian.Uint32(read)
	if size := dictionaryOf(x.last, read); size > x.maxDictionary {
		return 0, dictionaryError(size)
	}
	return n, err
}

// dictionaryOf returns 0 unless the bytes are the header of a block. That ends with its filter, padding and a checksum.
func dictionaryOf(first byte, rest []byte) int64 {
	end := int(first)*4 - 1
	if first == 0 || len(rest) != end+4 || crc32.ChecksumIEEE(append([]byte{first}, rest[:end]...)) != binary.LittleEndian.Uint32(rest[end:]) {
		return 0
	}
	fields := bytes.TrimRight(rest[:end], "\x00")
	if len(fields) == 0 || !bytes.HasSuffix(fields[:len(fields)-1], []byte("\x21\x01")) {
		return 0
	}
	size, _ := lzma.DecodeDictCap(fields[len(fields)-1])
	return size
}
