package stall_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakeload/lakeload/internal/sys/stall"
	"github.com/lakeload/lakeload/internal/testkit"
)

const limit = time.Second

func TestOnlySilenceEndsARequest(t *testing.T) {
	trickle := func(w http.ResponseWriter, times int) {
		for range times {
			_, _ = w.Write([]byte("x"))
			w.(http.Flusher).Flush()
			time.Sleep(limit / 10)
		}
	}
	for name, c := range map[string]struct {
		sent   int
		serve  func(http.ResponseWriter)
		think  time.Duration
		silent bool
	}{
		"no answer":      {serve: func(http.ResponseWriter) {}, silent: true},
		"unread request": {sent: 32 << 20, serve: func(http.ResponseWriter) {}, silent: true},
		"half an answer": {serve: func(w http.ResponseWriter) { trickle(w, 2) }, silent: true},
		"slow answer":    {serve: func(w http.ResponseWriter) { trickle(w, 15) }},
		"slow reader":    {serve: func(w http.ResponseWriter) { _, _ = w.Write(make([]byte, 1<<20)) }, think: limit * 3 / 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				done := make(chan struct{})
				send := serveInMemory(t, func(w http.ResponseWriter, _ *http.Request) { //nolint:bodyclose // It returns a function, whose response is closed below.
					if c.serve(w); c.silent {
						<-done
					}
				})
				defer close(done)
				request := testkit.Must(http.NewRequest(http.MethodPost, "http://server", bytes.NewReader(make([]byte, c.sent))))
				response, err := stall.Do(send, request, limit)
				if err == nil {
					defer response.Body.Close()
					time.Sleep(c.think)
					_, err = io.Copy(io.Discard, response.Body)
				}
				if stall.Is(err) != c.silent || !c.silent && err != nil {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestTheClientGivesUpOnASilentServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	response, err := stall.Client(time.Millisecond).Get(server.URL)
	if err == nil {
		response.Body.Close()
	}
	if _, silent := errors.AsType[*stall.Error](err); !silent {
		t.Errorf("got %v", err)
	}
}

// serveInMemory serves one connection without a socket, which would keep synctest's clock from moving.
func serveInMemory(t *testing.T, handler http.HandlerFunc) (send func(*http.Request) (*http.Response, error)) {
	near, far := net.Pipe()
	go func() { _ = http.Serve(&oneConnection{conn: far}, handler) }() // It ends at the second Accept.
	t.Cleanup(func() {
		near.Close()
		time.Sleep(time.Minute) // The server lingers before it closes a connection.
	})
	return (&http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return near, nil }}).RoundTrip
}

type oneConnection struct {
	conn     net.Conn
	accepted bool
}

func (l *oneConnection) Accept() (net.Conn, error) {
	if l.accepted {
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *oneConnection) Addr() net.Addr { return l.conn.LocalAddr() }
func (*oneConnection) Close() error     { return nil }
