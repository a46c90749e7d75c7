package files

import (
	"context"
	"errors"
	"io"
	"os"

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
	f := &file{name: address, address: stdinAddress}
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
