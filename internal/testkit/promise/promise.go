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
		t.Errorf("programs may rely on these lines of %s; bring them back or, if users gain by the break, "+
			"put its upgrade step in CHANGELOG.md and run `make compat`:%s", list, lost)
	}
	if added := missing(lines, promised); added != "" {
		t.Errorf("these lines are not in %s; if the manual shows them, add them with `make compat`:%s", list, added)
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
