package simulation

import (
	"bytes"
	"context"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/staging"
)

type file struct {
	content  []byte
	modified time.Time
}

// bucket holds the files of one schedule, by location.
type bucket struct {
	mu    sync.Mutex
	files map[string]file
}

func (b *bucket) get(location string) (file, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	found, exists := b.files[location]
	if !exists {
		return found, fault.New(fault.NotFound, "%w", fs.ErrNotExist).At(location)
	}
	return found, nil
}

func (b *bucket) put(location string, content []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.files[location] = file{content, time.Now()}
}

func (b *bucket) remove(location string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.files, location)
}

func (b *bucket) list(folder string) (found []staging.Info) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for location, f := range b.files {
		if strings.HasPrefix(location, folder+"/") {
			found = append(found, f.describe(location))
		}
	}
	return found
}

func (f file) describe(location string) staging.Info {
	return staging.Info{Location: location, Size: int64(len(f.content)), Modified: f.modified}
}

// storageClient is one process's way to the bucket.
type storageClient struct {
	world   *world
	process *process
}

func (c storageClient) get(ctx context.Context, location string) (file, error) {
	if err := c.process.awaitFiles(ctx); err != nil {
		return file{}, err
	}
	return c.world.bucket.get(location)
}

func (c storageClient) Open(ctx context.Context, location string) (staging.Object, error) {
	found, err := c.get(ctx, location)
	if err != nil {
		return nil, err
	}
	return object{bytes.NewReader(found.content)}, nil
}

func (c storageClient) Stat(ctx context.Context, location string) (staging.Info, error) {
	found, err := c.get(ctx, location)
	return found.describe(location), err
}

func (c storageClient) List(ctx context.Context, folder string, visit func(staging.Info) error) error {
	if err := c.process.awaitFiles(ctx); err != nil {
		return err
	}
	for _, info := range c.world.bucket.list(folder) {
		if err := visit(info); err != nil {
			return err
		}
	}
	return nil
}

func (c storageClient) Create(ctx context.Context, location string) (staging.Upload, error) {
	if err := c.process.awaitFiles(ctx); err != nil {
		return nil, err
	}
	return &upload{bucket: &c.world.bucket, location: location}, nil
}

// Delete is a step of its own, so that anything can happen between choosing files and deleting them.
func (c storageClient) Delete(ctx context.Context, locations ...string) error {
	if len(locations) == 0 {
		return nil
	}
	return c.process.call(ctx, "delete files", func() error {
		for _, location := range locations {
			c.world.judge.deleting(location)
			c.world.bucket.remove(location)
		}
		return nil
	})
}

func (c storageClient) Purge(ctx context.Context, location string) error {
	return c.Delete(ctx, location)
}

func (storageClient) Tidy(context.Context, string, time.Time) error { return nil }

type object struct{ *bytes.Reader }

func (object) Close() error { return nil }

type upload struct {
	bytes.Buffer
	bucket   *bucket
	location string
}

func (u *upload) Commit() error {
	u.bucket.put(u.location, u.Bytes())
	return nil
}

func (*upload) Abort() {}
