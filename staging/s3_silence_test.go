package staging_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/stall"
	"github.com/lakeload/lakeload/staging"
)

func TestASilentServerIsAskedTwice(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		requests.Add(1)
		<-request.Context().Done()
	}))
	defer server.Close()
	storage := staging.New(staging.Options{Endpoint: server.URL, Region: "us-east-1", Credentials: func(context.Context) (staging.Credentials, error) {
		return staging.Credentials{AccessKeyID: "a", SecretAccessKey: "b"}, nil
	}})
	_, err := storage.Stat(stall.Within(t.Context(), time.Second), "s3://lake/a")
	if !errors.Is(err, fault.Unavailable) || !stall.Is(err) || requests.Load() != 2 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}
