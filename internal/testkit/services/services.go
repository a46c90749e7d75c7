// Package services starts real servers for tests: each on first use, once per test binary, on loopback.
//
// A package that uses a server calls Main from its TestMain. A test whose tool is not installed is skipped,
// or fails if CI=true. test/install-tools installs them all.
package services

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// Main runs the tests, stops the servers and exits.
func Main(m *testing.M) { os.Exit(Managed{m}.Run()) }

// Managed stands in for a testing.M where another library runs the tests, as testscript and goleak do.
type Managed struct{ *testing.M }

// Run runs the tests and stops the servers.
func (m Managed) Run() int {
	defer Stop()
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true") // No AWS client in a test may look beyond loopback.
	return m.M.Run()
}

var atStop struct {
	sync.Mutex
	steps []func()
}

func onStop(step func()) {
	atStop.Lock()
	defer atStop.Unlock()
	atStop.steps = append(atStop.steps, step)
}

// Stop ends every server and removes its files.
func Stop() {
	atStop.Lock()
	defer atStop.Unlock()
	for _, step := range slices.Backward(atStop.steps) {
		step()
	}
	atStop.steps = nil
}

// scratchFolder makes a folder for one server, which Stop removes.
func scratchFolder(name string) (string, error) {
	folder, err := os.MkdirTemp("", "lakeload-"+name+"-")
	if err == nil {
		onStop(func() { _ = os.RemoveAll(folder) })
	}
	return folder, err
}

var names atomic.Int64

// uniqueName is fit for a database, a namespace or a prefix. No such name is the start of another.
func uniqueName() string { return fmt.Sprintf("test_%05d", names.Add(1)) }

// writeFiles takes names and contents.
func writeFiles(folder string, files map[string]string) error {
	for name, content := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}
