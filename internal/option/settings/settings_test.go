package settings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/testkit/options"
)

func resolveFile(t *testing.T, content string, flags ...string) (config engine.Config, folder string, err error) {
	t.Helper()
	folder = t.TempDir()
	path := filepath.Join(folder, "nightly.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := ReadFile(path)
	var given option.Set
	if err == nil {
		given, err = Resolve(options.Of(t, flags...), file)
	}
	return option.Into[engine.Config](given), folder, err
}

func TestFlagsWinOverVariablesAndThoseOverTheFile(t *testing.T) {
	t.Setenv("LAKELOAD_CATALOG_NAME", "variable")
	t.Setenv("LAKELOAD_WORKERS", "2")
	t.Setenv("TRICKY", "a: [b")
	got, folder, err := resolveFile(t, "lake: data\ncatalog-name: file\nworkers: 1\ncatalog: https://rest\nwarehouse: ${TRICKY}$${x}\n", "workers=3")
	want := engine.Config{Lake: filepath.Join(folder, "data"), CatalogName: "variable", Workers: 3, Catalog: "https://rest", Warehouse: "a: [b${x}"}
	if got != want || err != nil {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}

func TestAMistakeInTheFileNamesItsLine(t *testing.T) {
	for content, want := range map[string]string{
		"lake: a\nlakes: b\n":           `line 2: unknown key "lakes"`,
		"lake: a\n\nlake: b\n":          `line 3: key "lake" stands twice`,
		"\nstate: ${LAKELOAD_NOT_SET}":  "line 2: the variable LAKELOAD_NOT_SET is not set",
		"memory: plenty":                "line 1: memory must be a size",
		"target: ''":                    "line 1: target is empty",
		"lake: [a]":                     "line 1: expected a single value",
		"- lake":                        "line 1: expected keys with values",
		"lake: a\n  state: b\nworkers:": "line 2: mapping values are not allowed",
	} {
		if _, _, err := resolveFile(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", content, err, want)
		}
	}
}
