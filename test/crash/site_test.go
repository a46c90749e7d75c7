//go:build linux

package crash

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/testkit"
)

// site is one machine with its lake, and the servers that it uses. One client at a time runs there.
type site struct {
	t      *testing.T
	drive  *drive
	config engine.Config
	// namespace has the one table.
	namespace string
	// inbox has the files that are loaded.
	inbox string
	// seams are what a load must reach here.
	seams []string
	// links lead to the servers, and memories can each bring one back to how it is when they are called.
	links    []link
	memories []func() (reset func())
	// catalog and bucket are nil if the disk has their jobs.
	catalog *database
	bucket  *bucket
}

// link puts points around a process's calls to a server, until the function that it returns is called.
type link func(*process) (unlink func())

func onLake(t *testing.T) *site {
	folder, err := filepath.EvalSymlinks(t.TempDir()) // SQLite names its files by their real paths.
	testkit.Check(t, err)
	s := &site{t: t, namespace: "shop", inbox: t.TempDir(), drive: &drive{root: filepath.Join(folder, "disk")}, seams: []string{"state.db", "catalog.db", "/warehouse/"}}
	s.config = engine.Config{Lake: s.path("new/lake"), Workers: 1, TempDir: folder}
	testkit.Check(t, s.drive.restore(&node{isFolder: true}))
	t.Cleanup(func() {
		running.Delete(s.drive.root)
		s.drive.release()
	})
	return s
}

// onScatteredLake has each part in a folder of its own, so that none is made durable by a neighbour's syncs.
func onScatteredLake(t *testing.T) *site {
	s := onLake(t)
	s.config.State, s.config.Catalog, s.config.Warehouse = s.path("a/a/state.db"), s.path("b/b/catalog.db"), s.path("c/warehouse")
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.drive.root, name) }

func (s *site) image() *node {
	image, err := s.drive.image()
	testkit.Check(s.t, err)
	return image
}

func (s *site) isIceberg() bool { return s.config.Database == "" }

// remember returns a function that brings the disk and the servers back to how they are now.
func (s *site) remember() (reset func()) {
	image, resets := s.image(), []func(){}
	for _, remember := range s.memories {
		resets = append(resets, remember())
	}
	return func() {
		testkit.Check(s.t, s.drive.restore(image))
		for _, reset := range resets {
			reset()
		}
	}
}

// run gives a client its whole life, which includes closing it.
func (s *site) run(p *process, work func(context.Context, *engine.Client) error) error {
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	p.drive, p.stop = s.drive, cancel
	running.Store(s.drive.root, p)
	for _, link := range s.links {
		unlink := link(p)
		defer unlink()
	}
	config := s.config
	config.Disk = mortalDisk{p}
	client, err := engine.Open(config)
	testkit.Check(s.t, err)
	defer client.Close()
	return work(ctx, client)
}

// with runs a client that does not crash.
func (s *site) with(work func(*engine.Client)) {
	_ = s.run(&process{}, func(_ context.Context, client *engine.Client) error {
		work(client)
		return nil
	})
}

const afterTheEnd = "after the end"

// crash runs a client until it dies, and returns the disk as it was then, the point, and what work returned.
func (s *site) crash(work func(context.Context, *engine.Client) error, dies func(string, weight) bool) (*node, string, error) {
	p := &process{dies: dies}
	err := s.run(p, work)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dies = nil; p.diedAt == "" {
		return s.image(), afterTheEnd, err
	}
	testkit.Check(s.t, p.imageErr)
	return p.image, p.diedAt, err
}
