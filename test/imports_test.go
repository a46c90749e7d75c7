package test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/lakeload/lakeload/"

// TestImportsRunOneWay checks what each package links, at any depth, against what it must not.
func TestImportsRunOneWay(t *testing.T) {
	front := []string{module + "cmd", module + "internal/load", module + "internal/source", module + "internal/format/text", module + "datahub",
		"github.com/spf13", "github.com/twmb/franz-go", "github.com/prometheus"}
	api := append([]string{module + "bulkload", module + "internal/engine"}, front...)
	for pattern, forbidden := range map[string][]string{
		// iceberg-go's table package would cost every start 87 ms.
		"cmd/...":             {"github.com/apache/iceberg-go/table", module + "internal/testkit", "testing"},
		"bulkload":            front,
		"bulkload/lake":       {"github.com/spf13", "github.com/prometheus"},
		"internal/server/...": {"github.com/spf13"},
		"commit/...":          api,
		"writer/...":          append([]string{module + "commit/iceberg", module + "commit/postgres"}, api...),
		"statemachine/...":    append([]string{module + "commit", module + "writer", module + "staging"}, api...),
		"staging/...":         append([]string{module + "commit", module + "writer", module + "statemachine"}, api...),
	} {
		for _, linked := range dependencies(t, pattern) {
			if slices.ContainsFunc(forbidden, func(root string) bool { return linked == root || strings.HasPrefix(linked, root+"/") }) {
				t.Errorf("%s links %s", pattern, linked)
			}
		}
	}
}

func TestDataHubStandsAlone(t *testing.T) {
	for _, linked := range dependencies(t, "datahub/...") {
		if strings.HasPrefix(linked, module) && !strings.HasPrefix(linked, module+"datahub") {
			t.Errorf("datahub links %s", linked)
		}
	}
}

func dependencies(t *testing.T, pattern string) []string {
	t.Helper()
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+pattern).Output()
	if err != nil || len(listed) == 0 {
		t.Fatalf("go list %s: %v", pattern, err)
	}
	return strings.Fields(string(listed))
}
