package staging

import (
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/lakeload/lakeload/internal/sys/disk"
)

const (
	chunkSize = 64 << 10
	// maxChunks holds all uploads of the process to 64 MiB, however many are open.
	maxChunks = 1024
)

var (
	chunksInUse atomic.Int64
	chunkPool   = sync.Pool{New: func() any { return new([chunkSize]byte) }}
)

// partBuffer holds the body of one request, which a retry must be able to send again.
// Its start is in memory, and whatever the process's budget has no room for is in a temporary file.
type partBuffer struct {
	// mutex keeps release from a read that the HTTP transport makes after its request has failed.
	mutex    sync.Mutex
	chunks   []*[chunkSize]byte
	overflow *disk.Temp
	size     int64
}

func (b *partBuffer) append(p []byte) error {
	for len(p) > 0 && b.overflow == nil {
		if b.size%chunkSize == 0 {
			if err := b.grow(); err != nil {
				return localError("buffer an upload", os.TempDir(), err)
			}
		}
		if b.overflow == nil {
			n := copy(b.chunks[len(b.chunks)-1][b.size%chunkSize:], p)
			p, b.size = p[n:], b.size+int64(n)
		}
	}
	if len(p) == 0 {
		return nil
	}
	if _, err := b.overflow.Write(p); err != nil {
		return localError("buffer an upload", os.TempDir(), err)
	}
	b.size += int64(len(p))
	return nil
}

func (b *partBuffer) grow() (err error) {
	if chunksInUse.Add(1) <= maxChunks {
		b.chunks = append(b.chunks, chunkPool.Get().(*[chunkSize]byte))
		return nil
	}
	chunksInUse.Add(-1)
	b.overflow, err = disk.CreateTemp("", unfinishedPrefix)
	return err
}

func (b *partBuffer) reader() io.ReadSeeker { return io.NewSectionReader(b, 0, b.size) }

// ReadAt relies on reader to keep it within the size.
func (b *partBuffer) ReadAt(p []byte, offset int64) (n int, err error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	inMemory := int64(len(b.chunks)) * chunkSize
	for n < len(p) && offset < inMemory {
		copied := copy(p[n:], b.chunks[offset/chunkSize][offset%chunkSize:])
		n, offset = n+copied, offset+int64(copied)
	}
	if n == len(p) {
		return n, nil
	}
	rest, err := b.overflow.ReadAt(p[n:], offset-inMemory)
	return n + rest, err
}

func (b *partBuffer) release() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, chunk := range b.chunks {
		chunkPool.Put(chunk)
	}
	chunksInUse.Add(-int64(len(b.chunks)))
	if b.overflow != nil {
		b.overflow.Close()
	}
	b.chunks, b.overflow = nil, nil
}
