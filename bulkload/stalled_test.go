package bulkload_test

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

// stalled is a writer whose Write waits for an S3 server that never answers.
type stalled struct {
	client *bulkload.Client
	stream *bulkload.Stream
	writer *bulkload.Writer
	// failed gives the error of that Write.
	failed chan error
}

func stall(t *testing.T) stalled {
	t.Helper()
	requested, noteRequest := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		noteRequest()
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ENDPOINT_URL_S3": server.URL, "AWS_REGION": "us-east-1",
		"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(name, value)
	}

	s := stalled{failed: make(chan error, 1)}
	s.client = testkit.Must(bulkload.Open(t.Context(), bulkload.Config{Lake: t.TempDir(), Warehouse: "s3://lake/tables", Memory: 64 << 20}))
	t.Cleanup(func() { testkit.Check(t, s.client.Close()) })
	s.stream = testkit.Must(s.client.CreateStream(t.Context(), bulkload.StreamOptions{Table: orders, Schema: bulkload.Schema{{Name: "noise", Type: "binary"}}}))
	s.writer = testkit.Must(s.stream.OpenWriter(t.Context(), 0))
	go func() {
		random, noise := rand.NewChaCha8([32]byte{}), make([]byte, 256<<10)
		var err error
		for err == nil {
			_, _ = random.Read(noise)
			err = s.writer.WriteRow(t.Context(), map[string]any{"noise": noise})
		}
		s.failed <- err
	}()
	select {
	case <-requested.Done():
	case err := <-s.failed:
		t.Fatalf("the Write failed before it stalled: %v", err)
	}
	return s
}

func TestAStalledWriteHoldsUpNoOtherCall(t *testing.T) {
	for name, test := range map[string]struct {
		call func(context.Context, stalled) error
		// want is the error of the stalled Write.
		want error
	}{
		"OpenWriter": {func(ctx context.Context, s stalled) error {
			_, err := s.stream.OpenWriter(ctx, 0)
			return err
		}, fault.Fenced},
		"Cancel": {func(ctx context.Context, s stalled) error {
			_, err := s.stream.Cancel(ctx)
			return err
		}, fault.Cancelled},
		"Stream.Close": {func(_ context.Context, s stalled) error { return s.stream.Close() }, fault.WrongState},
		"Client.Close": {func(_ context.Context, s stalled) error { return s.client.Close() }, fault.WrongState},
		"Abort":        {func(_ context.Context, s stalled) error { s.writer.Abort(); return nil }, fault.WrongState},
	} {
		t.Run(name, func(t *testing.T) {
			s := stall(t)
			returned := make(chan error, 1)
			go func() { returned <- test.call(t.Context(), s) }()
			testkit.Check(t, receive(t, name, returned))
			testkit.WantError(t, receive(t, "the Write", s.failed), test.want)
			testkit.WantError(t, s.writer.Finish(t.Context()), test.want)
		})
	}
}

func TestACallThatWaitsItsTurnObeysItsContext(t *testing.T) {
	s := stall(t)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	returned := make(chan error, 1)
	go func() { returned <- s.writer.WriteRow(ctx, map[string]any{"noise": nil}) }()
	testkit.WantError(t, receive(t, "the second Write", returned), context.DeadlineExceeded)
	// The slot lacks that row now, so it must not be finished.
	testkit.WantError(t, receive(t, "the first Write", s.failed), context.DeadlineExceeded)
}

func receive(t *testing.T, what string, returned <-chan error) error {
	t.Helper()
	select {
	case err := <-returned:
		return err
	case <-time.After(testkit.Patience):
		t.Fatalf("%s did not return", what)
		return nil
	}
}
