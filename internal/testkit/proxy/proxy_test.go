package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// outcome is how often the server applied one POST, and the status of a whole reply or else 0.
type outcome struct{ applied, status int }

func post(t *testing.T, through func(serverURL string) (string, func())) outcome {
	var applied atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		applied.Add(1)
		_, _ = io.WriteString(w, "applied")
	}))
	t.Cleanup(server.Close)
	address, settle := through(server.URL)
	status := 0
	if reply, err := http.Post(address, "text/plain", strings.NewReader("commit")); err == nil {
		defer reply.Body.Close()
		if _, err := io.ReadAll(reply.Body); err == nil {
			status = reply.StatusCode
		}
	}
	settle()
	return outcome{int(applied.Load()), status}
}

func TestHTTPFaults(t *testing.T) {
	for fault, want := range map[Fault]outcome{
		None: {1, 200}, DropRequest: {0, 0}, Refuse: {0, 503}, DropReply: {1, 0}, CutReply: {1, 0},
		FailApplied: {1, 503}, Repeat: {2, 200}, Delay: {1, 200}, Late: {1, 0}, Forbid: {0, 403},
	} {
		got := post(t, func(serverURL string) (string, func()) {
			p := NewHTTP(t, serverURL, Random(0, 1, fault))
			return p.URL, func() {
				p.SetPlan(nil)
				p.Settle()
			}
		})
		if got != want {
			t.Errorf("fault %d: got %+v, want %+v", fault, got, want)
		}
	}
}

func TestSettleWaitsForARequestWhoseClientHasLeft(t *testing.T) {
	var applied atomic.Bool
	ctx, leave := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		leave()
		time.Sleep(pause)
		applied.Store(true)
	}))
	t.Cleanup(server.Close)
	p := NewHTTP(t, server.URL, nil)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	if reply, err := http.DefaultClient.Do(request); err == nil {
		reply.Body.Close()
	}
	if p.Settle(); !applied.Load() {
		t.Error("the server is still at work")
	}
}

func TestDenyIsAnErrorOfPostgres(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	p := NewTCP(t, "postgres://test@"+silent.Addr().String()+"/test?sslmode=disable", func([]byte) Action { return Deny })
	_, err = pgconn.Connect(t.Context(), p.URL)
	if denied, ok := errors.AsType[*pgconn.PgError](err); !ok || denied.Code != "28000" {
		t.Errorf("got %v, want SQLSTATE 28000", err)
	}
}

func TestTCPActions(t *testing.T) {
	for action, want := range map[Action]outcome{Pass: {1, 200}, Slow: {1, 200}, CutBefore: {0, 0}, CutAfter: {1, 0}, Deny: {0, 0}} {
		got := post(t, func(serverURL string) (string, func()) {
			return NewTCP(t, serverURL, At("post", 1, action)).URL, func() {}
		})
		if got != want {
			t.Errorf("action %d: got %+v, want %+v", action, got, want)
		}
	}
}
