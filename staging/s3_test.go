package staging_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/proxy"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/staging"
)

func proxied(t *testing.T, plan proxy.Plan) (staging.Storage, string, *proxy.HTTP) {
	s3 := services.S3(t)
	network := proxy.NewHTTP(t, s3.Endpoint, plan)
	s3.Endpoint = network.URL
	return staging.New(s3.Options()), s3.URL, network
}

func TestS3SurvivesAFaultInEachKindOfRequest(t *testing.T) {
	data := content(9 << 20)
	for _, failure := range []proxy.Fault{proxy.DropRequest, proxy.DropReply, proxy.CutReply, proxy.FailApplied, proxy.Repeat} {
		t.Run(fmt.Sprint(failure), func(t *testing.T) {
			seen := map[string]bool{}
			storage, folder, _ := proxied(t, func(r *http.Request) proxy.Fault {
				kind := fmt.Sprint(r.Method, r.URL.Query().Has("uploadId"), r.URL.Query().Has("prefix"))
				if seen[kind] {
					return proxy.None
				}
				seen[kind] = true
				return failure
			})
			testkit.Check(t, begin(t, storage, folder+"/large", data).Commit())
			testkit.Check(t, begin(t, storage, folder+"/small", data[:10]).Commit())
			wantContent(t, storage, folder+"/large", data)
			wantContent(t, storage, folder+"/small", data[:10])
			wantListed(t, storage, folder, folder+"/large", folder+"/small")
		})
	}
}

func TestS3SequentialReadsShareRequests(t *testing.T) {
	storage, folder, network := proxied(t, nil)
	data := content(8 << 20)
	testkit.Check(t, begin(t, storage, folder+"/object", data).Commit())
	wantContent(t, storage, folder+"/object", data)
	if requests := network.Requests.Load(); requests > 8 {
		t.Errorf("one write and 256 reads took %d requests", requests)
	}
}

func TestS3NeverMixesTwoVersions(t *testing.T) {
	storage, folder, _ := proxied(t, nil)
	testkit.Check(t, begin(t, storage, folder+"/object", []byte("old")).Commit())
	object, err := storage.Open(t.Context(), folder+"/object")
	testkit.Check(t, err)
	defer object.Close()
	testkit.Check(t, begin(t, storage, folder+"/object", []byte("new")).Commit())
	if _, err := object.ReadAt(make([]byte, 2), 1); err == nil || !strings.Contains(err.Error(), "changed") {
		t.Errorf("got %v", err)
	}
}

func TestS3UploadsPastTheMemoryBudgetStayWhole(t *testing.T) {
	s3, data := services.S3(t), content(7<<20+1)
	storage := staging.New(s3.Options())
	var uploads []staging.Upload
	for i := range 11 {
		uploads = append(uploads, begin(t, storage, fmt.Sprint(s3.URL, "/", i), data))
	}
	for i := 8; i < len(uploads); i++ { // In memory, partly on disk, and wholly on disk.
		testkit.Check(t, uploads[i].Commit())
		wantContent(t, storage, fmt.Sprint(s3.URL, "/", i), data)
	}
}

func TestS3ListsAndDeletesMoreThanAPage(t *testing.T) {
	s3 := services.S3(t)
	storage, locations := staging.New(s3.Options()), make([]string, 1005)
	var group errgroup.Group
	group.SetLimit(8)
	for i := range locations {
		locations[i] = fmt.Sprint(s3.URL, "/", i)
		group.Go(begin(t, storage, locations[i], nil).Commit)
	}
	testkit.Check(t, group.Wait())
	wantListed(t, storage, s3.URL, locations...)
	testkit.Check(t, storage.Delete(t.Context(), locations...))
	wantListed(t, storage, s3.URL)
}

func TestS3RenewsCredentialsOnlyNearTheirEnd(t *testing.T) {
	s3 := services.S3(t)
	options := s3.Options()
	var calls atomic.Int64
	options.Credentials = func(context.Context) (staging.Credentials, error) {
		life := time.Hour
		if calls.Add(1) == 1 {
			life = time.Second
		}
		return staging.Credentials{AccessKeyID: s3.AccessKey, SecretAccessKey: s3.SecretKey, Expires: time.Now().Add(life)}, nil
	}
	storage := staging.New(options)
	for range 4 {
		wantListed(t, storage, s3.URL)
	}
	if calls.Load() != 2 {
		t.Errorf("the credentials were fetched %d times", calls.Load())
	}
}

func TestS3ErrorsNameTheSetting(t *testing.T) {
	s3 := services.S3(t)
	deaf := proxy.NewHTTP(t, s3.Endpoint, proxy.Random(0, 1, proxy.DropRequest))
	for _, c := range []struct {
		variable, value, folder string
		code                    fault.Code
		want                    string
	}{
		{"AWS_SECRET_ACCESS_KEY", "wrong-s3cret", s3.URL, fault.Denied, "AWS_SECRET_ACCESS_KEY"},
		{"AWS_ACCESS_KEY_ID", "", s3.URL, fault.Denied, "found no credentials"},
		{"AWS_ENDPOINT_URL_S3", deaf.URL, s3.URL, fault.Unavailable, "AWS_ENDPOINT_URL"},
		{"AWS_ENDPOINT_URL_S3", strings.Replace(s3.Endpoint, "//", "//u:s3cret@", 1), s3.URL, fault.Usage, "AWS_ENDPOINT_URL"},
		{"AWS_REGION", "", "s3a://absent", fault.NotFound, `bucket "absent"`},
	} {
		t.Run(c.want, func(t *testing.T) {
			s3.Setenv(t)
			t.Setenv("AWS_MAX_ATTEMPTS", "2")
			t.Setenv(c.variable, c.value)
			storage := staging.New(staging.Options{})
			_, statErr := storage.Stat(t.Context(), c.folder+"/object")
			for _, err := range []error{statErr, storage.List(t.Context(), c.folder, nil)} {
				if !errors.Is(err, c.code) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") {
					t.Errorf("got %v, want %s with %q", err, c.code, c.want)
				}
			}
		})
	}
}

func TestS3CleansUpWithoutTheRightToListUploads(t *testing.T) {
	for code, c := range map[string]struct {
		status int
		want   error
	}{
		"AccessDenied":          {http.StatusForbidden, nil},
		"NotImplemented":        {http.StatusNotImplemented, nil},
		"SignatureDoesNotMatch": {http.StatusForbidden, fault.Denied},
	} {
		var refused atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !r.URL.Query().Has("uploads") {
				w.WriteHeader(http.StatusNoContent)
				return
			}
			refused.Add(1)
			w.WriteHeader(c.status)
			fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
		}))
		storage := staging.New(services.S3Folder{Endpoint: server.URL, AccessKey: "key", SecretKey: "secret"}.Options())
		for _, err := range []error{storage.Tidy(t.Context(), "s3://lake/a", time.Now()), storage.Purge(t.Context(), "s3://lake/a/b")} {
			if !errors.Is(err, c.want) || refused.Load() < 2 {
				t.Errorf("%s: got %v after %d refusals, want %v", code, err, refused.Load(), c.want)
			}
		}
		server.Close()
	}
}
