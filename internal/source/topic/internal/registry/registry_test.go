package registry

import (
	"context"
	"errors"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
)

func TestAFetchEndsWithItsTriesOrItsContext(t *testing.T) {
	for _, c := range []struct {
		timeout time.Duration
		dials   int
		want    error
	}{{time.Hour, attempts, fault.Unavailable}, {time.Millisecond, 1, context.DeadlineExceeded}} {
		synctest.Test(t, func(t *testing.T) {
			client, err := New("http://127.0.0.1")
			if err != nil {
				t.Fatal(err)
			}
			dials, began := 0, time.Now()
			client.transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
				dials++
				return nil, syscall.ECONNREFUSED
			}
			ctx, cancel := context.WithTimeout(t.Context(), c.timeout)
			defer cancel()
			if _, err = client.Schema(ctx, 1); !errors.Is(err, c.want) || dials != c.dials || time.Since(began) > c.timeout {
				t.Errorf("got %v after %s and %d dials", err, time.Since(began), dials)
			}
		})
	}
}
