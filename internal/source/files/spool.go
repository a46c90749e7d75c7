package files

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"sync"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/disk"
)

// spool is a temporary copy of input that cannot be read twice, or not at random.
type spool struct {
	*io.SectionReader
	file *disk.Temp
}

func createSpool(folder, name string) (*spool, error) {
	temporary, err := disk.CreateTemp(folder, "lakeload-spool-*")
	if err != nil {
		return nil, spoolError(name, err)
	}
	return &spool{file: temporary}, nil
}

func newSpool(folder, name string, input io.Reader) (*spool, error) {
	s, err := createSpool(folder, name)
	if err != nil {
		return nil, err
	}
	size, err := io.Copy(s.file, input)
	if err != nil {
		s.Close()
		return nil, spoolError(name, err)
	}
	s.SectionReader = io.NewSectionReader(s.file, 0, size)
	return s, nil
}

func spoolError(name string, err error) error {
	if _, explained := errors.AsType[*fault.Error](err); explained || errors.Is(err, context.Canceled) {
		return err
	}
	return fault.New(fault.Unavailable, "cannot copy it to a temporary file: %w", err).At(name).
		WithHint("make room there, or name another folder with --temp-dir")
}

func (s *spool) Close() error { return s.file.Close() }

// spoolPipe reads standard input or a named pipe to its end. Neither opening a pipe nor reading it can be
// interrupted, so a goroutine does both, and cleans up by itself if the caller has stopped waiting.
func (s *files) spoolPipe(ctx context.Context, address string) (*file, error) {
	f := &file{name: address, address: stdinAddress, outright: true}
	stdin := s.options.Stdin
	if stdin == nil {
		stdin = os.Stdin
	}
	if address == stdinAddress {
		f.name, f.spool = "standard input", restOfFile(stdin)
	}
	type result struct {
		spool *spool
		err   error
	}
	if done := make(chan result); f.spool == nil {
		go func() {
			copied, err := s.copyPipe(ctx, address, f.name, stdin)
			select {
			case done <- result{copied, err}:
			case <-ctx.Done():
				if err == nil {
					copied.Close()
				}
			}
		}()
		select {
		case r := <-done:
			if r.err != nil {
				return nil, r.err
			}
			f.spool, s.spools = r.spool.SectionReader, append(s.spools, r.spool)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	f.size = f.spool.Size()
	return f, nil
}

func (s *files) copyPipe(ctx context.Context, address, name string, input io.Reader) (*spool, error) {
	if address != stdinAddress {
		pipe, err := os.Open(localPath(address))
		if err != nil {
			return nil, localError(name, err)
		}
		defer pipe.Close()
		input = pipe
	}
	return newSpool(s.env.Limits.TempDir, name, readerFunc(func(p []byte) (int, error) {
		if err := context.Cause(ctx); err != nil {
			return 0, err
		}
		n, err := input.Read(p)
		if _, explained := errors.AsType[*fault.Error](err); err != nil && err != io.EOF && !explained { //nolint:errorlint // a wrapped EOF is no clean end
			err = fault.New(fault.BadInput, "the input broke off: %w", err).At(name)
		}
		return n, err
	}))
}

type readerFunc func(p []byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// restOfFile returns nil unless standard input was redirected from a file, which needs no copy.
func restOfFile(input io.Reader) *io.SectionReader {
	redirected, ok := input.(*os.File)
	if !ok {
		return nil
	}
	info, err := redirected.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	offset, err := redirected.Seek(0, io.SeekCurrent)
	if err != nil || offset >= info.Size() {
		return nil
	}
	return io.NewSectionReader(redirected, offset, info.Size()-offset)
}

const (
	// unknownSize is the size of a file that is still arriving.
	unknownSize  = math.MaxInt64
	uploadName   = "request body"
	uploadBuffer = 256 << 10
)

// Upload is input that can be read while it arrives. It is copied to a temporary file as fast as it comes, whatever
// the pace of its readers, so that it takes little memory and can be read again after a wrong guess.
type Upload struct {
	spool *spool

	mu   sync.Mutex
	size int64
	// end is nil while more may come, and io.EOF once all has.
	end error
	// moved is closed, and replaced, whenever size or end changes.
	moved chan struct{}
}

// Receive starts copying input into folder. An error from input other than io.EOF should be a fault.Error.
func Receive(input io.Reader, folder string) (*Upload, error) {
	empty, err := createSpool(folder, uploadName)
	if err != nil {
		return nil, err
	}
	u := &Upload{spool: empty, moved: make(chan struct{})}
	go u.copy(input)
	return u, nil
}

func (u *Upload) copy(input io.Reader) {
	buffer := make([]byte, uploadBuffer)
	for end := error(nil); end == nil; {
		var n int
		n, end = input.Read(buffer)
		if _, err := u.spool.file.Write(buffer[:n]); err != nil {
			n, end = 0, spoolError(uploadName, err)
		}
		u.mu.Lock()
		u.size, u.end = u.size+int64(n), end
		close(u.moved)
		u.moved = make(chan struct{})
		u.mu.Unlock()
	}
}

// await returns how much has arrived, once that is at least wanted or all that there is.
func (u *Upload) await(ctx context.Context, wanted int64) (int64, error) {
	for {
		u.mu.Lock()
		size, end, moved := u.size, u.end, u.moved
		u.mu.Unlock()
		switch {
		case end != nil && end != io.EOF: //nolint:errorlint // a wrapped EOF is no clean end
			return size, end
		case end != nil, size >= wanted:
			return size, nil
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return size, context.Cause(ctx)
		}
	}
}

// Wait returns the size of the input when all of it has arrived.
func (u *Upload) Wait(ctx context.Context) (int64, error) { return u.await(ctx, unknownSize) }

// Close frees the temporary file. The copy ends when its current read of the input does.
func (u *Upload) Close() error { return u.spool.Close() }

// arriving reads an upload at random, waiting for the bytes that are not there yet.
type arriving struct {
	ctx    context.Context
	upload *Upload
}

func (a arriving) ReadAt(p []byte, offset int64) (int, error) {
	if _, err := a.upload.await(a.ctx, offset+int64(len(p))); err != nil {
		return 0, err
	}
	n, err := a.upload.spool.file.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		err = spoolError(uploadName, err)
	}
	return n, err
}

// whole waits for the end of an upload, and returns it as a file of known size. Any other file is whole already.
func (f *file) whole(ctx context.Context) (*file, error) {
	if f.upload == nil {
		return f, nil
	}
	size, err := f.upload.Wait(ctx)
	if err != nil {
		return nil, err
	}
	return &file{name: f.name, address: f.address, listing: f.listing, size: size, spool: io.NewSectionReader(f.upload.spool.file, 0, size)}, nil
}
