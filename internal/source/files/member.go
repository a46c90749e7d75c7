package files

import (
	"cmp"
	"context"
	"hash/crc32"
	"io"
	"sync"

	"github.com/lakeload/lakeload/internal/fault"
)

// member is where in an archive a file lies.
type member struct {
	archive *archive
	// index is its place in the directory.
	index        int
	packed, size int64
	checksum     uint32
	deflated     bool
}

// unpacker reads a member, and gives its last bytes only if all of them match the checksum. It can only go forward,
// so a read of earlier bytes starts again.
type unpacker struct {
	ctx     context.Context
	file    *file
	archive *stored
	packed  *io.SectionReader

	mu       sync.Mutex
	content  io.Reader
	release  func()
	next     int64
	checksum uint32
}

func (f *file) openMember(ctx context.Context) (*unpacker, error) {
	a := f.member.archive
	u := &unpacker{ctx: ctx, file: f, release: func() {}}
	var err error
	if u.archive, err = a.open(ctx, nil); err != nil {
		return nil, err
	}
	start, err := a.start(u.archive, f.member.index)
	if err != nil {
		u.Close()
		return nil, u.explain(err)
	}
	u.packed = io.NewSectionReader(u.archive, start, f.member.packed)
	return u, nil
}

func (u *unpacker) ReadAt(p []byte, offset int64) (n int, err error) {
	if len(p) == 0 {
		return 0, nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.content == nil || offset < u.next {
		u.restart()
	}
	if offset > u.next {
		_, err = io.CopyN(io.Discard, readerFunc(u.read), offset-u.next)
	}
	if err == nil {
		n, err = u.read(p)
	}
	return n, u.explain(err)
}

func (u *unpacker) restart() {
	u.release()
	method := plain
	if u.file.member.deflated {
		method = deflated
	}
	u.content, u.release = u.file.decompress(method, io.NewSectionReader(u.packed, 0, u.packed.Size()))
	u.next, u.checksum = 0, 0
}

// read fills p, which must not reach past the member's size.
func (u *unpacker) read(p []byte) (int, error) {
	n, err := io.ReadFull(u.content, p)
	u.next, u.checksum = u.next+int64(n), crc32.Update(u.checksum, crc32.IEEETable, p[:n])
	whole := err == nil
	if whole && u.next == u.file.member.size {
		_, err = io.ReadFull(u.content, make([]byte, 1))
		whole = err != nil && u.checksum == u.file.member.checksum
	}
	switch {
	case err != nil && err != io.EOF && err != io.ErrUnexpectedEOF:
		return 0, err
	case !whole:
		return 0, fault.New(fault.BadInput, "this member of the zip archive is damaged: it does not match its size and checksum").At(u.file.name).
			WithHint("copy or download the archive again")
	}
	return n, nil
}

// explain puts first that the archive has changed, which makes a member look damaged.
func (u *unpacker) explain(err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(u.file.checkUnchanged(u.ctx), err)
}

func (u *unpacker) Close() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.release()
	u.release = func() {}
	return u.archive.Close()
}
