package services

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// These are read before any test can change the environment or the working directory.
var (
	toolsFolder    = findToolsFolder()
	startFolder, _ = os.Getwd()
	tempFolder, _  = filepath.Abs(os.TempDir())
	inCI           = os.Getenv("CI") == "true"
)

var errNotInstalled = errors.New("is not installed; `make test` installs it")

func findToolsFolder() string {
	if folder := os.Getenv("LAKELOAD_TEST_TOOLS"); folder != "" {
		return folder
	}
	cache, _ := os.UserCacheDir() // Without one, no tool is found.
	return filepath.Join(cache, "lakeload")
}

// Tool returns the path of a file in the folder that test/install-tools fills, such as "python/bin/python".
func Tool(relativePath string) (string, error) {
	path := filepath.Join(toolsFolder, relativePath)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s %w", path, errNotInstalled)
	}
	return path, nil
}

// check ends the test on an error: with a skip if a tool is missing and that is allowed.
func check(t testing.TB, err error) {
	t.Helper()
	switch {
	case errors.Is(err, errNotInstalled) && !inCI:
		t.Skip(err)
	case err != nil:
		t.Fatal(err)
	}
}

// Python returns the path of an interpreter that has PyIceberg, pyarrow, DuckDB, Polars, fastavro and psycopg2.
func Python(t testing.TB) string {
	t.Helper()
	path, err := Tool("python/bin/python")
	check(t, err)
	return path
}

// RecipesPython returns the path of an interpreter that has what docs/recipes.md uses, with pandas and Airflow.
func RecipesPython(t testing.TB) string {
	t.Helper()
	path, err := Tool("recipes/bin/python")
	check(t, err)
	return path
}

// Chromium returns the path of the browser.
func Chromium(t testing.TB) string {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		check(t, fmt.Errorf("chromium %w", errNotInstalled))
	}
	return path
}

// Kcat returns the path of kcat, a Kafka client that shares no code with ours.
func Kcat(t testing.TB) string {
	t.Helper()
	path, err := systemProgram("kcat")
	check(t, err)
	return path
}

// Need ends the test unless these programs are on the PATH.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, name := range programs {
		_, err := systemProgram(name)
		check(t, err)
	}
}

// Root returns the root of the repository.
func Root(t testing.TB) string {
	t.Helper()
	for folder := startFolder; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			return folder
		}
	}
	t.Fatalf("there is no go.mod in or above %s", startFolder)
	return ""
}

// Public returns the path of a file or folder among the third-party samples, which are kept beside the repository
// in ../shared/public. Without that folder the test is skipped, even in CI.
func Public(t testing.TB, relativePath string) string {
	t.Helper()
	folder := filepath.Join(Root(t), "..", "shared", "public")
	if _, err := os.Stat(folder); err != nil {
		t.Skipf("the third-party samples are not in %s", folder)
	}
	path := filepath.Join(folder, relativePath)
	_, err := os.Stat(path)
	check(t, err)
	return path
}
