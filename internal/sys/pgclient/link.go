package pgclient

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/lakeload/lakeload/internal/sys/stall"
)

// maxUnexplainedSilence bounds a silence during which the server cannot say whether the backend is working.
const maxUnexplainedSilence = time.Hour

// link is a connection that fails when it goes silent.
//
// No deadline can tell a dead link from a long statement, and TCP's keep-alive cannot see past a proxy. So when the
// driver has waited for a while and no byte has moved, the server is asked on a second connection what the first one's
// backend is doing. The link is cut if that gets no answer either, or if the backend is gone or is waiting for us.
type link struct {
	net.Conn

	// waits counts the driver's reads and writes that are under way, and moves their starts and ends.
	waits, moves atomic.Int64
	// ourTurn is set while a COPY waits for its input, and the server rightly for us.
	ourTurn atomic.Bool
	silence atomic.Pointer[stall.Error]
	backend atomic.Pointer[backend]
	// drained says that the last read took all that had come.
	unhurried, drained atomic.Bool

	closed context.Context
	close  context.CancelFunc
}

// BufferReads suits a configuration to long results. A message of more than maxBytes is an error, unless that is 0.
func BufferReads(config *pgconn.Config, maxBytes int) {
	const buffer = 256 << 10
	watched := config.BuildFrontend
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		frontend := watched(bufio.NewReaderSize(r, buffer), w)
		frontend.SetMaxBodyLen(maxBytes)
		return frontend
	}
}

// watchLinks makes each connection of the configuration a link. Whoever replaces BuildFrontend must call the old one.
func watchLinks(config *pgconn.Config) {
	plain := config.Copy()
	config.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
		ctx, cancel := context.WithTimeout(ctx, plain.ConnectTimeout)
		defer cancel()
		return plain.LookupFunc(ctx, host)
	}
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := plain.DialFunc(ctx, network, address)
		if err != nil {
			return nil, err
		}
		l := &link{Conn: conn}
		l.closed, l.close = context.WithCancel(context.Background())
		return l, nil
	}
	// Waits are counted here, since further down the driver may leave a read pending while it wants nothing.
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		watched := traffic{linkOf(w), r, w}
		return plain.BuildFrontend(watched, watched)
	}
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		l := linkOf(conn.Conn())
		l.backend.Store(newBackend(conn))
		go l.watch(plain)
		identified, err := identify(ctx, conn)
		l.backend.Store(identified)
		return err
	}
}

func linkOf(conn any) *link {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	return conn.(*link)
}

// Unhurry makes a connection pause whenever it has read all that has come. A server that sends each small message by itself then
// sends them in fewer packets, and wakes us for none.
func Unhurry(conn *pgconn.PgConn) { linkOf(conn.Conn()).unhurried.Store(true) }

func (l *link) Read(p []byte) (int, error) {
	if !l.unhurried.Load() {
		return l.Conn.Read(p)
	}
	if l.drained.Load() {
		time.Sleep(20 * time.Millisecond)
	}
	n, err := l.Conn.Read(p)
	l.drained.Store(n < len(p))
	return n, err
}

func (l *link) Close() error {
	l.close()
	return l.Conn.Close()
}

// traffic is the driver's end of a link.
type traffic struct {
	link *link
	from io.Reader
	to   io.Writer
}

func (t traffic) Read(p []byte) (int, error)  { return t.link.await(t.from.Read, p) }
func (t traffic) Write(p []byte) (int, error) { return t.link.await(t.to.Write, p) }

func (l *link) await(move func([]byte) (int, error), p []byte) (int, error) {
	l.moves.Add(1)
	l.waits.Add(1)
	n, err := move(p)
	l.waits.Add(-1)
	l.moves.Add(1)
	if silence := l.silence.Load(); err != nil && silence != nil {
		return n, silence
	}
	return n, err
}

// watch runs until the link is closed. The address's connect_timeout sets its pace.
func (l *link) watch(config *pgconn.Config) {
	quiet := config.ConnectTimeout / 2
	ticker := time.NewTicker(quiet / 5)
	defer ticker.Stop()
	var moves int64
	var since, worked, due time.Time
	var before *activity
	for {
		select {
		case <-l.closed.Done():
			return
		case <-ticker.C:
		}
		if now := l.moves.Load(); now != moves || l.waits.Load() == 0 || l.ourTurn.Load() || since.IsZero() {
			moves, since, before = now, time.Now(), nil
			worked, due = since, since.Add(quiet-quiet/5)
		}
		if time.Now().Before(due) {
			continue
		}
		seen, pause := l.backend.Load().probe(l.closed, config, l.RemoteAddr()), quiet
		switch {
		case l.moves.Load() != moves:
		case seen.state == working:
			worked, pause = time.Now(), min(max(quiet, time.Since(since)/4), 6*quiet)
		case seen.state == unanswered, seen.state == stuck && before != nil && *before == seen, time.Since(worked) > maxUnexplainedSilence:
			l.silence.Store(&stall.Error{For: time.Since(worked)})
			if seen.state == stuck {
				l.backend.Load().end(l.closed, config, l.RemoteAddr())
			}
			_ = l.Close() // The driver's wait reports it.
			return
		}
		before, due = &seen, time.Now().Add(pause-quiet/5)
	}
}

// CopyFrom is the driver's, for input that may take any time to come.
func CopyFrom(ctx context.Context, conn *pgconn.PgConn, input io.Reader, statement string) (pgconn.CommandTag, error) {
	l := linkOf(conn.Conn())
	return conn.CopyFrom(ctx, copyInput{l, input}, statement)
}

type copyInput struct {
	link *link
	from io.Reader
}

func (c copyInput) Read(p []byte) (int, error) {
	c.link.ourTurn.Store(true)
	defer c.link.ourTurn.Store(false)
	return c.from.Read(p)
}
