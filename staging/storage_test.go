package staging_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/staging"
)

func TestMain(m *testing.M) { services.Main(m) }

const multipartSize = 17 << 20

func content(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func begin(t *testing.T, storage staging.Storage, location string, data []byte) staging.Upload {
	t.Helper()
	upload, err := storage.Create(t.Context(), location)
	testkit.Check(t, err)
	t.Cleanup(upload.Abort)
	for piece := range slices.Chunk(data, 1_000_003) {
		_, err := upload.Write(piece)
		testkit.Check(t, err)
	}
	return upload
}

func wantContent(t *testing.T, storage staging.Storage, location string, want []byte) {
	t.Helper()
	object, err := storage.Open(t.Context(), location)
	testkit.Check(t, err)
	defer object.Close()
	var got bytes.Buffer
	_, err = io.Copy(struct{ io.Writer }{&got}, io.NewSectionReader(object, 0, object.Size()+1))
	testkit.Check(t, err)
	if !bytes.Equal(got.Bytes(), want) {
		t.Fatalf("%s: read %d bytes that are not the %d written", location, got.Len(), len(want))
	}
}

func wantListed(t *testing.T, storage staging.Storage, folder string, want ...string) {
	t.Helper()
	var got []string
	testkit.Check(t, storage.List(t.Context(), folder, func(info staging.Info) error {
		got = append(got, info.Location)
		return nil
	}))
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("listed %d: %.500s, want %d: %.500s", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

// everywhere runs a test on each kind of storage, in an empty folder.
func everywhere(t *testing.T, test func(t *testing.T, storage staging.Storage, folder string)) {
	t.Run("local", func(t *testing.T) { test(t, staging.New(staging.Options{}), "file://"+t.TempDir()) })
	t.Run("s3", func(t *testing.T) {
		s3 := services.S3(t)
		test(t, staging.New(s3.Options()), s3.URL)
	})
}

func TestAnObjectAppearsWholeAtCommit(t *testing.T) {
	everywhere(t, func(t *testing.T, storage staging.Storage, folder string) {
		for _, size := range []int{0, 1, 8 << 20, multipartSize} {
			location, data := fmt.Sprintf("%s/%d/new/object", folder, size), content(size)
			upload := begin(t, storage, location, data)
			if _, err := storage.Open(t.Context(), location); !errors.Is(err, fs.ErrNotExist) {
				t.Fatalf("before the commit: %v", err)
			}
			wantListed(t, storage, folder)
			testkit.Check(t, upload.Commit())
			upload.Abort()
			wantContent(t, storage, location, data)
			testkit.Check(t, storage.Delete(t.Context(), location))
		}
	})
}

func TestOnlyACommitReplacesAnObject(t *testing.T) {
	everywhere(t, func(t *testing.T, storage staging.Storage, folder string) {
		location := folder + "/object"
		testkit.Check(t, begin(t, storage, location, []byte("old")).Commit())
		aborted := begin(t, storage, location, content(multipartSize))
		if aborted.Abort(); aborted.Commit() == nil {
			t.Error("an aborted upload committed")
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancelled, err := storage.Create(ctx, location)
		cancel()
		testkit.Check(t, err)
		if err := cancelled.Commit(); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled upload gave %v", err)
		}
		wantContent(t, storage, location, []byte("old"))
		testkit.Check(t, begin(t, storage, location, []byte("new")).Commit())
		wantContent(t, storage, location, []byte("new"))
	})
}

func TestNamesAreTakenLiterally(t *testing.T) {
	everywhere(t, func(t *testing.T, storage staging.Storage, folder string) {
		var locations []string
		for _, name := range []string{"a b", "a%20b", "a+b", "day=2026%2F12/é#?&"} {
			locations = append(locations, folder+"/in/"+name)
			testkit.Check(t, begin(t, storage, folder+"/in/"+name, []byte(name)).Commit())
			wantContent(t, storage, folder+"/in/"+name, []byte(name))
		}
		testkit.Check(t, begin(t, storage, folder+"/inner", nil).Commit())
		wantListed(t, storage, folder+"/in", locations...)
		if _, err := storage.Stat(t.Context(), folder+"/in"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a folder gave %v", err)
		}
		testkit.Check(t, storage.Delete(t.Context(), append(locations, folder+"/missing")...))
		wantListed(t, storage, folder+"/", folder+"/inner")
	})
}

func TestTidyEndsOnlyOldUploads(t *testing.T) {
	everywhere(t, func(t *testing.T, storage staging.Storage, folder string) {
		data := content(multipartSize)
		recent, abandoned := begin(t, storage, folder+"/a/recent", data), begin(t, storage, folder+"/a/abandoned", data)
		staging.AwaitParts(recent, abandoned)
		testkit.Check(t, storage.Tidy(t.Context(), folder, time.Now().Add(-time.Hour)))
		testkit.Check(t, recent.Commit())
		testkit.Check(t, storage.Tidy(t.Context(), folder, time.Now().Add(time.Hour)))
		if abandoned.Commit() == nil {
			t.Error("the abandoned upload was still there")
		}
		wantListed(t, storage, folder, folder+"/a/recent")
	})
}

func TestLocalSpellingsNameOneFile(t *testing.T) {
	storage, path := staging.New(staging.Options{}), filepath.Join(t.TempDir(), "a%20b")
	testkit.Check(t, os.WriteFile(path, []byte("x"), 0o644))
	for _, prefix := range []string{"", "file:", "file://", "file://localhost"} {
		wantContent(t, storage, prefix+path, []byte("x"))
	}
	for location, want := range map[string]fault.Code{"file://host/x": fault.Usage, "gs://bucket/x": fault.Unsupported} {
		if _, err := storage.Stat(t.Context(), location); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %s", location, err, want)
		}
	}
}

func TestPurgeTakesOneObjectAndItsUploads(t *testing.T) {
	everywhere(t, func(t *testing.T, storage staging.Storage, folder string) {
		data := content(multipartSize)
		testkit.Check(t, begin(t, storage, folder+"/a", nil).Commit())
		doomed, neighbour := begin(t, storage, folder+"/a", data), begin(t, storage, folder+"/ab", data)
		staging.AwaitParts(doomed, neighbour)
		testkit.Check(t, storage.Purge(t.Context(), folder+"/a"))
		testkit.Check(t, storage.Purge(t.Context(), folder+"/missing/a"))
		if doomed.Commit() == nil {
			t.Error("the upload was still there")
		}
		testkit.Check(t, neighbour.Commit())
		wantListed(t, storage, folder, folder+"/ab")
	})
}
