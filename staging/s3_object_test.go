package staging

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// cutReplies answers every request with a body that breaks off before its first byte.
type cutReplies struct{ requests int }

func (c *cutReplies) Do(*http.Request) (*http.Response, error) {
	c.requests++
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(iotest.ErrReader(io.EOF))}, nil
}

func TestAReadOfCutRepliesEndsWithItsTriesOrItsContext(t *testing.T) {
	for _, c := range []struct {
		timeout  time.Duration
		requests int
		want     error
	}{{time.Hour, maxAttempts, io.ErrUnexpectedEOF}, {time.Millisecond, 1, context.DeadlineExceeded}} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), c.timeout)
			defer cancel()
			server, began := &cutReplies{}, time.Now()
			place := s3Place{client: s3.New(s3.Options{Region: "us-east-1", HTTPClient: server}), bucket: "lake", key: "a"}
			_, err := (&s3Object{ctx: ctx, place: place, info: Info{Size: 1}}).ReadAt(make([]byte, 1), 0)
			if !errors.Is(err, c.want) || errors.Is(err, io.EOF) || server.requests != c.requests || time.Since(began) > c.timeout {
				t.Errorf("got %v after %s and %d requests", err, time.Since(began), server.requests)
			}
		})
	}
}
