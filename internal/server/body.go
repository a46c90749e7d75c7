package server

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lakeload/lakeload/internal/fault"
)

// minProgress is how much a client must send within the stall timeout. So an upload may take any time while it moves,
// and a trickle of single bytes holds nothing open.
const minProgress = 1 << 10

// body is a request's body, with a limit on its size and on stalling. Its errors are refusals.
// Another goroutine may read it, and gets an error once the handler has called linger.
type body struct {
	source  io.Reader
	control *http.ResponseController
	stall   time.Duration
	limit   int64

	// end is set once, to io.EOF or to why the body is no good.
	end  atomic.Pointer[error]
	size atomic.Int64

	mu sync.Mutex
	// due is the size at which the deadline moves on.
	due int64
}

func newBody(w http.ResponseWriter, r *http.Request, stall time.Duration) *body {
	b := &body{source: r.Body, control: http.NewResponseController(w), stall: stall, limit: maxJSONSize}
	if r.ContentLength == 0 {
		b.stop(io.EOF)
	}
	return b
}

func (b *body) stop(reason error) { b.end.CompareAndSwap(nil, &reason) }

// err returns nil while there is more to read.
func (b *body) err() error {
	if end := b.end.Load(); end != nil {
		return *end
	}
	return nil
}

func (b *body) complete() bool { return b.err() == io.EOF } //nolint:errorlint // only stop's own EOF is a clean end

func (b *body) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.err(); err != nil {
		return 0, err
	}
	if size := b.size.Load(); size >= b.due {
		b.due = size + minProgress
		_ = b.control.SetReadDeadline(time.Now().Add(b.stall)) // On a broken connection the read fails too.
	}
	n, err := b.source.Read(p)
	switch size := b.size.Add(int64(n)); {
	case size > b.limit:
		n = 0
		b.stop(errTooLarge(b.limit))
	case err == io.EOF:
		b.stop(err)
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.stop(refuse(http.StatusRequestTimeout, fault.New(fault.BadInput, "the body stalled for %s after %d bytes", b.stall, size).
			WithHint("send it again; the server's --stall-timeout sets this limit")))
	case err != nil:
		b.stop(refuse(http.StatusBadRequest, fault.New(fault.BadInput, "the body broke off after %d bytes: %s", size, err.Error()).WithHint("send it again")))
	}
	return n, b.err()
}

func errTooLarge(limit int64) error {
	err := fault.New(fault.Limit, "the body is larger than the limit of %s", humanize.IBytes(uint64(limit)))
	return refuse(http.StatusRequestEntityTooLarge, err.WithHint("split an upload into several slots, or raise the server's --max-upload-size"))
}

// linger drops what the client still sends after its reply, for a while. Many clients look for a reply only when they
// have sent everything, and would see a broken connection in place of the reason.
func (b *body) linger(limit time.Duration) {
	if b.stop(io.ErrClosedPipe); b.complete() {
		return
	}
	_ = b.control.Flush()
	until := time.Now().Add(limit)
	// The first deadline ends a read that is under way, and the second replaces one that such a read has just set.
	_ = b.control.SetReadDeadline(until)
	b.mu.Lock()
	defer b.mu.Unlock()
	_ = b.control.SetReadDeadline(until)
	_, _ = io.Copy(io.Discard, b.source)
}
