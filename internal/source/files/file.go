package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/zeebo/xxh3"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/staging"
)

// file is one input as it was when it was listed.
type file struct {
	// name is as the user spelled it. address is the same for every spelling.
	name, address string
	// folders lead to it from the folder or pattern that was given.
	folders []string
	// above is nil unless the source is, or lies in, a col=value folder.
	above   *above
	size    int64
	listing *listing
	// version is a local file's time of modification, or an object's ETag.
	version string
	// stamp differs whenever the content may have changed, and costs no reading.
	stamp uint64

	// remote is set for an object on S3, and spool for input that could be read only once.
	remote staging.Storage
	spool  *io.SectionReader
	// upload is set for input that may still be arriving, whose size is unknownSize.
	upload *Upload
	// member is set for a file in an archive. Its bytes are what that unpacks to, and remote is the archive's.
	member *member
	// refusal is why it cannot be read, if the listing has shown that.
	refusal error

	// outright says that it is a source by itself.
	outright bool

	sum    [16]byte
	summed bool
	// trailer comes with the sum. See record.
	trailer uint64

	// kept is all of a small file, which is then opened only once. It is filled when the file is sniffed.
	kept []byte
	// kind may be assumed, from the files around it, until the file is sniffed.
	kind
	assumed, sniffed bool
}

func localFile(name, address string, info fs.FileInfo, folders []string) *file {
	version := localVersion(info)
	return &file{
		name: name, address: address, folders: folders, size: info.Size(), version: version,
		stamp: xxh3.HashStringSeed(version, uint64(changeTime(info))),
	}
}

func localVersion(info fs.FileInfo) string { return strconv.FormatInt(info.ModTime().UnixNano(), 10) }

func remoteFile(remote staging.Storage, info staging.Info, folders []string) *file {
	version := remoteVersion(info)
	return &file{
		name: info.Location, address: info.Location, folders: folders, size: info.Size, version: version, remote: remote,
		stamp: xxh3.HashString(version), sum: xxh3.HashString128(fmt.Sprint(info.Size, " ", version)).Bytes(), summed: true,
	}
}

func remoteVersion(info staging.Info) string { return strings.Trim(info.Version, `"`) }

// piped reports whether the file came from a pipe, so that its address is not its own.
func (f *file) piped() bool {
	return f.spool != nil || f.member != nil && f.member.archive.spool != nil
}

func (f *file) changed() error {
	return fault.New(fault.BadInput, "the file changed while it was being loaded").At(f.name).
		WithHint("load it again when whatever writes it has finished")
}

func (f *file) checkUnchanged(ctx context.Context) error {
	var size int64
	var version string
	var err error
	switch {
	case f.member != nil:
		return f.member.archive.checkUnchanged(ctx)
	case f.spool != nil, f.upload != nil:
		return nil
	case f.remote != nil:
		var info staging.Info
		info, err = f.remote.Stat(ctx, f.address)
		size, version = info.Size, remoteVersion(info)
	default:
		var info fs.FileInfo
		if info, err = os.Stat(f.address); err == nil {
			size, version = info.Size(), localVersion(info)
		}
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && (size != f.size || version != f.version) {
		return f.changed()
	}
	return f.explain(err)
}

func (f *file) explain(err error) error {
	if err == nil || f.remote != nil || f.member != nil {
		return err
	}
	return localError(f.name, err)
}

// stored is a file's bytes as they lie on disk, up to the size that it was listed with.
type stored struct {
	ctx    context.Context
	file   *file
	bytes  io.ReaderAt
	closer io.Closer
	meter  *meter
}

func (f *file) open(ctx context.Context, progress *meter) (*stored, error) {
	opened := &stored{ctx: ctx, file: f, meter: progress}
	switch {
	case f.refusal != nil:
		return nil, f.refusal
	case f.spool != nil:
		opened.bytes = f.spool
	case f.upload != nil:
		opened.bytes = arriving{ctx, f.upload}
	case f.kept != nil && f.sniffed:
		opened.bytes = bytes.NewReader(f.kept)
	case f.member != nil:
		unpacked, err := f.openMember(ctx)
		if err != nil {
			return nil, err
		}
		opened.bytes, opened.closer = unpacked, unpacked
	case f.remote != nil:
		object, err := f.remote.Open(ctx, f.address)
		if err != nil {
			return nil, err
		}
		opened.bytes, opened.closer = object, object
	default:
		// O_NONBLOCK means nothing to a regular file, and saves the four system calls with which Go would try it.
		local, err := os.OpenFile(f.address, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return nil, f.explain(err)
		}
		opened.bytes, opened.closer = local, local
	}
	return opened, nil
}

func (s *stored) Size() int64 { return s.file.size }

func (s *stored) ReadAt(p []byte, offset int64) (int, error) {
	if err := context.Cause(s.ctx); err != nil {
		return 0, err
	}
	wanted := int(max(0, min(int64(len(p)), s.file.size-offset)))
	n, err := s.bytes.ReadAt(p[:wanted], offset)
	s.meter.add(int64(n))
	if s.meter != nil && s.meter.sum != nil {
		s.meter.sum.add(p[:n], offset)
	}
	switch {
	case n == len(p):
		return n, nil
	case n == wanted:
		return n, io.EOF
	case s.file.upload != nil:
		return n, err
	case errors.Is(err, io.EOF):
		return n, s.file.changed()
	default:
		return n, s.file.explain(err)
	}
}

func (s *stored) Close() error {
	if s.closer == nil {
		return nil
	}
	return s.closer.Close()
}

// meter reports a file's bytes as progress, never more than it has, however often they are read. It may be nil.
type meter struct {
	left    atomic.Int64
	advance func(int64)
	// sum, if set, is given the bytes too.
	sum *runningSum
}

func (m *meter) add(n int64) {
	if m == nil {
		return
	}
	if counted := min(n, m.left.Add(-n)+n); counted > 0 {
		m.advance(counted)
	}
}
