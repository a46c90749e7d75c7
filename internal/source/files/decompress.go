package files

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

type compression string

const (
	plain     compression = ""
	gzipped   compression = "gzip"
	zstandard compression = "zstd"
	bzipped   compression = "bzip2"
	xzipped   compression = "xz"
	// deflated is only for the members of a zip archive.
	deflated compression = "deflate"

	// maxWindow is what zstd --long uses, and the most that zstd itself reads unasked.
	maxWindow = 128 << 20
	// dictionaryShare of the memory may go to an xz dictionary. By default that admits xz -9, and at the least plain xz.
	dictionaryShare = 8
)

func (f *file) maxDictionary() uint32 {
	if f.listing == nil {
		return resource.DefaultMemory / dictionaryShare
	}
	return uint32(min(f.listing.memory/dictionaryShare, 1<<31))
}

func compressionOf(head []byte) compression {
	skippableFrame := len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18"
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return gzipped
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")), skippableFrame:
		return zstandard
	case len(head) >= 10 && string(head[:3]) == "BZh" && (string(head[4:10]) == "1AY&SY" || string(head[4:10]) == "\x17rE8P\x90"):
		return bzipped
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		return xzipped
	default:
		return plain
	}
}

// unpackedName returns a name without the ending of a compression.
func unpackedName(name string) string {
	switch ending := filepath.Ext(name); strings.ToLower(ending) {
	case ".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz":
		return strings.TrimSuffix(name, ending)
	}
	return name
}

// decompressor has the buffers of the streams that can be used again, which cost more to make than a small file does to read.
type decompressor struct {
	buffered *bufio.Reader
	gzip     gzip.Reader
	zstd     *zstd.Decoder
	flate    io.ReadCloser
	xz       *xz.Reader
	// maxDictionary is the limit that xz was made with.
	maxDictionary uint32
}

var decompressors = sync.Pool{New: func() any { return &decompressor{buffered: bufio.NewReaderSize(nil, 64<<10)} }}

func (d *decompressor) reset(f *file, method compression, raw io.Reader) (content io.Reader, err error) {
	d.buffered.Reset(raw)
	switch method {
	case gzipped:
		return &d.gzip, d.gzip.Reset(d.buffered)
	case bzipped:
		return bzip2.NewReader(d.buffered), nil
	case xzipped:
		if d.maxDictionary == f.maxDictionary() {
			return d.xz, d.xz.Reset(d.buffered)
		}
		d.maxDictionary = f.maxDictionary()
		d.xz, err = xz.NewReader(d.buffered, d.maxDictionary)
		return d.xz, err
	case deflated:
		if used, can := d.flate.(flate.Resetter); can {
			return d.flate, used.Reset(d.buffered, nil)
		}
		d.flate = flate.NewReader(d.buffered)
		return d.flate, nil
	}
	if d.zstd == nil {
		// With a concurrency of one the decoder starts no goroutine, and needs no closing.
		if d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)); err != nil {
			return nil, err
		}
	}
	return d.zstd, d.zstd.Reset(d.buffered)
}

func (f *file) decompress(method compression, raw io.Reader) (content io.Reader, release func()) {
	if method == plain {
		return raw, func() {}
	}
	var rawErr error
	d, _ := decompressors.Get().(*decompressor)
	decompressed, err := d.reset(f, method, readerFunc(func(p []byte) (n int, err error) {
		n, rawErr = raw.Read(p)
		return n, rawErr
	}))
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	// The lock keeps a late read from using a decompressor that another file has taken.
	var lock sync.Mutex
	read := func(p []byte) (n int, _ error) {
		lock.Lock()
		defer lock.Unlock()
		if err == nil {
			n, err = decompressed.Read(p)
		}
		switch {
		case err == nil:
			return n, nil
		case rawErr != nil && rawErr != io.EOF:
			return n, rawErr
		default:
			return n, f.streamError(method, err)
		}
	}
	return readerFunc(read), func() {
		lock.Lock()
		defer lock.Unlock()
		err = io.ErrClosedPipe
		decompressors.Put(d)
	}
}

// streamError does not wrap its cause, which a reader could take for the end of the input.
func (f *file) streamError(method compression, err error) error {
	const hint = "copy or download the file again"
	switch {
	case errors.Is(err, xz.ErrMemlimit):
		limit := uint64(f.maxDictionary())
		return fault.New(fault.Limit, "the xz stream needs a dictionary larger than the limit of %s, an eighth of --memory", humanize.IBytes(limit)).At(f.name).
			WithHint("pass --memory %dMiB or more, or decompress it first", max(resource.DefaultMemory, 4*dictionaryShare*limit)>>20)
	case errors.Is(err, io.EOF):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, xz.ErrBuf):
		return fault.New(fault.BadInput, "the %s stream is cut off", method).At(f.name).WithHint(hint)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fault.New(fault.Limit, "the zstd stream needs a window larger than the limit of %d MiB", maxWindow>>20).At(f.name).
			WithHint("decompress it first")
	default:
		return fault.New(fault.BadInput, "the %s stream is damaged: %s", method, err.Error()).At(f.name).WithHint(hint)
	}
}
