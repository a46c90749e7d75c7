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

// smallDictionary is tried first, since many files are open at once to be sampled or because they are small. It gives
// the same bytes as the one that a stream asks for, until the stream refers to one that it has dropped.
const smallDictionary = 2 << 20

// xzReader starts again with the full dictionary when the small one fails, or too much has been read to keep.
type xzReader struct {
	input  xzInput
	stream *xz.Reader
	given  int64
}

func newXZ(raw *bufio.Reader, maxDictionary int64) *xzReader {
	return &xzReader{input: xzInput{raw: raw, maxDictionary: maxDictionary, trying: true}}
}

func (x *xzReader) Read(p []byte) (n int, err error) {
	if x.stream == nil {
		// The library takes the larger of DictCap and what a block asks for.
		if x.stream, err = (xz.ReaderConfig{DictCap: lzma.MinDictCap}).NewReader(&x.input); err == nil {
			_, err = io.CopyN(io.Discard, x.stream, x.given)
		}
	}
	if err == nil {
		n, err = x.stream.Read(p)
		x.given += int64(n)
	}
	switch in := &x.input; {
	case err == nil, errors.Is(err, io.EOF) && in.ended:
		return n, err
	case in.trying && in.failure == nil:
		again := bufio.NewReader(io.MultiReader(bytes.NewReader(in.kept), in.raw))
		x.input, x.stream = xzInput{raw: again, maxDictionary: in.maxDictionary}, nil
		return n, nil
	case errors.Is(err, io.EOF):
		return n, io.ErrUnexpectedEOF
	default:
		return n, err
	}
}

// xzInput watches what the library reads, since that allocates any dictionary that a block asks for, and takes a file
// that is cut off before a block for a whole one. It reads a block's header as one byte and the rest, and a stream's
// footer in one piece. Their checksums tell them from data.
type xzInput struct {
	raw           *bufio.Reader
	maxDictionary int64
	// trying says that blocks are given the small dictionary, and that all that is read is kept.
	trying bool
	kept   []byte
	// last is the latest byte that was read by itself.
	last byte
	// ended says that nothing but padding has followed a footer.
	ended bool
	// failure is that of raw, which no second try would mend.
	failure error
}

var errKeptTooMuch = errors.New("too much has been read to keep")

func (x *xzInput) Read(p []byte) (n int, err error) {
	switch {
	case len(x.kept) > smallDictionary:
		return 0, errKeptTooMuch
	case len(p) == 1:
		if p[0], err = x.raw.ReadByte(); err == nil {
			n, x.last = 1, p[0]
		}
	default:
		if n, err = io.ReadFull(x.raw, p); err == io.ErrUnexpectedEOF { //nolint:errorlint // a wrapped one is a broken connection
			err = io.EOF
		}
	}
	if err != nil && err != io.EOF {
		x.failure = err
	}
	read := p[:n]
	if x.trying {
		x.kept = append(x.kept, read...)
	}
	if n == 0 || x.ended && string(read) == "\x00\x00\x00\x00" {
		return n, err
	}
	x.ended = n == 12 && string(read[10:]) == "YZ" && crc32.ChecksumIEEE(read[4:10]) == binary.LittleEndian.Uint32(read)
	if n > 4 && n == int(x.last)*4+3 {
		if err := x.checkHeader(read[:n-4], read[n-4:]); err != nil {
			return 0, err
		}
	}
	return n, err
}

// checkHeader looks at what may be the header of a block. That ends with the size of the dictionary, and padding.
func (x *xzInput) checkHeader(header, checksum []byte) error {
	sum := func() uint32 { return crc32.ChecksumIEEE(append([]byte{x.last}, header...)) }
	at := len(bytes.TrimRight(header, "\x00")) - 1
	if at < 0 || !bytes.HasSuffix(header[:at], []byte("\x21\x01")) || sum() != binary.LittleEndian.Uint32(checksum) {
		return nil
	}
	switch size, _ := lzma.DecodeDictCap(header[at]); {
	case size > x.maxDictionary:
		return dictionaryError(size)
	case size > smallDictionary && x.trying:
		header[at] = lzma.EncodeDictCap(smallDictionary)
		binary.LittleEndian.PutUint32(checksum, sum())
	}
	return nil
}
