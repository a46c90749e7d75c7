package test

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
)

func TestTheArchitectureNamesEveryFolderOfSource(t *testing.T) {
	page, named := testkit.ReadFile(t, "../docs/architecture.md"), map[string]bool{}
	testkit.Check(t, filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// The folders inside the benchmark are its own programs.
		if name := entry.Name(); entry.IsDir() && name != ".." && (name[0] == '.' || name == "testdata" || filepath.Base(filepath.Dir(path)) == "benchmark") {
			return fs.SkipDir
		}
		if folder := filepath.Dir(path); filepath.Ext(path) == ".go" && !named[folder] {
			named[folder] = true
			if !regexp.MustCompile("[`/]" + filepath.Base(folder) + "`").Match(page) {
				t.Errorf("docs/architecture.md does not name %s", folder)
			}
		}
		return nil
	}))
}
