package files

import (
	"bufio"
	"context"
	"io"
	"sync"

	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/staging"
)

// input is a file as formats see it.
func (s *files) input(f *file, progress *meter) format.File {
	return format.File{
		Name: f.name,
		Open: func(ctx context.Context) (io.ReadCloser, error) { return f.content(ctx, s.named, progress) },
		OpenAt: func(ctx context.Context) (staging.Object, error) {
			if f.compression == plain && f.member == nil {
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
	if f.remote != nil && f.member == nil {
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

// bytes reads a file that has not been sniffed: as it is stored, or else decompressed. That gives nil if it is not compressed.
func (f *file) bytes(ctx context.Context, decompressed bool) (io.ReadCloser, error) {
	stored, err := f.open(ctx, nil)
	if err != nil {
		return nil, err
	}
	raw, method := bufio.NewReader(io.NewSectionReader(stored, 0, f.size)), plain
	if decompressed {
		head, _ := raw.Peek(16) // A failure shows when the file is read.
		if method = compressionOf(head); method == plain {
			return nil, stored.Close()
		}
	}
	content, release := f.decompress(method, raw)
	return readCloser{content, func() {
		release()
		stored.Close()
	}}, nil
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
