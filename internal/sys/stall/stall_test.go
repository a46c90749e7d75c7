package stall_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/sys/stall"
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
			t.Parallel()
			done := make(chan struct{})
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if c.serve(w); c.silent {
					<-done
				}
			}))
			defer server.Close()
			defer close(done)
			response, err := stall.Client(limit).Post(server.URL, "", bytes.NewReader(make([]byte, c.sent)))
			if err == nil {
				defer response.Body.Close()
				time.Sleep(c.think)
				_, err = io.Copy(io.Discard, response.Body)
			}
			if stall.Is(err) != c.silent || !c.silent && err != nil {
				t.Errorf("got %v", err)
			}
		})
	}
}
