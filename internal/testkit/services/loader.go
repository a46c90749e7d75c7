package services

import (
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var sharedLoader = shared("loader", func() (string, error) {
	folder, err := ScratchFolder("loader")
	if err != nil {
		return "", err
	}
	path := filepath.Join(folder, "loader")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "github.com/lakeload/lakeload/cmd/loader")
	build.Dir = startFolder
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building loader: %w\n%s", err, output)
	}
	return path, nil
})

var watched sync.Once

// Loader returns the path of the program, built once from this checkout, in a folder that holds nothing else.
// It never has the race detector, under which its memory would mean nothing.
func Loader(t testing.TB) string {
	t.Helper()
	root := Root(t)
	watched.Do(func() { WatchSource(root) })
	path, err := sharedLoader()
	check(t, err)
	return path
}

// WatchSource is for a test that has another process read the source: go test keeps a passing result until something
// changes that the test itself has read.
func WatchSource(root string) {
	for _, folder := range []string{"bulkload", "cmd", "commit", "datahub", "internal", "migrations", "staging", "statemachine", "writer"} {
		_ = filepath.WalkDir(filepath.Join(root, folder), func(string, fs.DirEntry, error) error { return nil })
	}
}
