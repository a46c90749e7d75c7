// Package testkit holds the small helpers that tests everywhere need. The packages below it hold the larger ones.
// It imports nothing of ours, so any package's tests can use it.
package testkit

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

// Patience is how long a test waits for something that must happen. Only a failing test waits it out,
// so it is long enough for a very busy machine.
const Patience = 5 * time.Minute

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must returns the value, or panics with the error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Equal ends the test unless the two are deeply equal.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// WantError ends the test unless err is want, which may be a fault.Code, and its text has all the mentions.
func WantError(t testing.TB, err, want error, mentions ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v with %q", err, want, mentions)
	}
	for _, mention := range mentions {
		if !strings.Contains(err.Error(), mention) {
			t.Fatalf("error %q does not mention %q", err, mention)
		}
	}
}

// Eventually waits until the condition holds. It asks less often as time passes, and rests twice as long as the last
// answer took, so that a costly question does not starve what it waits for.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(pause+pause/4, 500*time.Millisecond) {
		asked := time.Now()
		if holds() {
			return
		}
		if asked.After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
		time.Sleep(max(pause, 2*time.Since(asked)))
	}
}

// WriteFile writes a file, with any folders that it lacks, and returns its path.
func WriteFile[Content ~string | ~[]byte](t testing.TB, folder, name string, content Content) string {
	t.Helper()
	path := filepath.Join(folder, name)
	Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Check(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// ReadFile returns a file's content.
func ReadFile(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	Check(t, err)
	return content
}
