package files

import (
	"context"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/staging"
)

// failingStore answers so many reads, and then no more.
type failingStore struct {
	staging.Storage
	left chan bool
}

type failingObject struct {
	staging.Object
	left chan bool
}

func (s failingStore) Open(ctx context.Context, location string) (staging.Object, error) {
	object, err := s.Storage.Open(ctx, location)
	return failingObject{object, s.left}, err
}

func (o failingObject) ReadAt(p []byte, offset int64) (int, error) {
	select {
	case <-o.left:
		return o.Object.ReadAt(p, offset)
	default:
		return 0, fault.New(fault.Unavailable, "the network is down")
	}
}

func onS3(t *testing.T) (put func(key, content string) (address string)) {
	server := services.S3(t)
	server.Setenv(t)
	return func(key, content string) string {
		upload := testkit.Must(staging.New(server.Options()).Create(t.Context(), server.URL+key))
		testkit.Must(upload.Write([]byte(content)))
		check(upload.Commit())
		return server.URL + key
	}
}

func TestAFailingNetworkBreaksNoFile(t *testing.T) {
	put, text := onS3(t), "n\n"+strings.Repeat(strings.Repeat("x", 999)+"\n", 1500)
	for name, content := range map[string]string{"/a.csv": text, "/a.gz": gz(text), "/a.parquet": parquetOf(t, "n long", "2")} {
		address := put(name, content)
		for reads := 0; ; reads++ {
			src, _ := testkit.Must((&loader{t: t}).open(address)).(*files)
			store := failingStore{src.remote, make(chan bool, reads)}
			for range reads {
				store.left <- true
			}
			src.remote = store
			if _, err := src.Plan(t.Context(), nil); err != nil {
				continue
			}
			found, err := src.Sift(t.Context(), source.Request{Grow: true}, 0, fault.New(fault.BadInput, "another fault"))
			if found {
				t.Fatalf("after %d reads: %v", reads, src.broken)
			}
			if err == nil {
				break
			}
			testkit.WantError(t, err, fault.Unavailable)
		}
	}
}

func TestAnObjectThatHasGrownIsNoNewDelivery(t *testing.T) {
	put, l := onS3(t), &loader{t: t, Options: Options{Incremental: true, OnChanged: Load}}
	l.expect("1", put("/a.csv", "n\n1\n"))
	l.refuse(fault.BadInput, "has grown", put("/a.csv", "n\n1\n2\n"))
	l.expect("2; 3", put("/a.csv", "n\n2\n3\n"))
}
