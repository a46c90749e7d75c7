// Package services starts real servers for tests: each on first use, on loopback.
//
// Under `make test`, all packages share one PostgreSQL, S3 server and REST catalog: see Host. A package that is tested
// by itself starts its own. Either way a test must keep to the database, folder or namespace that it is given.
//
// A package that uses a server calls Main from its TestMain. A test whose tool is not installed is skipped,
// or fails if CI=true. test/install-tools installs them all.
package services

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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
	done  bool
}

// onStop runs the step at once for a server that was still starting when Stop was called.
func onStop(step func()) {
	atStop.Lock()
	defer atStop.Unlock()
	if atStop.done {
		step()
	} else {
		atStop.steps = append(atStop.steps, step)
	}
}

// Stop ends every server for good, and removes its files.
func Stop() {
	atStop.Lock()
	for _, step := range slices.Backward(atStop.steps) {
		step()
	}
	atStop.steps, atStop.done = nil, true
	atStop.Unlock()
	sweep()
}

// uniqueName is fit for a database, a namespace or a prefix. No such name is the start of another.
func uniqueName() string { return "test_" + strings.ToLower(rand.Text()[:12]) }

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
