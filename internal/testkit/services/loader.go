package services

import (
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var loader struct {
	sync.Once
	path string
	err  error
}

// Loader returns the path of the program, built once from this checkout, in a folder that holds nothing else.
// It never has the race detector, under which its memory would mean nothing.
func Loader(t testing.TB) string {
	t.Helper()
	root := Root(t)
	loader.Do(func() { loader.path, loader.err = buildLoader(root) })
	check(t, loader.err)
	return loader.path
}

func buildLoader(root string) (string, error) {
	folder, err := scratchFolder("loader")
	if err != nil {
		return "", err
	}
	WatchSource(root)
	path := filepath.Join(folder, "loader")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/loader")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building loader: %w\n%s", err, output)
	}
	return path, nil
}

// WatchSource is for a test that has another process read the source: go test keeps a passing result until something
// changes that the test itself has read.
func WatchSource(root string) {
	for _, folder := range []string{"bulkload", "cmd", "commit", "datahub", "internal", "migrations", "staging", "statemachine", "writer"} {
		_ = filepath.WalkDir(filepath.Join(root, folder), func(string, fs.DirEntry, error) error { return nil })
	}
}
