// Package promise holds what users may rely on to the lists in test/compat/promised.
package promise

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit/services"
)

// Keep compares lines, in any order, with a list. Under `make compat` it rewrites the list.
func Keep(t testing.TB, list string, lines []string) {
	t.Helper()
	lines = slices.Compact(slices.Sorted(slices.Values(lines)))
	path := filepath.Join(services.Root(t), "test", "compat", "promised", list)
	if os.Getenv("LAKELOAD_TEST_REWRITE") == "promised" {
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.Split(strings.TrimSpace(string(text)), "\n")
	if lost := missing(promised, lines); lost != "" {
		t.Errorf("removing or changing these lines of %s breaks the promise that later releases keep them; bring them back:%s", list, lost)
	}
	if added := missing(lines, promised); added != "" {
		t.Errorf("these lines are not in %s; if they are to be kept for good, add them with `make compat`:%s", list, added)
	}
}

func missing(lines, from []string) (text string) {
	for _, line := range lines {
		if !slices.Contains(from, line) {
			text += "\n" + line
		}
	}
	return text
}
