package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/staging"
)

type compression string

const (
	plain     compression = ""
	gzipped   compression = "gzip"
	zstandard compression = "zstd"

	// maxWindow is what zstd --long uses, and the most that zstd itself reads unasked.
	maxWindow = 128 << 20
)

func compressionOf(head []byte) compression {
	skippableFrame := len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18"
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return gzipped
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")), skippableFrame:
		return zstandard
	default:
		return plain
	}
}

// input is a file as formats see it.
func (s *files) input(f *file, progress *meter) format.File {
	return format.File{
		Name: f.name,
		Open: func(ctx context.Context) (io.ReadCloser, error) { return f.content(ctx, s.named, progress) },
		OpenAt: func(ctx context.Context) (staging.Object, error) {
			if f.compression == plain {
				whole, err := f.whole(ctx)
				if err != nil {
					return nil, err
				}
				return orNil(whole.openChecked(ctx, s.named, progress))
			}
			content, err := f.content(ctx, s.named, progress)
			if err != nil {
				return nil, err
			}
			defer content.Close()
			return orNil(newSpool(s.env.Limits.TempDir, f.name, content))
		},
	}
}

func orNil[T staging.Object](object T, err error) (staging.Object, error) {
	if err != nil {
		return nil, err
	}
	return object, nil
}

type readCloser struct {
	io.Reader
	close func()
}

func (r readCloser) Close() error {
	r.close()
	return nil
}

// content reads a file from its start, decompressed.
func (f *file) content(ctx context.Context, named given, progress *meter) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	stored, err := f.openChecked(ctx, named, progress)
	if err != nil {
		cancel()
		return nil, err
	}
	var raw io.Reader = io.NewSectionReader(stored, 0, f.size)
	wait := func() {}
	if f.remote != nil {
		ahead := &readAhead{object: stored}
		raw, wait = ahead, ahead.running.Wait
	}
	content, release := f.decompress(f.compression, raw)
	return readCloser{content, sync.OnceFunc(func() {
		cancel()
		wait()
		release()
		stored.Close()
	})}, nil
}

// decompressor has the buffers of both kinds of stream, which cost more to make than a small file does to read.
type decompressor struct {
	buffered *bufio.Reader
	gzip     gzip.Reader
	zstd     *zstd.Decoder
}

var decompressors = sync.Pool{New: func() any { return &decompressor{buffered: bufio.NewReaderSize(nil, 64<<10)} }}

func (d *decompressor) reset(method compression, raw io.Reader) (content io.Reader, err error) {
	d.buffered.Reset(raw)
	if method == gzipped {
		return &d.gzip, d.gzip.Reset(d.buffered)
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
	decompressed, err := d.reset(method, readerFunc(func(p []byte) (n int, err error) {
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
	case errors.Is(err, io.EOF):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fault.New(fault.BadInput, "the %s stream is cut off", method).At(f.name).WithHint(hint)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fault.New(fault.Limit, "the zstd stream needs a window larger than the limit of %d MiB", maxWindow>>20).At(f.name).
			WithHint("decompress it first")
	default:
		return fault.New(fault.BadInput, "the %s stream is damaged: %s", method, err.Error()).At(f.name).WithHint(hint)
	}
}

const (
	firstRange  = 1 << 20
	laterRange  = 4 << 20
	rangesAhead = 3
)

// readAhead reads an object in order with several requests under way. It begins with one small request,
// since a sample may be all that is wanted.
type readAhead struct {
	object  staging.Object
	next    int64
	ranges  []chan fetched
	current fetched
	running sync.WaitGroup
}

type fetched struct {
	data []byte
	err  error
}

func (r *readAhead) Read(p []byte) (int, error) {
	if len(r.current.data) == 0 && r.current.err == nil {
		r.request()
		if len(r.ranges) == 0 {
			return 0, io.EOF
		}
		r.current, r.ranges = <-r.ranges[0], r.ranges[1:]
	}
	if r.current.err != nil {
		return 0, r.current.err
	}
	n := copy(p, r.current.data)
	r.current.data = r.current.data[n:]
	return n, nil
}

func (r *readAhead) request() {
	size, ahead := int64(laterRange), rangesAhead
	if r.next == 0 {
		size, ahead = firstRange, 1
	}
	for len(r.ranges) < ahead && r.next < r.object.Size() {
		offset, data, result := r.next, make([]byte, min(size, r.object.Size()-r.next)), make(chan fetched, 1)
		r.next, r.ranges = r.next+int64(len(data)), append(r.ranges, result)
		r.running.Go(func() {
			_, err := r.object.ReadAt(data, offset)
			result <- fetched{data, err}
		})
	}
}
