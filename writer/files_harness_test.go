package writer_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/staging"
	"github.com/lakeload/lakeload/writer"
)

var errStorageBroke = errors.New("the storage broke")

// watchedStorage is a local folder that counts open uploads, and fails the call numbered failAt, from 1.
type watchedStorage struct {
	staging.Storage
	mutex                         sync.Mutex
	calls, failAt, open, mostOpen int
}

func (s *watchedStorage) call() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.calls++; s.calls == s.failAt {
		return errStorageBroke
	}
	return nil
}

func (s *watchedStorage) count(change int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.open += change
	s.mostOpen = max(s.mostOpen, s.open)
}

func (s *watchedStorage) Create(ctx context.Context, location string) (staging.Upload, error) {
	if err := s.call(); err != nil {
		return nil, err
	}
	upload, err := s.Storage.Create(ctx, location)
	if err != nil {
		return nil, err
	}
	s.count(1)
	return &watchedUpload{Upload: upload, storage: s}, nil
}

type watchedUpload struct {
	staging.Upload
	storage *watchedStorage
	ended   sync.Once
}

func (u *watchedUpload) Write(data []byte) (int, error) {
	if err := u.storage.call(); err != nil {
		return 0, err
	}
	return u.Upload.Write(data)
}

func (u *watchedUpload) Commit() error {
	if err := u.storage.call(); err != nil {
		return err
	}
	defer u.Abort()
	return u.Upload.Commit()
}

func (u *watchedUpload) Abort() {
	u.Upload.Abort()
	u.ended.Do(func() { u.storage.count(-1) })
}

// filesBench is a configuration of Files in folders of its own.
type filesBench struct {
	writer.FilesConfig
	storage *watchedStorage
}

func newFilesBench(t testing.TB, columns schema.Schema, partitionBy string, memory int64) *filesBench {
	t.Helper()
	spec, err := partition.ParseSpec(partitionBy, columns)
	if err != nil {
		t.Fatal(err)
	}
	storage := &watchedStorage{Storage: staging.New(staging.Options{})}
	return &filesBench{storage: storage, FilesConfig: writer.FilesConfig{
		Storage: storage, Prefix: filepath.Join(t.TempDir(), "data"), Schema: columns, Partition: spec,
		Properties: map[string]string{}, Limits: resource.New(memory, 0, t.TempDir()),
	}}
}

// load writes a batch step rows at a time, through one buffer, and checks the memory held after each step.
func (b *filesBench) load(t testing.TB, all *rows.Batch, step int) ([]datafile.File, error) {
	t.Helper()
	defer b.checkNothingLeft(t)
	files, piece := writer.NewFiles(b.FilesConfig), rows.NewBatch(b.Schema)
	for from := 0; from < all.Len; from += step {
		piece.Reset()
		piece.Len = min(step, all.Len-from)
		for i, column := range piece.Columns {
			column.AppendRange(all.Columns[i], from, from+piece.Len)
		}
		ctx, cancel := context.WithCancel(t.Context())
		err := files.Write(ctx, piece)
		cancel()
		if err != nil {
			if _, again := files.Finish(t.Context()); !errors.Is(again, err) || !errors.Is(files.Write(t.Context(), piece), err) {
				t.Errorf("the error %v did not stick", err)
			}
			return nil, err
		}
		if b.Limits.Hold(-b.Limits.Buffer() / 2) {
			t.Fatalf("far more than the budget is held after row %d", from)
		}
		b.Limits.Hold(b.Limits.Buffer() / 2)
	}
	return files.Finish(t.Context())
}

func (b *filesBench) mustLoad(t testing.TB, all *rows.Batch, step int) []datafile.File {
	t.Helper()
	files, err := b.load(t, all, step)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func (b *filesBench) checkNothingLeft(t testing.TB) {
	t.Helper()
	if b.Limits.Hold(b.Limits.Buffer()) || !b.Limits.Hold(1) {
		t.Error("the memory held was not given back exactly")
	}
	b.Limits.Hold(-b.Limits.Buffer() - 1)
	if spilled, _ := os.ReadDir(b.Limits.TempDir); len(spilled) > 0 || b.storage.open > 0 {
		t.Errorf("%d temporary files and %d uploads are left", len(spilled), b.storage.open)
	}
}

func (b *filesBench) read(t testing.TB, files ...datafile.File) *rows.Batch {
	t.Helper()
	all := rows.NewBatch(b.Schema)
	for _, file := range files {
		before := all.Len
		err := read.Live(t.Context(), b.Storage, datafile.Live{File: file}, read.Options{Schema: b.Schema, Limits: resource.New(0, 1, "")},
			func(batch *rows.Batch, _ []int64) error { randomrows.AppendBatch(all, batch); return nil })
		if info, _ := os.Stat(file.Location); err != nil || file.Rows != int64(all.Len-before) || info.Size() != file.Size {
			t.Fatalf("read %d rows of %s, which is said to have %d in %d bytes: %v", all.Len-before, file.Location, file.Rows, file.Size, err)
		}
	}
	return all
}

const eventColumns = "place int, sequence long not null, payload binary"

// events returns rows of eventColumns with 100 bytes of noise each.
func events(count int, place func(row int) int) *rows.Batch {
	batch, noise, payload := rows.NewBatch(randomrows.MustSchema(eventColumns)), rand.NewChaCha8([32]byte{}), make([]byte, 100)
	for ; batch.Len < count; batch.Len++ {
		_, _ = io.ReadFull(noise, payload)
		rows.Append(batch.Columns[0], int32(place(batch.Len)))
		rows.Append(batch.Columns[1], int64(batch.Len))
		batch.Columns[2].AppendBytes(payload)
	}
	return batch
}
